package tasks

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

type followUpsKey struct{}

// FollowUps collects the tasks that one request has stored and that should not wait for the timer.
type FollowUps struct {
	queue    *Queue
	handlers Handlers
	spawn    func(work func())
	// deadline is zero if the work that collects the follow-ups has none.
	deadline time.Time

	mu sync.Mutex
	// pending tasks have yet to run, and finished ones have yet to be removed from the queue.
	pending, finished []Stored
	// released is true once the request has ended, and draining while its tasks are being run.
	released, draining bool
}

// CollectFollowUps returns a context that collects follow-ups. After [FollowUps.Release], a function that is given to
// spawn runs them one after another. They outlast a cancellation of ctx, but not its deadline.
func (q *Queue) CollectFollowUps(
	ctx context.Context, handlers Handlers, spawn func(work func()),
) (context.Context, *FollowUps) {
	f := &FollowUps{queue: q, handlers: handlers, spawn: spawn}
	f.deadline, _ = ctx.Deadline()
	return context.WithValue(ctx, followUpsKey{}, f), f
}

// InBackground does work on a goroutine that [Queue.Close] waits for.
func (q *Queue) InBackground(work func()) { q.running.Go(work) }

// RunSoon has stored tasks run after the current request. Outside a request it leaves them to the timer.
func RunSoon(ctx context.Context, stored ...Stored) {
	f, collecting := ctx.Value(followUpsKey{}).(*FollowUps)
	if !collecting || len(stored) == 0 {
		return
	}
	f.mu.Lock()
	for _, task := range stored {
		// A task that was stored twice is one row, which has the later ETag.
		same := func(other Stored) bool { return other.key() == task.key() }
		f.pending = append(slices.DeleteFunc(f.pending, same), task)
		f.finished = slices.DeleteFunc(f.finished, same)
	}
	f.mu.Unlock()
	f.startDraining(ctx)
}

// MarkDone says that the request has itself done the work of a follow-up, which then only needs to be removed.
func MarkDone(ctx context.Context, task Task) {
	f, collecting := ctx.Value(followUpsKey{}).(*FollowUps)
	if !collecting {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := slices.IndexFunc(f.pending, func(other Stored) bool { return other.key() == task.key() }); i >= 0 {
		f.finished = append(f.finished, f.pending[i])
		f.pending = slices.Delete(f.pending, i, i+1)
	}
}

// Release runs the follow-ups that have been collected, and from now on any that work outlasting the request adds.
func (f *FollowUps) Release(ctx context.Context) {
	f.mu.Lock()
	f.released = true
	f.mu.Unlock()
	f.startDraining(ctx)
}

func (f *FollowUps) startDraining(ctx context.Context) {
	f.mu.Lock()
	start := f.released && !f.draining && len(f.pending)+len(f.finished) > 0
	f.draining = f.draining || start
	f.mu.Unlock()
	if start {
		f.spawn(func() { f.drain(context.WithoutCancel(ctx)) })
	}
}

// drain runs the pending tasks, and those that they add. One that fails or wants to run again stays in the queue.
func (f *FollowUps) drain(ctx context.Context) {
	if !f.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, f.deadline)
		defer cancel()
	}
	for {
		f.mu.Lock()
		if len(f.pending) == 0 {
			finished := f.finished
			f.finished, f.draining = nil, false
			f.mu.Unlock()
			f.remove(ctx, finished)
			return
		}
		task := f.pending[0]
		f.pending = f.pending[1:]
		f.mu.Unlock()

		again, err := f.queue.handle(ctx, task.Task, f.handlers)
		if err != nil {
			slog.WarnContext(ctx, "a task failed, and the timer will try it again", "task", task.Kind, "error", err)
		} else if again.IsZero() {
			f.noteFinished(task)
		}
	}
}

func (f *FollowUps) noteFinished(task Stored) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.ContainsFunc(f.finished, func(other Stored) bool { return other.key() == task.key() }) {
		f.finished = append(f.finished, task)
	}
}

func (f *FollowUps) remove(ctx context.Context, finished []Stored) {
	ctx, cancel := context.WithTimeout(ctx, f.queue.TaskTimeout)
	defer cancel()
	var deletions []store.Write
	for _, task := range finished {
		if task.etag != "" {
			deletions = append(deletions, task.deletion())
		}
	}
	for batch := range slices.Chunk(deletions, store.MaxBatchWrites) {
		if err := f.queue.commitUnlessOvertaken(ctx, batch...); err != nil {
			slog.WarnContext(ctx, "finished tasks were not removed, and the timer will run them again", "error", err)
		}
	}
}
