package deployment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// This file binds the references to other deployments' outputs. Package dependency reads their values.

const (
	maxUpstreamOutputs = 100
	// maxAncestors bounds the search for a cycle.
	maxAncestors = 1000
)

// OutputUse is one use of another deployment's output.
type OutputUse struct {
	Deployment Link   `json:"deployment"`
	Output     string `json:"output" doc:"As the reference has it: RESOURCE.OUTPUT, or a root module's OUTPUT."`
	Key        string `json:"resource_key,omitempty" doc:"The Resource that was meant, whatever it is called now."`
	// Since is the apply whose outputs the other deployment had when the reference was made.
	Since int `json:"since,omitempty" doc:"The other deployment's last successful apply when the reference was made."`
}

// String returns the use as people write it, such as network/vnet.id.
func (u OutputUse) String() string { return u.Deployment.Name + "/" + u.Output }

// Identity is the same for two uses of the same part of the same output.
func (u OutputUse) Identity() string { return u.Deployment.ID + "/" + u.Key + "/" + u.selector() }

func (u OutputUse) selector() string {
	if u.Key == "" {
		return u.Output
	}
	_, selector, _ := strings.Cut(u.Output, ".")
	return selector
}

// Selector returns the output's name, with the part of it that is used.
func (u OutputUse) Selector() rootmodule.Selector {
	selector, _ := rootmodule.ParseSelector(u.selector()) // It was checked when the use was bound.
	return selector
}

// RootName returns the name that the output has in the other deployment's plans.
func (u OutputUse) RootName() string {
	if u.Key == "" {
		return u.Selector().Output
	}
	return rootmodule.Output{Name: u.Selector().Output}.RootName(u.Key)
}

// OutputValues holds the values of other deployments' outputs, by [OutputUse.Identity].
type OutputValues map[string]json.RawMessage

// UpstreamDeployments returns the deployments whose outputs the current revision uses, each once.
func (r Record) UpstreamDeployments() (links []Link) {
	for _, use := range r.Upstream {
		if !slices.Contains(links, use.Deployment) {
			links = append(links, use.Deployment)
		}
	}
	return links
}

