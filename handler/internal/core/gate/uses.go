package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Uses names everything in the catalog that an operation depends on, and whose use can be withdrawn.
type Uses struct {
	Engine protocol.Engine `json:"engine"`
	Runner string          `json:"runner"`
	// ReadOnlyRunner is set if the operation runs there in place of Runner.
	ReadOnlyRunner string `json:"read_only_runner,omitempty"`
	// Repository is the connection with which the deployment's commit and private modules are read, if there is one.
	Repository  string          `json:"repository,omitempty"`
	Modules     []module.Pin    `json:"modules,omitempty"`
	Connections []ConnectionUse `json:"connections,omitempty"`
	// RemoteModules are the modules from outside the library that the code calls.
	RemoteModules []string `json:"remote_modules,omitempty"`
	VariableSets  []string `json:"variable_sets,omitempty"`
	// SetEditions are editions of the variable sets that are known to give the values which the operation runs with.
	SetEditions    map[string]catalog.Edition `json:"set_editions,omitempty"`
	StateContainer string                     `json:"state_container,omitempty"`
	// StateAlias is the alias whose connection signs in to the state container.
	StateAlias string `json:"state_alias,omitempty"`
	// Steps are those that the deployment itself requires. StepsDigest covers all that the plan was, or will be, made
	// with.
	Steps       []string `json:"steps,omitempty"`
	StepsDigest string   `json:"steps_digest,omitempty"`
}

// ConnectionUse is a connection under one of the deployment's aliases.
type ConnectionUse struct {
	Alias      string `json:"alias"`
	Connection string `json:"connection"`
	// ReadOnly is set if the operation gets that connection in place of the linked one.
	ReadOnly string `json:"read_only,omitempty"`
	// Removed is true if the alias is gone from the definition, and is kept only for objects that still need it.
	Removed bool `json:"removed,omitempty"`
}

// useHolds returns a hold for each thing that the operation uses and may not use now.
func (f Facts) useHolds(a Attempt) Holds {
	uses, err := f.Uses.require("what the operation uses")
	if err != nil {
		return refusedBy(err)
	}
	requester, err := f.Requester.require("the roles of the requester")
	if err == nil {
		err = AuthorizeRequester(requester, f.Deployment, a.BreakGlass)
	}
	if err != nil {
		return refusedBy(err)
	}
	check := useCheck{Facts: f, uses: uses, requester: requester}
	ofAnyRun := []error{check.runner(), check.connection(uses.Repository, requester)}
	if a.Kind == Validate {
		return refusedBy(ofAnyRun...)
	}
	_, engineErr := f.Tenant.value.Pick(uses.Engine)
	return refusedBy(slices.Concat([]error{engineErr}, check.modules(a), []error{check.libraryOnly()}, ofAnyRun,
		check.aliases(), check.variableSets(a), check.steps(a), []error{check.stateContainer()})...)
}

// AuthorizeRequester refuses a requester who does not hold the roles that their operation needs. The requester is nil
// for what the service starts by itself.
func AuthorizeRequester(requester *access.Caller, d deployment.Record, breakGlass bool) error {
	if requester == nil {
		return nil
	}
	if err := requester.Require(access.Deployer, d.Scopes()...); err != nil || !breakGlass {
		return err
	}
	return requester.Require(access.BreakGlass, d.Scopes()...)
}

// RequireRunnable refuses a module version for its status. A revoked version may still run if onlyRemoves is true,
// which it is for a destroy and for an operation that makes no plan.
func RequireRunnable(version module.Pin, status module.Status, onlyRemoves bool) error {
	if status == module.Approved || status == module.Deprecated || status == module.Revoked && onlyRemoves {
		return nil
	}
	return problem.New(problem.Conflict, CodeVersionNotApproved, "%s %s is %s. Change the Resources or module "+
		"calls that use it to an approved version, or remove them. If a call has a version range, a plan with the "+
		"option \"upgrade\" chooses another version.",
		version.Module, version.Version, status)
}

// useCheck checks the uses of one operation.
type useCheck struct {
	Facts
	uses      Uses
	requester *access.Caller
}

func (c useCheck) requireAudience(audience access.Audience, kind, name string) error {
	if c.requester == nil {
		return nil
	}
	return audience.Require(*c.requester, kind, name)
}

