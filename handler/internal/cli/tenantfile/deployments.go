package tenantfile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

func (c *comparison) compareDeployments(ctx context.Context) error {
	c.refuseSharedStates()
	names, cycles := inOrderOfNeed(c.files.Deployments, deployment.New.Needs)
	for _, name := range names {
		want := c.files.Deployments[name]
		want.Name = name
		if err := c.compareDeployment(ctx, want); err != nil {
			return err
		}
	}
	c.refuseCycles(cycles)
	c.shareWithNewDeployments()

	extra := maps.Collect(unlisted(c, c.deployments, c.files.Deployments))
	names, _ = inOrderOfNeed(extra, func(d deployment.Summary) []string { return []string{d.PromoteFrom.Name} })
	for _, name := range names {
		current := extra[name]
		if current.HasInfrastructure {
			c.note("The deployment %s is not in the files. It stays, because it has infrastructure.", name)
			continue
		}
		// No revision is named, because a changed variable set makes a new one. The service refuses the deletion if the
		// deployment has gained infrastructure by then.
		c.propose(deployments.remove(name, catalog.AnyEdition), c.caller.Require(access.Deployer, current.Scopes()...))
	}
	return nil
}

// refuseSharedStates adds a fault for each entry that adopts the same state as an earlier one.
func (c *comparison) refuseSharedStates() {
	holders := map[[3]string]string{}
	for name, d := range sorted(c.files.Deployments) {
		state := [3]string{d.State.Container, d.State.Key, cmp.Or(d.Workspace(), defaultWorkspace)}
		if holder, taken := holders[state]; taken && d.State.Key != "" {
			c.add(deployments.entry(name)+".state.key", "the deployment %s has this state too", holder)
		}
		holders[state] = name
	}
}

func (c *comparison) compareDeployment(ctx context.Context, want deployment.New) error {
	entry, faultsBefore := deployments.entry(want.Name), len(c.list)
	var current deployment.Deployment
	_, exists := c.deployments[want.Name]
	if exists {
		var err error
		current, err = getWhole[deployment.Deployment](ctx, c.tenant, deployments, want.Name, "definition")
		if err != nil {
			return err
		}
	}
	requireRecord(c, entry+".environment", environments, want.Environment, c.environments, c.files.Environments)
	for i, set := range want.VariableSets {
		// Someone who is no admin sees only some sets. The dry run below tells them about the others.
		if c.caller.Has(access.Admin) {
			requireRecord(c, fmt.Sprintf("%s.variable_sets[%d]", entry, i), variableSets, set, c.sets, c.files.VariableSets)
		}
	}
	awaitsStep := c.requireSteps(entry, want.Steps)
	awaitsOther := c.requireOthers(want, deploymentEntry(current))
	want.ShareOutputsWith = slices.DeleteFunc(slices.Clone(want.ShareOutputsWith), c.isNew)
	c.refuseSecretsOf(want, current)
	if len(c.list) > faultsBefore {
		return nil
	}

	match := deployment.MatchRequest{Deployment: c.withResourcesToKeep(want, current), Revision: current.Revision.Number}
	change := deployments.create(want.Name, forComparison(want))
	if exists {
		change.Action = Update
		change.Fields = changesTo(current, completed(match.Deployment, current))
		// Another environment has other gates and guardrails.
		change.control = want.Environment != current.Environment || hasFieldIn(change.Fields, "steps") ||
			current.PromoteFrom.Name != "" && hasFieldIn(change.Fields, "promote_from")
	}
	change.Held = awaitsStep || awaitsOther || c.awaits(environments.kind, want.Environment) ||
		change.control && !c.Controls
	setChanges := c.changesToSets(want)
	if len(change.Fields) == 0 && len(setChanges) == 0 {
		return nil
	}

	match.Commit = c.commitOf(want)
	result, err := c.dryRun(ctx, match)
	var refusal error
	switch {
	case problem.Is(err, problem.Forbidden):
		refusal = err
	case problem.IsRefusal(err):
		return c.refused(entry, err)
	case err != nil:
		return fmt.Errorf("checking the deployment %s: %w", want.Name, err)
	default:
		// Only the code says which variables are sensitive, and only the service knows every default.
		c.refuseSecretsOf(want, result)
		c.refuseSecretsInSets(want, result)
		if exists {
			after := deploymentEntry(result)
			after.VariableSets = want.VariableSets
			if want.Resources == nil {
				after.Resources = deploymentEntry(current).Resources
			}
			change.Fields = changesTo(current, after)
		}
	}
	if exists && len(change.Fields) == 0 && match.Commit != nil {
		// The entry is the same, but the commit's authors are authors of what the deployment gets from its sets.
		change.Fields = setChanges
	}
	change.do = request{method: http.MethodPost, path: matchRoute, body: match}.do
	c.propose(change, refusal)
	return nil
}

