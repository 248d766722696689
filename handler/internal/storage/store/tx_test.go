package store_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

func numbers(t *testing.T, table store.Table) []int {
	t.Helper()
	all, err := store.LoadAll[int](t.Context(), table, "p", store.Range{})
	require.NoError(t, err)
	return all
}

func TestRacingWritersLoseNoUpdate(t *testing.T) {
	table := storetest.New(t).Table
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() {
			assert.NoError(t, store.Transact(t.Context(), table, "p", func(tx *store.Tx) error {
				count, _, err := store.Read[int](t.Context(), tx, "count")
				tx.Put("count", count+1)
				return err
			}))
		})
	}
	group.Wait()
	assert.Equal(t, []int{50}, numbers(t, table))
}

func TestAWriteIsGuardedByTheFirstReadOfItsRow(t *testing.T) {
	ctx, table, runs := t.Context(), storetest.New(t).Table, 0
	require.NoError(t, store.Transact(ctx, table, "p", func(tx *store.Tx) error {
		first, _, err := store.Read[int](ctx, tx, "count")
		require.NoError(t, err)
		runs++
		if runs == 1 {
			require.NoError(t, store.Save(ctx, table, "p", "count", 10))
		}
		_, _, err = store.Read[int](ctx, tx, "count")
		tx.Put("count", first+1)
		return err
	}))
	assert.Equal(t, []int{11}, numbers(t, table))
}

func TestTheLastWriteToARowWins(t *testing.T) {
	ctx, table := t.Context(), storetest.New(t).Table
	require.NoError(t, store.Save(ctx, table, "p", "a", 0))
	require.NoError(t, store.Transact(ctx, table, "p", func(tx *store.Tx) error {
		require.NoError(t, tx.Delete(ctx, "a"))
		tx.Put("a", 1)
		tx.Put("b", 0)
		tx.Put("b", 2)
		tx.Put("c", 3)
		return tx.Delete(ctx, "c")
	}))
	assert.Equal(t, []int{1, 2}, numbers(t, table))

	require.NoError(t, store.Remove(ctx, table, "p", "a"))
	require.NoError(t, store.Remove(ctx, table, "p", "a"))
	assert.Equal(t, []int{2}, numbers(t, table))
}

func TestAFailedChangeWritesNothing(t *testing.T) {
	table, refusal := storetest.New(t).Table, errors.New("refused")
	assert.ErrorIs(t, store.Transact(t.Context(), table, "p", func(tx *store.Tx) error {
		tx.Put("a", 1)
		return refusal
	}), refusal)
	assert.ErrorContains(t, store.Transact(t.Context(), table, "p", func(tx *store.Tx) error {
		tx.Put("a", make(chan int))
		tx.Put("b", 1)
		return nil
	}), "encoding")
	assert.Empty(t, numbers(t, table))
}

func TestEndlessConflictEndsInBusyOrWithTheContext(t *testing.T) {
	table := storetest.New(t).Table
	require.NoError(t, store.Save(t.Context(), table, "p", "taken", 1))
	putUnread := func(tx *store.Tx) error {
		tx.Put("taken", 2)
		return nil
	}
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, "contended", problem.Code(store.Transact(t.Context(), table, "p", putUnread)))

		ctx, cancel := context.WithTimeout(t.Context(), 1)
		defer cancel()
		assert.ErrorIs(t, store.Transact(ctx, table, "p", putUnread), context.DeadlineExceeded)
	})
	assert.Equal(t, []int{1}, numbers(t, table))
}
