package store_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.SeedProperties(1, 100)
	m.Run()
}

// parts favours the characters that escaping gives a meaning, and lengths near where it turns to hashing.
func parts() *rapid.Generator[[]string] {
	return rapid.SliceOfN(rapid.OneOf(
		rapid.String(),
		rapid.StringMatching(`[aA~|/.]{0,3}`),
		rapid.StringMatching(`a{118,122}[|b]?`),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
	), 1, 4)
}

func TestAnyTextMakesAValidKeyAndBlobName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := parts().Draw(t, "parts")
		require.NoError(t, store.CheckKey(store.Key(p...)))
		require.NoError(t, store.CheckBlobName(store.BlobName(p...)))
	})
}

func TestDifferentPartsMakeDifferentKeys(t *testing.T) {
	keys, names := map[string][]string{}, map[string][]string{}
	rapid.Check(t, func(t *rapid.T) {
		p := parts().Draw(t, "parts")
		// Each of these is what a careless encoding would confuse with p.
		for _, q := range [][]string{
			p, {strings.Join(p, "|")}, {strings.Join(p, "/")}, {store.Key(p...)}, append(slices.Clone(p), ""),
			{strings.ToLower(p[0])},
		} {
			if earlier, ok := keys[store.Key(q...)]; ok {
				require.Equal(t, earlier, q)
			}
			if earlier, ok := names[store.BlobName(q...)]; ok {
				require.Equal(t, earlier, q)
			}
			keys[store.Key(q...)], names[store.BlobName(q...)] = q, q
		}
	})
}

func TestAPrefixMatchesWholePartsOnly(t *testing.T) {
	assert.True(t, strings.HasPrefix(store.Key("module", "net", "1.0"), store.Prefix("module", "net")))
	assert.False(t, strings.HasPrefix(store.Key("module", "network"), store.Prefix("module", "net")))
	assert.False(t, strings.HasPrefix(store.Key("module", "net|1.0"), store.Prefix("module", "net")))
}

func TestKeysKeepTheirStoredForm(t *testing.T) {
	assert.Equal(t, "a-1_b.c|~41~2f~c3~a9|~|~2e~2e", store.Key("a-1_b.c", "A/é", "", ".."))
	assert.Equal(t, "0000000000000000042", store.Ascending(42))
}

func TestNumbersSortAsKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.Int64Min(0).Draw(t, "a"), rapid.Int64Min(0).Draw(t, "b")
		require.Equal(t, a < b, store.Ascending(a) < store.Ascending(b))
		require.Equal(t, a > b, store.Descending(a) < store.Descending(b))
	})
}

func TestAnIDIsFreshAndNeedsNoEscaping(t *testing.T) {
	id := store.NewID()
	assert.Equal(t, id, store.Key(id))
	assert.NotEqual(t, id, store.NewID())
}