const matchRoute = "/deployments/sync"

// refused adds the faults of a dry run. It returns an error if the commit is at fault, which no entry can mend.
func (c *comparison) refused(entry string, err error) error {
	refusal, _ := problem.As(err)
	for _, field := range refusal.Fields {
		if strings.HasPrefix(field.Name, "commit") {
			return problem.New(problem.Invalid, "invalid_commit",
				"Nothing was changed. The service cannot tell who made the commit %.12s of %s: %s\n"+
					"Push the commit, name a connection that reads it with --connection, or pass --no-commit.",
				c.Checkout.Commit, c.Checkout.URL, field.Message)
		}
	}
	c.accepts(entry, err)
	return nil
}

// dryRun has the service check a request. It leaves out the variable sets that this sync has yet to create or change.
func (c *comparison) dryRun(
	ctx context.Context, match deployment.MatchRequest,
) (result deployment.Deployment, _ error) {
	match.DryRun = true
	match.Deployment.VariableSets = slices.DeleteFunc(slices.Clone(match.Deployment.VariableSets), func(name string) bool {
		_, changes := c.planned(variableSets.kind, name)
		return changes
	})
	err := request{method: http.MethodPost, path: matchRoute, body: match}.send(ctx, c.api, &result)
	return result, err
}

// changesToSets returns a field for each of a deployment's variable sets whose values this sync changes.
func (c *comparison) changesToSets(d deployment.New) (fields []Field) {
	for _, name := range d.VariableSets {
		if change, _ := c.planned(variableSets.kind, name); hasFieldIn(change.Fields, "variables") {
			fields = append(fields, Field{Path: join("variable_sets", name), After: encode("new values")})
		}
	}
	return fields
}

func (c *comparison) refuseSecretsOf(want deployment.New, stored deployment.Deployment) {
	entry := deployments.entry(want.Name)
	c.refuseSecrets(entry+".variables", want.Variables, stored.Definition.SecretVariables)
	for i, r := range want.Resources {
		if resource, err := stored.Resource(r.Name); err == nil {
			c.refuseSecrets(fmt.Sprintf("%s.resources[%d].inputs", entry, i), r.Inputs, resource.SecretInputs)
		}
	}
}

// refuseSecretsInSets adds a fault for each value in a deployment's variable sets that its code declares sensitive. The
// service would store such a value as plain text, because a set knows no declarations.
func (c *comparison) refuseSecretsInSets(want deployment.New, checked deployment.Deployment) {
	if checked.Checkout == nil {
		return
	}
	sensitive := map[string]json.RawMessage{}
	for _, v := range checked.Checkout.Variables {
		if v.Sensitive || v.Ephemeral {
			sensitive[v.Name] = nil
		}
	}
	for _, set := range want.VariableSets {
		// A set that this sync does not change is stored already, and only an admin could mend it.
		if change, _ := c.planned(variableSets.kind, set); hasFieldIn(change.Fields, "variables") {
			c.refuseSecrets(change.entry+".variables", c.files.VariableSets[set].Variables, sensitive)
		}
	}
}

// withResourcesToKeep adds the stored Resources that an entry's list lacks, unless the caller has asked for deletions.
func (c *comparison) withResourcesToKeep(want deployment.New, current deployment.Deployment) deployment.New {
	if want.Resources == nil || c.Delete {
		return want
	}
	want.Resources = slices.Clone(want.Resources)
	for _, stored := range current.Resources {
		if !slices.ContainsFunc(want.Resources, func(r deployment.ResourceRequest) bool { return r.Name == stored.Name }) {
			c.note("The Resource %s of %s is not in the files. It stays without --delete.", stored.Name, want.Name)
			want.Resources = append(want.Resources, stored.ResourceRequest)
		}
	}
	return want
}
