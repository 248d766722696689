package keyvault_test

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/vault/keyvault"
	"github.com/plangate/plangate/handler/internal/adapter/vault/keyvault/keyvaulttest"
	"github.com/plangate/plangate/handler/internal/adapter/vault/vaulttest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func open(t *testing.T, server *keyvaulttest.Server) secret.Vault {
	t.Helper()
	vault, err := keyvault.New(keyvaulttest.URL+"/", &fake.TokenCredential{}, server)
	require.NoError(t, err)
	return vault
}

func TestMeetsTheContract(t *testing.T) {
	vaulttest.Contract(t, func(t *testing.T) secret.Vault { return open(t, keyvaulttest.New()) })
}

func TestAVersionSetByHandDoesNotChangeAReference(t *testing.T) {
	server := keyvaulttest.New()
	vault := open(t, server)
	ref, err := vault.Put(t.Context(), "acme", store.NewID(), secret.New("reviewed"))
	require.NoError(t, err)

	portal, err := azsecrets.NewClient(keyvaulttest.URL, &fake.TokenCredential{},
		&azsecrets.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: server}})
	require.NoError(t, err)
	_, err = portal.SetSecret(t.Context(), server.Names()[0], azsecrets.SetSecretParameters{Value: new("v1:other")}, nil)
	require.NoError(t, err)

	value, err := vault.Get(t.Context(), "acme", ref)
	require.NoError(t, err)
	assert.Equal(t, "reviewed", value.Reveal())
}

func TestBriefThrottlingIsWaitedOutAndLongThrottlingReported(t *testing.T) {
	server := keyvaulttest.New()
	vault := open(t, server)
	server.Throttle(2)
	ref, err := vault.Put(t.Context(), "acme", store.NewID(), secret.New("marker"))
	require.NoError(t, err)
	value, err := vault.Get(t.Context(), "acme", ref)
	require.NoError(t, err)
	assert.Equal(t, "marker", value.Reveal())

	server.Throttle(100)
	_, err = vault.Put(t.Context(), "acme", store.NewID(), secret.New("marker"))
	busy, ok := problem.As(err)
	require.True(t, ok, err)
	assert.Equal(t, "vault_busy", busy.Code)
	assert.Positive(t, busy.RetryAfter)
	assert.NotContains(t, err.Error(), "marker")
}

func TestAMissingRoleIsNamedAndNotTakenForAMissingSecret(t *testing.T) {
	server := keyvaulttest.New()
	vault := open(t, server)
	server.Deny()
	_, putErr := vault.Put(t.Context(), "acme", store.NewID(), secret.New("value"))
	_, getErr := vault.Get(t.Context(), "acme", "a.b")
	for _, err := range []error{putErr, getErr, vault.Delete(t.Context(), "acme", "a.b")} {
		assert.Equal(t, "vault_refused", problem.Code(err))
		assert.ErrorContains(t, err, "Key Vault Secrets Officer")
	}
}

func TestOnlyAVaultsOwnURLIsTaken(t *testing.T) {
	for _, url := range []string{"", "name", "http://name.vault.azure.net", keyvaulttest.URL + "/secrets/s"} {
		_, err := keyvault.New(url, &fake.TokenCredential{}, keyvaulttest.New())
		assert.ErrorContains(t, err, "https://NAME.vault.azure.net", url)
	}
}
