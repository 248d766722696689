package operation

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// What an admin can lift.
const (
	LiftAuthorship = "authorship"
	LiftRejection  = "rejection"
)

// absentAfter is how long someone must have been away before their rejection can be lifted. It outlasts a weekend.
const absentAfter = 3 * 24 * time.Hour

// LiftRequest asks to set aside what keeps a small team from a plan's approval.
type LiftRequest struct {
	What   string           `json:"what" enum:"authorship,rejection" doc:"Another person's indirect authorship, or an absent person's rejection."`
	User   access.Principal `json:"user" example:"user:4711"`
	Reason string           `json:"reason" maxLength:"1000"`
}

// Lifted says who has set an authorship or a rejection aside, and why.
type Lifted struct {
	By     evidence.Actor `json:"by"`
	Reason string         `json:"reason"`
	At     time.Time      `json:"at"`
}

// lift sets aside one user's indirect authorship of one plan.
type lift struct {
	User access.Principal `json:"user"`
	Lifted
}

func (r LiftRequest) subject() string {
	return strings.TrimPrefix(string(r.User), string(access.User("")))
}

func (r LiftRequest) check() error {
	var faults problem.Fields
	if r.What != LiftAuthorship && r.What != LiftRejection {
		faults.Add("what", "choose authorship or rejection")
	}
	if r.subject() == "" || r.User != access.User(r.subject()) {
		faults.Add("user", `write "user:ID", as the plan's review shows it`)
	}
	if strings.TrimSpace(r.Reason) == "" {
		faults.Add("reason", "say why, since this is recorded as a loosening of the gates")
	}
	return faults.Err()
}

// Lift sets aside another person's indirect authorship of a plan, or an absent person's rejection of it. For a plan at
// the gate before plan, it lets that person release it.
func (s *Service) Lift(
	ctx context.Context, caller access.Caller, name string, number int, request LiftRequest,
) (Detail, error) {
	sub, err := s.open(ctx, caller, name, number, access.Admin)
	if err := cmp.Or(err, request.check()); err != nil {
		return Detail{}, err
	}
	do := func(tx *deployment.Tx, op *record, g gates) error {
		if err := g.admitLifter(caller, request.User); err != nil {
			return err
		}
		l := lift{User: request.User, Lifted: Lifted{By: caller.Actor(), Reason: request.Reason, At: tx.Now}}
		tx.Record(op.event(caller.Actor(), "loosened", map[string]any{
			"what": request.What, "user": l.User, "reason": l.Reason, "fingerprint": g.review.Fingerprint,
		}))
		if request.What == LiftAuthorship {
			return g.liftAuthorship(l)
		}
		person, err := s.Access.Person(ctx, caller.Tenant, request.subject())
		if err := cmp.Or(err, g.requireAbsent(request.subject(), person.SignedInAt)); err != nil {
			return err
		}
		return liftRejection(ctx, tx, g.review, request.subject(), l.Lifted)
	}
	if !sub.op.awaitsRelease() {
		return s.reviewing(ctx, caller, name, number, access.Admin, do)
	}
	sub, err = s.change(ctx, sub.handle(), func(tx *deployment.Tx, op *record) error {
		if !op.awaitsRelease() {
			return op.notNow("lifted at the gate before plan")
		}
		g, _, err := s.readGateBeforePlan(ctx, subject{deployment: tx.Deployment, op: op})
		if err := cmp.Or(err, tx.Admit(caller, access.Admin)); err != nil {
			return err
		}
		err = do(tx, op, g)
		op.Lifts = g.review.Lifts
		return err
	})
	if err != nil {
		return Detail{}, err
	}
	return s.detail(ctx, sub)
}

// admitLifter refuses all but a second person who could also loosen the environment's gates.
func (g gates) admitLifter(caller access.Caller, user access.Principal) error {
	switch err := caller.Require(access.Admin, access.Environment(g.deployment.Environment)); {
	case err != nil:
		return err
	case caller.Service:
		return problem.New(problem.Forbidden, "forbidden", "Only a person can lift a hold. Sign in as yourself.")
	case caller.Is(user):
		return problem.New(problem.Forbidden, "own_change", "You cannot lift your own authorship or rejection. "+
			"Withdraw a rejection. For an authorship, ask another admin of %s, or make someone one.", g.environment.Name)
	default:
		return nil
	}
}

// liftAuthorship adds a lift to the review, in place of any earlier one of that user.
func (g gates) liftAuthorship(l lift) error {
	found := false
	for _, a := range g.authors {
		if a.User == l.User && !a.Indirect {
			return problem.New(problem.Conflict, "direct_author",
				"%s %s, so the change is their own, and that cannot be lifted. Ask another approver.", a.Name, a.Why())
		}
		found = found || a.User == l.User
	}
	if !found {
		return problem.New(problem.NotFound, "not_found",
			"%s is not an author of this change. Give the user of one of the review's authors.", l.User)
	}
	others := slices.DeleteFunc(slices.Clone(g.review.Lifts), func(other lift) bool { return other.User == l.User })
	g.review.Lifts = append(others, l) //nolint:gocritic // It is a copy.
	return nil
}

// requireAbsent refuses unless a subject has rejected the plan, and has been away since for long enough.
func (g gates) requireAbsent(subject string, signedInAt time.Time) error {
	i := slices.IndexFunc(g.review.Votes, func(v vote) bool { return v.By.Subject == subject && v.Decision == Reject })
	if i < 0 {
		return problem.New(problem.NotFound, "not_found", "%s has not rejected this plan.", access.User(subject))
	}
	v := g.review.Votes[i]
	absent := slices.MaxFunc([]time.Time{v.At, signedInAt}, time.Time.Compare).Add(absentAfter)
	if g.now.Before(absent) {
		return problem.New(problem.Conflict, "not_absent", "%s has voted or signed in within the last three days. Ask "+
			"them to withdraw the rejection. If they stay away, it can be lifted from %s.", v.By.Name,
			absent.UTC().Format(time.RFC3339))
	}
	return nil
}
