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
	// A task takes more steps than a request, whose caller is waiting. The remaining steps are left to the next task.
	stepsPerTask    = 500
	stepsPerRequest = 100
)

// scheduleAdvance stores a task that advances an upgrade.
func (s *Service) scheduleAdvance(ctx context.Context, r *record) error {
	at := s.Ledger.Now().Add(checkInterval)
	return s.Queue.Add(ctx, tasks.Task{At: at, Kind: Task, Tenant: r.Tenant, Subject: r.Name})
}

// Advance checks an upgrade's operations, and starts the next ones. It is a [tasks.Handler]. This task alone is enough
// to finish an upgrade: the other calls to drive only make it faster.
func (s *Service) Advance(ctx context.Context, task tasks.Task) (again time.Time, err error) {
	r, err := s.load(ctx, task.Tenant, task.Subject)
	if err == nil {
		r, err = s.requeueAndDrive(ctx, r, stepsPerTask)
	}
	if err != nil || !r.needsTask() {
		return time.Time{}, ignoreNotFound(err)
	}
	// The time is rounded to a minute, so that several tasks for one upgrade merge into one.
	return s.Ledger.Now().Truncate(checkInterval).Add(checkInterval), nil
}

func ignoreNotFound(err error) error {
	if problem.Is(err, problem.NotFound) {
		return nil
	}
	return err
}

// Subscription advances an upgrade as soon as one of its operations has ended.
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
		_, err = s.drive(ctx, r, stepsPerRequest)
	}
	return err
}

// advanceNow advances an upgrade within a request. The request has stored a task, so a failure here loses nothing.
func (s *Service) advanceNow(ctx context.Context, r *record) {
	if _, err := s.requeueAndDrive(ctx, r, stepsPerRequest); err != nil {
		slog.WarnContext(ctx, "advancing an upgrade failed; a timer will try again", "upgrade", r.Name, "error", err)
	}
}

func (s *Service) requeueAndDrive(ctx context.Context, r *record, steps int) (*record, error) {
	r, err := s.update(ctx, r, func(_ *evidence.Tx, r *record) (bool, error) { return r.requeueHeld(), nil })
	if err != nil {
		return nil, err
	}
	return s.drive(ctx, r, steps)
}

// drive checks each active member once, and activates further members while fewer than AtOnce are active. It always
// checks first, so that nothing starts after a failure that could have been seen.
func (s *Service) drive(ctx context.Context, r *record, steps int) (_ *record, err error) {
	seen := map[int]bool{}
	for more := true; more && err == nil && steps > 0; steps-- {
		if i := slices.IndexFunc(r.Active, func(index int) bool { return !seen[index] }); i >= 0 {
			seen[r.Active[i]] = true
			r, err = s.advanceMember(ctx, r, r.Active[i])
			continue
		}
		r, err = s.update(ctx, r, func(tx *evidence.Tx, r *record) (bool, error) {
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

// advanceMember takes one step for an active member, and stores the result.
func (s *Service) advanceMember(ctx context.Context, r *record, index int) (*record, error) {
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
	return s.update(ctx, r, func(tx *evidence.Tx, r *record) (bool, error) {
		before := r.Status
		stored, _, err := store.Read[member](ctx, tx.Tx, key)
		if err != nil || !r.updateMember(stored, found, held) {
			return false, err
		}
		tx.Put(key, found)
		if r.Status != before {
			// The member's message may come from a runner, and a runner's text is kept out of the evidence.
			failed := found.Member
			failed.Message = ""
			tx.Record(r.event(evidence.System(), "halted", failed))
		}
		return true, nil
	})
}
