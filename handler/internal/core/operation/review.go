package operation

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// This file opens and closes a deployment's plan under review.

// ReplaceReview makes a review the deployment's, with the rejections that still stand against its changes. The plan
// that was under review is superseded, unless the new review continues it.
func (tx *Tx) ReplaceReview(ctx context.Context, next *gate.ReviewRecord) error {
	before, err := tx.Review(ctx)
	if err != nil {
		return err
	}
	if err := tx.CarryRejectionsInto(ctx, next); err != nil {
		return err
	}
	tx.review = next
	if before == nil || before.First == next.First || before.Latest == next.Latest {
		return nil
	}
	return tx.closePlan(ctx, before.Latest, Superseded)
}

// CarryRejectionsInto gives a review the rejections that the deployment has had.
func (tx *Tx) CarryRejectionsInto(ctx context.Context, review *gate.ReviewRecord) error {
	rejections, err := tx.Rejections(ctx)
	if err == nil {
		rejections.CarryInto(review, tx.Deployment.LastReviewedApply())
	}
	return err
}

// PromotePreview puts the plan of a preview under review, with the votes that it has, and returns a new apply of it.
func (tx *Tx) PromotePreview(ctx context.Context, planned *Record, by evidence.Actor) (*Record, error) {
	review := planned.Proposal
	if review == nil {
		return nil, problem.New(problem.Conflict, "no_plan", "%s has been put up for review already.", planned.Title())
	}
	review.Revision, review.Drift = tx.Deployment.Revision.Number, planned.Kind == Drift
	if err := tx.ReplaceReview(ctx, review); err != nil {
		return nil, err
	}
	planned.Proposal = nil
	tx.Deployment.SetUnderReview(planned.Number, planned.Destroy)
	tx.Deployment.RemoveUpgradePlan(planned.Origin.Upgrade)
	apply := tx.NewOperation(protocol.Apply, by)
	apply.MakeApplyOf(planned)
	apply.Origin = planned.Origin
	apply.Origin.Drift = review.Drift
	return apply, nil
}

// UseReview ends the review of a plan that has been granted. Its approvals go with it, so no other apply can use them.
func (tx *Tx) UseReview(ctx context.Context, apply *Record) error {
	if _, err := tx.Review(ctx); err != nil {
		return err
	}
	tx.review = nil
	return tx.closePlan(ctx, apply.Applies, Used)
}

// ExpireReview ends the open review because its time has passed. The event is recorded for one of its operations.
func (tx *Tx) ExpireReview(ctx context.Context, op *Record) error {
	review, err := tx.Review(ctx)
	if err != nil {
		return err
	}
	if op.Plan != nil {
		op.Plan.Closed = Expired
	}
	tx.Record(op.Event(evidence.System(), "plan_expired",
		map[string]any{"fingerprint": review.Fingerprint, "votes": len(review.Votes)}))
	tx.review = nil
	tx.Deployment.SetUnderReview(0, false)
	return tx.closePlan(ctx, review.Latest, Expired)
}

// SupersedeReview ends the open review, because something that its plan rests on has changed.
func (tx *Tx) SupersedeReview(ctx context.Context, why string) error {
	review, err := tx.Review(ctx)
	if err != nil || review == nil {
		return err
	}
	op, err := tx.Operation(ctx, review.Latest)
	if err != nil {
		return err
	}
	tx.Record(op.Event(evidence.System(), "plan_superseded",
		map[string]any{"fingerprint": review.Fingerprint, "votes": len(review.Votes), "because": why}))
	tx.review = nil
	tx.Deployment.SetUnderReview(0, false)
	return tx.closePlan(ctx, review.Latest, Superseded)
}

// closePlan notes why an operation's plan can no longer be applied.
func (tx *Tx) closePlan(ctx context.Context, number int, why Standing) error {
	op, err := tx.Operation(ctx, number)
	if err == nil && op.Plan != nil && op.Plan.Closed == "" {
		op.Plan.Closed = why
	}
	return err
}

// releaseReview undoes what an operation has reserved in the review, when the operation leaves the status for which it
// did that.
func (tx *Tx) releaseReview(ctx context.Context, op *Record, before Status) error {
	stoppedWaiting := before == Waiting && op.Status != Waiting && op.AppliesEarlierPlan()
	lostHeldPlan := before == InReview && op.Status.Ended()
	if !stoppedWaiting && !lostHeldPlan {
		return nil
	}
	review, err := tx.Review(ctx)
	switch {
	case review == nil:
		return err
	case stoppedWaiting && review.Scheduled == op.Number:
		review.Scheduled = 0
	case lostHeldPlan && review.First == op.Number:
		// The saved plan of a fresh apply is gone with its runner, and the next plan will not come out the same.
		return tx.ExpireReview(ctx, op)
	}
	return nil
}
