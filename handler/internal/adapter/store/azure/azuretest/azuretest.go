// Package azuretest gives tests the Azure store, running on Azurite. It is separate from storetest so that tests that
// need only the embedded store do not link the Azure SDK.
package azuretest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/azure"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// Each runs a test on an empty embedded store, and on an empty Azure store in an Azurite of its own.
func Each(t *testing.T, test func(t *testing.T, s store.Store)) {
	t.Helper()
	t.Run("embedded", func(t *testing.T) { test(t, storetest.New(t)) })
	t.Run("azure", func(t *testing.T) { test(t, New(t, testenv.Azurite(t))) })
}

// New returns an empty store in the account of a connection string. Several can share one Azurite.
func New(t testing.TB, connectionString string) store.Store {
	t.Helper()
	env := map[string]string{"AzureWebJobsStorage": connectionString}
	settings, err := azure.ParseSettings(func(name string) string { return env[name] })
	require.NoError(t, err)
	s, err := azure.Open(settings, azure.Options{Name: "test" + store.NewID()})
	require.NoError(t, err)
	return s
}
