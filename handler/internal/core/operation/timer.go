package operation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// SettleTask is the kind of task that [Service.Settle] handles.
const SettleTask = "settle-operation"

// checkInterval is how often an operation that has not ended is looked at.
const checkInterval = time.Minute

// tellPatience is how long after its end others are still told of an operation, if telling them keeps failing.
const tellPatience = 6 * time.Hour

// Settle does whatever time has made due for an operation. One task follows an operation for its whole life: it
// starts it if it waited, dispatches it if an instance died first, gives up on its runner, expires its plan, and at
// last deletes the plan. It is a [tasks.Handler].
func (s *Service) Settle(ctx context.Context, task tasks.Task) (again time.Time, err error) {
	h, ok := parseHandle(task.Subject)
	if !ok {
		return time.Time{}, nil
	}
	sub, err := s.find(ctx, h)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return time.Time{}, nil
	case err != nil:
		return time.Time{}, err
	case sub.op.Status == Waiting:
		sub, err = s.advance(ctx, h)
	case !sub.op.Status.Ended():
		sub, err = s.watch(ctx, sub)
	}
	if err == nil {
		sub = s.tell(ctx, sub)
	}
	now := s.Ledger.Now()
	if err != nil || !sub.op.Status.Ended() || sub.op.untold() && now.Sub(sub.op.EndedAt) < tellPatience {
		return now.Add(checkInterval), err
	}
	forget, err := s.forgetKey(ctx, sub)
	if err != nil {
		return time.Time{}, err
	}
	again, err = s.age(ctx, sub)
	if again.IsZero() || !forget.IsZero() && forget.Before(again) {
		again = forget
	}
	return again, err
}

// watch gives up on an operation whose run has ended without a word or has passed a time limit.
func (s *Service) watch(ctx context.Context, sub subject) (subject, error) {
	seen, now := *sub.op, s.Ledger.Now()
	var run dispatch.Run
	// A runner that has just called needs no looking up.
	if seen.Status == Queued || now.Sub(seen.HeardAt) >= checkInterval {
		var err error
		run, err = s.findRun(ctx, sub, seen.Run.ID)
		if isGone(err) && seen.overdue(s.Timing, now) == "" {
			return s.launch(ctx, sub), nil
		}
		if err != nil {
			slog.InfoContext(ctx, "the run could not be looked up", "operation", seen.Title(), "error", err)
		}
	}
	sub, err := s.change(ctx, sub.handle(), func(tx *deployment.Tx, op *record) error {
		why := op.overdue(s.Timing, tx.Now)
		adopt := run.ID != "" && op.Run.ID == "" && op.Status == Queued
		if adopt {
			op.dispatched(run, tx.Now)
		}
		if run.Ended != "" && run.ID == op.Run.ID && op.Status == seen.Status {
			op.Run.Ended, why = run.Ended, fmt.Sprintf("Its run ended (%s) without reporting back; the run's log says why.",
				run.Ended)
		}
		switch {
		case why != "":
			tx.Record(op.abandon(why, tx.Now))
		case !adopt:
			return errUnchanged
		}
		return nil
	})
	if err == nil && seen.Status == Queued && sub.op.Status == Failed && run.Ended == "" {
		s.cancelRun(ctx, sub)
	}
	return sub, err
}
