package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// create stores the operation that build makes, and dispatches it if it is queued. If the idempotency key has been used
// before, it returns the operation that was made then.
func (s *Service) create(
	ctx context.Context, d deployment.Record, key idempotency, onFailure inspectionFailure,
	build func(*operation.Tx, *decision) (*operation.Record, error),
) (loaded operation.Loaded, err error) {
	isRepeat := false
	start := &decision{Service: s, onFailure: onFailure}
	loaded.Deployment, err = s.Operations.Transact(ctx, d.Tenant, d.ID, func(tx *operation.Tx) error {
		earlier, err := key.find(ctx, tx)
		loaded.Op, isRepeat = earlier, earlier != nil
		if err != nil || isRepeat {
			return err
		}
		loaded.Op, err = build(tx, start)
		if err != nil {
			return err
		}
		scheduleCheck(tx, loaded.Op, tx.Now.Add(checkInterval))
		return key.remember(tx, loaded.Op)
	})
	if err != nil {
		return operation.Loaded{}, err
	}
	if isRepeat {
		return loaded, nil
	}
	return s.dispatchIfQueued(ctx, loaded), nil
}

// queueOrWait adds a new operation to the transaction: queued if nothing holds it, and otherwise waiting.
//
// With wait set to false, a held apply or a locked deployment is an error. With wait set to true the operation is
// stored as waiting. A plan always waits at the plan gate. A hold that waiting cannot end is always an error.
func (d *decision) queueOrWait(ctx context.Context, tx *operation.Tx, op *operation.Record, wait bool) error {
	tx.Add(op)
	tx.Record(op.Event(op.RequestedBy, "requested", op.Operation))
	holds, _, err := d.queueIfAllowed(ctx, tx, op)
	if err != nil || len(holds) == 0 {
		return err
	}
	waits := holds.AllTemporary() && (wait || holds.Has(gate.CodePlanGate))
	// An apply that is going to wait is inspected too, so that whoever asks learns of an unprotected state at once.
	wantsInspection := holds.Only(gate.CodeStateUnchecked) || waits && holds.Has(gate.CodeStateUnchecked)
	if wantsInspection && d.inspection == nil {
		return d.inspectFirst(ctx, tx.Deployment.Tenant, *op.Uses)
	}
	if !waits {
		return refuseToStart(tx.Deployment, op, holds)
	}
	if op.AppliesEarlierPlan() {
		return reserveReview(ctx, tx, op)
	}
	tx.SetAtPlanGate(op, holds.Has(gate.CodePlanGate))
	return nil
}

// heldError is the refusal of an operation that could have waited.
type heldError struct{ error }

func (e heldError) Unwrap() error { return e.error }

// IsHeld reports whether an operation was refused only for holds that are temporary.
func IsHeld(err error) bool {
	_, held := errors.AsType[heldError](err)
	return held
}

func refuseToStart(d deployment.Record, op *operation.Record, holds gate.Holds) error {
	// That Azure has not been asked is not worth saying when the operation is refused anyway.
	if others := holds.Without(gate.CodeStateUnchecked); len(others) > 0 {
		holds = others
	}
	refusal := holds.Refusal(fmt.Sprintf("This %s cannot start", op.Kind))
	if holds.Only(gate.CodeBusy) {
		refusal = d.RequireIdle()
	}
	if holds.AllTemporary() {
		return heldError{refusal}
	}
	return refusal
}

// reserveReview makes an apply the one that starts when the plan under review has passed its gates.
func reserveReview(ctx context.Context, tx *operation.Tx, op *operation.Record) error {
	review, err := tx.Review(ctx)
	if err != nil {
		return err
	}
	if err := review.RequireNoWaitingApply(op.Deployment); err != nil {
		return err
	}
	review.Scheduled, review.Drift = op.Number, op.Origin.Drift
	return nil
}

// queueIfAllowed asks the gate about a waiting operation, and pins and queues it if nothing holds it. Otherwise it
// returns the holds, and when the operation expires.
func (d *decision) queueIfAllowed(
	ctx context.Context, tx *operation.Tx, op *operation.Record,
) (holds gate.Holds, deadline time.Time, err error) {
	op.StateInspection = cmp.Or(d.inspection, op.StateInspection)
	// An operation that goes on waiting is pinned too, so that what is wrong with it shows at once. That is done on a
	// copy, because its versions are those of the time when it starts.
	pinned := *op
	f, err := d.pinAndReadFacts(ctx, tx, &pinned)
	if err != nil {
		return nil, time.Time{}, err
	}
	f.JustInspected = d.inspection != nil
	attempt := op.AttemptToStart()
	_, holds = gate.Check(f, attempt)
	if len(holds) > 0 {
		op.Commit, op.Uses = pinned.Commit, pinned.Uses
		return holds, f.Deadline(attempt), nil
	}
	*op = pinned
	return nil, time.Time{}, tx.On(op).Queue()
}

func (s *Service) pinAndReadFacts(
	ctx context.Context, tx *operation.Tx, op *operation.Record,
) (f gate.Facts, err error) {
	var review *gate.ReviewRecord
	if op.AppliesEarlierPlan() {
		// Edits that cancel out leave the content and the fingerprint as they were, under a new revision.
		op.Revision = tx.Deployment.Revision.Number
		review, err = tx.Review(ctx)
		if err != nil {
			return f, err
		}
	}
	f, err = s.Facts.OfReview(ctx, tx.Deployment, review)
	if err != nil || tx.Deployment.Deleted {
		return f, err
	}
	err = s.Pinner.Pin(ctx, tx.Deployment, op)
	if problem.IsRefusal(err) {
		f.Uses = gate.Refused[gate.Uses](err)
		return f, nil
	}
	if err == nil {
		err = s.Facts.AddUses(ctx, &f, tx.With(op), op.Requester)
	}
	return f, err
}
