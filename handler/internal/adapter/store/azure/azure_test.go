package azure_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/azure"
	"github.com/plangate/plangate/handler/internal/adapter/store/azure/azuretest"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// TestOnAzurite shares one Azurite, because starting one costs more than these tests do.
func TestOnAzurite(t *testing.T) {
	connection := testenv.Azurite(t)
	settings, err := env{"": connection}.parse()
	require.NoError(t, err)
	a := azurite{settings}

	t.Run("contract", func(t *testing.T) {
		storetest.Contract(t, func(t *testing.T) store.Store { return azuretest.New(t, connection) })
	})
	t.Run("sign-in", a.testSignIn)
	t.Run("service quirks", a.testQuirks)
	t.Run("lost answers", a.testLostAnswers)
}

type azurite struct{ azure.Settings }

func open(t *testing.T, settings azure.Settings, options azure.Options) store.Store {
	t.Helper()
	if options.Name == "" {
		options.Name = "test" + store.NewID()
	}
	s, err := azure.Open(settings, options)
	require.NoError(t, err)
	return s
}

// interceptor stands between the SDK and Azurite. It may answer itself, or call forward.
type interceptor func(w http.ResponseWriter, r *http.Request, forward http.Handler)

func (i interceptor) before(t *testing.T, endpoint string) http.Handler {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host(t, endpoint)})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { i(w, r, forward) })
}

// intercepted returns one new table twice: through a loopback proxy, and directly.
func (a azurite) intercepted(t *testing.T, intercept interceptor) (proxied, direct store.Table) {
	proxy := httptest.NewServer(intercept.before(t, a.TableURL))
	t.Cleanup(proxy.Close)
	options, behind := azure.Options{Name: "test" + store.NewID()}, a.Settings
	behind.TableURL = proxy.URL + "/" + a.Account
	direct = open(t, a.Settings, options).Table
	require.NoError(t, store.Save(t.Context(), direct, "other", "creates-the-table", 0))
	return open(t, behind, options).Table, direct
}

func host(t *testing.T, endpoint string) string {
	u, err := url.Parse(endpoint)
	require.NoError(t, err)
	return u.Host
}

// routes is a transport that sends each listed host's requests to a server of the test, and nothing anywhere else.
type routes struct {
	client *http.Client
	hosts  map[string]string
}

func (rt routes) Do(r *http.Request) (*http.Response, error) {
	target, ok := rt.hosts[r.URL.Host]
	if !ok {
		return nil, fmt.Errorf("the test has no server for %s", r.URL.Host)
	}
	r = r.Clone(r.Context())
	r.URL.Host, r.Host = target, target
	return rt.client.Do(r) //nolint:gosec // The target is a server of the test.
}

// assertWorks makes each kind of call that the store has.
func assertWorks(t *testing.T, s store.Store) {
	t.Helper()
	ctx := t.Context()
	require.NoError(t, store.Save(ctx, s.Table, "p", "a", "single"))
	require.NoError(t, store.Transact(ctx, s.Table, "p", func(tx *store.Tx) error {
		tx.Put("b", "batched")
		return tx.Delete(ctx, "a")
	}))
	rows, err := store.LoadAll[string](ctx, s.Table, "p", store.Range{})
	require.NoError(t, err)
	assert.Equal(t, []string{"batched"}, rows)

	require.NoError(t, s.Blobs.Put(ctx, "a/b", []byte("blob")))
	blob, err := s.Blobs.Get(ctx, "a/b")
	require.NoError(t, err)
	assert.Equal(t, "blob", string(blob))
	assert.NoError(t, s.Blobs.Delete(ctx, "a/b"))
}
