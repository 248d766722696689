package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	grantRow = "grant"
	// groupsRow counts the grants of each group, so that a caller in 200 groups does not cost 200 queries.
	groupsRow = "granted-groups"
)

// Locator finds what a scope names. It returns that scope with its id, then the scopes that cover it.
type Locator func(ctx context.Context, tenant string, scope Scope) ([]Scope, error)

// Service keeps a tenant's grants.
type Service struct {
	Warn Warning[Loss]

	ledger   *evidence.Ledger
	locate   Locator
	accounts catalog.Repository[Account, *Account]
}

// NewService returns the service of the grants in a ledger.
func NewService(ledger *evidence.Ledger, locate Locator) *Service {
	return &Service{ledger: ledger, locate: locate, accounts: catalog.NewRepository[Account](ledger, "git-account")}
}

// withGrants returns an identity with the roles that are granted to it now.
func (s *Service) withGrants(ctx context.Context, identity Identity) (Caller, error) {
	table, partition := s.ledger.Table(), catalog.Partition(identity.Tenant)
	principals := []Principal{User(identity.Subject)}
	if len(identity.Groups) > 0 {
		granted, err := store.Load[map[Principal]int](ctx, table, partition, groupsRow)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return Caller{}, err
		}
		for _, group := range identity.Groups {
			if granted[Group(group)] > 0 {
				principals = append(principals, Group(group))
			}
		}
	}
	caller := Caller{Identity: identity}
	for _, principal := range principals {
		grants, err := store.LoadAll[Grant](ctx, table, partition,
			store.Range{Prefix: store.Key(grantRow, digest(principal))})
		if err != nil {
			return Caller{}, err
		}
		caller.Grants = append(caller.Grants, grants...)
	}
	return caller, nil
}

// Grant gives a role. It takes an admin of the scope. Giving the same role again changes nothing.
func (s *Service) Grant(ctx context.Context, caller Caller, grant Grant) (Grant, error) {
	if err := caller.RequireMember(); err != nil {
		return Grant{}, err
	}
	if err := grant.check(); err != nil {
		return Grant{}, err
	}
	// The scope is found within the transaction, so that it cannot be deleted before the grant is stored.
	err := s.ledger.Transact(ctx, catalog.Partition(caller.Tenant), func(tx *evidence.Tx) error {
		scopes, err := s.locate(ctx, caller.Tenant, grant.Scope)
		if err != nil {
			return catalog.Referred("scope.name", err)
		}
		grant.Scope = scopes[0]
		if err := caller.Require(Admin, grant.managedOn(scopes)...); err != nil {
			return err
		}
		grant.ID = digest(grant.Principal) + digest(fmt.Sprint(grant.Role, " ", grant.Scope, " ", grant.Scope.ID))
		if _, found, err := store.Read[Grant](ctx, tx.Tx, store.Key(grantRow, grant.ID)); found || err != nil {
			return err
		}
		tx.Put(store.Key(grantRow, grant.ID), grant)
		return note(ctx, tx, caller, "role.granted", grant, +1)
	})
	return grant, err
}

// Revoke takes a grant back. It takes an admin of the scope.
func (s *Service) Revoke(ctx context.Context, caller Caller, id string) error {
	if err := caller.RequireMember(); err != nil {
		return err
	}
	return s.ledger.Transact(ctx, catalog.Partition(caller.Tenant), func(tx *evidence.Tx) error {
		grant, found, err := store.Read[Grant](ctx, tx.Tx, store.Key(grantRow, id))
		if err != nil {
			return err
		}
		if !found {
			return catalog.NotFound("grant", id)
		}
		scopes, err := s.locate(ctx, caller.Tenant, grant.Scope)
		if problem.Is(err, problem.NotFound) || err == nil && scopes[0] != grant.Scope {
			scopes, err = nil, nil
		}
		if err := cmp.Or(err, caller.Require(Admin, grant.managedOn(scopes)...)); err != nil {
			return err
		}
		if err := s.checkRevocation(ctx, caller, grant); err != nil {
			return err
		}
		if err := tx.Delete(ctx, store.Key(grantRow, id)); err != nil {
			return err
		}
		return note(ctx, tx, caller, "role.revoked", grant, -1)
	})
}

