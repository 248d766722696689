package store_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

type lister func(store.Paging, func(int) bool) (store.Page[int], error)

// counting stores the numbers below count, between rows of other lists.
func counting(t *testing.T, count int) (all []int, list lister) {
	table := storetest.New(t).Table
	require.NoError(t, store.Save(t.Context(), table, "p", store.Key("m", "x"), -1))
	require.NoError(t, store.Save(t.Context(), table, "p", store.Key("o", "x"), -1))
	for i := range count {
		all = append(all, i)
	}
	for batch := range slices.Chunk(all, store.MaxBatchWrites) {
		require.NoError(t, store.Transact(t.Context(), table, "p", func(tx *store.Tx) error {
			for _, i := range batch {
				tx.Put(store.Key("n", store.Ascending(int64(i))), i)
			}
			return nil
		}))
	}
	return all, func(paging store.Paging, keep func(int) bool) (store.Page[int], error) {
		return store.LoadPage(t.Context(), table, "p", store.Prefix("n"), paging, keep)
	}
}

func TestPagesHoldEachKeptRecordOnce(t *testing.T) {
	all, list := counting(t, 24)
	rapid.Check(t, func(t *rapid.T) {
		kept := rapid.SliceOfN(rapid.Bool(), len(all), len(all)).Draw(t, "kept")
		paging := store.Paging{Limit: rapid.IntRange(1, 25).Draw(t, "limit")}
		got := []int{}
		for more := true; more; more = paging.Cursor != "" {
			page, err := list(paging, func(i int) bool { return kept[i] })
			require.NoError(t, err)
			require.LessOrEqual(t, len(page.Items), paging.Limit)
			got, paging.Cursor = append(got, page.Items...), page.NextCursor
		}
		require.Equal(t, slices.DeleteFunc(slices.Clone(all), func(i int) bool { return !kept[i] }), got)
	})
}

func TestAPageHasADefaultAndAGreatestSize(t *testing.T) {
	_, list := counting(t, 201)
	for limit, want := range map[int]int{-1: 50, 0: 50, 7: 7, 1000: 200} {
		page, err := list(store.Paging{Limit: limit}, nil)
		require.NoError(t, err)
		assert.Len(t, page.Items, want)
		assert.NotEmpty(t, page.NextCursor)
	}
}

func TestAFullLastPageHasNoCursor(t *testing.T) {
	_, list := counting(t, 2)
	page, err := list(store.Paging{Limit: 2}, nil)
	require.NoError(t, err)
	assert.Equal(t, store.Page[string]{Items: []string{"0", "1"}}, store.MapPage(page, strconv.Itoa))
}

func TestARareMatchCostsBoundedWorkPerPageAndIsStillFound(t *testing.T) {
	const last = 9300
	_, list := counting(t, last+1)
	rare := func(paging store.Paging) (store.Page[int], error) {
		return list(paging, func(i int) bool { return i == last })
	}
	page, err := rare(store.Paging{})
	require.NoError(t, err)
	assert.Equal(t, []int{}, page.Items)
	assert.NotEmpty(t, page.NextCursor)

	found, err := store.LoadEvery(rare)
	require.NoError(t, err)
	assert.Equal(t, []int{last}, found)
}

func TestAnyCursorIsRefusedOrStaysInItsList(t *testing.T) {
	_, list := counting(t, 3)
	for _, cursor := range []string{"not base64", "Jw", "AA", strings.Repeat("YWFh", 175)} {
		_, err := list(store.Paging{Cursor: cursor}, nil)
		assert.True(t, problem.Is(err, problem.Invalid), cursor)
		assert.ErrorContains(t, err, "cursor: ")
	}
	for cursor, want := range map[string][]int{"LQ": {0, 1, 2}, "fn5-": {}} { // "-" sorts first, and "~~~" last.
		page, err := list(store.Paging{Cursor: cursor}, nil)
		require.NoError(t, err)
		assert.Equal(t, want, page.Items)
	}
}
