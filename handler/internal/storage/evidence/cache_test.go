package evidence_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// instances returns two ledgers that share a table and nothing else, and the count of their calls to it. Rows whose
// keys start with "hint" are not cached.
func instances(t *testing.T, now func() time.Time) ([2]*evidence.Ledger, *atomic.Int64) {
	calls := new(atomic.Int64)
	table := store.Intercept(storetest.New(t), func(_ context.Context, _ store.Call, do func() error) error {
		calls.Add(1)
		return do()
	}).Table
	cacheable := func(_, key string) bool { return !strings.HasPrefix(key, "hint") }
	return [2]*evidence.Ledger{
		evidence.NewCachingLedger(table, now, cacheable), evidence.NewCachingLedger(table, now, cacheable),
	}, calls
}

// add adds to the number in a row, which starts at 0.
func add(ctx context.Context, ledger *evidence.Ledger, partition, key string, amount int) error {
	return ledger.Transact(ctx, partition, func(tx *evidence.Tx) error {
		number, _, err := store.Read[int](ctx, tx.Tx, key)
		tx.Put(key, number+amount)
		return err
	})
}

func read(ctx context.Context, t require.TestingT, ledger *evidence.Ledger, partition, key string) int {
	number, err := store.Load[int](ctx, ledger.Table(), partition, key)
	if !errors.Is(err, store.ErrNotFound) {
		require.NoError(t, err)
	}
	return number
}

func TestOneReadOfTheHeadVouchesForAllCachedRows(t *testing.T) {
	ledgers, calls := instances(t, testenv.NewClock().Now)
	readAll := func() (sum int) {
		ctx := evidence.WithCachedReads(t.Context())
		for _, key := range []string{"row|a", "row|b", "row|absent"} {
			sum += read(ctx, t, ledgers[0], "p", key)
		}
		return sum
	}
	require.NoError(t, add(t.Context(), ledgers[0], "p", "row|a", 1))
	readAll()
	require.NoError(t, add(t.Context(), ledgers[0], "p", "row|b", 2))

	calls.Store(0)
	assert.Equal(t, 3, readAll())
	assert.EqualValues(t, 1, calls.Load(), "after its own write")

	require.NoError(t, add(t.Context(), ledgers[1], "p", "row|absent", 4))
	assert.Equal(t, 7, readAll(), "after another instance's write")
}

func TestALongRequestSeesOtherInstancesAfterTwoSecondsOrWhenItAsks(t *testing.T) {
	clock := testenv.NewClock()
	ledgers, _ := instances(t, clock.Now)
	request := evidence.WithCachedReads(t.Context())
	for want, refresh := range []func(){
		func() {}, func() { clock.Advance(2 * time.Second) }, func() { evidence.ReadAfresh(request) },
	} {
		require.NoError(t, add(t.Context(), ledgers[1], "p", "row", 1))
		refresh()
		assert.Equal(t, want+1, read(request, t, ledgers[0], "p", "row"))
	}
}

func TestATransactionNeverRestsOnRowsFromEarlierInItsRequest(t *testing.T) {
	ledgers, _ := instances(t, testenv.NewClock().Now)
	require.NoError(t, add(t.Context(), ledgers[1], "p", "row", 1))
	for _, outcome := range []func(*evidence.Tx) error{
		func(*evidence.Tx) error { return nil },
		func(*evidence.Tx) error { return errors.New("refused") },
		func(tx *evidence.Tx) error { tx.Put("another-row", 1); return nil },
	} {
		request := evidence.WithCachedReads(t.Context())
		before, seen := read(request, t, ledgers[0], "p", "row"), 0
		require.NoError(t, add(t.Context(), ledgers[1], "p", "row", 1))
		_ = ledgers[0].Transact(request, "p", func(tx *evidence.Tx) (err error) {
			seen, _, err = store.Read[int](request, tx.Tx, "row")
			require.NoError(t, err)
			return outcome(tx)
		})
		assert.Equal(t, before+1, seen)
	}
}

func TestOnlyTheLedgerMayWriteACachedRow(t *testing.T) {
	ledgers, _ := instances(t, time.Now)
	assert.ErrorContains(t, store.Save(t.Context(), ledgers[0].Table(), "p", "row", 1), "only the ledger")

	require.NoError(t, add(t.Context(), ledgers[0], "p", "row", 1))
	request := evidence.WithCachedReads(t.Context())
	for want := range 2 {
		require.NoError(t, store.Save(t.Context(), ledgers[1].Table(), "p", "hint", want))
		assert.Equal(t, want, read(request, t, ledgers[0], "p", "hint"))
	}
}

func TestMain(m *testing.M) {
	testenv.SeedProperties(1, 15)
	m.Run()
}

func TestEveryNewRequestReadsWhatAnyInstanceHasWritten(t *testing.T) {
	ledgers, _ := instances(t, testenv.NewClock().Now)
	rapid.Check(t, func(rt *rapid.T) {
		partition, model := store.NewID(), map[string]int{}
		// One request of each instance lasts throughout, so its writes start from old rows.
		long := [2]context.Context{evidence.WithCachedReads(t.Context()), evidence.WithCachedReads(t.Context())}
		instance, key := rapid.IntRange(0, 1), rapid.SampledFrom([]string{"row|a", "row|b", "row|c"})
		rt.Repeat(map[string]func(*rapid.T){
			"add": func(rt *rapid.T) {
				i, key := instance.Draw(rt, "instance"), key.Draw(rt, "key")
				require.NoError(rt, add(long[i], ledgers[i], partition, key, 1))
				model[key]++
			},
			"delete": func(rt *rapid.T) {
				i, key := instance.Draw(rt, "instance"), key.Draw(rt, "key")
				require.NoError(rt, ledgers[i].Transact(long[i], partition,
					func(tx *evidence.Tx) error { return tx.Delete(long[i], key) }))
				delete(model, key)
			},
			"read": func(rt *rapid.T) {
				ledger, key := ledgers[instance.Draw(rt, "instance")], key.Draw(rt, "key")
				request := evidence.WithCachedReads(t.Context())
				assert.Equal(rt, model[key], read(request, rt, ledger, partition, key))
				listed, err := store.LoadAll[int](request, ledger.Table(), partition, store.Range{Prefix: "row|"})
				require.NoError(rt, err)
				assert.ElementsMatch(rt, slices.Collect(maps.Values(model)), listed)
			},
		})
	})
}

func TestRacingInstancesLoseNoUpdateAndReadTheirOwnWrites(t *testing.T) {
	ledgers, _ := instances(t, testenv.NewClock().Now)
	var writers sync.WaitGroup
	for i := range 6 {
		writers.Go(func() {
			ledger, own := ledgers[i%2], fmt.Sprint("own|", i)
			for round := range 8 {
				request := evidence.WithCachedReads(t.Context())
				assert.NoError(t, add(request, ledger, "p", "shared", 1))
				assert.NoError(t, add(request, ledger, "p", own, 1))
				assert.Equal(t, round+1, read(request, t, ledger, "p", own))
			}
		})
	}
	writers.Wait()
	for _, ledger := range ledgers {
		assert.Equal(t, 48, read(evidence.WithCachedReads(t.Context()), t, ledger, "p", "shared"))
	}
}
