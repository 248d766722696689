package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	maxAttempts = 40
	maxBackoff  = 150 * time.Millisecond
)

// Tx collects the writes of one batch. Each write succeeds only if its row still has the ETag that it had when the
// transaction first read it.
type Tx struct {
	reader    Reader
	partition string
	etags     map[string]string
	writes    []Write
	err       error
}

// NewTx starts a batch for a partition. The caller commits its [Tx.Writes].
func NewTx(reader Reader, partition string) *Tx {
	return &Tx{reader: reader, partition: partition, etags: map[string]string{}}
}

// Writes returns the writes that have been gathered, or the error of a record that could not be encoded.
func (tx *Tx) Writes() ([]Write, error) { return tx.writes, tx.err }

// Transact calls change and commits its writes as one batch. If another writer has changed one of those rows in the
// meantime, Transact starts again, so change must be safe to repeat. Rows that change only reads are not checked.
//
// The change function must not call an outside system, such as the vault or a git host. If it needs such a call, it
// returns a [Prerequisite].
func Transact(ctx context.Context, table Table, partition string, change func(*Tx) error) error {
	return RetryOnConflict(ctx, func() error {
		tx := NewTx(table, partition)
		if err := change(tx); err != nil {
			return err
		}
		writes, err := tx.Writes()
		if err != nil || len(writes) == 0 {
			return err
		}
		_, err = table.Commit(ctx, partition, writes...)
		return err
	})
}

// Prerequisite is an error that a transaction's change function returns when it needs a call to an outside system. The
// transaction is discarded, the Prerequisite is called, and the change function runs again. On that run it must use the
// result of the call, and not return the same Prerequisite again.
type Prerequisite func() error

func (Prerequisite) Error() string { return "the transaction needs an outside call first" }

// RetryOnConflict calls attempt again, after a short pause, for as long as it returns ErrConflict or a [Prerequisite].
// After many attempts it gives up and tells the caller to try later.
func RetryOnConflict(ctx context.Context, attempt func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = time.Millisecond, 2, maxBackoff
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := attempt()
		if prerequisite, asked := errors.AsType[Prerequisite](err); asked {
			if err := prerequisite(); err != nil {
				return struct{}{}, backoff.Permanent(err)
			}
			return struct{}{}, ErrConflict
		}
		if err != nil && !errors.Is(err, ErrConflict) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxAttempts), backoff.WithMaxElapsedTime(0))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, backoff.ErrPermanent):
		return backoff.LastError(err)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	busy := problem.New(problem.Busy, "contended",
		"Too many changes arrived at once, and this one was not made. Try again.")
	busy.RetryAfter = time.Second
	return busy
}

// Read returns the record in a row, and whether the row exists. It sees the transaction's own uncommitted writes.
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

// Put writes a record. To replace an existing row, read it in this transaction first. Otherwise the write is an insert,
// which conflicts with an existing row.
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

// Overwrite writes a record whatever its row holds, so the row need not be read first.
func (tx *Tx) Overwrite(key string, record any) {
	tx.Put(key, record)
	if tx.err == nil {
		tx.writes[len(tx.writes)-1].Action = Upsert
	}
}

// ETag returns the version of a row that the transaction has read. It is empty if the row does not exist.
func (tx *Tx) ETag(key string) string { return tx.etags[key] }

// Changes reports whether the batch writes or deletes a row.
func (tx *Tx) Changes(key string) bool {
	return slices.ContainsFunc(tx.writes, func(w Write) bool { return w.Key == key })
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

// get reads a row. It remembers only the first ETag that it sees for the row, so that a write fails if any version that
// it may be based on is out of date.
func (tx *Tx) get(ctx context.Context, key string) (Row, bool, error) {
	row, err := tx.reader.Get(ctx, tx.partition, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Row{}, false, err
	}
	if _, read := tx.etags[key]; !read {
		tx.etags[key] = row.ETag
	}
	return row, err == nil, nil
}

func (tx *Tx) discard(key string) {
	tx.writes = slices.DeleteFunc(tx.writes, func(w Write) bool { return w.Key == key })
}
