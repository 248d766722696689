// Package tasks stores background work, so that it is done even if the instance that began it dies.
//
// A task is stored before the record that it concerns is written, because the two are in different partitions and an
// instance can die between the writes. A task is therefore only a reminder. Its handler reads the record, may find
// nothing to do, and must be safe to run twice.
//
// The timer runs every task when it is due. A follow-up is a task that is also run straight after the request that
// stored it, so the timer sees it only if that attempt failed.
package tasks

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	partition  = "due"
	retryDelay = time.Minute
)

// Task is a reminder to look at one record.
type Task struct {
	At time.Time `json:"at"`
	// Kind selects the handler.
	Kind   string `json:"kind"`
	Tenant string `json:"tenant"`
	// Subject names the record to its handler.
	Subject string `json:"subject"`
}

func (t Task) key() string {
	return store.Key(store.Ascending(t.At.UnixMilli()), t.Kind, t.Tenant, t.Subject)
}

func (t Task) upsert() (store.Write, error) {
	data, err := store.Encode(t)
	return store.Write{Action: store.Upsert, Row: store.Row{Key: t.key(), Data: data}}, err
}

// Stored is a task that is in the queue.
type Stored struct {
	Task
	// etag makes the removal of a finished task fail if the task has been added again while it ran.
	etag string
}

func (s Stored) deletion() store.Write {
	return store.Write{Action: store.Delete, Row: store.Row{Key: s.key(), ETag: s.etag}}
}

// Handler does a task. It returns when to run the task again, or the zero time if the task is finished.
type Handler func(ctx context.Context, task Task) (again time.Time, err error)

// Handlers has the handler of each kind of task.
type Handlers map[string]Handler

// Queue holds the tasks of all tenants, in the order in which they are due.
type Queue struct {
	// TaskTimeout is how long one task may take before its context is canceled.
	TaskTimeout time.Duration
	// RunTimeout is how long [Queue.Run] goes on starting tasks and waiting for them.
	RunTimeout time.Duration

	table store.Table
	// slots limits how many tasks run at once, and serves those that wait in their order of arrival.
	slots *semaphore.Weighted
	// busyTenants holds the tenants whose tasks are being run by this instance.
	busyTenants sync.Map
	running     sync.WaitGroup
}

// NewQueue returns the queue in a table.
func NewQueue(table store.Table) *Queue {
	return &Queue{
		TaskTimeout: 4 * time.Minute, RunTimeout: 50 * time.Second,
		table: table, slots: semaphore.NewWeighted(maxParallel),
	}
}

// Add stores a task. Adding the same task twice leaves one.
func (q *Queue) Add(ctx context.Context, task Task) error {
	_, err := q.AddAll(ctx, []Task{task})
	return err
}

// AddAll stores up to [store.MaxBatchWrites] different tasks with one call.
func (q *Queue) AddAll(ctx context.Context, tasks []Task) ([]Stored, error) {
	if len(tasks) == 0 {
		return nil, nil
	}
	writes := make([]store.Write, len(tasks))
	for i, task := range tasks {
		write, err := task.upsert()
		if err != nil {
			return nil, err
		}
		writes[i] = write
	}
	etags, err := q.table.Commit(ctx, partition, writes...)
	if err != nil {
		return nil, err
	}
	stored := make([]Stored, len(tasks))
	for i, task := range tasks {
		stored[i] = Stored{Task: task, etag: etags[i]}
	}
	return stored, nil
}

// Close waits for the tasks that are still running on this instance.
func (q *Queue) Close() error {
	q.running.Wait()
	return nil
}

// handle runs a task's handler within the time limit.
func (q *Queue) handle(ctx context.Context, task Task, handlers Handlers) (again time.Time, err error) {
	handler, found := handlers[task.Kind]
	if !found {
		return time.Time{}, errors.New("this instance has no handler for its kind")
	}
	ctx, cancel := context.WithTimeout(ctx, q.TaskTimeout)
	defer cancel()
	return handler(ctx, task)
}

// commitUnlessOvertaken moves or removes tasks. A conflict is no error: it means that another instance has dealt with
// one of them, or that one was added again, and the timer then runs whatever is still in the queue.
func (q *Queue) commitUnlessOvertaken(ctx context.Context, writes ...store.Write) error {
	_, err := q.table.Commit(ctx, partition, writes...)
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}