// checkRevocation looks at what a tenant is left with, if the grant lets anyone approve in an environment.
func (s *Service) checkRevocation(ctx context.Context, caller Caller, revoked Grant) error {
	if !revoked.Role.includes(Approver) || revoked.Scope.Kind != OnTenant && revoked.Scope.Kind != OnEnvironment {
		return nil
	}
	return s.checkLoss(ctx, caller, func(c Caller) Caller {
		c.Grants = slices.DeleteFunc(slices.Clone(c.Grants), func(g Grant) bool { return g.ID == revoked.ID })
		return c
	})
}

// List returns the caller's own grants and those on the scopes of which the caller is an admin.
func (s *Service) List(ctx context.Context, caller Caller, paging store.Paging) (store.Page[Grant], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Grant]{}, err
	}
	return store.LoadPage(ctx, s.ledger.Table(), catalog.Partition(caller.Tenant), store.Prefix(grantRow), paging,
		func(g Grant) bool { return caller.Is(g.Principal) || caller.Has(Admin, g.Scope) })
}

func note(ctx context.Context, tx *evidence.Tx, caller Caller, action string, grant Grant, change int) error {
	tx.Record(evidence.Event{Actor: caller.Actor(), Action: action, Subject: string(grant.Principal), Detail: grant})
	if !strings.HasPrefix(string(grant.Principal), string(Group(""))) {
		return nil
	}
	granted, found, err := store.Read[map[Principal]int](ctx, tx.Tx, groupsRow)
	if err != nil {
		return err
	}
	if !found {
		granted = map[Principal]int{}
	}
	granted[grant.Principal] += change
	if granted[grant.Principal] <= 0 {
		delete(granted, grant.Principal)
	}
	tx.Put(groupsRow, granted)
	return nil
}

// managedOn returns those of a grant's scopes whose admins may give or revoke it, beside the tenant's. An admin of one
// deployment must not be able to get round the gates that its environment sets.
func (g Grant) managedOn(scopes []Scope) []Scope {
	switch {
	case g.Role == BreakGlass:
		return nil
	case g.Scope.Kind == OnDeployment && g.Role.includes(Approver) && len(scopes) > 0:
		return scopes[1:]
	default:
		return scopes
	}
}

func (s *Service) grantsOn(ctx context.Context, tenant string, scope Scope) ([]Grant, error) {
	grants, err := store.LoadAll[Grant](ctx, s.ledger.Table(), catalog.Partition(tenant),
		store.Range{Prefix: store.Prefix(grantRow)})
	return slices.DeleteFunc(grants, func(g Grant) bool { return g.Scope != scope }), err
}

// UsersOf is the [catalog.Users] of an environment or a module. It names the grants on it, which a new one of the
// same name would inherit if this one were deleted.
func (s *Service) UsersOf(ctx context.Context, tenant, kind, name string) ([]string, error) {
	grants, err := s.grantsOn(ctx, tenant, Scope{Kind: ScopeKind(kind), Name: name})
	var users []string
	for _, g := range grants[:min(len(grants), 5)] {
		users = append(users, fmt.Sprintf("the grant %s (%s to %s)", g.ID, g.Role, g.Principal))
	}
	return users, err
}

// RevokeAll takes back the grants on a deleted deployment, whose holders would otherwise stay members of the tenant.
func (s *Service) RevokeAll(ctx context.Context, tenant string, scope Scope) error {
	system := Caller{Identity: Identity{
		Tenant: tenant, Subject: evidence.System().ID, Name: evidence.System().Name, Roles: []Role{Admin},
	}}
	grants, err := s.grantsOn(ctx, tenant, scope)
	for _, g := range grants {
		if failed := s.Revoke(ctx, system, g.ID); !problem.Is(failed, problem.NotFound) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (g Grant) check() error {
	var faults problem.Fields
	g.Principal.Check("principal", &faults)
	if !slices.Contains(Roles(), g.Role) {
		faults.Add("role", "choose one of %v", Roles())
	}
	if (g.Scope.Kind == OnTenant) != (g.Scope.Name == "") {
		faults.Add("scope.name", "name the environment, deployment or module; leave this out for the tenant")
	}
	return faults.Err()
}

// digest makes a fixed-length half of a grant's id. The principal's half comes first, so its grants sort together.
func digest[T ~string](text T) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
