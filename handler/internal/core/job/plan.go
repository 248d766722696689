package job

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/pin"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// SubmitPlan takes a runner's plan and has the guardrails evaluate it. For an apply it then asks the gate, and answers
// with a grant for that one saved plan, or with the reason why there is none.
func (s *Service) SubmitPlan(ctx context.Context, c Callback) (protocol.PlanAnswer, error) {
	var submitted protocol.PlanReport
	st, err := s.receive(ctx, c, protocol.StepPlan, plan.MaxSentSize, &submitted)
	if err != nil {
		return protocol.PlanAnswer{}, err
	}
	if st.repeat {
		return s.answerPlan(st.Loaded, st.keys)
	}
	if err := st.Op.RequireTakesPlan(st.digest); err != nil {
		return protocol.PlanAnswer{}, err
	}
	if !sha256Pattern.MatchString(submitted.SavedPlan) {
		return protocol.PlanAnswer{}, problem.InField("saved_plan",
			"give the saved plan's SHA-256 as 64 lower-case hex digits")
	}
	e, unusable := s.evaluate(ctx, st, submitted)
	if unusable != nil && !problem.IsRefusal(unusable) {
		return protocol.PlanAnswer{}, unusable
	}
	var inspection *gate.Inspection
	if unusable == nil {
		inspection, err = s.inspectState(ctx, st.Loaded, e)
		if err != nil {
			return protocol.PlanAnswer{}, err
		}
	}
	loaded, err := s.commit(ctx, st, func(tx *operation.Tx, op *operation.Record) error {
		if err := op.RequireTakesPlan(st.digest); err != nil {
			return err
		}
		switch overdue := op.Overdue(s.Timing, tx.Now); {
		case op.CanceledBy.ID != "":
			return tx.On(op).ConfirmCancel()
		case overdue != "":
			return tx.On(op).GiveUp(overdue)
		case unusable != nil:
			return tx.On(op).Fail(unusable.Error())
		}
		op.Context, op.Resolution, op.StateInspection = e.context, e.resolution, inspection
		e.others.noteIn(op)
		made := e.plan
		made.CountsAsApplied = made.CountsAsApplied && op.Revision == tx.Deployment.Revision.Number
		if err := tx.On(op).TakePlan(made, st.digest, submitted.SavedPlan, e.evidence()); err != nil {
			return err
		}
		return s.actOnPlan(ctx, tx, op, e)
	})
	if err != nil {
		return protocol.PlanAnswer{}, err
	}
	return s.answerPlan(loaded, st.keys)
}

// inspectState asks Azure about the state container of a plan that could be applied. An apply gets a new inspection.
// Any other plan may reuse a recent one, since that is only shown with the plan.
func (s *Service) inspectState(ctx context.Context, loaded operation.Loaded, e evaluation) (*gate.Inspection, error) {
	op, uses := loaded.Op, pin.UsesOf(e.content)
	neverApplied := op.Origin.PullRequest != 0 || op.Kind == operation.Drift && !e.drift.Found()
	switch {
	case uses.StateContainer == "" || neverApplied:
		return nil, nil
	case op.Kind != protocol.Apply:
		return s.Inspector.Recent(ctx, loaded.Deployment.Tenant, uses, nil), nil
	}
	inspection, err := s.Inspector.Inspect(ctx, loaded.Deployment.Tenant, uses)
	if problem.IsRefusal(err) {
		err = nil // The gate holds the apply for it. After any other error, the runner tries again.
	}
	return inspection, err
}

