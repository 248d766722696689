package upgrade

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// Task is the kind of task that [Service.Advance] handles.
const Task = "advance-upgrade"

const (
	checkInterval = time.Minute
	// A timer makes more moves than a request, whose caller waits. Either leaves the rest to the next.
	movesPerTimer   = 500
	movesPerRequest = 100
)

// remind makes sure that a timer will look at an upgrade.
func (s *Service) remind(ctx context.Context, r *record) error {
	return s.Queue.Add(ctx, tasks.Task{At: s.Ledger.Now().Add(checkInterval), Kind: Task, Tenant: r.Tenant, Subject: r.Name})
}

// Advance follows an upgrade's operations, and starts those whose turn has come. It is a [tasks.Handler], and alone
// enough to finish an upgrade.
func (s *Service) Advance(ctx context.Context, task tasks.Task) (again time.Time, err error) {
	r, err := s.load(ctx, task.Tenant, task.Subject)
	if err == nil {
		r, err = s.wakeAndDrive(ctx, r, movesPerTimer)
	}
	if err != nil || !r.busy() {
		return time.Time{}, unlessMissing(err)
	}
	// On the minute, so that the tasks of one upgrade become one.
	return s.Ledger.Now().Truncate(checkInterval).Add(checkInterval), nil
}

func unlessMissing(err error) error {
	if problem.Is(err, problem.NotFound) {
		return nil
	}
	return err
}

// Subscription lets an upgrade go on as soon as one of its operations has ended.
func (s *Service) Subscription() operation.Subscription {
	return operation.Subscription{
		Task:   "continue-upgrade",
		Wants:  func(op *operation.Record) bool { return op.Origin.Upgrade != "" && op.Status.Ended() },
		Handle: s.continueAfter,
	}
}

func (s *Service) continueAfter(ctx context.Context, ended operation.Loaded) error {
	r, err := s.load(ctx, ended.Deployment.Tenant, ended.Op.Origin.Upgrade)
	if err == nil {
		_, err = s.drive(ctx, r, movesPerRequest)
	}
	return err
}

// nudge goes on at once after a request. The request is stored, so a failure here loses nothing.
func (s *Service) nudge(ctx context.Context, r *record) {
	if _, err := s.wakeAndDrive(ctx, r, movesPerRequest); err != nil {
		slog.WarnContext(ctx, "advancing an upgrade failed; a timer will try again", "upgrade", r.Name, "error", err)
	}
}

func (s *Service) wakeAndDrive(ctx context.Context, r *record, moves int) (*record, error) {
	r, err := s.change(ctx, r, func(_ *evidence.Tx, r *record) (bool, error) { return r.wake(), nil })
	if err != nil {
		return nil, err
	}
	return s.drive(ctx, r, moves)
}

// drive looks at each active member once, and takes up others while there is room. It always looks first, so that
// nothing starts after a failure that could have been seen.
func (s *Service) drive(ctx context.Context, r *record, moves int) (_ *record, err error) {
	seen := map[int]bool{}
	for more := true; more && err == nil && moves > 0; moves-- {
		if i := slices.IndexFunc(r.Active, func(index int) bool { return !seen[index] }); i >= 0 {
			seen[r.Active[i]] = true
			r, err = s.visit(ctx, r, r.Active[i])
			continue
		}
		r, err = s.change(ctx, r, func(tx *evidence.Tx, r *record) (bool, error) {
			before := r.Status
			more = r.proceed()
			if r.Status != before {
				verb := map[Status]string{Planning: "planned", RollingOut: "rolled_out"}[before]
				tx.Record(r.event(evidence.System(), verb, map[string]int{"left_to_apply": r.Planned}))
			}
			return more, nil
		})
	}
	return r, err
}

// visit takes one step for an active member, and stores what came of it.
func (s *Service) visit(ctx context.Context, r *record, index int) (*record, error) {
	evidence.ReadAfresh(ctx)
	key := r.memberKey(index)
	m, err := store.Load[member](ctx, s.Ledger.Table(), r.partition(), key)
	if err != nil {
		return nil, err
	}
	found, held, err := s.step(ctx, r, m)
	if err != nil {
		return nil, err
	}
	return s.change(ctx, r, func(tx *evidence.Tx, r *record) (bool, error) {
		before := r.Status
		stored, _, err := store.Read[member](ctx, tx.Tx, key)
		if err != nil || !r.note(stored, found, held) {
			return false, err
		}
		tx.Put(key, found)
		if r.Status != before {
			// Its message may be a runner's, which stays out of the evidence.
			halting := found.Member
			halting.Message = ""
			tx.Record(r.event(evidence.System(), "halted", halting))
		}
		return true, nil
	})
}
