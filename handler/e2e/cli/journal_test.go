package cli

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

// journal records the writes to a store and can undo them, so that every request of a test sees the same records.
type journal struct {
	under   store.Store
	mu      sync.Mutex
	entries []entry
}

type entry struct {
	// place is a partition or the name of a blob.
	place string
	undo  func(context.Context) error
}

func (j *journal) store() store.Store {
	return store.Store{Table: journalTable{j.under.Table, j}, Blobs: journalBlobs{j.under.Blobs, j}}
}

func (j *journal) add(e entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, e)
}

// checkpoint returns the writes so far and forgets them, so that the current state becomes the one to return to.
func (j *journal) checkpoint() []entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := j.entries
	j.entries = nil
	return entries
}

// revert undoes the entries, and returns the places that they wrote to.
func revert(t testing.TB, entries []entry) (places []string) {
	for _, e := range slices.Backward(entries) {
		require.NoError(t, e.undo(t.Context()))
		places = append(places, e.place)
	}
	return places
}

type journalTable struct {
	store.Table
	*journal
}

func (j journalTable) Commit(ctx context.Context, partition string, writes ...store.Write) ([]string, error) {
	var back []store.Write
	for _, w := range writes {
		switch row, err := j.Get(ctx, partition, w.Key); {
		case err == nil:
			back = append(back, store.Write{Action: store.Upsert, Row: store.Row{Key: w.Key, Data: row.Data}})
		case !errors.Is(err, store.ErrNotFound):
			return nil, err
		case w.Action != store.Delete:
			back = append(back, store.Write{Action: store.Delete, Row: store.Row{Key: w.Key}})
		}
	}
	etags, err := j.Table.Commit(ctx, partition, writes...)
	if err != nil || len(back) == 0 {
		return etags, err
	}
	j.add(entry{partition, func(ctx context.Context) error {
		for i, w := range back {
			if row, err := j.Get(ctx, partition, w.Key); err == nil && w.Action == store.Delete {
				back[i].ETag = row.ETag
			}
		}
		_, err := j.Table.Commit(ctx, partition, back...)
		return err
	}})
	return etags, nil
}

type journalBlobs struct {
	store.Blobs
	*journal
}

func (j journalBlobs) note(ctx context.Context, name string) {
	data, err := j.Get(ctx, name)
	j.add(entry{name, func(ctx context.Context) error {
		if errors.Is(err, store.ErrNotFound) {
			return j.Blobs.Delete(ctx, name)
		}
		return errors.Join(err, j.Blobs.Put(ctx, name, data))
	}})
}

func (j journalBlobs) Put(ctx context.Context, name string, data []byte) error {
	j.note(ctx, name)
	return j.Blobs.Put(ctx, name, data)
}

func (j journalBlobs) Delete(ctx context.Context, name string) error {
	j.note(ctx, name)
	return j.Blobs.Delete(ctx, name)
}
