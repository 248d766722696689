// Package vaulttest gives tests a real vault, and holds the contract that every vault must meet.
package vaulttest

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const tenant = "acme"

// New returns a local vault in blobs, under a key that is the same in every test.
func New(t testing.TB, blobs store.Blobs) secret.Vault {
	t.Helper()
	vault, err := local.New(blobs, []byte(strings.Repeat("k", local.KeySize)))
	require.NoError(t, err)
	return vault
}

// Contract tests what every vault must do. Each call of open must return an empty vault.
func Contract(t *testing.T, open func(*testing.T) secret.Vault) {
	for name, test := range map[string]func(*testing.T, secret.Vault){
		"a value comes back exactly":                    valuesComeBack,
		"every put has a reference of its own":          referencesAreFresh,
		"a reference works only for its tenant":         tenantsAreApart,
		"a deleted value is gone, and can be put again": deletionIsFinal,
		"a value can be deleted by its id alone":        idIsEnoughToDelete,
		"an unknown reference is not found":             unknownIsNotFound,
		"a value that cannot be kept is refused":        limitsHold,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func put(t *testing.T, v secret.Vault, text string) secret.Ref {
	t.Helper()
	ref, err := v.Put(t.Context(), tenant, store.NewID(), secret.New(text))
	assert.NoError(t, err)
	return ref
}

func get(t *testing.T, v secret.Vault, ref secret.Ref) string {
	t.Helper()
	value, err := v.Get(t.Context(), tenant, ref)
	require.NoError(t, err)
	return value.Reveal()
}

func valuesComeBack(t *testing.T, v secret.Vault) {
	for _, text := range []string{
		"", "plain", " line\r\nline\n", "\ufeff\x00\"\\<é🔑>", "v1:v1:", strings.Repeat("é", secret.MaxSize/2),
	} {
		assert.Equal(t, text, get(t, v, put(t, v, text)))
	}
}

func referencesAreFresh(t *testing.T, v secret.Vault) {
	refs := make([]secret.Ref, 8)
	var group sync.WaitGroup
	for i := range refs {
		group.Go(func() { refs[i] = put(t, v, "same") })
	}
	group.Wait()
	for _, ref := range refs {
		assert.Equal(t, "same", get(t, v, ref))
		require.NoError(t, v.Delete(t.Context(), tenant, ref))
	}
}

func tenantsAreApart(t *testing.T, v secret.Vault) {
	ref := put(t, v, "ours")
	for _, other := range []string{"other", "ACME", "acme/", ""} {
		_, err := v.Get(t.Context(), other, ref)
		assert.ErrorIs(t, err, secret.ErrNotFound)
		assert.NoError(t, v.Delete(t.Context(), other, ref))
	}
	assert.Equal(t, "ours", get(t, v, ref))
}

func deletionIsFinal(t *testing.T, v secret.Vault) {
	ref := put(t, v, "value")
	require.NoError(t, v.Delete(t.Context(), tenant, ref))
	require.NoError(t, v.Delete(t.Context(), tenant, ref))
	assert.Equal(t, "value", get(t, v, put(t, v, "value")))
	_, err := v.Get(t.Context(), tenant, ref)
	assert.ErrorIs(t, err, secret.ErrNotFound)
}

func idIsEnoughToDelete(t *testing.T, v secret.Vault) {
	id := store.NewID()
	ref, err := v.Put(t.Context(), tenant, id, secret.New("value"))
	require.NoError(t, err)
	require.NoError(t, v.Delete(t.Context(), tenant, secret.Ref(id)))
	_, err = v.Get(t.Context(), tenant, ref)
	assert.ErrorIs(t, err, secret.ErrNotFound)
}

func unknownIsNotFound(t *testing.T, v secret.Vault) {
	known := string(put(t, v, "value"))
	for _, ref := range []string{
		"", "a.b", "../" + known, known + "/", strings.ToUpper(known), strings.Repeat("a", 999) + ".b",
	} {
		_, err := v.Get(t.Context(), tenant, secret.Ref(ref))
		assert.ErrorIs(t, err, secret.ErrNotFound, ref)
		assert.NoError(t, v.Delete(t.Context(), tenant, secret.Ref(ref)))
	}
	assert.Equal(t, "value", get(t, v, secret.Ref(known)))
}

func limitsHold(t *testing.T, v secret.Vault) {
	_, err := v.Put(t.Context(), tenant, store.NewID(), secret.New(strings.Repeat("x", secret.MaxSize+1)))
	assert.True(t, problem.Is(err, problem.TooLarge))
	assert.ErrorContains(t, err, "at most 24 KiB")
	_, err = v.Put(t.Context(), tenant, store.NewID(), secret.New("\xff"))
	assert.Equal(t, "secret_not_text", problem.Code(err))
}
