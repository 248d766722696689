package evidence

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

const (
	headRow  = "chain"
	entryRow = "evidence"
	// followUpDelay is when the timer runs a follow-up that its request has not finished. It is far longer than a
	// commit takes, so the timer does not run a task before the change that the task is about.
	followUpDelay = time.Minute
)

// Ledger changes records together with their evidence.
type Ledger struct {
	// TasksAfter, if set, returns further tasks that a change to a partition calls for.
	TasksAfter func(ctx context.Context, partition string) ([]tasks.Task, error)

	table *cachingTable
	queue *tasks.Queue
	now   func() time.Time
}

// NewLedger returns a ledger on a table, dated by a clock. It caches no rows.
func NewLedger(table store.Table, now func() time.Time) *Ledger {
	return NewCachingLedger(table, now, func(string, string) bool { return false })
}

// NewCachingLedger returns a ledger that keeps the rows which cacheable names in memory.
func NewCachingLedger(table store.Table, now func() time.Time, cacheable Cacheable) *Ledger {
	return &Ledger{table: newCachingTable(table, now, cacheable), queue: tasks.NewQueue(table), now: now}
}

// Table returns the ledger's table, for reading and for writing rows that need no evidence and are not cached.
func (l *Ledger) Table() store.Table { return l.table }

// Now returns the time by the ledger's clock, in UTC.
func (l *Ledger) Now() time.Time { return l.now().UTC() }

// Tx is a batch of writes to one partition, with the events that describe them and the tasks that they call for.
type Tx struct {
	*store.Tx
	// Now is the time of everything in the batch.
	Now       time.Time
	events    []Event
	followUps []tasks.Task
	scheduled []tasks.Task

	storedFollowUps []tasks.Stored
}

// Record adds events to the batch.
func (tx *Tx) Record(events ...Event) { tx.events = append(tx.events, events...) }

// HasEvents reports whether an event has been recorded.
func (tx *Tx) HasEvents() bool { return len(tx.events) > 0 }

// Schedule adds a task for the timer. It is stored just before the batch, so the batch is never stored without it.
func (tx *Tx) Schedule(task tasks.Task) {
	if !slices.Contains(tx.scheduled, task) {
		tx.scheduled = append(tx.scheduled, task)
	}
}

// FollowUp is like Schedule for a task that is also run straight after the current request. It returns the task.
func (tx *Tx) FollowUp(kind, tenant, subject string) tasks.Task {
	task := tasks.Task{At: tx.Now.Add(followUpDelay), Kind: kind, Tenant: tenant, Subject: subject}
	if !slices.Contains(tx.followUps, task) {
		tx.followUps = append(tx.followUps, task)
	}
	return task
}

// Transact is [store.Transact] with evidence. The head of the partition's chain is read before change runs and is
// written with every batch. So the changes of one partition happen strictly one after another, and everything that a
// change has read of the partition still holds when it commits.
func (l *Ledger) Transact(ctx context.Context, partition string, change func(*Tx) error) error {
	checks := checksOf(ctx)
	if checks == nil {
		checks = &headChecks{}
	}
	var tx *Tx
	err := store.RetryOnConflict(ctx, func() error {
		tx = &Tx{}
		return l.attempt(ctx, checks, partition, tx, change)
	})
	if err == nil {
		tasks.RunSoon(ctx, tx.storedFollowUps...)
	}
	return err
}

func (l *Ledger) attempt(
	ctx context.Context, checks *headChecks, partition string, tx *Tx, change func(*Tx) error,
) error {
	rows, justChecked, err := l.table.open(ctx, checks, partition)
	if err != nil {
		return err
	}
	tx.Tx, tx.Now = store.NewTx(rows, partition), l.Now()
	version := rows.version()
	end, _, err := store.Read[head](ctx, tx.Tx, headRow)
	if err != nil {
		return err
	}
	err = change(tx)
	if err == nil && tx.hasChanges() {
		return l.commit(ctx, checks, rows, tx, end)
	}
	if _, startsAgain := errors.AsType[store.Prerequisite](err); startsAgain {
		return err
	}
	// Only a commit proves that what was read is current. Without one, the outcome may rest on rows from earlier in
	// the request, and a conflict may rest on some rows from before another batch and some from after it.
	if justChecked && !problem.Is(err, problem.Conflict) {
		return err
	}
	checks.forget(partition)
	current, _, checkErr := l.table.open(ctx, checks, partition)
	switch {
	case checkErr != nil:
		return checkErr
	case current.version() != version:
		return store.ErrConflict
	default:
		return err
	}
}

func (tx *Tx) hasChanges() bool {
	writes, err := tx.Writes()
	return err != nil || len(writes) > 0 || tx.HasEvents()
}

func (l *Ledger) commit(ctx context.Context, checks *headChecks, rows *partitionRows, tx *Tx, end head) error {
	for _, event := range tx.events {
		entry, err := end.next(event, tx.Now)
		if err != nil {
			return err
		}
		end = head{Sequence: entry.Sequence, Hash: entry.Hash}
		tx.Put(entryKey(entry.Sequence), entry)
	}
	tx.Put(headRow, end)
	writes, err := tx.Writes()
	if err != nil {
		return err
	}
	if l.TasksAfter != nil {
		further, err := l.TasksAfter(ctx, rows.partition)
		if err != nil {
			return err
		}
		tx.scheduled = append(tx.scheduled, further...)
	}
	stored, err := l.queue.AddAll(ctx, slices.Concat(tx.followUps, tx.scheduled))
	if err != nil {
		return err
	}
	tx.storedFollowUps = stored[:len(tx.followUps)]
	return l.table.commitWithHead(ctx, checks, rows, writes)
}

// Entries returns a page of a partition's chain, oldest first. A keep that is not nil filters it.
func (l *Ledger) Entries(
	ctx context.Context, partition string, paging store.Paging, keep func(Entry) bool,
) (store.Page[Entry], error) {
	return store.LoadPage(ctx, l.table, partition, store.Prefix(entryRow), paging, keep)
}

// Erase deletes a partition's chain and all its rows but one.
func (l *Ledger) Erase(ctx context.Context, partition, keepKey string) error {
	table := l.table.Table
	rows, err := table.List(ctx, partition, store.Range{})
	if err != nil {
		return err
	}
	var deletions []store.Write
	for _, row := range rows {
		deletion := store.Write{Action: store.Delete, Row: store.Row{Key: row.Key, ETag: row.ETag}}
		if row.Key == headRow {
			// The head goes first, because no instance caches a partition that has none.
			deletions = slices.Insert(deletions, 0, deletion)
		} else if row.Key != keepKey {
			deletions = append(deletions, deletion)
		}
	}
	for batch := range slices.Chunk(deletions, store.MaxBatchWrites) {
		if _, err := table.Commit(ctx, partition, batch...); err != nil {
			return err
		}
	}
	return nil
}
