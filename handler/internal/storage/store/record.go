package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/plangate/plangate/handler/internal/base/memory"
)

// format is the version number that every stored record carries. Raise it for any change that an older release would
// misread, and make Decode migrate the older formats.
const format = 1

type stored[T any] struct {
	Format int `json:"format"`
	Record T   `json:"record"`
}

// Encode returns the stored form of a record.
func Encode(record any) ([]byte, error) {
	data, err := json.Marshal(stored[any]{Format: format, Record: record})
	if err != nil {
		return nil, fmt.Errorf("encoding a %T: %w", record, err)
	}
	return data, nil
}

// Decode reads what [Encode] wrote.
func Decode[T any](data []byte) (T, error) {
	var s stored[T]
	err := json.Unmarshal(data, &s)
	if s.Format > format {
		err = fmt.Errorf("it has format %d and this release reads up to %d; run the release that wrote it", s.Format, format)
	} else if err == nil && s.Format < 1 {
		err = errNoFormat
	}
	if err != nil {
		var zero T
		return zero, fmt.Errorf("decoding a %T: %w", zero, err)
	}
	return s.Record, nil
}

var errNoFormat = fmt.Errorf("it has no format version from 1 to %d", format)

// Load returns the record in one row, or ErrNotFound.
func Load[T any](ctx context.Context, table Reader, partition, key string) (T, error) {
	row, err := table.Get(ctx, partition, key)
	if err != nil {
		var zero T
		return zero, err
	}
	return Decode[T](row.Data)
}

// LoadAll returns the records in a range of rows.
func LoadAll[T any](ctx context.Context, table Reader, partition string, r Range) ([]T, error) {
	rows, err := table.List(ctx, partition, r)
	if err != nil {
		return nil, err
	}
	records := make([]T, len(rows))
	for i, row := range rows {
		records[i], err = Decode[T](row.Data)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Save writes a record to one row, replacing whatever the row held.
func Save(ctx context.Context, table Table, partition, key string, record any) error {
	data, err := Encode(record)
	if err != nil {
		return err
	}
	_, err = table.Commit(ctx, partition, Write{Action: Upsert, Row: Row{Key: key, Data: data}})
	return err
}

// Remove deletes one row unconditionally. It succeeds if the row does not exist.
func Remove(ctx context.Context, table Table, partition, key string) error {
	return Transact(ctx, table, partition, func(tx *Tx) error { return tx.Delete(ctx, key) })
}

// ReserveBlob reserves memory for a blob that is about to be read. Blobs under 1 MiB are not counted, because code that
// reads many small blobs does not keep them all in memory.
func ReserveBlob(ctx context.Context, size int64) error {
	if size < 1<<20 {
		return nil
	}
	return memory.Reserve(ctx, size)
}

// LoadBlob returns the record in a blob, or ErrNotFound.
func LoadBlob[T any](ctx context.Context, blobs Blobs, name string) (T, error) {
	data, err := blobs.Get(ctx, name)
	if err == nil {
		// Reserve memory for the decoded record too, and for the response or page that is built from it.
		err = ReserveBlob(ctx, 5*int64(len(data)))
	}
	if err != nil {
		var zero T
		return zero, err
	}
	return Decode[T](data)
}

// SaveBlob writes a record to a blob.
func SaveBlob(ctx context.Context, blobs Blobs, name string, record any) error {
	data, err := Encode(record)
	if err != nil {
		return err
	}
	return blobs.Put(ctx, name, data)
}
