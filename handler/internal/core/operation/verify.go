package operation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// sources says where verify reads its facts.
type sources int

const (
	// storeAndAzure also asks Azure whether the state container of an apply is protected.
	storeAndAzure sources = iota
	// storeOnly is for an operation that goes on waiting. It is verified every minute for days, and Azure limits how
	// often a subscription's storage accounts may be read.
	storeOnly
)

// verify reads again whatever can withdraw the right to use an operation's pins. It runs when the operation is
// requested, while it waits, when it is queued, and for an apply again just before the grant.
func (s *Service) verify(
	ctx context.Context, d deployment.Record, content deployment.Content, op *record, from sources,
) error {
	settings, err := s.Tenants.Lookup(ctx, d.Tenant)
	if err != nil {
		return err
	}
	if _, err := settings.Pick(op.Pins.Engine); err != nil {
		return err
	}
	if err := cmp.Or(s.verifyModules(ctx, d, op), s.verifyLibraryOnly(ctx, d, content)); err != nil {
		return err
	}
	by, err := s.verifyRun(ctx, d, content, op)
	if err != nil {
		return err
	}
	for _, alias := range slices.Sorted(maps.Keys(op.Pins.Connections)) {
		_, err := s.Connections.Use(ctx, d.Tenant, op.Pins.Connections[alias].Name, by.in(d.Environment))
		if refused, ok := problem.As(err); ok && content.Connections[alias].Connection == "" {
			refused.Detail += fmt.Sprintf(" Objects in the state may still need the removed alias %q; "+
				"link another connection under that alias until an apply has succeeded.", alias)
		}
		if err != nil {
			return err
		}
	}
	if err := s.verifySets(ctx, d, content, op, by); err != nil {
		return err
	}
	return s.verifyState(ctx, d, content, op, by, from)
}

// verifySets does not count on a set's change having reached the deployment, which a timer may have yet to finish.
func (s *Service) verifySets(
	ctx context.Context, d deployment.Record, content deployment.Content, op *record, by requester,
) error {
	if len(content.VariableSets) == 0 || op.Kind == protocol.Unlock {
		return nil
	}
	sets, current, err := s.Deployments.CurrentSets(ctx, d.Tenant, content)
	if err != nil {
		return err
	}
	for _, set := range sets {
		if err := by.mayUse(set.UsableBy, variableset.Noun, set.Name); err != nil {
			return err
		}
		if err := set.AllowedIn(d.Environment); err != nil {
			return err
		}
	}
	if !current && !op.Preview {
		return problem.New(problem.Conflict, "plan_superseded", "A variable set of %s has changed. Make a new plan.", d.Name)
	}
	return nil
}

func (s *Service) verifyModules(ctx context.Context, d deployment.Record, op *record) error {
	for _, m := range op.Pins.Modules {
		status, err := s.Modules.Status(ctx, d.Tenant, m.Module, m.Version)
		if err != nil {
			return err
		}
		if err := op.mayRun(module.Pin{Module: m.Module, Version: m.Version}, status); err != nil {
			return err
		}
	}
	return nil
}

// mayRun refuses a version of the library for its status. A revoked one can still be destroyed and validated.
func (o *record) mayRun(pin module.Pin, status module.Status) error {
	if status == module.Approved || status == module.Deprecated || status == module.Revoked && (o.Destroy || !o.plans()) {
		return nil
	}
	return problem.New(problem.Conflict, "version_not_approved", "%s %s is %s. Move its Resources or calls to an "+
		"approved version, or remove them. Where a range led to it, plan with upgrade.", pin.Module, pin.Version, status)
}

func (s *Service) verifyLibraryOnly(ctx context.Context, d deployment.Record, content deployment.Content) error {
	if content.Checkout == nil || len(content.Checkout.Remote) == 0 {
		return nil
	}
	e, err := s.Environments.Lookup(ctx, d.Tenant, d.Environment)
	if err != nil || !e.Gates.LibraryOnly {
		return err
	}
	return problem.New(problem.Conflict, "library_only", "%s allows only modules of the library, and the code calls %s. "+
		"Use a library module in its place.", e.Name, strings.Join(content.Checkout.Remote, ", "))
}

