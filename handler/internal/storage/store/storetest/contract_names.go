package storetest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

func keys(t *testing.T, s store.Store, r store.Range) []string {
	t.Helper()
	rows, err := s.Table.List(t.Context(), partition, r)
	require.NoError(t, err)
	found := make([]string, len(rows))
	for i, row := range rows {
		found[i] = row.Key
	}
	return found
}

func rangesSelect(t *testing.T, s store.Store) {
	const all = "10 9 a a-b a.b a_b ab a|1 a|2 a|~~ a~ a~41 b ~ ~~1"
	for _, key := range slices.Backward(strings.Fields(all)) {
		put(t, s, key, "")
	}
	for _, neighbour := range []string{"tenant", partition + "|a", partition + "a"} {
		require.NoError(t, Commit(t.Context(), s.Table, neighbour, Write(store.Insert, "a|0", "", "")))
	}
	for r, want := range map[store.Range]string{
		{}:                                      all,
		{Limit: 2}:                              "10 9",
		{Prefix: "a|"}:                          "a|1 a|2 a|~~",
		{Prefix: "a~"}:                          "a~ a~41",
		{Prefix: "~"}:                           "~ ~~1",
		{Prefix: "c"}:                           "",
		{After: "a~41"}:                         "b ~ ~~1",
		{Before: "a"}:                           "10 9",
		{After: "a", Before: "ab"}:              "a-b a.b a_b",
		{After: "b", Before: "a"}:               "",
		{Prefix: "a", After: "a", Limit: 1}:     "a-b",
		{Prefix: "a|", After: "9", Before: "z"}: "a|1 a|2 a|~~",
		{Prefix: "a|", After: "a|1", Limit: 1}:  "a|2",
		{Prefix: "a|", Before: "a|2"}:           "a|1",
		{Prefix: "a|", After: "b"}:              "",
	} {
		assert.Equal(t, want, strings.Join(keys(t, s, r), " "), "%+v", r)
	}
}

// longListsAreComplete passes the 1,000 rows at which Table storage ends a page.
func longListsAreComplete(t *testing.T, s store.Store) {
	var (
		want   []string
		writes []store.Write
	)
	for i := range int64(1010) {
		want = append(want, store.Ascending(i))
		writes = append(writes, Write(store.Insert, want[i], "", ""))
	}
	for batch := range slices.Chunk(writes, store.MaxBatchWrites) {
		require.NoError(t, Commit(t.Context(), s.Table, partition, batch...))
	}
	assert.Equal(t, want, keys(t, s, store.Range{}))
	assert.Equal(t, want[:1001], keys(t, s, store.Range{Limit: 1001}))
}

func blobsKeepBytes(t *testing.T, s store.Store) {
	for _, size := range []int{5 << 20, 3, 0} {
		data := randomBytes(size)
		require.NoError(t, s.Blobs.Put(t.Context(), "tenant/plan", data))
		read, err := s.Blobs.Get(t.Context(), "tenant/plan")
		require.NoError(t, err)
		if !slices.Equal(data, read) {
			t.Fatalf("wrote %d bytes, and read %d others", size, len(read))
		}
	}
	require.NoError(t, s.Blobs.Delete(t.Context(), "tenant/plan"))
	require.NoError(t, s.Blobs.Delete(t.Context(), "tenant/plan"))
	_, err := s.Blobs.Get(t.Context(), "tenant/plan")
	assert.ErrorIs(t, err, store.ErrNotFound)
}

func blobNamesDiffer(t *testing.T, s store.Store) {
	names := []string{
		store.BlobName("a"), store.BlobName("A"), store.BlobName("a", "b"), store.BlobName("a/b"),
		store.BlobName("a", ""), store.BlobName("..", "a"), store.BlobName("a?b#c%20 é"),
		store.BlobName(strings.Repeat("long", 100)),
	}
	for _, name := range names {
		require.NoError(t, s.Blobs.Put(t.Context(), name, []byte(name)))
	}
	for _, name := range names {
		data, err := s.Blobs.Get(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, name, string(data))
	}
}

func unsafeNamesAreRefused(t *testing.T, s store.Store) {
	const invalid = "is not a valid"
	ctx := t.Context()
	for _, key := range []string{"", "o'brien", "a/b", "A", "a\x00", strings.Repeat("k", store.MaxKeyLength+1)} {
		_, err := s.Table.Get(ctx, partition, key)
		assert.ErrorContains(t, err, invalid)
		_, err = s.Table.List(ctx, key, store.Range{})
		assert.ErrorContains(t, err, invalid)
		_, err = s.Table.List(ctx, partition, store.Range{After: key + "'"})
		assert.ErrorContains(t, err, invalid)
		assert.ErrorContains(t, Commit(ctx, s.Table, partition, Write(store.Insert, key, "", "")), invalid)
		assert.ErrorContains(t, Commit(ctx, s.Table, key, Write(store.Insert, "a", "", "")), invalid)
	}
	for _, name := range []string{"", "../a", "/a", "a//b", "a.", "a?b", strings.Repeat("a/", 512) + "a"} {
		_, err := s.Blobs.Get(ctx, name)
		assert.ErrorContains(t, err, invalid)
		assert.ErrorContains(t, s.Blobs.Put(ctx, name, nil), invalid)
		assert.ErrorContains(t, s.Blobs.Delete(ctx, name), invalid)
	}
}

func scansFindOnlyWhatIsBelow(t *testing.T, s store.Store) {
	ctx := t.Context()
	for _, name := range []string{"a/x", "a/y/z", "ab/x", "a"} {
		require.NoError(t, s.Blobs.Put(ctx, name, []byte("data")))
		partition := strings.ReplaceAll(name, "/", "|")
		require.NoError(t, Commit(ctx, s.Table, partition,
			Write(store.Insert, "1", "", ""), Write(store.Insert, "2", "", "")))
	}
	names, err := s.Blobs.List(ctx, "a")
	require.NoError(t, err)
	assert.Equal(t, []string{"a/x", "a/y/z"}, names)
	partitions, err := s.Table.Partitions(ctx, store.Prefix("a"))
	require.NoError(t, err)
	assert.Equal(t, []string{"a|x", "a|y|z"}, partitions)
}
