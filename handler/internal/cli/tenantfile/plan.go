package tenantfile

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/cli/client"
)

// Options say what a sync may do.
type Options struct {
	// Delete allows it to delete the records of a section that the files do not list.
	Delete bool
	// Controls allows it to change gates, guardrails, steps and role grants.
	Controls bool
	// DryRun is true if the plan is only shown. A change that the caller may not make is then no fault.
	DryRun bool
	// Checkout is the commit that the files are from, or nil.
	Checkout *Checkout
}

// Action is what a change does to its record.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Change is a difference between the files and one record.
type Change struct {
	Action Action  `json:"action"`
	Kind   string  `json:"kind"`
	Name   string  `json:"name"`
	Fields []Field `json:"fields,omitempty"`
	// Held is true if the change is left out, because it is to a control or depends on such a change.
	Held bool `json:"held,omitempty"`

	// entry is the path of the record in the files.
	entry string
	// control is true for a change to gates, a guardrail, a step or a role grant.
	control bool
	do      func(context.Context, client.Client) error
}

func (c Change) String() string { return fmt.Sprintf("%s %s %s", c.Action, c.Kind, c.Name) }

// Plan lists the changes that make a tenant match the files, in the order in which they are made.
type Plan struct {
	Commit  string   `json:"commit,omitempty"`
	Changes []Change `json:"items"`
	// Notes say what is left as it is, or could not be checked.
	Notes []string `json:"notes,omitempty"`

	api    client.Client
	places places
}

// comparison is the work of [Compare].
type comparison struct {
	*tenant
	faults
	Options
	files *Files
	plan  Plan
	// deletions come after all other changes, and in the reverse of the order in which they are found.
	deletions []Change
}

// Compare checks every entry of the files, and returns what has to change. It changes nothing.
func Compare(ctx context.Context, api client.Client, files *Files, options Options) (*Plan, error) {
	t, err := readTenant(ctx, api)
	if err != nil {
		return nil, err
	}
	c := &comparison{
		tenant: t, faults: faults{places: files.places}, Options: options, files: files,
		plan: Plan{Changes: []Change{}, api: api, places: files.places},
	}
	if options.Checkout != nil {
		c.plan.Commit = options.Checkout.Commit
	}
	// A record comes after those that it can refer to. Guardrails are in place before the deployments that they judge.
	c.compareSteps()
	if err := c.compareEnvironments(ctx); err != nil {
		return nil, err
	}
	c.compareSets()
	c.compareModules()
	if err := c.compareGuardrails(ctx); err != nil {
		return nil, err
	}
	if err := c.compareDeployments(ctx); err != nil {
		return nil, err
	}
	c.compareGrants()

	slices.Reverse(c.deletions)
	c.plan.Changes = append(c.plan.Changes, c.deletions...)
	return &c.plan, c.err()
}

func (c *comparison) note(format string, args ...any) {
	c.plan.Notes = append(c.plan.Notes, fmt.Sprintf(format, args...))
}

// propose adds a change to the plan, unless it is an update that changes nothing. The refusal is nil if the caller has
// the role for the change.
func (c *comparison) propose(change Change, refusal error) {
	if change.Action == Update && len(change.Fields) == 0 {
		return
	}
	change.Held = change.Held || change.control && !c.Controls
	switch {
	case refusal == nil || change.Held:
	case c.DryRun:
		c.note("You could not %s. %v", change, refusal)
	default:
		c.accepts(change.entry, problem.New(problem.Forbidden, "forbidden", "You cannot %s. %v", change, refusal))
	}
	if change.Action == Delete {
		c.deletions = append(c.deletions, change)
	} else {
		c.plan.Changes = append(c.plan.Changes, change)
	}
}

// planned returns the creation or update of a record, if the plan has one so far.
func (c *comparison) planned(kind, name string) (_ Change, found bool) {
	i := slices.IndexFunc(c.plan.Changes, func(change Change) bool { return change.Kind == kind && change.Name == name })
	if i < 0 {
		return Change{}, false
	}
	return c.plan.Changes[i], true
}

// awaits reports whether a record is yet to be created, and its creation is held.
func (c *comparison) awaits(kind, name string) bool {
	change, _ := c.planned(kind, name)
	return change.Action == Create && change.Held
}

// collection is a section of the files whose records have the usual routes.
type collection struct{ section, kind, route string }

var (
	environments = collection{"environments", "environment", "environments"}
	steps        = collection{"steps", "step", "steps"}
	variableSets = collection{"variable_sets", "variable set", "variable-sets"}
	modules      = collection{"modules", "module", "modules"}
	guardrails   = collection{"guardrails", "guardrail", "guardrails"}
	deployments  = collection{"deployments", "deployment", "deployments"}
)

func (k collection) entry(name string) string { return k.section + "." + name }

func (k collection) change(action Action, name string, fields []Field, call request) Change {
	return Change{Action: action, Kind: k.kind, Name: name, Fields: fields, entry: k.entry(name), do: call.do}
}

func (k collection) create(name string, body any) Change {
	call := request{method: http.MethodPost, path: client.Path(k.route), body: body}
	return k.change(Create, name, differences(nil, body), call)
}

func (k collection) put(name string, edition catalog.Edition, body any) request {
	return request{method: http.MethodPut, path: client.Path(k.route, name), ifMatch: edition, body: body}
}

func (k collection) remove(name string, edition catalog.Edition) Change {
	call := request{method: http.MethodDelete, path: client.Path(k.route, name), ifMatch: edition}
	return k.change(Delete, name, nil, call)
}

// unlisted returns the records to delete: those that a section lacks, if the files have that section and the caller has
// asked for deletions.
func unlisted[R, E any](c *comparison, records map[string]R, section map[string]E) iter.Seq2[string, R] {
	extra := maps.Clone(records)
	maps.DeleteFunc(extra, func(name string, _ R) bool { return !c.Delete || section == nil || has(section, name) })
	return sorted(extra)
}

// requireRecord adds a fault unless a record that an entry refers to exists after the sync.
func requireRecord[R, E any](
	c *comparison, path string, k collection, name string, records map[string]R, section map[string]E,
) {
	switch {
	case has(section, name):
	case !has(records, name):
		c.add(path, "there is no %s %q in the files, and none in the tenant that you can see", k.kind, name)
	case c.Delete && section != nil:
		c.add(path, "the %s %q would be deleted; add it to the files", k.kind, name)
	}
}

// Apply makes the changes that are not held, and calls done after each. It stops at the first that fails.
func (p *Plan) Apply(ctx context.Context, done func(Change)) error {
	for _, change := range p.Changes {
		if change.Held {
			continue
		}
		if err := change.do(ctx, p.api); err != nil {
			return fmt.Errorf("%s: could not %s: %w\nThe changes before it have been made. Sync again to go on",
				p.places.of(change.entry), change, err)
		}
		done(change)
	}
	return nil
}

// Held returns how many changes are held.
func (p *Plan) Held() (count int) {
	for _, change := range p.Changes {
		if change.Held {
			count++
		}
	}
	return count
}
