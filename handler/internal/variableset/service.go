package variableset

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/plangate/plangate/handler/internal/access"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/due"
	"github.com/plangate/plangate/handler/internal/evidence"
	"github.com/plangate/plangate/handler/internal/problem"
	"github.com/plangate/plangate/handler/internal/secret"
	"github.com/plangate/plangate/handler/internal/store"
)

// ChangeTask is the kind of task that brings a set's change to the deployments that use it. Its subject is the set.
const ChangeTask = "variable-set-changed"

// changeGrace lets a change be written before a timer takes up its task.
const changeGrace = time.Minute

// Service keeps a tenant's variable sets. Admins change them; others see those that they may use.
type Service struct {
	// Follow handles a [ChangeTask]. It is called at once too, so that reviews close with the change.
	Follow due.Handler

	ledger *evidence.Ledger
	shelf  catalog.Shelf[Record, *Record]
	vault  secret.Vault
	due    *due.Index
	users  catalog.Users
}

// NewService returns the service of the sets in a ledger, with their secrets in a vault.
func NewService(ledger *evidence.Ledger, vault secret.Vault, tasks *due.Index, users catalog.Users) *Service {
	return &Service{ledger: ledger, shelf: catalog.NewShelf[Record](ledger, Noun), vault: vault, due: tasks, users: users}
}

// Create adds a set.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Set, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Set{}, err
	}
	var faults problem.Fields
	if catalog.CheckName("name", request.Name, &faults); len(faults) > 0 {
		return Set{}, faults.Err()
	}
	if err := request.check(nil); err != nil {
		return Set{}, err
	}
	return s.withSecrets(ctx, caller.Tenant, request.Settings, func(fresh map[string]secret.Ref) (Record, error) {
		var r Record
		r.replace(request.Settings, fresh, caller.Actor())
		return s.shelf.Create(ctx, caller.Change(request.Name, catalog.AnyEdition), r)
	})
}

// Update replaces a set's settings. Each deployment whose values change by it gets a revision by the caller.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, settings Settings,
) (Set, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Set{}, err
	}
	before, err := s.Lookup(ctx, caller.Tenant, name)
	if err != nil {
		return Set{}, err
	}
	if err := settings.check(before.Secrets); err != nil {
		return Set{}, err
	}
	task := due.Task{At: s.ledger.Now().Add(changeGrace), Kind: ChangeTask, Tenant: caller.Tenant, Subject: name}
	if err := s.due.Add(ctx, task); err != nil {
		return Set{}, err
	}
	var replaced map[string]secret.Ref
	set, err := s.withSecrets(ctx, caller.Tenant, settings, func(fresh map[string]secret.Ref) (Record, error) {
		return s.shelf.Update(ctx, caller.Change(name, ifMatch), func(_ *evidence.Tx, r *Record) error {
			if err := settings.check(r.Secrets); err != nil {
				return err
			}
			replaced = r.Secrets
			r.replace(settings, fresh, caller.Actor())
			maps.DeleteFunc(replaced, func(name string, ref secret.Ref) bool { return r.Secrets[name] == ref })
			return nil
		})
	})
	if err != nil {
		return Set{}, err
	}
	// Deployments keep copies of their own, for as long as a revision needs one.
	s.discard(ctx, caller.Tenant, replaced)
	if _, err := s.Follow(ctx, task); err != nil {
		slog.WarnContext(ctx, "a timer will bring a variable set's change to its users", "set", name, "error", err)
	}
	return set, nil
}

// withSecrets puts the settings' new secret values in the vault, and takes them out again if write refuses them.
func (s *Service) withSecrets(
	ctx context.Context, tenant string, settings Settings, write func(fresh map[string]secret.Ref) (Record, error),
) (Set, error) {
	fresh := map[string]secret.Ref{}
	for name, value := range settings.SecretVariables {
		if IsNull(value) {
			continue
		}
		ref, err := s.vault.Put(ctx, tenant, secret.New(string(value)))
		if err != nil {
			s.discard(ctx, tenant, fresh)
			return Set{}, fmt.Errorf("storing the secret variable %q: %w", name, err)
		}
		fresh[name] = ref
	}
	r, err := write(fresh)
	// After any other error the record may have been stored.
	if problem.Code(err) != "" {
		s.discard(ctx, tenant, fresh)
	}
	return r.Set, err
}

func (s *Service) discard(ctx context.Context, tenant string, refs map[string]secret.Ref) {
	for _, ref := range refs {
		if err := s.vault.Delete(ctx, tenant, ref); err != nil {
			slog.WarnContext(ctx, "an unused secret variable stays in the vault", "ref", ref, "error", err)
		}
	}
}

// Delete removes a set that no deployment uses, and its secrets.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	if err := caller.Require(access.Admin); err != nil {
		return err
	}
	r, err := s.shelf.Delete(ctx, caller.Change(name, ifMatch), func(*evidence.Tx, Record) error {
		return s.users.RequireUnused(ctx, caller.Tenant, Noun, name)
	})
	if err == nil {
		s.discard(ctx, caller.Tenant, r.Secrets)
	}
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
