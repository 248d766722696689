// Package storetest gives tests a real store, and holds the contract that every store must meet.
package storetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/embedded"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// New returns an empty embedded store that is closed and removed when the test ends.
func New(t testing.TB) store.Store {
	t.Helper()
	db, err := embedded.OpenScratch(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db.Store()
}
