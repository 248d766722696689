package azure_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func addOne(ctx context.Context, tx *store.Tx) error {
	count, _, err := store.Read[int](ctx, tx, "count")
	tx.Put("count", count+1)
	return err
}

func countAlone(ctx context.Context, table store.Table) error {
	return store.Transact(ctx, table, "p", func(tx *store.Tx) error { return addOne(ctx, tx) })
}

func countWithEvidence(ctx context.Context, table store.Table) error {
	return evidence.NewLedger(table, time.Now).Transact(ctx, "p", func(tx *evidence.Tx) error {
		tx.Record(evidence.Event{Action: "count.raised"})
		return addOne(ctx, tx.Tx)
	})
}

// loseFirstWrite cuts the connection of the first write, before or after it arrives, once meanwhile has run.
func loseFirstWrite(arrives bool, meanwhile func()) interceptor {
	var lost atomic.Bool
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Method == http.MethodGet || lost.Swap(true) {
			forward.ServeHTTP(w, r)
			return
		}
		if arrives {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		meanwhile()
		panic(http.ErrAbortHandler)
	}
}

func (a azurite) testLostAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		count func(context.Context, store.Table) error
		// The count is raised earlier times before the lost write, and rivals times between its two sends.
		earlier, rivals int
		arrives         bool
		problem         string
	}{
		"an insert is made once":                      {count: countAlone, arrives: true},
		"a replace is made once":                      {count: countAlone, earlier: 1, arrives: true},
		"a batch is made once":                        {count: countWithEvidence, earlier: 1, arrives: true},
		"evidence proves that a batch was made":       {count: countWithEvidence, rivals: 2, arrives: true},
		"a write that never arrived is sent again":    {count: countAlone},
		"an insert that lost to a rival starts again": {count: countAlone, rivals: 1},
		"a replace that lost to a rival starts again": {count: countAlone, earlier: 1, rivals: 1},
		"a batch that lost to rivals starts again":    {count: countWithEvidence, earlier: 1, rivals: 2},
		"a write with no trace left is not repeated": {
			count: countAlone, earlier: 1, rivals: 1, arrives: true, problem: "outcome_unknown",
		},
	} {
		t.Run(name, func(t *testing.T) {
			tables := make(chan store.Table, 1)
			raise := func(table store.Table, times int) {
				for range times {
					assert.NoError(t, c.count(t.Context(), table))
				}
			}
			table, direct := a.intercepted(t, loseFirstWrite(c.arrives, func() { raise(<-tables, c.rivals) }))
			tables <- direct
			raise(direct, c.earlier)

			err := c.count(t.Context(), table)
			assert.Equal(t, c.problem == "", err == nil, err)
			assert.Equal(t, c.problem, problem.Code(err))
			assert.Empty(t, tables, "a write was lost")
			count, err := store.Load[int](t.Context(), direct, "p", "count")
			require.NoError(t, err)
			assert.Equal(t, c.earlier+1+c.rivals, count)
		})
	}

	t.Run("a removal succeeds", func(t *testing.T) {
		table, direct := a.intercepted(t, loseFirstWrite(true, func() {}))
		require.NoError(t, countAlone(t.Context(), direct))
		require.NoError(t, store.Remove(t.Context(), table, "p", "count"))
		_, err := direct.Get(t.Context(), "p", "count")
		assert.ErrorIs(t, err, store.ErrNotFound)
	})
}
