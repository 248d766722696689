package callback

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

var fixedToken = TokenFunc(func(context.Context) (string, error) { return "token", nil })

func TestOnlyATemporaryFailureIsRetried(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		calls      int32
		refused    bool
	}{
		{http.StatusTooManyRequests, "", 2, false},
		{http.StatusBadGateway, "", 2, false},
		{http.StatusServiceUnavailable, "3600", 1, false},
		{http.StatusConflict, "", 1, true},
		{http.StatusTemporaryRedirect, "", 1, false},
	} {
		var calls atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) == 1 {
				w.Header().Set("Location", "/elsewhere")
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, `{"code": "no", "detail": "Not so."}`)
			}
		}))
		t.Cleanup(server.Close)
		client, err := New(server.URL, "op", fixedToken)
		require.NoError(t, err)
		client.RetryTimeout = time.Minute

		err = client.Result(t.Context(), "nonce", protocol.Result{})
		assert.Equal(t, c.calls, calls.Load(), c.status)
		assert.Equal(t, c.refused, problem.IsRefusal(err), c.status)
		if c.calls == 1 {
			assert.EqualError(t, err, "Not so.")
			assert.Equal(t, "no", problem.Code(err))
		} else {
			assert.NoError(t, err)
		}
	}
}

func TestATokenIssuersRefusalIsNotRetriedOrMistakenForTheServices(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	tokens, err := NewGitHubTokens(server.URL, "bearer", "audience")
	require.NoError(t, err)
	client, err := New(server.URL, "op", tokens)
	require.NoError(t, err)
	client.RetryTimeout = time.Minute

	err = client.Result(t.Context(), "nonce", protocol.Result{})
	assert.EqualError(t, err, "getting a workload token: the answer was 403 Forbidden")
	assert.False(t, problem.IsRefusal(err))
	assert.EqualValues(t, 1, calls.Load())
}

func TestABusyServiceIsRetriedForLongerThanAFailingOne(t *testing.T) {
	for kind, want := range map[problem.Kind]time.Duration{problem.Upstream: time.Minute, problem.Busy: busyRetryTimeout} {
		synctest.Test(t, func(t *testing.T) {
			failure, started := problem.New(kind, "no", "Not now."), time.Now()
			_, err := retry(t.Context(), time.Minute, func() ([]byte, error) { return nil, failure })
			assert.Same(t, failure, err)
			assert.WithinRange(t, time.Now(), started.Add(want-2*maxPause), started.Add(want))
		})
	}
}

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	for _, address := range []string{"https://a.example/base", "http://127.0.0.1:1", "http://[::1]", "http://localhost"} {
		_, err := New(address, "op", fixedToken)
		assert.NoError(t, err, address)
	}
	for _, address := range []string{"http://a.example", "http://localhost.example", "https://u:p@a.example", "a", ""} {
		_, err := New(address, "op", fixedToken)
		assert.Error(t, err, address)
		_, err = NewGitHubTokens(address, "bearer", "audience")
		assert.Error(t, err, address)
	}
}

func TestATokenIsAskedForWithTheAudienceAndRenewedAfterAMinute(t *testing.T) {
	var calls atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer bearer", r.Header.Get("Authorization"))
		assert.Equal(t, "api-version=2.0&audience=https%3A%2F%2Fa.example", r.URL.RawQuery)
		calls.Add(1)
		_, _ = io.WriteString(w, `{"value": "signed"}`)
	}))
	defer issuer.Close()
	tokens, err := NewGitHubTokens(issuer.URL+"?api-version=2.0", "bearer", "https://a.example")
	require.NoError(t, err)

	for _, want := range []int32{1, 1, 2} {
		token, err := tokens.Token(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "signed", token)
		assert.Equal(t, want, calls.Load())
		tokens.fetched = tokens.fetched.Add(-tokenReuse / 2)
	}
}
