package tasks

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

// One tenant can take only a part of the slots, so its slow git host leaves room for the tasks of the others.
const (
	maxParallel          = 48
	maxParallelPerTenant = 8
)

// Run does the tasks that are due at now, and returns how many it has finished with. A task that fails is tried again
// a minute later, and does not hold up the others.
//
// Each tenant's tasks run beside those of the other tenants. Run returns after RunTimeout at the latest, because the
// timer does not fire again before that. Tasks that have not started by then stay due. Those that are still running
// go on in the background, and later runs leave their tenant alone until they have ended.
func (q *Queue) Run(ctx context.Context, now time.Time, handlers Handlers) (int, error) {
	rows, err := q.table.List(ctx, partition, store.Range{Before: store.Ascending(now.UnixMilli() + 1)})
	if err != nil {
		return 0, err
	}
	r := &run{queue: q, now: now, handlers: handlers}
	byTenant := map[string][]Stored{}
	for _, row := range rows {
		task, err := store.Decode[Task](row.Data)
		if err != nil {
			r.note(row.Key, err)
			continue
		}
		byTenant[task.Tenant] = append(byTenant[task.Tenant], Stored{Task: task, etag: row.ETag})
	}

	// A shutdown during the run cancels its tasks. The end of the run does not, although it may end the caller's context.
	working, cancelWork := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancelWork)()
	starting, stopStarting := context.WithTimeout(working, q.RunTimeout)
	defer stopStarting()

	var tenants sync.WaitGroup
	for tenant, due := range byTenant {
		if _, busy := q.busyTenants.LoadOrStore(tenant, true); busy {
			continue
		}
		tenants.Go(func() {
			defer q.busyTenants.Delete(tenant)
			r.runTenant(starting, working, due)
		})
	}
	q.running.Go(func() {
		tenants.Wait()
		cancelWork()
	})
	<-starting.Done()
	return r.outcome()
}

// run is one call of [Queue.Run].
type run struct {
	queue    *Queue
	now      time.Time
	handlers Handlers

	mu       sync.Mutex
	count    int
	failures []error
}

// runTenant starts one tenant's tasks in their order until starting ends, and waits for those that it has started.
func (r *run) runTenant(starting, working context.Context, due []Stored) {
	var group errgroup.Group
	group.SetLimit(maxParallelPerTenant)
	for _, task := range due {
		group.Go(func() error {
			if r.queue.slots.Acquire(starting, 1) == nil {
				defer r.queue.slots.Release(1)
				r.note(task.key(), r.runTask(working, task))
			}
			return nil
		})
	}
	_ = group.Wait() // Every failure has been noted, and not only the first.
}

// runTask runs a task, and then removes it or moves it to the time of its next run.
func (r *run) runTask(ctx context.Context, task Stored) error {
	again, failure := r.queue.handle(ctx, task.Task, r.handlers)
	if failure != nil {
		again = r.now.Add(retryDelay)
	}
	writes := []store.Write{task.deletion()}
	if !again.IsZero() {
		next := task.Task
		next.At = again
		if again.UnixMilli() <= r.now.UnixMilli() {
			next.At = r.now.Add(time.Millisecond)
		}
		write, err := next.upsert()
		if err != nil {
			return err
		}
		writes = append(writes, write)
	}
	return errors.Join(failure, r.queue.commitUnlessOvertaken(ctx, writes...))
}

func (r *run) note(key string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	if err != nil {
		r.failures = append(r.failures, fmt.Errorf("task %s: %w", key, err))
	}
}

func (r *run) outcome() (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count, errors.Join(r.failures...)
}
