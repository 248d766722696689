package gate

import (
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// absentAfter is how long someone must have been away before their rejection can be lifted. It outlasts a weekend.
const absentAfter = 3 * 24 * time.Hour

// Lifted says who has set an authorship or a rejection aside, and why.
type Lifted struct {
	By     evidence.Actor `json:"by"`
	Reason string         `json:"reason"`
	At     time.Time      `json:"at"`
}

// Lift sets aside one user's indirect authorship of one plan.
type Lift struct {
	User access.Principal `json:"user"`
	Lifted
}

// AuthorizeLift refuses everyone but a second person who could also loosen the environment's gates.
func (f Facts) AuthorizeLift(caller access.Caller, user access.Principal) error {
	if err := caller.Require(access.Admin, access.Environment(f.Deployment.Environment)); err != nil {
		return err
	}
	if caller.Service {
		return problem.New(problem.Forbidden, "forbidden", "Only a person can lift a hold. Sign in as yourself.")
	}
	if caller.Is(user) {
		return problem.New(problem.Forbidden, "own_change", "You cannot lift your own authorship or rejection. "+
			"Withdraw a rejection. For an authorship, ask another admin of %s, or make someone one.",
			f.Deployment.Environment)
	}
	return nil
}

// LiftAuthorship adds a lift to the review, in place of any earlier one for that user.
func (f Facts) LiftAuthorship(lift Lift) error {
	found := false
	for _, author := range f.Authors.value {
		if author.User != lift.User {
			continue
		}
		if !author.Indirect {
			return problem.New(problem.Conflict, "direct_author",
				"%s %s, so the change is their own, and that cannot be lifted. Ask another approver.",
				author.Name, author.Why())
		}
		found = true
	}
	if !found {
		return problem.New(problem.NotFound, "not_found",
			"%s is not an author of this change. Give the user of one of the review's authors.", lift.User)
	}
	f.Review.Lifts = slices.DeleteFunc(slices.Clone(f.Review.Lifts), func(l Lift) bool { return l.User == lift.User })
	f.Review.Lifts = append(f.Review.Lifts, lift)
	return nil
}

// RequireAbsent refuses unless a user has rejected the plan, and has been away since then for long enough.
func (f Facts) RequireAbsent(subject string, signedInAt time.Time) error {
	isTheirs := func(v VoteRecord) bool { return v.By.Subject == subject && v.Decision == Reject }
	i := slices.IndexFunc(f.Review.Votes, isTheirs)
	if i < 0 {
		return problem.New(problem.NotFound, "not_found", "%s has not rejected this plan.", access.User(subject))
	}
	vote := f.Review.Votes[i]
	lastSeen := slices.MaxFunc([]time.Time{vote.At, signedInAt}, time.Time.Compare)
	if absentFrom := lastSeen.Add(absentAfter); f.Now.Before(absentFrom) {
		return problem.New(problem.Conflict, "not_absent", "%s has voted or signed in within the last three days. Ask "+
			"them to withdraw the rejection. If they stay away, it can be lifted from %s.", vote.By.Name,
			absentFrom.UTC().Format(time.RFC3339))
	}
	return nil
}
