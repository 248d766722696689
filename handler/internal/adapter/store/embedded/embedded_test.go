package embedded_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/embedded"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

func open(t *testing.T, dir string) *embedded.DB {
	t.Helper()
	db, err := embedded.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func TestMeetsTheContract(t *testing.T) {
	storetest.Contract(t, func(t *testing.T) store.Store { return open(t, t.TempDir()).Store() })
}

func TestDataOutlivesARestartAndAnUnfinishedWriteDoesNot(t *testing.T) {
	dir := t.TempDir()
	before := open(t, dir)
	require.NoError(t, store.Save(t.Context(), before.Store().Table, "p", "k", "row"))
	require.NoError(t, before.Store().Blobs.Put(t.Context(), "b", []byte("blob")))
	unfinished := filepath.Join(dir, "blobs", "incoming", "123")
	require.NoError(t, os.WriteFile(unfinished, []byte("bl"), 0o600))
	require.NoError(t, before.Close())

	after := open(t, dir).Store()
	row, err := store.Load[string](t.Context(), after.Table, "p", "k")
	require.NoError(t, err)
	assert.Equal(t, "row", row)
	blob, err := after.Blobs.Get(t.Context(), "b")
	require.NoError(t, err)
	assert.Equal(t, "blob", string(blob))
	assert.NoFileExists(t, unfinished)
}

func TestADirectoryInUseIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	_, err := embedded.Open(dir)
	assert.ErrorIs(t, err, embedded.ErrInUse)
	assert.ErrorContains(t, err, dir)
}

func TestAFileThatIsNoDatabaseIsRefusedAndKept(t *testing.T) {
	dir, notes := t.TempDir(), bytes.Repeat([]byte("notes "), 5000)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "table.db"), notes, 0o600))
	_, err := embedded.Open(dir)
	assert.ErrorContains(t, err, "invalid database")
	kept, err := os.ReadFile(filepath.Join(dir, "table.db"))
	require.NoError(t, err)
	assert.Equal(t, notes, kept)
}

func TestOnlyTheOwnerCanReadTheFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	require.NoError(t, open(t, dir).Store().Blobs.Put(t.Context(), "b", nil))
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		return nil
	}))
}

func TestAReaderNeverSeesHalfABlob(t *testing.T) {
	const size = 256 << 10
	blobs := storetest.New(t).Blobs
	var group sync.WaitGroup
	for writer := range byte(4) {
		group.Go(func() {
			for range 20 {
				assert.NoError(t, blobs.Put(t.Context(), "b", bytes.Repeat([]byte{writer}, size)))
				data, err := blobs.Get(t.Context(), "b")
				if assert.NoError(t, err) && assert.NotEmpty(t, data) {
					assert.Equal(t, size, bytes.Count(data, data[:1]))
				}
			}
		})
	}
	group.Wait()
}
