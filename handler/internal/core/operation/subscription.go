package operation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

const (
	// retryTimeout is how long after a change of status a subscriber's task is tried again, if it keeps failing.
	retryTimeout = 6 * time.Hour
	// commitTimeout is how long a task waits for the change of status that it was stored for. If the change has not
	// been committed by then, its transaction has failed.
	commitTimeout = 10 * time.Minute
)

// Subscription has a task stored whenever an operation's status changes in a way that its subscriber cares about.
// That is how pipelines, upgrades, drift checks, notifications and evidence bundles learn of operations.
type Subscription struct {
	// Task is the kind of task.
	Task string
	// Wants is asked inside the transaction that changes the status, so it does no I/O.
	Wants func(*Record) bool
	// Handle does the task, with the operation as it is by then. It may run more than once. If it fails with anything
	// but a refusal, it runs again a minute later.
	Handle func(context.Context, Loaded) error
}

// HasUnpublishedStatus reports whether the subscribers have yet to learn of the operation's status.
func (r *Record) HasUnpublishedStatus(now time.Time) bool {
	endedLongAgo := r.Status.Ended() && now.Sub(r.EndedAt) >= retryTimeout
	return r.Published != r.Status && !endedLongAgo
}

// Publish stores the subscribers' tasks for an operation. Every change of status does that by itself.
func (tx *Tx) Publish(op *Record) {
	op.Published = op.Status
	subject := fmt.Sprintf("%s %s %d", HandleOf(tx.Deployment, op.Number), op.Status, tx.Now.Unix())
	for _, subscription := range tx.subscriptions {
		if subscription.Wants(op) {
			tx.FollowUp(subscription.Task, tx.Deployment.Tenant, subject)
		}
	}
}

// Subscribe adds a subscription, and returns the handler of its tasks.
func (s *Store) Subscribe(subscription Subscription) tasks.Handler {
	s.Subscriptions = append(s.Subscriptions, subscription)
	return func(ctx context.Context, task tasks.Task) (time.Time, error) {
		return s.deliver(ctx, subscription, task)
	}
}

func (s *Store) deliver(ctx context.Context, subscription Subscription, task tasks.Task) (again time.Time, err error) {
	var (
		handle    string
		status    Status
		changedAt int64
	)
	_, err = fmt.Sscan(task.Subject, &handle, &status, &changedAt)
	h, isHandle := ParseHandle(handle)
	now := s.Ledger.Now()
	age := now.Sub(time.Unix(changedAt, 0))
	if err != nil || !isHandle {
		return time.Time{}, fmt.Errorf("the task's subject %q names no operation", task.Subject)
	}
	loaded, err := s.Find(ctx, h)
	isAhead := errors.Is(err, store.ErrNotFound) || err == nil && loaded.Op.Status.CanReach(status)
	switch {
	case isAhead && age < commitTimeout:
		return now.Add(time.Minute), nil
	case isAhead:
		return time.Time{}, nil
	case err != nil:
		return time.Time{}, err
	}
	// The task may be left from a transaction that failed, after which the operation ended in another way.
	if loaded.Op.Status.Ended() && !subscription.Wants(loaded.Op) {
		return time.Time{}, nil
	}
	err = subscription.Handle(ctx, loaded)
	if err != nil && (problem.IsRefusal(err) || age >= retryTimeout) {
		slog.WarnContext(ctx, "a task about an operation failed, and is not tried again", "task", task.Kind,
			"operation", loaded.Op.Title(), "error", err)
		err = nil
	}
	return time.Time{}, err
}
