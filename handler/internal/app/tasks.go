package app

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// beginWork returns the context of one request, or of one task of the timer. It caches the rows that the work reads,
// and collects the follow-ups that the work stores. End hands those to spawn, which runs them.
func (a *App) beginWork(ctx context.Context, spawn func(work func())) (_ context.Context, end func()) {
	ctx, followUps := a.queue.CollectFollowUps(evidence.WithCachedReads(ctx), a.handlers, spawn)
	return ctx, func() { followUps.Release(ctx) }
}

// withLease gives each run of a task its own lease of the instance's memory.
func (a *App) withLease(next tasks.Handler) tasks.Handler {
	return func(ctx context.Context, task tasks.Task) (time.Time, error) {
		ctx, end := a.budget.Begin(ctx)
		defer end()
		memory.SetOwner(ctx, memory.Owner{Tenant: task.Tenant})
		return next(ctx, task)
	}
}

// Tick does the work that has fallen due. Any number of instances may tick at once.
func (a *App) Tick(ctx context.Context) error {
	handlers := make(tasks.Handlers, len(a.handlers))
	for kind, handler := range a.handlers {
		handlers[kind] = func(ctx context.Context, task tasks.Task) (time.Time, error) {
			// Nobody waits for a task's answer, so its follow-ups run in its own turn, and within its time limit.
			ctx, end := a.beginWork(ctx, func(work func()) { work() })
			defer end()
			return handler(ctx, task)
		}
	}
	count, err := a.queue.Run(ctx, a.parts.Now(), handlers)
	slog.DebugContext(ctx, "tick", "tasks", count)
	if err != nil {
		return fmt.Errorf("running due tasks: %w", err)
	}
	return nil
}
