// Package facts reads what the gate judges. A [Reader] reads only the store, so it can run inside a transaction. The
// one fact that comes from outside, the protection of a state container, has the [Inspector].
package facts

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/pin"
	"github.com/plangate/plangate/handler/internal/core/promotion"
)

// Reader reads the gate's facts.
type Reader struct {
	Operations   *operation.Store
	Pinner       *pin.Pinner
	Access       *access.Service
	Connections  *connection.Service
	Deployments  *deployment.Service
	Environments *environment.Service
	Modules      *module.Service
	Runners      *dispatch.Service
	States       *state.Service
	Steps        *step.Service
	Tenants      *tenant.Service
	VariableSets *variableset.Service
	Dependencies *dependency.Service
	Promotions   *promotion.Service
}

// loader turns the results of reads into facts. A refusal, such as a missing record, is a fact. It keeps any other
// error, and the facts are then not used.
type loader struct{ err error }

func load[T any](l *loader, read func() (T, error)) gate.Fact[T] {
	if l.err != nil {
		return gate.Fact[T]{}
	}
	value, err := read()
	if problem.IsRefusal(err) {
		return gate.Refused[T](err)
	}
	if err != nil {
		l.err = err
		return gate.Fact[T]{}
	}
	return gate.Known(value)
}

// OfReview reads a deployment's gates, and the authors and voters of a review, which may be nil. That is enough to
// take a vote. To check an attempt, the gate also needs [Reader.AddUses].
func (r *Reader) OfReview(ctx context.Context, d deployment.Record, review *gate.ReviewRecord) (gate.Facts, error) {
	f := gate.Facts{Now: r.Operations.Ledger.Now(), Deployment: d, Review: review}
	if d.Deleted {
		return f, nil
	}
	var l loader
	f.Environment = load(&l, func() (environment.Environment, error) {
		return r.Environments.Lookup(ctx, d.Tenant, d.Environment)
	})
	f.Tenant = load(&l, func() (tenant.Settings, error) { return r.Tenants.Lookup(ctx, d.Tenant) })
	if review == nil {
		return f, l.err
	}
	f.Authors = load(&l, func() ([]gate.Author, error) { return r.Authors(ctx, d, review) })
	f.Voters = map[string]gate.Fact[access.Caller]{}
	for _, vote := range review.Votes {
		f.Voters[vote.By.Subject] = load(&l, func() (access.Caller, error) { return r.Access.Resolve(ctx, vote.By) })
	}
	return f, l.err
}

// OfOperation reads everything that the gate needs to judge a pinned operation's own attempt.
func (r *Reader) OfOperation(
	ctx context.Context, loaded operation.Loaded, review *gate.ReviewRecord,
) (gate.Facts, error) {
	f, err := r.OfReview(ctx, loaded.Deployment, review)
	if err != nil {
		return gate.Facts{}, err
	}
	err = r.AddUses(ctx, &f, loaded, loaded.Op.Requester)
	return f, err
}

