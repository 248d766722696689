package variableset

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/staging"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// ChangeTask is the kind of task that brings a set's change to the deployments that use it. Its subject is the set.
const ChangeTask = "variable-set-changed"

// changeGrace lets a change be written before a timer takes up its task.
const changeGrace = time.Minute

// Service keeps a tenant's variable sets. Admins change them; others see those that they may use.
type Service struct {
	Warn access.Warning[string]
	// Follow handles a [ChangeTask]. It is called at once too, so that reviews close with the change.
	Follow tasks.Handler

	ledger *evidence.Ledger
	shelf  catalog.Repository[Record, *Record]
	vault  secret.Vault
	queue  *tasks.Queue
	users  catalog.Users
}

// NewService returns the service of the sets in a ledger, with their secrets in a vault.
func NewService(ledger *evidence.Ledger, vault secret.Vault, queue *tasks.Queue, users catalog.Users) *Service {
	return &Service{ledger: ledger, shelf: catalog.NewRepository[Record](ledger, Noun), vault: vault, queue: queue, users: users}
}

// Create adds a set.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Set, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Set{}, err
	}
	var faults problem.Fields
	catalog.CheckName("name", request.Name, &faults)
	if len(faults) > 0 {
		return Set{}, faults.Err()
	}
	staged := s.begin(caller.Tenant)
	defer staged.Close(ctx)
	r, err := s.shelf.CreateWith(ctx, caller.Change(request.Name, catalog.AnyEdition), Record{},
		func(tx *evidence.Tx, r *Record) error {
			return r.take(ctx, staged, tx, request.Settings, caller.Actor())
		})
	return r.Set, err
}

// Update replaces a set's settings, but keeps the secrets that they do not name. Each deployment whose values change by
// it gets a revision by the caller.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, settings Settings,
) (Set, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Set{}, err
	}
	task := tasks.Task{Kind: ChangeTask, Tenant: caller.Tenant, Subject: name}
	staged := s.begin(caller.Tenant)
	defer staged.Close(ctx)
	r, err := s.shelf.Update(ctx, caller.Change(name, ifMatch), func(tx *evidence.Tx, r *Record) error {
		plain, secrets := maps.Clone(r.Variables), maps.Clone(r.Secrets)
		if err := r.take(ctx, staged, tx, settings, caller.Actor()); err != nil {
			return err
		}
		if !maps.Equal(secrets, r.Secrets) || !maps.EqualFunc(plain, r.Variables, sameValue) {
			if err := s.Warn.Of(ctx, caller, name); err != nil {
				return err
			}
		}
		task.At = s.ledger.Now().Add(changeGrace)
		return s.queue.Add(ctx, task)
	})
	if err != nil {
		return Set{}, err
	}
	if _, err := s.Follow(ctx, task); err != nil {
		slog.WarnContext(ctx, "a timer will bring a variable set's change to its users", "set", name, "error", err)
	}
	return r.Set, nil
}

func (s *Service) begin(tenant string) *staging.Change {
	return staging.New(s.ledger, s.vault).Begin(tenant, catalog.Partition(tenant))
}

// take checks settings and gives them to the record. The secrets that they replace or remove can be erased at once,
// because deployments keep copies of their own for as long as a revision needs one.
func (r *Record) take(
	ctx context.Context, staged *staging.Change, tx *evidence.Tx, settings Settings, by evidence.Actor,
) error {
	settings, err := settings.complete(r.Secrets)
	if err != nil {
		return err
	}
	values, released := map[string]secret.Value{}, maps.Clone(r.Secrets)
	for name, value := range settings.SecretVariables {
		if IsNull(value) {
			delete(released, name)
		} else {
			values[name] = secret.New(string(value))
		}
	}
	fresh, err := staged.Stage(ctx, tx.Tx, values, slices.Collect(maps.Values(released))...)
	if err == nil {
		r.replace(settings, fresh, by)
	}
	return err
}

// Delete removes a set that no deployment uses, and its secrets.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	if err := caller.Require(access.Admin); err != nil {
		return err
	}
	staged := s.begin(caller.Tenant)
	defer staged.Close(ctx)
	_, err := s.shelf.Delete(ctx, caller.Change(name, ifMatch), func(tx *evidence.Tx, r Record) error {
		if err := s.users.RequireUnused(ctx, caller.Tenant, Noun, name); err != nil {
			return err
		}
		_, err := staged.Stage(ctx, tx.Tx, nil, slices.Collect(maps.Values(r.Secrets))...)
		return err
	})
	return err
}

// Get returns a set.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Set, error) {
	r, err := access.GetGuarded(ctx, caller, s.shelf, name)
	return r.Set, err
}

// List returns the sets that the caller may see.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Set], error) {
	page, err := access.ListGuarded(ctx, caller, s.shelf, paging)
	return store.MapPage(page, func(r Record) Set { return r.Set }), err
}

// Lookup returns a set to another service, which has checked the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Record, error) {
	return s.shelf.Get(ctx, tenant, name)
}
