package evidence_test

import (
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/azure/azuretest"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

func clock() time.Time { return time.Date(2030, 1, 2, 4, 4, 5, 6, time.FixedZone("", 3600)) }

func record(t *testing.T, ledger *evidence.Ledger, partition string, events ...evidence.Event) error {
	return ledger.Transact(t.Context(), partition, func(tx *evidence.Tx) error {
		tx.Record(events...)
		return nil
	})
}

// chain returns a partition's entries after checking every link.
func chain(t *testing.T, ledger *evidence.Ledger, partition string) []evidence.Entry {
	t.Helper()
	entries, err := store.LoadEvery(func(paging store.Paging) (store.Page[evidence.Entry], error) {
		return ledger.Entries(t.Context(), partition, paging, nil)
	})
	require.NoError(t, err)
	previous := ""
	for i, entry := range entries {
		digest, err := entry.Digest()
		require.NoError(t, err)
		require.Equal(t, digest, entry.Hash)
		require.Equal(t, previous, entry.Previous)
		require.EqualValues(t, i+1, entry.Sequence)
		previous = entry.Hash
	}
	return entries
}

// Each writer reads the whole partition and writes a row of its own, so only the chain's head keeps them in order.
func TestRacingWritersMakeOneChainAndEachSeesAllBeforeIt(t *testing.T) {
	azuretest.Each(t, func(t *testing.T, s store.Store) {
		const writers = 12
		ledger := evidence.NewLedger(s.Table, clock)
		var group sync.WaitGroup
		for range writers {
			group.Go(func() {
				assert.NoError(t, ledger.Transact(t.Context(), "p", func(tx *evidence.Tx) error {
					rows, err := s.Table.List(t.Context(), "p", store.Range{Prefix: store.Prefix("row")})
					tx.Put(store.Key("row", store.NewID()), true)
					tx.Record(evidence.Event{Action: "row.added", Operation: len(rows)})
					return err
				}))
			})
		}
		group.Wait()
		entries := chain(t, ledger, "p")
		require.Len(t, entries, writers)
		for i, entry := range entries {
			assert.Equal(t, i, entry.Operation)
		}
	})
}

func TestTheLatestEntriesComeFirstOnPagesThatMissNone(t *testing.T) {
	ledger := evidence.NewLedger(storetest.New(t).Table, clock)
	for i := range 7 {
		require.NoError(t, record(t, ledger, "p", evidence.Event{Operation: 1 + i%3}))
	}
	pages := func(filter evidence.Filter) (all [][]int64) {
		for paging := (store.Paging{Limit: 2}); ; {
			page, err := ledger.Latest(t.Context(), "p", paging, filter.Matches)
			require.NoError(t, err)
			var sequences []int64
			for _, entry := range page.Items {
				sequences = append(sequences, entry.Sequence)
			}
			all, paging.Cursor = append(all, sequences), page.NextCursor
			if paging.Cursor == "" {
				return all
			}
		}
	}
	assert.Equal(t, [][]int64{{7, 6}, {5, 4}, {3, 2}, {1}}, pages(evidence.Filter{}))
	assert.Equal(t, [][]int64{{5, 2}}, pages(evidence.Filter{Operation: 2}))

	// Moving the chain's end makes it longer than one page may search.
	require.NoError(t, store.Save(t.Context(), ledger.Table(), "p", "chain", map[string]int{"sequence": 9009}))
	assert.Equal(t, [][]int64{{7}, {4, 1}}, pages(evidence.Filter{Operation: 1}))

	_, err := ledger.Latest(t.Context(), "p", store.Paging{Cursor: "x"}, evidence.Filter{}.Matches)
	assert.ErrorContains(t, err, "not a cursor of this list")
}

func TestAChangeAndItsEvidenceAreStoredTogetherOrNotAtAll(t *testing.T) {
	ledger := evidence.NewLedger(storetest.New(t).Table, clock)
	for _, c := range []struct {
		record, detail any
		refusal        error
	}{{refusal: errors.New("refused")}, {record: make(chan int)}, {detail: make(chan int)}} {
		assert.Error(t, ledger.Transact(t.Context(), "p", func(tx *evidence.Tx) error {
			tx.Put("row", c.record)
			tx.Record(evidence.Event{Detail: c.detail})
			return c.refusal
		}))
	}
	rows, err := ledger.Table().List(t.Context(), "p", store.Range{})
	require.NoError(t, err)
	assert.Empty(t, rows)
}

func TestAnyTextHashesAsItIsReadBack(t *testing.T) {
	const odd = "<a&b> \xff \u2028 \x00 é"
	ledger := evidence.NewLedger(storetest.New(t).Table, clock)
	require.NoError(t, record(t, ledger, "p",
		evidence.Event{Actor: evidence.Actor{ID: odd, Name: odd}, Subject: odd, Detail: map[string]string{odd: odd}},
		evidence.Event{Detail: json.RawMessage(`{ "b": 1.50, "a": "<", "n": 9007199254740993 }`)},
		evidence.Event{Detail: (*int)(nil)},
	))
	entries := chain(t, ledger, "p")
	require.Len(t, entries, 3)
	assert.Contains(t, string(entries[1].Detail), "9007199254740993")
}

// The hash is that of `sha256sum` over the entry's JSON. Exported chains depend on it staying the same.
func TestEachPartitionStartsItsOwnChainWithAKnownHash(t *testing.T) {
	ledger := evidence.NewLedger(storetest.New(t).Table, clock)
	event := evidence.Event{Actor: evidence.System(), Action: "plan.expired", Subject: "billing", Operation: 7, Detail: 1}
	for _, partition := range []string{"p", "q"} {
		require.NoError(t, record(t, ledger, partition, event))
		assert.Equal(t, "2ac367e20af23f1e03b77e51d4fe2dc5a4ec82ff973f956dd0b385f70025e989",
			chain(t, ledger, partition)[0].Hash)
	}
}
