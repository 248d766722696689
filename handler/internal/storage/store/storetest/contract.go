package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const partition = "tenant|partition"

// Contract runs the tests that every store must pass. Each call of open must return an empty store.
func Contract(t *testing.T, open func(*testing.T) store.Store) {
	for name, test := range map[string]func(*testing.T, store.Store){
		"a new store is empty":                         startsEmpty,
		"a write needs its condition to hold":          conditionsHold,
		"a batch is made whole or not at all":          batchesAreAtomic,
		"an ETag is not used twice":                    etagsAreNotReused,
		"a commit returns the new ETags":               commitsReturnETags,
		"one of several racing writers wins":           oneRacerWins,
		"a row keeps its bytes as it grows or shrinks": rowsKeepBytes,
		"the largest batch fits":                       largestBatchFits,
		"what passes a limit is refused":               limitsHold,
		"a range selects rows in byte order":           rangesSelect,
		"a long list is complete":                      longListsAreComplete,
		"a cancelled write is not made":                cancellationStops,
		"a blob can be put, replaced and deleted":      blobsKeepBytes,
		"different blob names are different blobs":     blobNamesDiffer,
		"scans find only what is below a prefix":       scansFindOnlyWhatIsBelow,
		"a name that is not escaped is refused":        unsafeNamesAreRefused,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

// Write returns one write of a batch.
func Write(action store.Action, key, data, etag string) store.Write {
	return store.Write{Action: action, Row: store.Row{Key: key, Data: []byte(data), ETag: etag}}
}

// Commit commits writes for a test that does not look at their ETags.
func Commit(ctx context.Context, table store.Table, partition string, writes ...store.Write) error {
	_, err := table.Commit(ctx, partition, writes...)
	return err
}

// put writes a row and returns its ETag.
func put(t *testing.T, s store.Store, key, data string) string {
	t.Helper()
	require.NoError(t, Commit(t.Context(), s.Table, partition, Write(store.Upsert, key, data, "")))
	row, err := s.Table.Get(t.Context(), partition, key)
	require.NoError(t, err)
	return row.ETag
}

func contents(t *testing.T, s store.Store) map[string]string {
	t.Helper()
	rows, err := s.Table.List(t.Context(), partition, store.Range{})
	require.NoError(t, err)
	all := map[string]string{}
	for _, row := range rows {
		all[row.Key] = string(row.Data)
	}
	return all
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return data
}

func startsEmpty(t *testing.T, s store.Store) {
	_, err := s.Table.Get(t.Context(), partition, "a")
	assert.ErrorIs(t, err, store.ErrNotFound)
	_, err = s.Blobs.Get(t.Context(), "a")
	assert.ErrorIs(t, err, store.ErrNotFound)
	assert.NoError(t, s.Blobs.Delete(t.Context(), "a"))
	assert.NoError(t, Commit(t.Context(), s.Table, partition))
	assert.Empty(t, contents(t, s))

	require.NoError(t, Commit(t.Context(), s.Table, partition,
		Write(store.Insert, "a", "1", ""), Write(store.Upsert, "b", "2", "")), "a batch can be the first write")
	assert.Equal(t, map[string]string{"a": "1", "b": "2"}, contents(t, s))
}

// failingWrites leaves the row "a" holding "new", and returns a write for each condition that can fail.
func failingWrites(t *testing.T, s store.Store) map[string]store.Write {
	stale := put(t, s, "a", "old")
	current := put(t, s, "a", "new")
	return map[string]store.Write{
		"insert of an existing row": Write(store.Insert, "a", "x", ""),
		"stale replace":             Write(store.Replace, "a", "x", stale),
		"stale delete":              Write(store.Delete, "a", "", stale),
		"replace of a missing row":  Write(store.Replace, "missing", "x", current),
		"delete of a missing row":   Write(store.Delete, "missing", "", current),
	}
}

func conditionsHold(t *testing.T, s store.Store) {
	for name, w := range failingWrites(t, s) {
		assert.ErrorIs(t, Commit(t.Context(), s.Table, partition, w), store.ErrConflict, name)
	}
	rows, err := s.Table.List(t.Context(), partition, store.Range{})
	require.NoError(t, err)
	require.Len(t, rows, 1)
	assert.Equal(t, "new", string(rows[0].Data))

	require.NoError(t, Commit(t.Context(), s.Table, partition, Write(store.Replace, "a", "newer", rows[0].ETag)),
		"a listed ETag guards a write")
	require.NoError(t, Commit(t.Context(), s.Table, partition, Write(store.Delete, "b", "", put(t, s, "b", "2"))))
	assert.Equal(t, map[string]string{"a": "newer"}, contents(t, s))
}

func batchesAreAtomic(t *testing.T, s store.Store) {
	good := []store.Write{
		Write(store.Insert, "inserted", "1", ""),
		Write(store.Upsert, "upserted", "2", ""),
		Write(store.Replace, "replaced", "3", put(t, s, "replaced", "0")),
		Write(store.Delete, "deleted", "", put(t, s, "deleted", "0")),
	}
	for name, bad := range failingWrites(t, s) {
		assert.ErrorIs(t, Commit(t.Context(), s.Table, partition, append(good, bad)...), store.ErrConflict, name)
		assert.Equal(t, map[string]string{"a": "new", "replaced": "0", "deleted": "0"}, contents(t, s), name)
	}
	require.NoError(t, Commit(t.Context(), s.Table, partition, good...))
	assert.Equal(t, map[string]string{"a": "new", "inserted": "1", "upserted": "2", "replaced": "3"}, contents(t, s))
}

func commitsReturnETags(t *testing.T, s store.Store) {
	for _, batch := range [][]store.Write{
		{Write(store.Insert, "alone", "1", "")},
		{Write(store.Upsert, "alone", "2", "")},
		{Write(store.Replace, "a", "3", put(t, s, "a", "0"))},
		{
			Write(store.Insert, "b", "4", ""), Write(store.Delete, "c", "", put(t, s, "c", "0")),
			Write(store.Replace, "d", "5", put(t, s, "d", "0")), Write(store.Upsert, "e", "6", ""),
		},
	} {
		etags, err := s.Table.Commit(t.Context(), partition, batch...)
		require.NoError(t, err)
		require.Len(t, etags, len(batch))
		for i, w := range batch {
			row, err := s.Table.Get(t.Context(), partition, w.Key)
			assert.Equal(t, w.Action == store.Delete, errors.Is(err, store.ErrNotFound), w.Key)
			assert.Equal(t, row.ETag, etags[i], w.Key)
		}
	}
}

func etagsAreNotReused(t *testing.T, s store.Store) {
	first, second := put(t, s, "a", "same"), put(t, s, "a", "same")
	require.NoError(t, Commit(t.Context(), s.Table, partition, Write(store.Delete, "a", "", second)))
	assert.NotEqual(t, first, second)
	assert.NotContains(t, []string{first, second}, put(t, s, "a", "same"))
}

func oneRacerWins(t *testing.T, s store.Store) {
	etag := put(t, s, "lock", "free")
	results := make([]error, 8)
	var racers sync.WaitGroup
	for i := range results {
		racers.Go(func() {
			me := fmt.Sprint("racer", i)
			results[i] = Commit(t.Context(), s.Table, partition,
				Write(store.Insert, me, "won", ""), Write(store.Replace, "lock", me, etag))
		})
	}
	racers.Wait()
	rows := contents(t, s)
	assert.Equal(t, map[string]string{"lock": rows["lock"], rows["lock"]: "won"}, rows)
	for i, err := range results {
		if fmt.Sprint("racer", i) == rows["lock"] {
			assert.NoError(t, err)
		} else {
			assert.ErrorIs(t, err, store.ErrConflict)
		}
	}
}

func rowsKeepBytes(t *testing.T, s store.Store) {
	for _, action := range []store.Action{store.Replace, store.Upsert} {
		for _, beside := range [][]store.Write{nil, {Write(store.Upsert, "b", "", "")}} {
			etag := put(t, s, "a", "")
			for _, size := range []int{store.MaxRowSize, 64<<10 + 1, 64 << 10, 1, 0} {
				data := string(randomBytes(size))
				require.NoError(t, Commit(t.Context(), s.Table, partition, append(beside, Write(action, "a", data, etag))...))
				row, err := s.Table.Get(t.Context(), partition, "a")
				require.NoError(t, err)
				etag = row.ETag
				if string(row.Data) != data {
					t.Fatalf("wrote %d bytes, and read %d others", size, len(row.Data))
				}
			}
		}
	}
}

// LargestBatch returns a partition and a batch that are at every limit, with the keys that are longest in a URL.
func LargestBatch() (partition string, writes []store.Write) {
	key := func(i int) string { return fmt.Sprintf("%s%04d", strings.Repeat("a|", store.MaxKeyLength/2-2), i) }
	data := string(randomBytes(store.MaxBatchSize / store.MaxBatchWrites))
	for i := range store.MaxBatchWrites {
		writes = append(writes, Write(store.Upsert, key(i), data, ""))
	}
	return key(0), writes
}

func largestBatchFits(t *testing.T, s store.Store) {
	partition, writes := LargestBatch()
	require.NoError(t, Commit(t.Context(), s.Table, partition, writes...))
	last := writes[len(writes)-1]
	row, err := s.Table.Get(t.Context(), partition, last.Key)
	require.NoError(t, err)
	assert.Equal(t, last.Data, row.Data)
}

func limitsHold(t *testing.T, s store.Store) {
	batch := func(count, size int) (writes []store.Write) {
		for i := range count {
			writes = append(writes, Write(store.Insert, fmt.Sprint(i), strings.Repeat("x", size), ""))
		}
		return writes
	}
	commit := func(writes ...store.Write) error { return Commit(t.Context(), s.Table, partition, writes...) }
	assert.Equal(t, "record_too_large", problem.Code(commit(batch(1, store.MaxRowSize+1)...)))
	assert.Equal(t, "record_too_large", problem.Code(commit(batch(4, store.MaxBatchSize/4+1)...)))
	assert.ErrorContains(t, commit(batch(store.MaxBatchWrites+1, 1)...), "the limit is 100")
	assert.ErrorContains(t, commit(append(batch(1, 1), batch(1, 1)...)...), "twice")
	assert.ErrorContains(t, commit(Write(store.Replace, "a", "", "")), "needs the row's ETag")
	assert.ErrorContains(t, commit(Write(store.Delete, "a", "", "*")), "needs the row's ETag")
	assert.ErrorContains(t, commit(Write(0, "a", "", "")), "no action")
	assert.Empty(t, contents(t, s))
}

func cancellationStops(t *testing.T, s store.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, Commit(ctx, s.Table, partition, Write(store.Insert, "a", "", "")), context.Canceled)
	assert.ErrorIs(t, s.Blobs.Put(ctx, "a", nil), context.Canceled)
	assert.Empty(t, contents(t, s))
}
