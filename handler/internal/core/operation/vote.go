package operation

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Ballot is an approver's answer to a plan.
type Ballot struct {
	Decision    Decision `json:"decision,omitempty" enum:"approve,reject" doc:"approve if absent."`
	Comment     string   `json:"comment,omitempty" maxLength:"2000" doc:"Needed to reject."`
	Fingerprint string   `json:"fingerprint,omitempty" doc:"If given, the vote is refused unless the plan has this fingerprint."`
	Acknowledge []string `json:"acknowledge,omitempty" doc:"The id of every finding at the review level."`
}

// Vote approves or rejects an operation's plan. A person has one vote, and a second replaces the first.
func (s *Service) Vote(
	ctx context.Context, caller access.Caller, name string, number int, ballot Ballot,
) (Detail, error) {
	ballot.Decision = cmp.Or(ballot.Decision, Approve)
	return s.reviewing(ctx, caller, name, number, access.Approver, func(tx *deployment.Tx, op *record, g gates) error {
		if err := g.admitVoter(caller, ballot.Decision == Approve); err != nil {
			return err
		}
		if err := ballot.check(op); err != nil {
			return err
		}
		v := vote{By: caller.Identity, Decision: ballot.Decision, Comment: ballot.Comment, At: tx.Now}
		v.Operation = op.Number
		verb := "rejected"
		if ballot.Decision == Approve {
			if err := s.checkAcknowledged(ctx, g, ballot); err != nil {
				return err
			}
			verb, v.Findings = "approved", g.review.Findings
		}
		g.review.cast(v)
		tx.Record(op.event(caller.Actor(), verb, map[string]string{
			"fingerprint": g.review.Fingerprint, "comment": v.Comment, "acknowledged": v.Findings,
		}))
		return noteRejection(ctx, tx, g.review, caller.Subject)
	})
}

// Withdraw takes back the caller's vote on an operation's plan.
func (s *Service) Withdraw(ctx context.Context, caller access.Caller, name string, number int) (Detail, error) {
	return s.reviewing(ctx, caller, name, number, access.Viewer, func(tx *deployment.Tx, op *record, g gates) error {
		if !g.review.withdraw(caller.Subject) {
			return problem.New(problem.NotFound, "not_found", "You have not voted on the plan of %s.", op.Title())
		}
		tx.Record(op.event(caller.Actor(), "vote_withdrawn", map[string]string{"fingerprint": g.review.Fingerprint}))
		return noteRejection(ctx, tx, g.review, caller.Subject)
	})
}

// reviewAfterwards lets an approver change an ended apply, and the marks that it has left on its deployment.
func (s *Service) reviewAfterwards(
	ctx context.Context, caller access.Caller, name string, number int, do func(*deployment.Tx, *record) error,
) (Detail, error) {
	sub, err := s.open(ctx, caller, name, number, access.Approver)
	if err != nil {
		return Detail{}, err
	}
	sub, err = s.change(ctx, sub.handle(), func(tx *deployment.Tx, op *record) error {
		g, err := s.readGates(ctx, tx.Deployment, nil)
		if err != nil {
			return err
		}
		if err := g.admitVoter(caller, false); err != nil {
			return err
		}
		if err := do(tx, op); err != nil {
			return err
		}
		tx.Save()
		return nil
	})
	if err != nil {
		return Detail{}, err
	}
	return s.detail(ctx, sub)
}

// reviewing changes the votes or lifts of a plan that is under review, and then starts the apply that waited for them.
func (s *Service) reviewing(
	ctx context.Context, caller access.Caller, name string, number int, role access.Role,
	change func(*deployment.Tx, *record, gates) error,
) (Detail, error) {
	sub, err := s.open(ctx, caller, name, number, role)
	if err != nil {
		return Detail{}, err
	}
	var r *review
	sub, err = s.change(ctx, sub.handle(), func(tx *deployment.Tx, op *record) error {
		r, err = readReview(ctx, tx)
		if err != nil {
			return err
		}
		if err := cmp.Or(tx.Admit(caller, role), op.requirePlan()); err != nil {
			return err
		}
		if op.Origin.PullRequest != 0 {
			return problem.New(problem.Conflict, "preview",
				"%s previews a pull request. Approve the plan that follows its merge.", op.Title())
		}
		var d deployment.Record
		d, r = subject{deployment: tx.Deployment, op: op}.reviewed(r)
		g, err := s.readGates(ctx, d, r)
		if err != nil {
			return err
		}
		if hold, closed := g.closed(op.Number, op.Plan.Fingerprint); closed {
			return refusal("Votes on "+op.Title()+" are closed", hold)
		}
		if err := change(tx, op, g); err != nil {
			return err
		}
		if r != op.Proposal {
			tx.Put(reviewRow, r)
		}
		return nil
	})
	if err != nil {
		return Detail{}, err
	}
	if h := sub.handle(); r.Scheduled != 0 {
		h.number = r.Scheduled
		if apply, err := s.advance(ctx, h); err != nil {
			slog.WarnContext(ctx, "starting a waiting apply failed; a timer will try again", "deployment", name, "error", err)
		} else {
			sub.deployment = apply.deployment
		}
	}
	return s.detail(ctx, sub)
}

