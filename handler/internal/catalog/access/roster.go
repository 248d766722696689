package access

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Roster is everyone who has signed in and is not disabled, with the roles that they have now. Members of a group who
// have never signed in cannot be known.
type Roster []Caller

// Roster reads a tenant's.
func (s *Service) Roster(ctx context.Context, tenant string) (Roster, error) {
	table, partition := s.ledger.Table(), catalog.Partition(tenant)
	people, err := store.LoadAll[Person](ctx, table, partition, store.Range{Prefix: store.Prefix(userRow)})
	if err != nil {
		return nil, err
	}
	grants, err := store.LoadAll[Grant](ctx, table, partition, store.Range{Prefix: store.Prefix(grantRow)})
	held := map[Principal][]Grant{}
	for _, g := range grants {
		held[g.Principal] = append(held[g.Principal], g)
	}
	var roster Roster
	for _, person := range people {
		c := Caller{Identity: person.Identity, Grants: slices.Clone(held[User(person.Subject)])}
		for _, group := range person.Groups {
			c.Grants = append(c.Grants, held[Group(group)]...)
		}
		if !person.Disabled {
			roster = append(roster, c)
		}
	}
	return roster, err
}

// Count returns how many are of some kind.
func (r Roster) Count(is func(Caller) bool) (count int) {
	for _, c := range r {
		if is(c) {
			count++
		}
	}
	return count
}

// Loss is the roster before and after a grant is revoked or a user is disabled.
type Loss struct{ Before, After Roster }

// checkLoss refuses to leave a tenant with nobody who could grant roles, and warns of leaving too few approvers. Keep
// returns what is left of someone. It runs within the transaction, since two admins may be removing each other.
func (s *Service) checkLoss(ctx context.Context, caller Caller, keep func(Caller) Caller) error {
	before, err := s.Roster(ctx, caller.Tenant)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(before, func(c Caller) bool { return c.Subject == caller.Subject }) && caller.Service {
		// A service identity never signs in.
		before = append(before, caller)
	}
	loss := Loss{Before: before}
	for _, c := range before {
		loss.After = append(loss.After, keep(c))
	}
	// A program is no stand-in for the last person: its token expires, and only an admin who signs in can make another.
	admin := func(c Caller) bool { return c.Has(Admin) }
	person := func(c Caller) bool { return admin(c) && !c.Service }
	for _, is := range []func(Caller) bool{person, admin} {
		if loss.Before.Count(is) > 0 && loss.After.Count(is) == 0 {
			return problem.New(problem.Conflict, "last_admin",
				"The tenant would be left with no admin. First give the role to someone else, and have them sign in.")
		}
	}
	return s.Warn.Of(ctx, caller, loss)
}
