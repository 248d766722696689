package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/token"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

func TestARequestPastTheRateLimitCostsNoStorageCall(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	w := devtest.New(t, devtest.Options{
		Settings: map[string]string{"PLANGATE_RATE_LIMIT": "1"},
		Store: store.Intercept(storetest.New(t), func(_ context.Context, _ store.Call, do func() error) error {
			calls.Add(1)
			return do()
		}),
	})
	send := func(method, path, header, value string) *httptest.ResponseRecorder {
		request := httptest.NewRequestWithContext(t.Context(), method, w.URL+path, strings.NewReader("identity=deployer"))
		request.Header.Set(header, value)
		answer := httptest.NewRecorder()
		w.Service.Handler().ServeHTTP(answer, request)
		return answer
	}
	apiToken := devtest.Answer[token.Created](w.As("deployer"), "POST /tokens", devtest.Object{"description": "CI"}).Secret
	signedIn := send(http.MethodPost, "/ui/signin", "Content-Type", "application/x-www-form-urlencoded")
	cookie, _, _ := strings.Cut(signedIn.Header().Get("Set-Cookie"), ";")

	// An instance learns who owns a token or a session from the first request that carries it.
	require.Equal(t, http.StatusOK, send(http.MethodGet, "/api/me", "Authorization", "Bearer "+apiToken).Code)
	require.Equal(t, http.StatusOK, send(http.MethodGet, "/ui/modules", "Cookie", cookie).Code)

	for _, c := range []struct{ name, path, header, value string }{
		{"an access token", "/api/deployments", "Authorization", "Bearer " + w.Client("deployer").Token.Reveal()},
		{"an API token", "/api/deployments", "Authorization", "Bearer " + apiToken},
		{"the registry", "/api/registry/modules/library/app/any/versions", "Authorization", "Bearer " + apiToken},
		{"a session", "/ui/modules", "Cookie", cookie},
		{"a mistyped API token", "/api/deployments", "Authorization", "Bearer " + apiToken + "x"},
	} {
		// The allowance refills in real time, so the test sends requests until one is refused.
		status := 0
		for sent := 0; status != http.StatusTooManyRequests && sent < 1000; sent++ {
			calls.Store(0)
			status = send(http.MethodGet, c.path, c.header, c.value).Code
		}
		assert.Equal(t, http.StatusTooManyRequests, status, c.name)
		assert.Zero(t, calls.Load(), c.name)
	}
	w.As("approver").Must("GET /me", nil)
}
