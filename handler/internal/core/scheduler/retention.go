package scheduler

import (
	"context"
	"time"

	"github.com/plangate/plangate/handler/internal/core/operation"
)

// expiryCheckInterval is how soon the plan under review is marked as expired after its environment has shortened the
// life of plans. The gate does not wait for that mark.
const expiryCheckInterval = time.Hour

// cleanUp does what is due for an operation that has ended, and returns when more will be.
func (s *Service) cleanUp(ctx context.Context, loaded operation.Loaded) (again time.Time, err error) {
	keyDue, err := s.forgetKey(ctx, loaded)
	if err != nil {
		return time.Time{}, err
	}
	planDue, err := s.expireAndPurge(ctx, loaded)
	if planDue.IsZero() || !keyDue.IsZero() && keyDue.Before(planDue) {
		return keyDue, err
	}
	return planDue, err
}

// expireAndPurge expires an operation's plan and its approvals, and deletes the plan once its retention has passed.
func (s *Service) expireAndPurge(ctx context.Context, loaded operation.Loaded) (again time.Time, err error) {
	op := loaded.Op
	if op.Plan != nil && op.Plan.Purged {
		return time.Time{}, nil
	}
	if op.Plan != nil || op.Applies != 0 {
		again, err = s.expireReview(ctx, loaded.Handle())
		if err != nil || !again.IsZero() {
			return again, err
		}
	}
	// A plan is stored before the operation takes it, so one that was canceled or lost may have left a plan behind.
	madeAt := op.EndedAt
	if op.Plan != nil {
		madeAt = op.Plan.MadeAt
	} else if !op.MakesPlan() || op.ClaimedAt.IsZero() {
		return time.Time{}, nil
	}
	if until := madeAt.Add(s.Timing.Retention); s.now().Before(until) {
		return until, nil
	}
	if err := s.Operations.PurgeBlobs(ctx, loaded); err != nil || op.Plan == nil {
		return time.Time{}, err
	}
	_, err = s.Operations.Change(ctx, loaded.Handle(), func(_ *operation.Tx, op *operation.Record) error {
		op.Plan.Purged, op.Plan.Differences = true, nil
		return nil
	})
	return time.Time{}, err
}

// expireReview closes the review that an operation belongs to once its time has passed, or returns when to look again.
func (s *Service) expireReview(ctx context.Context, h operation.Handle) (again time.Time, err error) {
	_, err = s.Operations.Change(ctx, h, func(tx *operation.Tx, op *operation.Record) error {
		again = time.Time{}
		// An apply that ended without a plan looks after the plan that it was to apply. That may be a promoted preview,
		// whose own task is not due until its retention ends.
		number, fingerprint := op.Applies, op.WantedFingerprint
		if op.Plan != nil {
			number, fingerprint = op.Number, op.Plan.Fingerprint
		}
		review, err := tx.Review(ctx)
		if err != nil || !review.Covers(number, fingerprint) {
			return err
		}
		f, err := s.Facts.OfReview(ctx, tx.Deployment, nil)
		if err != nil {
			return err
		}
		left := review.MadeAt.Add(f.Settings().PlanLifetime()).Sub(tx.Now)
		if left <= 0 {
			return tx.ExpireReview(ctx, op)
		}
		if number == review.Latest {
			left = min(left, expiryCheckInterval)
		}
		again = tx.Now.Add(left)
		return nil
	})
	return again, err
}
