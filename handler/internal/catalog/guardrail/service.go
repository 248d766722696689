package guardrail

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator/builtin"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Service manages a tenant's guardrails. Every member can see them, and only the tenant's policy-admins change them.
type Service struct {
	// Steps has the steps, whose findings can be waived like a guardrail's.
	Steps *step.Service

	ledger      *evidence.Ledger
	blobs       store.Blobs
	queue       *tasks.Queue
	locate      access.Locator
	deployments Deployments
	repository  catalog.Repository[Guardrail, *Guardrail]
	waivers     catalog.Repository[Waiver, *Waiver]
	programs    programs
	// retention is how long the report of a submitted plan is kept.
	retention time.Duration
}

// NewService returns a service that stores guardrails in the ledger. The retention is how long the report on a
// submitted plan is kept.
func NewService(
	ledger *evidence.Ledger, blobs store.Blobs, queue *tasks.Queue, locate access.Locator, deployments Deployments,
	retention time.Duration,
) *Service {
	return &Service{
		ledger: ledger, blobs: blobs, queue: queue, locate: locate,
		deployments: deployments, retention: retention,
		repository: catalog.NewRepository[Guardrail](ledger, noun),
		waivers:    catalog.NewRepository[Waiver](ledger, "waiver"),
	}
}

// New is a request for a guardrail.
type New struct {
	Name string `json:"name"`
	Settings
	Files evaluator.Bundle `json:"files" doc:"The first version: Rego and data files by path."`
}

// Create adds a guardrail with its first version. It starts to evaluate plans at once, unless it is disabled.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Guardrail, error) {
	if err := caller.Require(access.PolicyAdmin); err != nil {
		return Guardrail{}, err
	}
	var faults problem.Fields
	catalog.CheckName("name", request.Name, &faults)
	if err := faults.Err(); err != nil {
		return Guardrail{}, err
	}
	request.Version = 0
	blank := Guardrail{Meta: catalog.Meta{Name: request.Name}, Settings: Settings{Level: rules.Block}}
	g, err := blank.withSettings(request.Settings)
	if err != nil {
		return Guardrail{}, err
	}
	if err := s.checkScope(ctx, caller.Tenant, request.Scope); err != nil {
		return Guardrail{}, err
	}
	if err := s.checkNameAndQuota(ctx, caller.Tenant, request.Name); err != nil {
		return Guardrail{}, err
	}
	first, err := s.prepare(ctx, caller, request.Name, request.Files)
	if err != nil {
		return Guardrail{}, err
	}
	// Store the version first, so that the guardrail never exists without one.
	err = s.ledger.Transact(ctx, catalog.Partition(caller.Tenant), func(tx *evidence.Tx) error {
		return s.appendVersion(ctx, tx, caller.Tenant, &first)
	})
	if err != nil {
		return Guardrail{}, err
	}
	g.Version, g.Latest = first.Number, first.Number
	g.Warnings = first.Warnings
	return s.repository.Create(ctx, caller.Change(request.Name, catalog.AnyEdition), g)
}

// checkScope returns an error for an environment that does not exist, because a misspelled name would silently leave
// plans unchecked. A scope may name a deployment that has not been created yet.
func (s *Service) checkScope(ctx context.Context, tenant string, scope Scope) error {
	for i, name := range scope.Environments {
		if _, err := s.locate(ctx, tenant, access.Environment(name)); err != nil {
			return catalog.AsFieldError(fmt.Sprintf("scope.environments[%d]", i), err)
		}
	}
	return nil
}

func (s *Service) checkNameAndQuota(ctx context.Context, tenant, name string) error {
	all, err := s.all(ctx, tenant)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(all, func(g Guardrail) bool { return g.Name == name }):
		return catalog.NameTaken(noun, name)
	case len(all) >= maxGuardrails:
		return problem.New(problem.TooLarge, "too_many_guardrails",
			"A tenant has at most %d guardrails. One guardrail can hold any number of rules, "+
				"so add these rules to an existing one.", maxGuardrails)
	default:
		return nil
	}
}

// Update replaces a guardrail's settings.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, settings Settings,
) (Guardrail, error) {
	if err := caller.Require(access.PolicyAdmin); err != nil {
		return Guardrail{}, err
	}
	current, err := s.lookup(ctx, caller.Tenant, name)
	if err != nil {
		return Guardrail{}, err
	}
	if _, err := current.withSettings(settings); err != nil {
		return Guardrail{}, err
	}
	if err := s.checkScope(ctx, caller.Tenant, settings.Scope); err != nil {
		return Guardrail{}, err
	}
	// A built-in guardrail has no stored record until a tenant first changes it.
	if current.CreatedAt.IsZero() {
		_, err := s.repository.Create(ctx, caller.Change(name, catalog.AnyEdition), current)
		if err != nil && !problem.Is(err, problem.Conflict) {
			return Guardrail{}, err
		}
	}
	return s.repository.Update(ctx, caller.Change(name, ifMatch), func(_ *evidence.Tx, g *Guardrail) (err error) {
		*g, err = g.withSettings(settings)
		return err
	})
}

// Delete removes a guardrail that is not built in, and its waivers. Its versions stay, because past reports refer to
// them.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	if err := caller.Require(access.PolicyAdmin); err != nil {
		return err
	}
	g, err := s.lookup(ctx, caller.Tenant, name)
	if err != nil {
		return err
	}
	if err := g.requireNotBuiltin(); err != nil {
		return err
	}
	if _, err := s.repository.Delete(ctx, caller.Change(name, ifMatch), nil); err != nil {
		return err
	}
	return s.deleteWaiversOf(ctx, caller, name)
}

// Get returns a guardrail.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Guardrail, error) {
	if err := caller.RequireMember(); err != nil {
		return Guardrail{}, err
	}
	return s.lookup(ctx, caller.Tenant, name)
}

// List returns a page of the guardrails, built-in ones included.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Guardrail], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Guardrail]{}, err
	}
	all, err := s.all(ctx, caller.Tenant)
	if err != nil {
		return store.Page[Guardrail]{}, err
	}
	return store.PageOf(all, func(g Guardrail) string { return g.Name }, paging)
}

// LosesGuardrail reports whether moving a deployment between two environments would take it out of a guardrail's scope.
func (s *Service) LosesGuardrail(ctx context.Context, tenant, from, to string) (bool, error) {
	all, err := s.all(ctx, tenant)
	return slices.ContainsFunc(all, func(g Guardrail) bool {
		return !g.Disabled && g.Scope.covers(from, "") && !g.Scope.covers(to, "")
	}), err
}

func (s *Service) lookup(ctx context.Context, tenant, name string) (Guardrail, error) {
	g, err := s.repository.Get(ctx, tenant, name)
	if b, isBuiltin := builtin.Find(name); isBuiltin && problem.Is(err, problem.NotFound) {
		return builtinDefaults(b), nil
	}
	return g, err
}

func (s *Service) all(ctx context.Context, tenant string) ([]Guardrail, error) {
	all, err := s.repository.All(ctx, tenant)
	for _, b := range builtin.Builtins() {
		if !slices.ContainsFunc(all, func(g Guardrail) bool { return g.Name == b.Name }) {
			all = append(all, builtinDefaults(b))
		}
	}
	return all, err
}

func (g Guardrail) requireNotBuiltin() error {
	if g.Builtin {
		return problem.New(problem.Conflict, "builtin",
			"%q is built in, so its rules cannot be changed or deleted. Change its parameters, or disable it.", g.Name)
	}
	return nil
}