// requester is whoever asked for an operation, with the rights that they have now. What the service starts by itself
// has no caller, and uses what the deployment's editors were allowed to link.
type requester struct{ caller *access.Caller }

func (r requester) mayUse(audience access.Audience, kind, name string) error {
	if r.caller == nil {
		return nil
	}
	return audience.Require(*r.caller, kind, name)
}

func (r requester) in(environment string) connection.Use {
	return connection.Use{By: r.caller, Environment: environment}
}

// verifyRequester checks the roles of whoever asked for an operation.
func (s *Service) verifyRequester(ctx context.Context, d deployment.Record, op *record) (requester, error) {
	if op.Requester == nil {
		return requester{}, nil
	}
	caller, err := s.Access.Resolve(ctx, *op.Requester)
	if err == nil {
		err = caller.Require(access.Deployer, d.Scopes()...)
	}
	if err == nil && op.BreakGlass != nil {
		err = caller.Require(access.BreakGlass, d.Scopes()...)
	}
	return requester{&caller}, err
}

// verifyRun checks what any run uses, even one that gets no credentials: its runner and its repository.
func (s *Service) verifyRun(
	ctx context.Context, d deployment.Record, content deployment.Content, op *record,
) (requester, error) {
	by, err := s.verifyRequester(ctx, d, op)
	if err != nil {
		return by, err
	}
	runner, err := s.Runners.Lookup(ctx, d.Tenant, content.Runner)
	if err != nil {
		return by, err
	}
	if err := by.mayUse(runner.UsableBy, dispatch.Noun, runner.Name); err != nil {
		return by, err
	}
	starter, err := s.Connections.Use(ctx, d.Tenant, runner.Connection, connection.Use{Environment: d.Environment})
	if err != nil {
		return by, err
	}
	op.warn(starter.Warning)
	return by, s.verifyRepository(ctx, d, content, by)
}

// verifyRepository checks the connection with which a deployment's commit and private modules are read.
func (s *Service) verifyRepository(
	ctx context.Context, d deployment.Record, content deployment.Content, by requester,
) error {
	if content.Source == nil {
		return nil
	}
	_, err := s.Connections.Use(ctx, d.Tenant, content.Source.Repository.Connection, by.in(d.Environment))
	return err
}

func (s *Service) verifyState(
	ctx context.Context, d deployment.Record, content deployment.Content, op *record, by requester, from sources,
) error {
	if content.State.Container == "" {
		return nil
	}
	container, err := s.States.Lookup(ctx, d.Tenant, content.State.Container)
	if err == nil {
		err = by.mayUse(container.UsableBy, state.Noun, container.Name)
	}
	if err != nil || op.Kind != protocol.Apply || from == storeOnly {
		return err
	}
	credential, err := s.Connections.Open(ctx, d.Tenant, op.Pins.Connections[content.State.Alias])
	if err != nil {
		return err
	}
	return s.States.RequireProtected(ctx, container, credential)
}

// readGates reads the gates of a deployment, and the present rights of those who have voted.
func (s *Service) readGates(ctx context.Context, d deployment.Record, r *review) (g gates, err error) {
	g = gates{now: s.Ledger.Now(), deployment: d, review: r, approvers: map[string]bool{}}
	if d.Deleted {
		return g, nil
	}
	g.environment, err = s.Environments.Lookup(ctx, d.Tenant, d.Environment)
	if err != nil {
		return gates{}, err
	}
	g.tenant, err = s.Tenants.Lookup(ctx, d.Tenant)
	if err != nil || r == nil {
		return g, err
	}
	g.authors, err = s.readAuthors(ctx, d, r)
	if err != nil {
		return gates{}, err
	}
	for _, v := range r.Votes {
		voter, err := s.Access.Resolve(ctx, v.By)
		if err != nil && !problem.IsRefusal(err) {
			return gates{}, err
		}
		g.approvers[v.By.Subject] = err == nil && voter.Has(access.Approver, d.Scopes()...) &&
			g.environment.Gates.Admits(voter.Identity)
	}
	return g, nil
}
