package evidence

import (
	"context"
	"time"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	headRow  = "chain"
	entryRow = "evidence"
)

// Ledger changes records together with their evidence.
type Ledger struct {
	table store.Table
	now   func() time.Time
}

// NewLedger returns a ledger on a table, dated by a clock.
func NewLedger(table store.Table, now func() time.Time) *Ledger {
	return &Ledger{table: table, now: now}
}

// Table returns the ledger's table, for reading and for hints that need no evidence.
func (l *Ledger) Table() store.Table { return l.table }

// Now returns the time by the ledger's clock, in UTC.
func (l *Ledger) Now() time.Time { return l.now().UTC() }

// Tx is a batch of writes to one partition, with the events that describe them.
type Tx struct {
	*store.Tx
	// Now is the time of everything in the batch.
	Now    time.Time
	events []Event
}

// Record adds events to the batch.
func (tx *Tx) Record(events ...Event) { tx.events = append(tx.events, events...) }

// Transact is [store.Transact] with evidence. The chain's head is read before change runs and is written with its
// events, so the changes of one partition that record an event happen strictly one after another, and all that such a
// change read of the partition still holds when it commits.
func (l *Ledger) Transact(ctx context.Context, partition string, change func(*Tx) error) error {
	return store.Transact(ctx, l.table, partition, func(inner *store.Tx) error {
		end, _, err := store.Read[head](ctx, inner, headRow)
		if err != nil {
			return err
		}
		tx := &Tx{Tx: inner, Now: l.Now()}
		if err := change(tx); err != nil {
			return err
		}
		for _, event := range tx.events {
			entry, err := end.next(event, tx.Now)
			if err != nil {
				return err
			}
			end = head{Sequence: entry.Sequence, Hash: entry.Hash}
			inner.Put(entryKey(entry.Sequence), entry)
			inner.Put(headRow, end)
		}
		return nil
	})
}

// Entries returns a page of a partition's chain, oldest first. A keep that is not nil filters it.
func (l *Ledger) Entries(
	ctx context.Context, partition string, paging store.Paging, keep func(Entry) bool,
) (store.Page[Entry], error) {
	return store.LoadPage(ctx, l.table, partition, store.Prefix(entryRow), paging, keep)
}
