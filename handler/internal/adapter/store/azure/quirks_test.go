package azure_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/azure"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

func insert(key string) store.Write { return storetest.Write(store.Insert, key, key, "") }

func isBatch(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/$batch") }

// failBatch answers as the service does when a write in a batch fails.
func failBatch(w http.ResponseWriter, status, code string) {
	w.Header().Set("Content-Type", "multipart/mixed; boundary=batchresponse_1")
	w.WriteHeader(http.StatusAccepted)
	_, _ = io.WriteString(w, strings.Join([]string{
		"--batchresponse_1", "Content-Type: multipart/mixed; boundary=changesetresponse_1", "",
		"--changesetresponse_1", "Content-Type: application/http", "Content-Transfer-Encoding: binary", "",
		"HTTP/1.1 " + status, "Content-Type: application/json", "",
		`{"odata.error":{"code":"` + code + `","message":{"lang":"en-US","value":"0:It failed."}}}`,
		"--changesetresponse_1--", "--batchresponse_1--", "",
	}, "\r\n"))
}

// testQuirks covers what Table storage does and Azurite does not.
func (a azurite) testQuirks(t *testing.T) {
	t.Run("a list goes on past empty and short pages", func(t *testing.T) {
		var requests atomic.Int32
		table, direct := a.intercepted(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			query := r.URL.Query()
			query.Set("$top", "1")
			r.URL.RawQuery = query.Encode()
			if requests.Add(1) != 2 {
				forward.ServeHTTP(w, r)
				return
			}
			w.Header().Set("X-Ms-Continuation-Nextpartitionkey", query.Get("NextPartitionKey"))
			w.Header().Set("X-Ms-Continuation-Nextrowkey", query.Get("NextRowKey"))
			_, _ = io.WriteString(w, `{"value":[]}`)
		})
		require.NoError(t, storetest.Commit(t.Context(), direct, "p", insert("a"), insert("b"), insert("c"), insert("d")))
		want, err := direct.List(t.Context(), "p", store.Range{})
		require.NoError(t, err)
		rows, err := table.List(t.Context(), "p", store.Range{Limit: 3})
		require.NoError(t, err)
		assert.Equal(t, want[:3], rows)
		assert.EqualValues(t, 4, requests.Load())
	})

	t.Run("a busy server inside a 202 is tried again", func(t *testing.T) {
		var requests atomic.Int32
		table, direct := a.intercepted(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if requests.Add(1) == 1 {
				failBatch(w, "503 Server Busy", "ServerBusy")
				return
			}
			forward.ServeHTTP(w, r)
		})
		require.NoError(t, storetest.Commit(t.Context(), table, "p", insert("a"), insert("b")))
		_, err := direct.Get(t.Context(), "p", "b")
		assert.NoError(t, err)
	})

	t.Run("another failure inside a 202 is neither success nor conflict", func(t *testing.T) {
		table, _ := a.intercepted(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			failBatch(w, "400 Bad Request", "PropertyValueTooLarge")
		})
		err := storetest.Commit(t.Context(), table, "p", insert("a"), insert("b"))
		assert.ErrorContains(t, err, "ERROR CODE: PropertyValueTooLarge")
		assert.NotErrorIs(t, err, store.ErrConflict)
	})

	t.Run("the largest batch is under 4 MiB on the wire", func(t *testing.T) {
		var size atomic.Int64
		table, _ := a.intercepted(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			size.Store(r.ContentLength)
			forward.ServeHTTP(w, r)
		})
		partition, writes := storetest.LargestBatch()
		require.NoError(t, storetest.Commit(t.Context(), table, partition, writes...))
		assert.Greater(t, size.Load(), int64(store.MaxBatchSize))
		assert.Less(t, size.Load(), int64(4<<20))
	})

	t.Run("opening makes no call, and a single write makes one that is no batch", func(t *testing.T) {
		var requests atomic.Int32
		table, _ := a.intercepted(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			requests.Add(1)
			assert.False(t, isBatch(r))
			forward.ServeHTTP(w, r)
		})
		require.NoError(t, storetest.Commit(t.Context(), table, "p", insert("a")))
		assert.EqualValues(t, 1, requests.Load())
	})

	t.Run("first writes may race to create the table and the container", func(t *testing.T) {
		s := open(t, a.Settings, azure.Options{})
		var group sync.WaitGroup
		for _, key := range strings.Fields("a b c d") {
			group.Go(func() { assert.NoError(t, storetest.Commit(t.Context(), s.Table, "p", insert(key))) })
			group.Go(func() { assert.NoError(t, s.Blobs.Put(t.Context(), key, nil)) })
		}
		group.Wait()
	})
}

func TestA404FromAWrongEndpointIsNotAMissingRecord(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	settings, err := env{"": keyed + ";TableEndpoint=" + server.URL + ";BlobEndpoint=" + server.URL}.parse()
	require.NoError(t, err)
	s := open(t, settings, azure.Options{})

	_, err = s.Table.Get(t.Context(), "p", "k")
	assert.ErrorContains(t, err, "404")
	_, err = s.Table.List(t.Context(), "p", store.Range{})
	assert.ErrorContains(t, err, "404")
	_, err = s.Blobs.Get(t.Context(), "b")
	assert.ErrorContains(t, err, "404")
}
