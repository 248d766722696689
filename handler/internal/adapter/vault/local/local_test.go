package local_test

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/adapter/vault/vaulttest"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

// sealed is the stored form of a secret.
type sealed struct {
	KeyID string `json:"key_id"`
	Box   []byte `json:"box"`
}

func putMarker(t *testing.T) (secret.Vault, store.Blobs, secret.Ref, sealed) {
	t.Helper()
	blobs := storetest.New(t).Blobs
	vault := vaulttest.New(t, blobs)
	ref, err := vault.Put(t.Context(), "acme", store.NewID(), secret.New("marker"))
	require.NoError(t, err)
	stored, err := store.LoadBlob[sealed](t.Context(), blobs, "acme/secrets/"+string(ref))
	require.NoError(t, err)
	return vault, blobs, ref, stored
}

func TestMeetsTheContract(t *testing.T) {
	vaulttest.Contract(t, func(t *testing.T) secret.Vault { return vaulttest.New(t, storetest.New(t).Blobs) })
}

func TestTheStoreHoldsOnlyCiphertextUnderAFreshNonce(t *testing.T) {
	_, _, _, first := putMarker(t)
	_, _, _, second := putMarker(t)
	assert.NotContains(t, string(first.Box), "marker")
	assert.NotEqual(t, first.Box[:12], second.Box[:12])
}

func TestAMovedOrAlteredSecretDoesNotOpen(t *testing.T) {
	vault, blobs, ref, stored := putMarker(t)
	assertRefused := func(tenant string, ref secret.Ref) {
		require.NoError(t, store.SaveBlob(t.Context(), blobs, tenant+"/secrets/"+string(ref), stored))
		_, err := vault.Get(t.Context(), tenant, ref)
		assert.ErrorContains(t, err, "altered or moved")
	}
	assertRefused("other", ref)
	assertRefused("acme", "other")
	stored.Box[14] ^= 1
	assertRefused("acme", ref)
	stored.Box = nil
	assertRefused("acme", ref)
}

func TestAnotherKeyIsNamedAsTheCause(t *testing.T) {
	_, blobs, ref, _ := putMarker(t)
	other, err := local.New(blobs, make([]byte, local.KeySize))
	require.NoError(t, err)
	_, err = other.Get(t.Context(), "acme", ref)
	assert.ErrorIs(t, err, local.ErrWrongKey)
}

func TestAKeyOfTheWrongShapeIsRefusedWithoutQuotingIt(t *testing.T) {
	_, err := local.New(nil, make([]byte, 16))
	assert.ErrorContains(t, err, "must have 32")
	for text, want := range map[string]string{"": "has 0 bytes", "marker00": "has 6 bytes", "marker!": "not base64"} {
		_, err := local.ParseKey(text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "marker")
	}
}

func TestAKeyFileReadsHoweverItWasSaved(t *testing.T) {
	key := bytes.Repeat([]byte{0xfb}, local.KeySize)
	text := base64.StdEncoding.EncodeToString(key)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text + "\r\n")
	require.NoError(t, err)
	for _, saved := range []string{text, "\ufeff" + text + " \r\n", wide, base64.RawURLEncoding.EncodeToString(key)} {
		path := filepath.Join(t.TempDir(), "key")
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		read, err := local.LoadOrCreateKey(path)
		require.NoError(t, err)
		assert.Equal(t, key, read)
	}
}

func TestRacingStartsAgreeOnOnePrivateKeyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key")
	keys := make([][]byte, 8)
	var group sync.WaitGroup
	for i := range keys {
		group.Go(func() {
			var err error
			keys[i], err = local.LoadOrCreateKey(path)
			assert.NoError(t, err)
		})
	}
	group.Wait()
	for _, key := range keys {
		assert.Equal(t, keys[0], key)
	}
	another, err := local.LoadOrCreateKey(filepath.Join(t.TempDir(), "key"))
	require.NoError(t, err)
	assert.NotEqual(t, keys[0], another)

	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 1)
	info, err := files[0].Info()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestADamagedKeyFileIsNeverReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(path, []byte("half"), 0o600))
	_, err := local.LoadOrCreateKey(path)
	assert.ErrorContains(t, err, path)
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "half", string(kept))
}
