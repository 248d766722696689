// Package tasks is the index of work by the time it falls due, from which timers finish what requests began.
//
// A task is added before the record that it concerns is written, because the two are in different partitions and an
// instance can die between them. So a task is only a hint: its handler checks it against the record, and may find
// nothing to do or run twice.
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

const (
	partition   = "due"
	batchSize   = 200
	concurrency = 8
	retryDelay  = time.Minute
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

// Handler does a task. It returns when to run the task again, or the zero time if it is finished.
type Handler func(ctx context.Context, task Task) (again time.Time, err error)

// Queue holds the tasks of all tenants.
type Queue struct {
	table store.Table
}

// NewQueue returns the index in a table.
func NewQueue(table store.Table) *Queue { return &Queue{table: table} }

// Add schedules a task. Adding the same task again changes nothing.
func (x *Queue) Add(ctx context.Context, task Task) error {
	return store.Save(ctx, x.table, partition, task.key(), task)
}

// Run does the tasks that are due at now, and returns how many there were. A task that fails is tried again a minute
// later, and does not hold up the others.
func (x *Queue) Run(ctx context.Context, now time.Time, handlers map[string]Handler) (int, error) {
	var (
		mu       sync.Mutex
		failures []error
		count    int
	)
	window := store.Range{Before: store.Ascending(now.UnixMilli() + 1), Limit: batchSize}
	for {
		rows, err := x.table.List(ctx, partition, window)
		if err != nil {
			return count, errors.Join(append(failures, err)...)
		}
		var group errgroup.Group
		group.SetLimit(concurrency)
		for _, row := range rows {
			group.Go(func() error {
				if err := x.do(ctx, row, now, handlers); err != nil {
					mu.Lock()
					defer mu.Unlock()
					failures = append(failures, fmt.Errorf("task %s: %w", row.Key, err))
				}
				return nil
			})
		}
		_ = group.Wait() // Every failure is collected above, not only the first.
		count += len(rows)
		if len(rows) < batchSize {
			return count, errors.Join(failures...)
		}
		window.After = rows[len(rows)-1].Key
	}
}

func (x *Queue) do(ctx context.Context, row store.Row, now time.Time, handlers map[string]Handler) error {
	task, err := store.Decode[Task](row.Data)
	if err != nil {
		return err
	}
	var again time.Time
	failure := errors.New("this instance has no handler for its kind")
	if handle, ok := handlers[task.Kind]; ok {
		again, failure = handle(ctx, task)
	}
	if failure != nil {
		again = now.Add(retryDelay)
	}
	writes := []store.Write{{Action: store.Delete, Row: store.Row{Key: row.Key, ETag: row.ETag}}}
	if !again.IsZero() {
		task.At = again
		if again.UnixMilli() <= now.UnixMilli() {
			task.At = now.Add(time.Millisecond)
		}
		data, err := store.Encode(task)
		if err != nil {
			return err
		}
		writes = append(writes, store.Write{Action: store.Upsert, Row: store.Row{Key: task.key(), Data: data}})
	}
	// A conflict means that a second timer moved the task first, or that it was added again meanwhile.
	if err := x.table.Commit(ctx, partition, writes...); !errors.Is(err, store.ErrConflict) {
		return errors.Join(failure, err)
	}
	return failure
}
