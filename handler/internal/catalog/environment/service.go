package environment

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Service keeps a tenant's environments. Every member sees them, and only an admin changes one.
type Service struct {
	Warn access.Warning[Edit]

	ledger *evidence.Ledger
	shelf  catalog.Repository[Environment, *Environment]
	users  catalog.Users
}

// NewService returns the service of the environments in a ledger.
func NewService(ledger *evidence.Ledger, users catalog.Users) *Service {
	return &Service{ledger: ledger, shelf: catalog.NewRepository[Environment](ledger, Noun), users: users}
}

// Definition is what an admin says of an environment.
type Definition struct {
	Description string `json:"description,omitempty" maxLength:"1000"`
	Preset      string `json:"preset,omitempty" enum:"dev,test,prod" doc:"In place of gates: no approval, one by someone else, or two."`
	Gates       *Gates `json:"gates,omitempty"`
}

// New is a request for an environment.
type New struct {
	Name string `json:"name" doc:"An environment named dev, test or prod needs neither preset nor gates."`
	Definition
}

func (d Definition) gates(name string, faults *problem.Fields) Gates {
	if d.Gates != nil {
		if d.Preset != "" {
			faults.Add("preset", "give either a preset or gates, not both")
		}
		faults.Nest("gates", d.Gates.check())
		return *d.Gates
	}
	if d.Preset != "" {
		name = d.Preset
	}
	gates, ok := Preset(name)
	if !ok {
		faults.Add("preset", `choose dev, test or prod, or give gates such as {"approvals": 1}`)
	}
	return gates
}

// Create adds an environment.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Environment, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Environment{}, err
	}
	var faults problem.Fields
	catalog.CheckName("name", request.Name, &faults)
	e := Environment{Description: request.Description, Gates: request.gates(request.Name, &faults)}
	if err := faults.Err(); err != nil {
		return Environment{}, err
	}
	return s.shelf.Create(ctx, caller.Change(request.Name, catalog.AnyEdition), e)
}

// Edit is an environment before and after a change that has yet to be stored.
type Edit struct{ Before, After Environment }

// Update replaces an environment's gates. Loosening them is marked as such in the evidence.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, definition Definition,
) (Environment, error) {
	if err := caller.Require(access.Admin, access.Environment(name)); err != nil {
		return Environment{}, err
	}
	return s.shelf.Update(ctx, caller.Change(name, ifMatch), func(tx *evidence.Tx, e *Environment) error {
		var faults problem.Fields
		gates := definition.gates("", &faults)
		if err := faults.Err(); err != nil {
			return err
		}
		if gates.LaxerThan(e.Gates) {
			tx.Record(evidence.Event{
				Actor: caller.Actor(), Action: "environment.loosened", Subject: name,
				Detail: map[string]Gates{"before": e.Gates, "after": gates},
			})
		}
		before := *e
		e.Description, e.Gates = definition.Description, gates
		return s.Warn.Of(ctx, caller, Edit{Before: before, After: *e})
	})
}

// SetFreeze freezes an environment, or lifts its freeze if freeze is nil.
func (s *Service) SetFreeze(
	ctx context.Context, caller access.Caller, name string, freeze *Freeze,
) (Environment, error) {
	if err := caller.Require(access.Admin, access.Environment(name)); err != nil {
		return Environment{}, err
	}
	freeze, err := freeze.Signed(caller, s.ledger.Now())
	if err != nil {
		return Environment{}, err
	}
	change := caller.Change(name, catalog.AnyEdition)
	change.Verb = freeze.Verb()
	return s.shelf.Update(ctx, change, func(_ *evidence.Tx, e *Environment) error {
		e.Freeze = freeze
		return nil
	})
}

// Delete removes an environment that has no deployment.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	return access.DeleteUnused(ctx, caller, s.shelf, s.users, name, ifMatch)
}

// Get returns an environment.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Environment, error) {
	if err := caller.RequireMember(); err != nil {
		return Environment{}, err
	}
	return s.Lookup(ctx, caller.Tenant, name)
}

// List returns a page of environments.
func (s *Service) List(
	ctx context.Context, caller access.Caller, paging store.Paging,
) (store.Page[Environment], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Environment]{}, err
	}
	return s.shelf.List(ctx, caller.Tenant, paging, nil)
}

// Lookup returns an environment to another service, which has checked the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Environment, error) {
	return s.shelf.Get(ctx, tenant, name)
}
