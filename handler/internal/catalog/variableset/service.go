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

// ChangeTask is the kind of task that copies a set's new values to the deployments that use the set. The task's subject
// is the set's name.
const ChangeTask = "variable-set-changed"

// changeTaskDelay gives the transaction time to commit before the task runs.
const changeTaskDelay = time.Minute

// Service manages a tenant's variable sets. Only admins change them. Other callers see the ones that they may use.
type Service struct {
	Warn access.Warning[string]
	// Follow handles a [ChangeTask]. Update also calls it directly, so that plans under review are closed as soon as
	// their values change.
	Follow tasks.Handler

	ledger     *evidence.Ledger
	repository catalog.Repository[Record, *Record]
	vault      secret.Vault
	queue      *tasks.Queue
	users      catalog.Users
}

// NewService returns a service that stores variable sets in the ledger and their secrets in the vault.
func NewService(ledger *evidence.Ledger, vault secret.Vault, queue *tasks.Queue, users catalog.Users) *Service {
	return &Service{
		ledger: ledger, vault: vault, queue: queue, users: users,
		repository: catalog.NewRepository[Record](ledger, Noun),
	}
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
	staged := catalog.BeginSecretChange(s.ledger, s.vault, caller.Tenant)
	defer staged.Close(ctx)
	r, err := s.repository.CreateWith(ctx, caller.Change(request.Name, catalog.AnyEdition), Record{},
		func(tx *evidence.Tx, r *Record) error {
			return r.applySettings(ctx, staged, tx, request.Settings, caller.Actor())
		})
	return r.Set, err
}

// Update replaces a set's settings, but keeps any stored secret that the request leaves out. Each deployment whose
// values change gets a new revision, with the caller as its author.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, settings Settings,
) (Set, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Set{}, err
	}
	task := tasks.Task{Kind: ChangeTask, Tenant: caller.Tenant, Subject: name}
	staged := catalog.BeginSecretChange(s.ledger, s.vault, caller.Tenant)
	defer staged.Close(ctx)
	r, err := s.repository.Update(ctx, caller.Change(name, ifMatch), func(tx *evidence.Tx, r *Record) error {
		plain, secrets := maps.Clone(r.Variables), maps.Clone(r.Secrets)
		if err := r.applySettings(ctx, staged, tx, settings, caller.Actor()); err != nil {
			return err
		}
		if !maps.Equal(secrets, r.Secrets) || !maps.EqualFunc(plain, r.Variables, sameValue) {
			if err := s.Warn.Check(ctx, caller, name); err != nil {
				return err
			}
		}
		task.At = s.ledger.Now().Add(changeTaskDelay)
		return s.queue.Add(ctx, task)
	})
	if err != nil {
		return Set{}, err
	}
	if _, err := s.Follow(ctx, task); err != nil {
		slog.WarnContext(ctx, "a variable set's deployments will be updated later", "set", name, "error", err)
	}
	return r.Set, nil
}

// applySettings validates the settings, stages their secrets and updates the record. Secrets that are replaced or
// removed can be erased at once, because each deployment keeps its own copies for as long as a revision needs them.
func (r *Record) applySettings(
	ctx context.Context, staged *staging.Change, tx *evidence.Tx, settings Settings, by evidence.Actor,
) error {
	settings, err := settings.complete(r.Secrets)
	if err != nil {
		return err
	}
	values := map[string]secret.Value{}
	released := maps.Clone(r.Secrets)
	for name, value := range settings.SecretVariables {
		if IsNull(value) {
			delete(released, name)
		} else {
			values[name] = secret.New(string(value))
		}
	}
	newRefs, err := staged.Stage(ctx, tx.Tx, values, slices.Collect(maps.Values(released))...)
	if err == nil {
		r.replace(settings, newRefs, by)
	}
	return err
}

// Delete removes a set that no deployment uses, and its secrets.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	if err := caller.Require(access.Admin); err != nil {
		return err
	}
	staged := catalog.BeginSecretChange(s.ledger, s.vault, caller.Tenant)
	defer staged.Close(ctx)
	_, err := s.repository.Delete(ctx, caller.Change(name, ifMatch), func(tx *evidence.Tx, r Record) error {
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
	r, err := access.GetGuarded(ctx, caller, s.repository, name)
	return r.Set, err
}

// List returns the sets that the caller may see.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Set], error) {
	page, err := access.ListGuarded(ctx, caller, s.repository, paging)
	return store.MapPage(page, func(r Record) Set { return r.Set }), err
}

// Lookup returns a set without checking roles. It is for services that have already authorized the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Record, error) {
	return s.repository.Get(ctx, tenant, name)
}
