package access

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	userRow   = "user"
	adminsRow = "user-admins"
	// signInGrain is how stale the time of a user's last sign-in may be, so that a request is rarely a write.
	signInGrain = time.Hour
	maxAdmins   = 5
)

// Person is someone who has signed in, as they were then.
type Person struct {
	Identity
	SignedInAt time.Time `json:"signed_in_at,omitzero"`
	Disabled   bool      `json:"disabled,omitempty"`
}

func userKey(subject string) string { return store.Key(userRow, subject) }

// Person returns what is known of a subject, which is nothing if they have never signed in.
func (s *Service) Person(ctx context.Context, tenant, subject string) (Person, error) {
	person, err := store.Load[Person](ctx, s.ledger.Table(), catalog.Partition(tenant), userKey(subject))
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return person, err
}

// SignIn returns the caller behind an identity that its issuer has just vouched for, and notes the sign-in.
func (s *Service) SignIn(ctx context.Context, identity Identity) (Caller, error) {
	known, err := s.Person(ctx, identity.Tenant, identity.Subject)
	if err != nil {
		return Caller{}, err
	}
	if known.Disabled {
		return Caller{}, errDisabled()
	}
	identity.Epoch = known.Epoch
	caller, err := s.withGrants(ctx, identity)
	if err != nil {
		return Caller{}, err
	}
	now := s.ledger.Now()
	same := known.Name == identity.Name && slices.Equal(known.Groups, identity.Groups) &&
		slices.Equal(known.Roles, identity.Roles)
	if same && now.Sub(known.SignedInAt) < signInGrain {
		return caller, nil
	}
	err = s.ledger.Transact(ctx, catalog.Partition(identity.Tenant), func(tx *evidence.Tx) error {
		person, _, err := store.Read[Person](ctx, tx.Tx, userKey(identity.Subject))
		if err != nil {
			return err
		}
		if person.Epoch != identity.Epoch {
			return errDisabled()
		}
		tx.Put(userKey(identity.Subject), Person{Identity: identity, SignedInAt: now})
		return noteAdmin(ctx, tx.Tx, caller.Actor(), caller.Has(Admin) && !caller.Service)
	})
	if err != nil {
		return Caller{}, err
	}
	return caller, nil
}

// Resolve returns the caller behind an identity that was kept from earlier, as for a session, a token or a vote. It
// has only the groups and roles that it had then and that the latest sign-in still had, with the grants of now.
func (s *Service) Resolve(ctx context.Context, identity Identity) (Caller, error) {
	known, err := s.Person(ctx, identity.Tenant, identity.Subject)
	if err != nil {
		return Caller{}, err
	}
	if known.Disabled || known.Epoch != identity.Epoch {
		return Caller{}, errDisabled()
	}
	if !known.SignedInAt.IsZero() {
		identity.Groups = slices.DeleteFunc(slices.Clone(identity.Groups), func(g string) bool {
			return !slices.Contains(known.Groups, g)
		})
		identity.Roles = slices.DeleteFunc(slices.Clone(identity.Roles), func(r Role) bool {
			return !slices.Contains(known.Roles, r)
		})
	}
	return s.withGrants(ctx, identity)
}

func errDisabled() error {
	return problem.New(problem.Unauthenticated, "user_disabled",
		"This user is disabled, or has been since this sign-in or token was made. Sign in again, or ask a Plangate admin.")
}

// Users returns a page of those who have signed in.
func (s *Service) Users(ctx context.Context, caller Caller, paging store.Paging) (store.Page[Person], error) {
	if err := caller.Require(Admin); err != nil {
		return store.Page[Person]{}, err
	}
	return store.LoadPage[Person](ctx, s.ledger.Table(), catalog.Partition(caller.Tenant), store.Prefix(userRow), paging,
		nil)
}

// SetDisabled disables or enables a user. Disabling ends their sign-ins, tokens and unused approvals for good.
func (s *Service) SetDisabled(
	ctx context.Context, caller Caller, subject string, disabled bool,
) (person Person, err error) {
	if err := caller.Require(Admin); err != nil {
		return Person{}, err
	}
	if subject == caller.Subject {
		return Person{}, problem.New(problem.Conflict, "own_account", "You cannot disable yourself. Ask another admin.")
	}
	err = s.ledger.Transact(ctx, catalog.Partition(caller.Tenant), func(tx *evidence.Tx) error {
		var found bool
		person, found, err = store.Read[Person](ctx, tx.Tx, userKey(subject))
		if err != nil || !found {
			return cmp.Or(err, catalog.NotFound("user", subject))
		}
		if person.Disabled == disabled {
			return nil
		}
		action := "user.enabled"
		person.Disabled = disabled
		if disabled {
			action = "user.disabled"
			person.Epoch++
			err := s.checkLoss(ctx, caller, func(c Caller) Caller {
				if c.Subject == subject {
					return Caller{}
				}
				return c
			})
			if err != nil {
				return err
			}
		}
		tx.Put(userKey(subject), person)
		tx.Record(evidence.Event{Actor: caller.Actor(), Action: action, Subject: string(User(subject))})
		return noteAdmin(ctx, tx.Tx, evidence.Actor{ID: subject}, false)
	})
	return person, err
}

// Admins names a few people who can grant roles in a tenant, for telling someone with no role whom to ask. They are
// noted as they sign in, because a role can come from a token or a group, which cannot be listed.
func (s *Service) Admins(ctx context.Context, tenant string) ([]string, error) {
	admins, err := store.Load[[]evidence.Actor](ctx, s.ledger.Table(), catalog.Partition(tenant), adminsRow)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	names := make([]string, len(admins))
	for i, admin := range admins {
		names[i] = admin.Name
	}
	return names, err
}

// noteAdmin keeps the list of the admins who signed in last.
func noteAdmin(ctx context.Context, tx *store.Tx, who evidence.Actor, isAdmin bool) error {
	before, _, err := store.Read[[]evidence.Actor](ctx, tx, adminsRow)
	admins := slices.DeleteFunc(slices.Clone(before), func(a evidence.Actor) bool { return a.ID == who.ID })
	if isAdmin {
		admins = slices.Insert(admins, 0, who)
	}
	admins = admins[:min(len(admins), maxAdmins)]
	if !slices.Equal(admins, before) {
		tx.Put(adminsRow, admins)
	}
	return err
}
