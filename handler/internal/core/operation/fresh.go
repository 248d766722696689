package operation

import (
	"context"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// A fresh apply is for plans that never come out the same twice. Its runner keeps the saved plan while that is
// reviewed, and then submits it again. So it is judged by the guardrails as they are then, and granted like any other.

// worthHolding reports whether waiting could still end the holds on a fresh apply. A rejection could be withdrawn, but
// is no reason to keep a CI machine and the deployment's lock.
func (o *record) worthHolding(holds []Hold, now time.Time) bool {
	outlasts := func(h Hold) bool { return h.Until.After(o.HeldUntil) }
	return o.Fresh && len(holds) > 0 && allPassing(holds) && !has(holds, codeRejected) && !o.Plan.CountsAsApplied &&
		now.Before(o.HeldUntil) && !slices.ContainsFunc(holds, outlasts)
}

// waitIsOver reports whether the plan that a runner holds would now be granted or stopped. It grants nothing.
func (s *Service) waitIsOver(ctx context.Context, tx *deployment.Tx, op *record) (bool, error) {
	r, err := readReview(ctx, tx)
	if err != nil {
		return false, err
	}
	g, err := s.readGates(ctx, tx.Deployment, r)
	if err != nil {
		return false, err
	}
	_, holds := g.check(op.attempt())
	return !op.worthHolding(holds, tx.Now), nil
}

// closeHeldPlan ends the review that a fresh apply opened, once its saved plan is gone.
func closeHeldPlan(ctx context.Context, tx *deployment.Tx, op *record) error {
	r, err := readReview(ctx, tx)
	if err != nil || r == nil || r.First != op.Number {
		return err
	}
	return closeExpired(ctx, tx, op, r)
}