// Needs returns the deployments that a request takes outputs or versions from, each once.
func (n New) Needs() []string {
	references := upstreamReferencesIn(n.Variables)
	for _, r := range n.Resources {
		references = append(references, upstreamReferencesIn(r.Inputs)...)
	}
	names := []string{n.PromoteFrom}
	for _, ref := range references {
		names = append(names, ref.deployment)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

func upstreamReferencesIn(values map[string]json.RawMessage) []reference {
	all, _ := referencesIn(values) // A value that is not JSON has been refused, and holds no reference.
	return slices.DeleteFunc(all, func(r reference) bool { return r.deployment == "" })
}

// usesUpstream reports whether any part of a value is a reference to another deployment's output.
func usesUpstream(value json.RawMessage) bool {
	return len(upstreamReferencesIn(map[string]json.RawMessage{"": value})) > 0
}

// isUpstreamReference reports whether a whole value is one reference to another deployment's output.
func isUpstreamReference(value json.RawMessage) bool {
	found := upstreamReferencesIn(map[string]json.RawMessage{"": value})
	return len(found) == 1 && len(found[0].path) == 1
}

// hasMalformedUpstream reports whether a variable's value has something that is meant as a reference to another
// deployment, and is not one.
func hasMalformedUpstream(value json.RawMessage) bool {
	all, _ := referencesIn(map[string]json.RawMessage{"": value}) // What is not JSON holds no reference.
	return slices.ContainsFunc(all, func(r reference) bool {
		return r.deployment == "" && r.written[deploymentKey] != nil
	})
}

// replaceUpstream replaces the references to other deployments in a variable's decoded value. A root module has no
// Resources to refer to, so whatever else looks like a reference is data.
func replaceUpstream(value any, replace func(reference) any) any {
	return walk(value, nil, func(ref reference) any {
		if ref.deployment == "" {
			return ref.written
		}
		return replace(ref)
	})
}

func (c Content) bindingOf(ref reference) (OutputUse, bool) {
	i := slices.IndexFunc(c.Upstream, func(u OutputUse) bool {
		return u.Deployment.Name == ref.deployment && u.Output == ref.output
	})
	if i < 0 {
		return OutputUse{}, false
	}
	return c.Upstream[i], true
}

// valueOf returns the value of another deployment's output. It stays encoded, so nothing in it can pass for a
// reference.
func (c Content) valueOf(ref reference) any {
	use, isBound := c.bindingOf(ref)
	if !isBound {
		return ref.written
	}
	return c.outputs[use.Identity()]
}

// WithoutUpstream returns the content without the inputs and variables that use other deployments' outputs, for an
// operation that makes no plan.
func (c Content) WithoutUpstream() Content {
	without := func(values map[string]json.RawMessage) map[string]json.RawMessage {
		values = maps.Clone(values)
		for _, ref := range upstreamReferencesIn(values) {
			delete(values, ref.path[0])
		}
		return values
	}
	c = c.clone()
	c.Upstream, c.Variables = nil, without(c.Variables)
	for i := range c.Resources {
		c.Resources[i].Inputs = without(c.Resources[i].Inputs)
	}
	return c
}

// bindUpstream binds each reference to a deployment's id and a Resource's key. Only a person's edit of the deployment
// does that. Whatever else changes the content changes no reference.
func (e *edit) bindUpstream(ctx context.Context) error {
	if e.caller.Subject == "" || e.isDraft {
		return nil
	}
	var faults problem.Fields
	var bound Content
	bind := func(field string, values map[string]json.RawMessage) error {
		for _, ref := range upstreamReferencesIn(values) {
			if _, isBound := bound.bindingOf(ref); isBound {
				continue
			}
			if len(bound.Upstream) == maxUpstreamOutputs {
				return problem.InField(field, "a deployment uses at most %d outputs of others; take several values from "+
					"one output that is an object", maxUpstreamOutputs)
			}
			use, fault, err := e.bindOutput(ctx, ref)
			if err != nil {
				return err
			}
			if fault != "" {
				faults.Add(field+"."+strings.Join(ref.path, "."), "%s", fault)
			}
			bound.Upstream = append(bound.Upstream, use)
		}
		return nil
	}
	err := bind("variables", e.content.Variables)
	for _, r := range e.content.Resources {
		err = errors.Join(err, bind("inputs", r.Inputs))
	}
	if err != nil || len(faults) > 0 {
		return cmp.Or(err, faults.Err())
	}
	e.content.Upstream = bound.Upstream
	if slices.Equal(e.before.Upstream, bound.Upstream) {
		return nil
	}
	after := e.record
	after.Upstream = bound.Upstream
	return e.Records.RequireNoCycle(ctx, after)
}

// bindOutput keeps a reference's binding while what it is bound to exists. Otherwise it looks the names up, and says
// what is wrong with them.
func (e *edit) bindOutput(ctx context.Context, ref reference) (use OutputUse, fault string, _ error) {
	kept, wasBound := e.content.bindingOf(ref)
	use = OutputUse{Deployment: Link{Name: ref.deployment}, Output: ref.output}
	if ref.deployment == e.record.Name {
		return use, `this is the deployment's own output; leave "deployment" out`, nil
	}
	other, err := e.Records.ByName(ctx, e.record.Tenant, ref.deployment)
	switch {
	case problem.Is(err, problem.NotFound) && wasBound:
		return kept, "", nil // Other edits stay possible, and a plan says what is missing.
	case problem.Is(err, problem.NotFound) && e.dryRun:
		return use, "", nil // A file can describe both deployments.
	case problem.Is(err, problem.NotFound):
		return use, err.Error(), nil
	case err != nil:
		return use, "", err
	}
	content, err := e.Records.Content(ctx, other, other.Pin())
	if err != nil {
		return use, "", err
	}
	if wasBound && kept.Deployment.ID == other.ID && (kept.Key == "" || content.ResourceNames()[kept.Key] != "") {
		return kept, "", nil
	}
	use.Deployment = other.Link()
	if !wasBound {
		// Any edit binds a reference to a namesake of what it meant. Nobody has chosen that, so all its authors count.
		use.Since = other.Outputs
	}
	if other.SharesWith(e.record) || e.caller.Has(access.Viewer, other.Scopes()...) {
		fault, err = e.findOutput(ctx, content, &use)
	} else {
		fault = fmt.Sprintf("%s does not share its outputs with %s; create the deployment without this reference, and "+
			"ask a deployer of %[1]s to add it to share_outputs_with", other.Name, e.record.Name)
	}
	if fault != "" && wasBound {
		return kept, "", err
	}
	if fault != "" && e.dryRun && content.Source == nil {
		return use, "", err // The same file may give the other deployment that Resource.
	}
	return use, fault, err
}

// findOutput sets the key of a use's Resource, or says why the other deployment has no such output.
func (e *edit) findOutput(ctx context.Context, other Content, use *OutputUse) (fault string, _ error) {
	if other.Source != nil {
		if _, err := rootmodule.ParseSelector(use.Output); err != nil {
			return err.Error(), nil //nolint:nilerr // It is a fault of the request.
		}
		return "", nil
	}
	name, rest, _ := strings.Cut(use.Output, ".")
	i := other.find(name)
	if i < 0 || rest == "" {
		return fmt.Sprintf("write RESOURCE.OUTPUT, with one of the Resources of %s: %s", use.Deployment.Name,
			listOrNone(slices.Sorted(maps.Values(other.ResourceNames())))), nil
	}
	selector, err := rootmodule.ParseSelector(rest)
	if err != nil {
		return err.Error(), nil //nolint:nilerr // It is a fault of the request.
	}
	target := other.Resources[i]
	use.Key = target.Key
	version, err := e.newLibrary(e.record.Tenant, other).version(ctx, target.Module, target.Version)
	if names := outputNames(version); err == nil && !slices.Contains(names, selector.Output) {
		return fmt.Sprintf("%s %s has only these outputs: %s", target.Module, target.Version, listOrNone(names)), nil
	}
	return "", err
}

// followRenames gives the references in a copy of a deployment the names that other deployments' Resources have now.
// The copy is bound afresh, and an old name may be gone or belong to another Resource.
func (r *Records) followRenames(ctx context.Context, original Record, copied *New) (err error) {
	outputs, err := r.renamedOutputs(ctx, original)
	if len(outputs) == 0 {
		return err
	}
	rename := func(ref reference) any {
		if output, isRenamed := outputs[ref.deployment+"/"+ref.output]; isRenamed {
			ref.written[referenceKey] = output
		}
		return ref.written
	}
	copied.Variables, err = rewriteReferences(copied.Variables, rename)
	for i := 0; err == nil && i < len(copied.Resources); i++ {
		copied.Resources[i].Inputs, err = rewriteReferences(copied.Resources[i].Inputs, rename)
	}
	return err
}

// renamedOutputs returns how a use whose Resource has been renamed is written now, by [OutputUse.String].
func (r *Records) renamedOutputs(ctx context.Context, d Record) (map[string]string, error) {
	outputs := map[string]string{}
	for _, link := range d.UpstreamDeployments() {
		other, err := r.ByID(ctx, d.Tenant, link.ID)
		if err != nil {
			return nil, err
		}
		if other.Deleted || !other.SharesWith(d) {
			continue
		}
		content, err := r.Content(ctx, other, other.Pin())
		if err != nil {
			return nil, err
		}
		names := content.ResourceNames()
		for _, use := range d.OutputsUsedOf(other) {
			if name := names[use.Key]; name != "" && !strings.HasPrefix(use.Output, name+".") {
				outputs[use.String()] = name + "." + use.selector()
			}
		}
	}
	return outputs, nil
}

// RequireNoCycle refuses a deployment that uses its own outputs through others.
func (r *Records) RequireNoCycle(ctx context.Context, d Record) error {
	graph, names := map[string][]string{}, map[string]string{}
	for queue := []Record{d}; len(queue) > 0; queue = queue[1:] {
		current := queue[0]
		names[current.ID] = current.Name
		for _, link := range current.UpstreamDeployments() {
			graph[current.ID] = append(graph[current.ID], link.ID)
			if names[link.ID] != "" || link.ID == "" {
				continue
			}
			names[link.ID] = link.Name
			if len(names) > maxAncestors {
				return problem.New(problem.TooLarge, "too_many_dependencies",
					"%s depends on more than %d deployments. Use fewer layers.", d.Name, maxAncestors)
			}
			next, err := r.ByID(ctx, d.Tenant, link.ID)
			if err != nil {
				return err
			}
			if !next.Deleted {
				queue = append(queue, next)
			}
		}
	}
	cycle := findCycle(graph)
	if cycle == nil {
		return nil
	}
	for i, id := range cycle {
		cycle[i] = names[id]
	}
	return problem.New(problem.Invalid, "dependency_cycle", "These deployments use each other's outputs: %s. "+
		"Replace one of the references with a value.", strings.Join(cycle, " → "))
}