// admitVoter refuses a caller with the approver role whom the environment does not let decide.
func (g gates) admitVoter(caller access.Caller, approving bool) error {
	switch {
	case caller.Service:
		return problem.New(problem.Forbidden, "not_an_approver", "Only a person can approve or reject. Sign in as yourself.")
	case !g.environment.Gates.Admits(caller.Identity):
		return problem.New(problem.Forbidden, "not_an_approver",
			"In %s only these may approve: %v. Ask one of them.", g.environment.Name, g.environment.Gates.Approvers)
	case approving && g.barredAsAuthor(caller.Subject):
		return g.ownChange(g.barring(caller.Subject))
	default:
		return nil
	}
}

// ownChange refuses an approver who is behind some of the authors, and says why.
func (g gates) ownChange(behind []Author) error {
	whys, wayOut := make([]string, len(behind)), ", or have another admin lift your authorship of this plan"
	for i, a := range behind {
		whys[i] = a.Name + " " + a.Why()
		if !a.Indirect {
			wayOut = ""
		}
	}
	return problem.New(problem.Forbidden, "own_change",
		"You are an author of this change (%s), and %s needs the approval of someone else. Ask another approver%s.",
		strings.Join(whys, "; "), g.environment.Name, wayOut)
}

func (b Ballot) check(op *record) error {
	var faults problem.Fields
	if b.Decision != Approve && b.Decision != Reject {
		faults.Add("decision", "choose approve or reject")
	}
	if b.Decision == Reject && strings.TrimSpace(b.Comment) == "" {
		faults.Add("comment", "say why you reject the plan, so that its author can mend it")
	}
	if b.Fingerprint != "" && b.Fingerprint != op.Plan.Fingerprint {
		faults.Add("fingerprint", "the plan of %s has another fingerprint; read that plan before you decide", op.Title())
	}
	return faults.Err()
}

// checkAcknowledged refuses an approval of a blocked plan, or one that passes over a finding of the latest judgement.
func (s *Service) checkAcknowledged(ctx context.Context, g gates, ballot Ballot) error {
	if g.review.Verdict == report.Blocked {
		return problem.New(
			problem.Conflict,
			"blocked",
			"A guardrail blocks this plan, and no approval can lift that. "+
				"Fix what it found, or ask for a waiver, and plan again.",
		)
	}
	if g.review.Findings == "" {
		return nil
	}
	latest, err := s.load(ctx, g.deployment, g.review.Latest)
	if err != nil {
		return err
	}
	r, err := s.loadReport(ctx, subject{deployment: g.deployment, op: latest})
	if err != nil {
		return err
	}
	acknowledged := slices.Sorted(slices.Values(ballot.Acknowledge))
	missing := slices.DeleteFunc(toAcknowledge(r.Findings), func(id string) bool {
		_, found := slices.BinarySearch(acknowledged, id)
		return found
	})
	if len(missing) == 0 {
		return nil
	}
	refused := problem.New(problem.Invalid, "unacknowledged",
		"To approve, read and acknowledge %s of #%d.", plural(len(missing), len(acknowledged) > 0, "finding"), latest.Number)
	for _, id := range missing[:min(len(missing), 20)] {
		finding := r.Findings[slices.IndexFunc(r.Findings, func(f rules.Finding) bool { return f.ID == id })]
		refused.Fields = append(refused.Fields,
			problem.Field{Name: "acknowledge", Message: fmt.Sprintf("add %q: %s", id, finding.Message)})
	}
	return refused
}