// actOnPlan puts the plan that an operation has just taken up for review and, for an apply, asks the gate.
func (s *Service) actOnPlan(ctx context.Context, tx *operation.Tx, op *operation.Record, e evaluation) error {
	findings := e.report.Findings
	if op.Preview {
		op.Proposal = op.OpenReview(nil, findings, 0)
		if op.Kind == operation.Drift {
			noteDrift(tx, op, e)
		}
		return tx.CarryRejectionsInto(ctx, op.Proposal)
	}
	if op.Kind == protocol.Apply {
		// The guardrails may have taken minutes, and a grant must see every change that has been made until now.
		evidence.ReadAfresh(ctx)
	}
	if err := s.openReview(ctx, tx, op, findings); err != nil {
		return err
	}
	if op.Kind == protocol.Apply {
		if err := s.grantOrStop(ctx, tx, op); err != nil {
			return err
		}
	}
	if op.Plan.CountsAsApplied && op.Status.Ended() {
		countAsApplied(tx, op, e)
	}
	return nil
}

// openReview makes an operation's plan the one under review.
func (s *Service) openReview(
	ctx context.Context, tx *operation.Tx, op *operation.Record, findings []rules.Finding,
) error {
	d := &tx.Deployment
	before, err := tx.Review(ctx)
	if err != nil {
		return err
	}
	f, err := s.Facts.OfReview(ctx, *d, nil)
	if err != nil {
		return err
	}
	if err := s.learnRejectedChanges(ctx, tx, before); err != nil {
		return err
	}
	wasPutOff := op.Origin.Expiry && !d.HasExpired(tx.Now)
	if op.Revision == d.Revision.Number && !wasPutOff {
		d.SetUnderReview(op.Number, op.Destroy)
		if !op.Upgrade {
			d.PlannedResolution = op.Resolution.Digest
		}
	}
	return tx.ReplaceReview(ctx, op.OpenReview(before, findings, f.Settings().PlanLifetime()))
}

// learnRejectedChanges is for a review of format 1, which has a fingerprint but no digest of its changes. It works that
// digest out for the review's rejections, so that they outlive the review.
func (s *Service) learnRejectedChanges(ctx context.Context, tx *operation.Tx, review *gate.ReviewRecord) error {
	isRejection := func(vote gate.VoteRecord) bool { return vote.Decision == gate.Reject }
	if review == nil || review.Changes != "" || !slices.ContainsFunc(review.Votes, isRejection) {
		return nil
	}
	rejected, err := s.Operations.Load(ctx, tx.Deployment, review.Latest)
	if err != nil {
		return err
	}
	p, err := s.Operations.Plan(ctx, rejected)
	if problem.IsRefusal(err) {
		return nil // The plan has passed its retention.
	}
	if err != nil {
		return err
	}
	rejections, err := tx.Rejections(ctx)
	if err != nil {
		return err
	}
	review.Changes = p.ChangesDigest(rejected.Op.Commit == "")
	for i, vote := range review.Votes {
		review.Votes[i].Operation = review.Latest
		rejections.Note(review, vote.By.Subject)
	}
	return nil
}

// answerPlan derives the answer from the record alone, so that a repeated callback gets the same one.
func (s *Service) answerPlan(loaded operation.Loaded, keys operation.Keys) (answer protocol.PlanAnswer, err error) {
	op, h := loaded.Op, loaded.Handle()
	answer = protocol.PlanAnswer{Nonce: keys.Nonce(h, op.Exchange.Spent)}
	switch op.Status {
	case operation.Planned, operation.Blocked:
		answer.Message = fmt.Sprintf("%s is %s. The guardrails' verdict: %s.", op.Title(), op.Status, op.Plan.Verdict)
		answer.Refused = op.Status == operation.Blocked
	case operation.InReview:
		answer.Message = fmt.Sprintf("%s holds its plan for review until %s.", op.Title(), op.HeldUntil.Format(time.RFC3339))
		answer.HoldSeconds = 1 + int(max(0, op.HeldUntil.Sub(s.Operations.Ledger.Now()))/time.Second)
	case operation.Applying:
		answer.Message = op.Title() + " passed its gates."
		answer.Grant, err = protocol.Seal(*op.Exchange.Key, h.String(), protocol.PurposeGrant,
			op.GrantedAt.Add(envelopeLifetime), protocol.Grant{SavedPlan: op.SavedPlan})
	default:
		answer.Message, answer.Refused = op.Message, true
	}
	return answer, err
}