func (c useCheck) runner() error {
	runner, err := c.Runner.require("the runner")
	if err != nil {
		return err
	}
	if err := c.requireAudience(runner.UsableBy, dispatch.Noun, runner.Name); err != nil {
		return err
	}
	// Whoever may use a runner may start it or its read-only runner, without a right of their own to the connection.
	if err := c.connection(runner.Connection, nil); err != nil || c.uses.ReadOnlyRunner == "" {
		return err
	}
	readOnly, err := c.ReadOnlyRunner.require("the read-only runner")
	if err != nil {
		return err
	}
	return c.connection(readOnly.Connection, nil)
}

// connection checks the use of a connection. An empty name stands for none, as a public repository has.
func (c useCheck) connection(name string, by *access.Caller) error {
	if name == "" {
		return nil
	}
	found, err := c.Connections[name].require(fmt.Sprintf("the connection %q", name))
	if err != nil {
		return err
	}
	return found.Allow(connection.Use{By: by, Environment: c.Deployment.Environment})
}

func (c useCheck) aliases() (refusals []error) {
	for _, use := range c.uses.Connections {
		err := c.connection(use.Connection, c.requester)
		if refusal, ok := problem.As(err); ok && use.Removed {
			err = problem.New(refusal.Kind, refusal.Code, "%s Objects in the state may still need the removed alias %q; "+
				"link another connection under that alias until an apply has succeeded.", refusal.Detail, use.Alias)
		}
		if err == nil {
			// Whoever may use a connection may use its read-only connection, which need not be open to anyone.
			err = c.connection(use.ReadOnly, nil)
		}
		refusals = append(refusals, err)
	}
	return refusals
}

func (c useCheck) modules(a Attempt) (refusals []error) {
	for _, version := range c.uses.Modules {
		status, err := c.Modules[version].require("the status of the module " + version.Module)
		if err == nil {
			err = RequireRunnable(version, status, a.Destroy || a.Kind == Unlock)
		}
		if a.FleetUpgrade && problem.Code(err) == CodeVersionNotApproved {
			err = problem.New(problem.Conflict, CodeVersionNotApproved,
				"%s %s is %s. Start a new upgrade, to an approved version.", version.Module, version.Version, status)
		}
		refusals = append(refusals, err)
	}
	return refusals
}

func (c useCheck) libraryOnly() error {
	if len(c.uses.RemoteModules) == 0 || !c.Settings().LibraryOnly {
		return nil
	}
	return problem.New(problem.Conflict, CodeLibraryOnly, "%s allows only modules of the library, and the code calls %s. "+
		"Use a library module in its place.", c.Environment.value.Name, strings.Join(c.uses.RemoteModules, ", "))
}

// variableSets does not count on a set's change having reached the deployment, which a task may have yet to do.
func (c useCheck) variableSets(a Attempt) (refusals []error) {
	if len(c.uses.VariableSets) == 0 || a.Kind == Unlock {
		return nil
	}
	for _, name := range c.uses.VariableSets {
		set, err := c.VariableSets[name].require(fmt.Sprintf("the variable set %q", name))
		if err == nil {
			err = c.requireAudience(set.UsableBy, variableset.Noun, name)
		}
		if err == nil {
			err = set.AllowedIn(c.Deployment.Environment)
		}
		refusals = append(refusals, err)
	}
	current, err := c.SetsAreCurrent.require("the values of the variable sets")
	if err == nil && !current && !a.Preview {
		err = problem.New(problem.Conflict, CodeSuperseded, "A variable set of %s has changed. Make a new plan.",
			c.Deployment.Name)
	}
	return append(refusals, err)
}

// steps refuses a plan that was not made with exactly the steps that are required now.
func (c useCheck) steps(a Attempt) (refusals []error) {
	if a.Kind == Unlock {
		return nil
	}
	required, err := c.Steps.require("the steps that are required")
	if err == nil && step.DigestOf(required) != c.uses.StepsDigest {
		err = problem.New(problem.Conflict, CodeSuperseded, "The steps that %s requires have changed. Make a new plan.",
			c.Deployment.Name)
	}
	for _, s := range required {
		refusals = append(refusals, c.connection(s.Connection, nil))
	}
	return append(refusals, err)
}

func (c useCheck) stateContainer() error {
	if c.uses.StateContainer == "" {
		return nil
	}
	container, err := c.StateContainer.require("the state container")
	if err != nil {
		return err
	}
	return c.requireAudience(container.UsableBy, state.Noun, container.Name)
}
