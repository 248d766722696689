package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

func TestARecordIsStoredWithItsFormat(t *testing.T) {
	const big = int64(9007199254740993)
	blobs := storetest.New(t).Blobs
	require.NoError(t, store.SaveBlob(t.Context(), blobs, "b", big))
	data, err := blobs.Get(t.Context(), "b")
	require.NoError(t, err)
	assert.Contains(t, string(data), `{"format":1,"record":9007199254740993}`)

	read, err := store.LoadBlob[int64](t.Context(), blobs, "b")
	require.NoError(t, err)
	assert.Equal(t, big, read)
}

func TestARecordThatThisReleaseMightMisreadIsRefused(t *testing.T) {
	for data, want := range map[string]string{
		`{"format":2,"record":1}`:        "run the release that wrote it",
		`{"record":"shape","format":2}`:  "run the release that wrote it",
		`{"record":1}`:                   "no format version",
		`{"format":1,"record":"letter"}`: "decoding a int",
		`{"format":1,"rec`:               "decoding a int",
	} {
		record, err := store.Decode[int]([]byte(data))
		assert.ErrorContains(t, err, want, data)
		assert.Zero(t, record)
	}
}
