package operation

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strconv"
	"time"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// freshnessInterval is how soon the plan under review is marked as expired after its environment has shortened the
// life of plans. The gate does not wait for that mark.
const freshnessInterval = time.Hour

// age expires an ended operation's plan and its approvals, and deletes the plan once its retention has passed.
func (s *Service) age(ctx context.Context, sub subject) (again time.Time, err error) {
	p := sub.op.Plan
	if p != nil && p.Purged {
		return time.Time{}, nil
	}
	if p != nil || sub.op.Applies != 0 {
		again, err = s.expire(ctx, sub.handle())
		if err != nil || !again.IsZero() {
			return again, err
		}
	}
	// A plan is stored before the operation takes it, which a cancellation, a time limit or a crash can prevent.
	made := sub.op.EndedAt
	if p != nil {
		made = p.MadeAt
	} else if !sub.op.plans() || sub.op.ClaimedAt.IsZero() {
		return time.Time{}, nil
	}
	if until := made.Add(s.Timing.Retention); s.Ledger.Now().Before(until) {
		return until, nil
	}
	return time.Time{}, s.purge(ctx, sub)
}

// expire closes the review that an operation belongs to, or returns when to look again.
func (s *Service) expire(ctx context.Context, h handle) (again time.Time, err error) {
	_, err = s.change(ctx, h, func(tx *deployment.Tx, op *record) error {
		// An apply that ended without a plan looks after the one that it was asked for: that may be a promoted preview,
		// whose own task is already asleep.
		number, fingerprint := op.Applies, op.Wanted
		if op.Plan != nil {
			number, fingerprint = op.Number, op.Plan.Fingerprint
		}
		r, err := readReview(ctx, tx)
		again = (time.Time{})
		if err != nil || !r.covers(number, fingerprint) {
			return cmp.Or(err, errUnchanged)
		}
		g, err := s.readGates(ctx, tx.Deployment, nil)
		if err != nil {
			return err
		}
		if left := r.MadeAt.Add(g.environment.Gates.PlanLifetime()).Sub(tx.Now); left > 0 {
			if number == r.Latest {
				left = min(left, freshnessInterval)
			}
			again = tx.Now.Add(left)
			return errUnchanged
		}
		return closeExpired(ctx, tx, op, r)
	})
	return again, err
}

func closeExpired(ctx context.Context, tx *deployment.Tx, op *record, r *review) error {
	if op.Plan != nil {
		op.Plan.Closed = Expired
	}
	if err := closePlan(ctx, tx, r.Latest, Expired); err != nil {
		return err
	}
	detail := map[string]any{"fingerprint": r.Fingerprint, "votes": len(r.Votes)}
	tx.Record(op.event(evidence.System(), "plan_expired", detail))
	tx.Deployment.UnderReview = 0
	tx.Save()
	return tx.Delete(ctx, reviewRow)
}

// purge deletes every blob of an operation but its result, also those of callbacks that it did not take.
func (s *Service) purge(ctx context.Context, sub subject) error {
	names, err := s.Blobs.List(ctx, sub.deployment.BlobName("operations", strconv.Itoa(sub.op.Number)))
	for _, name := range names {
		// The result of an operation that was given up for lost may be on its way into the record.
		late := sub.op.Status == Unknown && path.Base(name) == resultBlob
		if name != sub.blob(sub.op.ResultBlob, resultBlob) && !late {
			err = errors.Join(err, s.Blobs.Delete(ctx, name))
		}
	}
	if err != nil || sub.op.Plan == nil {
		return err
	}
	_, err = s.change(ctx, sub.handle(), func(_ *deployment.Tx, op *record) error {
		op.Plan.Purged, op.Plan.Differences = true, nil
		return nil
	})
	return err
}
