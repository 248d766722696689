package catalog_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

type widget struct {
	catalog.Meta
	Size int `json:"size"`
}

type fixture struct {
	catalog.Repository[widget, *widget]
	ledger *evidence.Ledger
	now    time.Time
}

var first = catalog.Change{Tenant: "acme", Name: "first", Actor: evidence.Actor{ID: "author"}}

// newFixture returns a repository that holds the widget "first", of size 1.
func newFixture(t *testing.T) *fixture {
	f := &fixture{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	f.ledger = evidence.NewLedger(storetest.New(t).Table, func() time.Time { return f.now })
	f.Repository = catalog.NewRepository[widget](f.ledger, "widget")
	_, err := f.Create(t.Context(), first, widget{Size: 1})
	require.NoError(t, err)
	return f
}

func (f *fixture) actions(t *testing.T) (actions []string) {
	page, err := f.ledger.Entries(t.Context(), catalog.Partition("acme"), store.Paging{}, nil)
	require.NoError(t, err)
	for _, entry := range page.Items {
		actions = append(actions, entry.Actor.ID+" "+entry.Action+" "+entry.Subject)
	}
	return actions
}

func grow(_ *evidence.Tx, w *widget) error {
	w.Size++
	return nil
}

func TestEveryChangeLeavesEvidence(t *testing.T) {
	f := newFixture(t)
	_, err := f.Update(t.Context(), first, grow)
	require.NoError(t, err)
	approval := catalog.Change{Tenant: "acme", Name: "first", Actor: evidence.Actor{ID: "approver"}, Verb: "approved"}
	_, err = f.Update(t.Context(), approval, grow)
	require.NoError(t, err)
	deleted, err := f.Delete(t.Context(), first, nil)
	require.NoError(t, err)

	assert.Equal(t, 3, deleted.Size)
	_, err = f.Get(t.Context(), "acme", "first")
	assert.Equal(t, "not_found", problem.Code(err))
	assert.Equal(t, []string{
		"author widget.created first", "author widget.updated first",
		"approver widget.approved first", "author widget.deleted first",
	}, f.actions(t))
}

func TestOnlyTheRepositorySetsMeta(t *testing.T) {
	f := newFixture(t)
	created := f.now
	f.now = created.Add(time.Hour)
	updated, err := f.Update(t.Context(), first, func(_ *evidence.Tx, w *widget) error {
		*w = widget{Meta: catalog.Meta{Name: "forged", Edition: 99}, Size: 5}
		return nil
	})
	require.NoError(t, err)
	want := catalog.Meta{Name: "first", Edition: 2, CreatedAt: created, UpdatedAt: f.now, UpdatedBy: first.Actor}
	assert.Equal(t, widget{Meta: want, Size: 5}, updated)

	stored, err := f.Get(t.Context(), "acme", "first")
	require.NoError(t, err)
	assert.Equal(t, updated, stored)
}

func TestARefusedChangeLeavesNoTrace(t *testing.T) {
	f, ctx, refusal := newFixture(t), t.Context(), errors.New("in use")
	stale, foreign := first, first
	stale.IfMatch, foreign.Tenant = 7, "other"

	_, err := f.Create(ctx, first, widget{Size: 9})
	assert.Equal(t, "name_taken", problem.Code(err))
	for code, change := range map[string]catalog.Change{"stale": stale, "not_found": foreign} {
		_, err = f.Update(ctx, change, grow)
		assert.Equal(t, code, problem.Code(err))
		_, err = f.Delete(ctx, change, nil)
		assert.Equal(t, code, problem.Code(err))
	}
	_, err = f.Update(ctx, first, func(tx *evidence.Tx, w *widget) error { return errors.Join(grow(tx, w), refusal) })
	assert.ErrorIs(t, err, refusal)
	_, err = f.Delete(ctx, first, func(*evidence.Tx, widget) error { return refusal })
	assert.ErrorIs(t, err, refusal)

	stored, err := f.Get(ctx, "acme", "first")
	require.NoError(t, err)
	assert.Equal(t, 1, stored.Size)
	assert.Len(t, f.actions(t), 1)
}

func TestOneOfManyUpdatesOfTheSameEditionWins(t *testing.T) {
	f, change := newFixture(t), first
	change.IfMatch = 1
	var (
		group sync.WaitGroup
		wins  atomic.Int32
	)
	for range 10 {
		group.Go(func() {
			if _, err := f.Update(t.Context(), change, grow); err == nil {
				wins.Add(1)
			} else {
				assert.ErrorContains(t, err, `If-Match: "2"`)
			}
		})
	}
	group.Wait()
	assert.EqualValues(t, 1, wins.Load())
}

func TestAListHoldsOneKindOfOneTenantByName(t *testing.T) {
	f := newFixture(t)
	_, err := f.Create(t.Context(), catalog.Change{Tenant: "acme", Name: "another"}, widget{Size: 2})
	require.NoError(t, err)
	_, err = f.Create(t.Context(), catalog.Change{Tenant: "other", Name: "first"}, widget{})
	require.NoError(t, err)
	_, err = catalog.NewRepository[widget](f.ledger, "widget-set").Create(t.Context(), first, widget{})
	require.NoError(t, err)

	all, err := f.All(t.Context(), "acme")
	require.NoError(t, err)
	require.Len(t, all, 2)
	assert.Equal(t, []string{"another", "first"}, []string{all[0].Name, all[1].Name})
	page, err := f.List(t.Context(), "acme", store.Paging{}, func(w widget) bool { return w.Size < 2 })
	require.NoError(t, err)
	assert.Equal(t, all[1:], page.Items)
}

func TestANameIsFitForURLsAndCommands(t *testing.T) {
	for name, fit := range map[string]bool{
		"a": true, "billing-prod_2": true, strings.Repeat("a", 63): true, strings.Repeat("a", 64): false,
		"": false, "-a": false, "a_": false, "Billing": false, "a b": false, "a/b": false, "a\n": false, "é": false,
	} {
		var faults problem.Fields
		catalog.CheckName("name", name, &faults)
		assert.Equal(t, fit, len(faults) == 0, name)
	}
}
