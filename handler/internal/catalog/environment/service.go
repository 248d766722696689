package environment

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Service manages a tenant's environments. Every member can see them, and only admins change them.
type Service struct {
	Warn access.Warning[Edit]

	ledger     *evidence.Ledger
	repository catalog.Repository[Environment, *Environment]
	users      catalog.Users
	steps      *step.Service
}

// NewService returns a service that stores environments in the ledger.
func NewService(ledger *evidence.Ledger, users catalog.Users, steps *step.Service) *Service {
	return &Service{
		ledger: ledger, repository: catalog.NewRepository[Environment](ledger, Noun), users: users, steps: steps,
	}
}

// Definition holds the fields of an environment that an admin sets.
type Definition struct {
	Description string   `json:"description,omitempty" maxLength:"1000"`
	Preset      string   `json:"preset,omitempty" enum:"dev,test,prod" doc:"A ready-made set of gates, to use instead of gates: dev needs no approval, test needs one, and prod needs two."`
	Gates       *Gates   `json:"gates,omitempty"`
	Steps       []string `json:"steps,omitzero" required:"false" maxItems:"10" doc:"The steps that every deployment in it runs, in this order. An update without this field keeps them; give [] for none." form:"Every deployment in it runs these, in this order."`
}

// New is a request for an environment.
type New struct {
	Name string `json:"name" doc:"An environment named dev, test or prod gets the preset of that name unless you give a preset or gates."`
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

// Check validates the request, and returns the gates that it asks for.
func (n New) Check() (Gates, error) {
	var faults problem.Fields
	catalog.CheckName("name", n.Name, &faults)
	gates := n.gates(n.Name, &faults)
	return gates, faults.Err()
}

// Create adds an environment.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Environment, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Environment{}, err
	}
	gates, err := request.Check()
	if err != nil {
		return Environment{}, err
	}
	if err := s.steps.CheckRequired(ctx, caller, request.Name, nil, request.Steps); err != nil {
		return Environment{}, err
	}
	e := Environment{Description: request.Description, Gates: gates, Steps: request.Steps}
	return s.repository.Create(ctx, caller.Change(request.Name, catalog.AnyEdition), e)
}

// Edit is an environment before and after a change that has yet to be stored.
type Edit struct{ Before, After Environment }

// Update replaces an environment's description, gates and steps. If it is then less strict, an extra evidence entry
// says so.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, definition Definition,
) (Environment, error) {
	if err := caller.Require(access.Admin, access.Environment(name)); err != nil {
		return Environment{}, err
	}
	return s.repository.Update(ctx, caller.Change(name, ifMatch), func(tx *evidence.Tx, e *Environment) error {
		var faults problem.Fields
		gates := definition.gates("", &faults)
		if err := faults.Err(); err != nil {
			return err
		}
		before := *e
		e.Description, e.Gates = definition.Description, gates
		if definition.Steps != nil {
			e.Steps = definition.Steps
		}
		if err := s.steps.CheckRequired(ctx, caller, name, before.Steps, e.Steps); err != nil {
			return err
		}
		if e.LessStrictThan(before) {
			detail := map[string]any{"before": before.Gates, "after": gates}
			if dropped := step.Dropped(before.Steps, e.Steps); len(dropped) > 0 {
				detail["removed_steps"] = dropped
			}
			tx.Record(evidence.Event{Actor: caller.Actor(), Action: "environment.loosened", Subject: name, Detail: detail})
		}
		return s.Warn.Check(ctx, caller, Edit{Before: before, After: *e})
	})
}

// SetFreeze freezes an environment, or lifts its freeze if freeze is nil.
func (s *Service) SetFreeze(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, freeze *Freeze,
) (Environment, error) {
	if err := caller.Require(access.Admin, access.Environment(name)); err != nil {
		return Environment{}, err
	}
	freeze, err := freeze.RequestedBy(caller, s.ledger.Now())
	if err != nil {
		return Environment{}, err
	}
	change := caller.Change(name, ifMatch)
	change.Verb = freeze.Verb()
	return s.repository.Update(ctx, change, func(_ *evidence.Tx, e *Environment) error {
		e.Freeze = freeze
		return nil
	})
}

// Delete removes an environment that has no deployment.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	return access.DeleteUnused(ctx, caller, s.repository, s.users, name, ifMatch)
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
	return s.repository.List(ctx, caller.Tenant, paging, nil)
}

// Lookup returns an environment without checking roles. It is for services that have already authorized the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Environment, error) {
	return s.repository.Get(ctx, tenant, name)
}

// Requiring names the environments that require a step.
func (s *Service) Requiring(ctx context.Context, tenant, stepName string) ([]string, error) {
	return s.repository.Naming(ctx, tenant, func(e Environment) bool { return slices.Contains(e.Steps, stepName) })
}