// AddUses adds the present state of everything that an operation uses, and the roles of a requester, who may be nil.
func (r *Reader) AddUses(
	ctx context.Context, f *gate.Facts, loaded operation.Loaded, requester *access.Identity,
) error {
	if loaded.Deployment.Deleted {
		return nil
	}
	uses, err := r.UsesOf(ctx, loaded)
	if err != nil {
		return err
	}
	var l loader
	tenantID := loaded.Deployment.Tenant
	f.Uses, f.StateInspection = gate.Known(uses), loaded.Op.StateInspection
	f.Requester = load(&l, func() (*access.Caller, error) { return r.Requester(ctx, requester) })
	f.Runner = load(&l, func() (dispatch.Runner, error) { return r.Runners.Lookup(ctx, tenantID, uses.Runner) })

	if uses.ReadOnlyRunner != "" {
		f.ReadOnlyRunner = load(&l, func() (dispatch.Runner, error) {
			return r.Runners.Lookup(ctx, tenantID, uses.ReadOnlyRunner)
		})
	}
	f.Modules = map[module.Pin]gate.Fact[module.Status]{}
	for _, version := range uses.Modules {
		f.Modules[version] = load(&l, func() (module.Status, error) {
			return r.Modules.Status(ctx, tenantID, version.Module, version.Version)
		})
	}
	names := []string{uses.Repository, f.Runner.Value().Connection, f.ReadOnlyRunner.Value().Connection}
	for _, use := range uses.Connections {
		names = append(names, use.Connection, use.ReadOnly)
	}
	f.Steps = load(&l, func() ([]step.Pin, error) {
		return r.Steps.Pins(ctx, tenantID, step.Required(f.Environment.Value().Steps, uses.Steps))
	})
	for _, required := range f.Steps.Value() {
		names = append(names, required.Connection)
	}
	f.Connections = map[string]gate.Fact[connection.Connection]{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		f.Connections[name] = load(&l, func() (connection.Connection, error) {
			return r.Connections.Lookup(ctx, tenantID, name)
		})
	}
	f.VariableSets = map[string]gate.Fact[variableset.Record]{}
	for _, name := range uses.VariableSets {
		f.VariableSets[name] = load(&l, func() (variableset.Record, error) {
			return r.VariableSets.Lookup(ctx, tenantID, name)
		})
	}
	f.SetsAreCurrent = load(&l, func() (bool, error) { return r.setsAreCurrent(ctx, *f, loaded) })
	if uses.StateContainer != "" {
		f.StateContainer = load(&l, func() (state.Container, error) {
			return r.States.Lookup(ctx, tenantID, uses.StateContainer)
		})
	}
	if l.err != nil {
		return l.err
	}
	return r.addOtherDeployments(ctx, f, loaded)
}

// addOtherDeployments adds how the deployments that a plan rests on stand now.
func (r *Reader) addOtherDeployments(ctx context.Context, f *gate.Facts, loaded operation.Loaded) error {
	d := loaded.Deployment
	if len(d.Upstream) == 0 && d.PromoteFrom.ID == "" {
		return nil
	}
	planned, err := r.Operations.Planned(ctx, loaded)
	if err != nil || planned == nil {
		return err
	}
	var l loader
	f.ChangedOutputs = load(&l, func() ([]deployment.OutputUse, error) {
		return r.Dependencies.Changed(ctx, d, planned.Pins.Outputs)
	})
	if d.PromoteFrom.ID != "" {
		f.Promotion = load(&l, func() (deployment.Version, error) { return r.Promotions.Judge(ctx, d, planned) })
	}
	return l.err
}

// UsesOf returns what an operation uses, with the module versions that its run has been given since it was pinned.
func (r *Reader) UsesOf(ctx context.Context, loaded operation.Loaded) (gate.Uses, error) {
	op := loaded.Op
	if op.Uses != nil {
		return pin.WithModules(*op.Uses, op.Pins.Modules), nil
	}
	content, err := r.Operations.Content(ctx, loaded)
	return pin.WithModules(pin.UsesOf(content), op.Pins.Modules), err
}

// Requester returns the roles that an identity has now, or nil for an identity that is nil.
func (r *Reader) Requester(ctx context.Context, identity *access.Identity) (*access.Caller, error) {
	if identity == nil {
		return nil, nil
	}
	caller, err := r.Access.Resolve(ctx, *identity)
	return &caller, err
}

// setsAreCurrent reports whether the variable sets still give the values that an operation runs with. It reads the
// operation's content only if one of the sets has been edited since the operation was pinned.
func (r *Reader) setsAreCurrent(ctx context.Context, f gate.Facts, loaded operation.Loaded) (bool, error) {
	uses := f.Uses.Value()
	edited := func(name string) bool { return f.VariableSets[name].Value().Edition != uses.SetEditions[name] }
	if !slices.ContainsFunc(uses.VariableSets, edited) {
		return true, nil
	}
	content, err := r.Operations.Content(ctx, loaded)
	if err != nil {
		return false, err
	}
	_, current, err := r.Deployments.CurrentSets(ctx, loaded.Deployment.Tenant, content)
	return current, err
}
