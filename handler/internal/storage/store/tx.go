package store

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	maxAttempts = 40
	maxBackoff  = 200 * time.Millisecond
)

// Tx gathers the writes of one batch, each guarded by what was read of its row.
type Tx struct {
	table     Table
	partition string
	etags     map[string]string
	// first is the key that was read first.
	first  string
	writes []Write
	err    error
}

// Transact calls change and commits its writes as one batch. If another writer got there first it starts again, so
// change must be safe to repeat. Only the rows that change writes are guarded.
//
// Reads are no snapshot, so a conflict could rest on some rows from before another batch and some from after it. It
// therefore stands only if the row that was read first is unchanged.
func Transact(ctx context.Context, table Table, partition string, change func(*Tx) error) error {
	for attempt := range maxAttempts {
		tx := &Tx{table: table, partition: partition, etags: map[string]string{}}
		if again, err := tx.run(ctx, change); !again {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(min(2*time.Millisecond<<attempt, maxBackoff))): //nolint:gosec // Jitter is no secret.
		}
	}
	busy := problem.New(problem.Busy, "contended",
		"Too many changes arrived at once, and this one was not made. Try again.")
	busy.RetryAfter = time.Second
	return busy
}

func (tx *Tx) run(ctx context.Context, change func(*Tx) error) (again bool, _ error) {
	if err := change(tx); err != nil {
		return problem.Is(err, problem.Conflict) && tx.overtaken(ctx), err
	}
	if tx.err != nil || len(tx.writes) == 0 {
		return false, tx.err
	}
	err := tx.table.Commit(ctx, tx.partition, tx.writes...)
	return errors.Is(err, ErrConflict), err
}

func (tx *Tx) overtaken(ctx context.Context) bool {
	if tx.first == "" {
		return false
	}
	row, err := tx.table.Get(ctx, tx.partition, tx.first)
	return err == nil && row.ETag != tx.etags[tx.first]
}

// Read returns the record in a row, as the writes gathered so far leave it, and whether there is one.
func Read[T any](ctx context.Context, tx *Tx, key string) (record T, found bool, err error) {
	if i := slices.IndexFunc(tx.writes, func(w Write) bool { return w.Key == key }); i >= 0 {
		if tx.writes[i].Action == Delete {
			return record, false, nil
		}
		record, err = Decode[T](tx.writes[i].Data)
		return record, err == nil, err
	}
	row, found, err := tx.get(ctx, key)
	if !found {
		return record, false, err
	}
	record, err = Decode[T](row.Data)
	return record, err == nil, err
}

// Put writes a record. Unless the row was read and found, it must be absent.
func (tx *Tx) Put(key string, record any) {
	data, err := Encode(record)
	if err != nil {
		tx.err = err
		return
	}
	write := Write{Action: Insert, Row: Row{Key: key, Data: data, ETag: tx.etags[key]}}
	if write.ETag != "" {
		write.Action = Replace
	}
	tx.discard(key)
	tx.writes = append(tx.writes, write)
}

// Delete removes a row if there is one.
func (tx *Tx) Delete(ctx context.Context, key string) error {
	if _, read := tx.etags[key]; !read {
		if _, _, err := tx.get(ctx, key); err != nil {
			return err
		}
	}
	tx.discard(key)
	if etag := tx.etags[key]; etag != "" {
		tx.writes = append(tx.writes, Write{Action: Delete, Row: Row{Key: key, ETag: etag}})
	}
	return nil
}

// get keeps the first ETag it sees of a row, so that a write is guarded by everything it may have been based on.
func (tx *Tx) get(ctx context.Context, key string) (Row, bool, error) {
	row, err := tx.table.Get(ctx, tx.partition, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Row{}, false, err
	}
	if _, read := tx.etags[key]; !read {
		tx.etags[key], tx.first = row.ETag, cmp.Or(tx.first, key)
	}
	return row, err == nil, nil
}

func (tx *Tx) discard(key string) {
	tx.writes = slices.DeleteFunc(tx.writes, func(w Write) bool { return w.Key == key })
}
