package access

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Roster lists everyone who has signed in and is not disabled, with their current roles. It cannot include members of a
// group who have never signed in.
type Roster []Caller

// Roster returns the roster of a tenant.
func (s *Service) Roster(ctx context.Context, tenant string) (Roster, error) {
	table, partition := s.ledger.Table(), catalog.Partition(tenant)
	people, err := store.LoadAll[Person](ctx, table, partition, store.Range{Prefix: store.Prefix(userRow)})
	if err != nil {
		return nil, err
	}
	grants, err := store.LoadAll[Grant](ctx, table, partition, store.Range{Prefix: store.Prefix(grantRow)})
	byPrincipal := map[Principal][]Grant{}
	for _, g := range grants {
		byPrincipal[g.Principal] = append(byPrincipal[g.Principal], g)
	}
	var roster Roster
	for _, person := range people {
		c := Caller{Identity: person.Identity, Grants: slices.Clone(byPrincipal[User(person.Subject)])}
		for _, group := range person.Groups {
			c.Grants = append(c.Grants, byPrincipal[Group(group)]...)
		}
		if !person.Disabled {
			roster = append(roster, c)
		}
	}
	return roster, err
}

// Count returns the number of people on the roster who match.
func (r Roster) Count(matches func(Caller) bool) (count int) {
	for _, c := range r {
		if matches(c) {
			count++
		}
	}
	return count
}

// Loss holds the roster before and after a role grant is revoked or a user is disabled.
type Loss struct{ Before, After Roster }

// checkRoleLoss returns an error if a change would leave the tenant without an admin, and warns if it would leave too
// few approvers. The function afterLoss returns a person as they would be after the change.
//
// Call checkRoleLoss inside the transaction, because two admins may be removing each other at the same time.
func (s *Service) checkRoleLoss(ctx context.Context, caller Caller, afterLoss func(Caller) Caller) error {
	before, err := s.Roster(ctx, caller.Tenant)
	if err != nil {
		return err
	}
	callerIsListed := slices.ContainsFunc(before, func(c Caller) bool { return c.Subject == caller.Subject })
	if caller.Service && !callerIsListed {
		// A service identity never signs in, so the roster does not include it.
		before = append(before, caller)
	}
	loss := Loss{Before: before}
	for _, c := range before {
		loss.After = append(loss.After, afterLoss(c))
	}
	// A service identity cannot replace the last human admin. Its token expires, and only an admin who signs in can
	// create another.
	admin := func(c Caller) bool { return c.Has(Admin) }
	person := func(c Caller) bool { return admin(c) && !c.Service }
	for _, matches := range []func(Caller) bool{person, admin} {
		if loss.Before.Count(matches) > 0 && loss.After.Count(matches) == 0 {
			return problem.New(problem.Conflict, "last_admin",
				"The tenant would be left with no admin. First give the role to someone else, and have them sign in.")
		}
	}
	return s.Warn.Check(ctx, caller, loss)
}
