package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	bucket = "rows"
	// divider comes between a partition and a row's key. No key contains it.
	divider = "\x00"
	// etagSize is the length of the write number that starts each stored value. The number is never used twice, so a
	// row that is deleted and inserted again does not match its old ETag.
	etagSize = 8
)

type table struct {
	bolt *bbolt.DB
}

func (t *table) prepare() error {
	return t.bolt.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists([]byte(bucket))
		return err
	})
}

func (t *table) Get(ctx context.Context, partition, key string) (row store.Row, err error) {
	if err := store.CheckRow(partition, key); err != nil {
		return store.Row{}, err
	}
	if err := ctx.Err(); err != nil {
		return store.Row{}, err
	}
	err = t.bolt.View(func(tx *bbolt.Tx) error {
		value := tx.Bucket([]byte(bucket)).Get(boltKey(partition, key))
		if value == nil {
			return store.ErrNotFound
		}
		row = decode(key, value)
		return nil
	})
	return row, err
}

func (t *table) List(ctx context.Context, partition string, r store.Range) (rows []store.Row, err error) {
	if err := store.CheckRange(partition, r); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	err = t.bolt.View(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket([]byte(bucket)).Cursor()
		prefix := boltKey(partition, r.Prefix)
		fullKey, value := cursor.Seek(boltKey(partition, max(r.Prefix, r.After)))
		for ; bytes.HasPrefix(fullKey, prefix); fullKey, value = cursor.Next() {
			key := string(fullKey[len(partition)+len(divider):])
			if (r.Before != "" && key >= r.Before) || (r.Limit > 0 && len(rows) == r.Limit) {
				break
			}
			if key != r.After {
				rows = append(rows, decode(key, value))
			}
		}
		return nil
	})
	return rows, err
}

func (t *table) Partitions(ctx context.Context, prefix string) (partitions []string, err error) {
	if err := store.CheckKey(prefix); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	err = t.bolt.View(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket([]byte(bucket)).Cursor()
		start := []byte(prefix)
		for fullKey, _ := cursor.Seek(start); bytes.HasPrefix(fullKey, start); fullKey, _ = cursor.Next() {
			partition, _, _ := bytes.Cut(fullKey, []byte(divider))
			if n := len(partitions); n == 0 || partitions[n-1] != string(partition) {
				partitions = append(partitions, string(partition))
			}
		}
		return nil
	})
	slices.Sort(partitions)
	return partitions, err
}

func (t *table) Commit(ctx context.Context, partition string, writes ...store.Write) ([]string, error) {
	if err := store.CheckBatch(partition, writes); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil || len(writes) == 0 {
		return nil, err
	}
	etags := make([]string, len(writes))
	err := t.bolt.Update(func(tx *bbolt.Tx) (err error) {
		for i, w := range writes {
			etags[i], err = apply(tx.Bucket([]byte(bucket)), boltKey(partition, w.Key), w)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return etags, nil
}

// apply makes one write, and returns the row's new ETag.
func apply(rows *bbolt.Bucket, fullKey []byte, w store.Write) (string, error) {
	if !conditionHolds(w, rows.Get(fullKey)) {
		return "", store.ErrConflict
	}
	if w.Action == store.Delete {
		return "", rows.Delete(fullKey)
	}
	number, err := rows.NextSequence()
	if err != nil {
		return "", err
	}
	value := append(binary.BigEndian.AppendUint64(nil, number), w.Data...)
	return etag(value), rows.Put(fullKey, value)
}

// conditionHolds reports whether a write's condition is true of the stored value, which is nil for an absent row.
func conditionHolds(w store.Write, value []byte) bool {
	if w.Action == store.Replace || w.Action == store.Delete {
		return value != nil && etag(value) == w.ETag
	}
	return w.Action == store.Upsert || value == nil
}

func boltKey(partition, key string) []byte { return []byte(partition + divider + key) }

func etag(value []byte) string { return hex.EncodeToString(value[:etagSize]) }

// decode copies the data, because bbolt's memory is valid only inside its transaction.
func decode(key string, value []byte) store.Row {
	return store.Row{Key: key, Data: bytes.Clone(value[etagSize:]), ETag: etag(value)}
}
