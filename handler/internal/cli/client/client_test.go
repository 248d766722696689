package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

func TestTheClientDoesNotLinkThePolicyEngine(t *testing.T) {
	t.Parallel()
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "internal/core/operation\n")
	for name := range strings.Lines(string(packages)) {
		assert.NotContains(t, name, "open-policy-agent")
	}
}

// failingAtFirst returns a client whose service answers its first requests with an error, and counts all requests.
func failingAtFirst(t *testing.T, failures int32, failure problem.Error) (Client, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) <= failures {
			w.Header().Set("Retry-After", fmt.Sprint(failure.RetryAfter.Seconds()))
			w.WriteHeader(int(failure.Kind))
			fmt.Fprintf(w, `{"code": %q, "detail": "No."}`, failure.Code)
		}
	}))
	t.Cleanup(server.Close)
	return Client{URL: server.URL}, &requests
}

func TestATemporaryErrorIsRetriedAndReportedOnce(t *testing.T) {
	t.Parallel()
	for _, kind := range []problem.Kind{problem.Busy, problem.Internal, problem.Upstream, http.StatusRequestTimeout} {
		api, requests := failingAtFirst(t, 2, problem.Error{Kind: kind, Code: "later"})
		reports := 0
		require.NoError(t, api.DoWithRetry(t.Context(), http.MethodGet, "/me", nil, nil, func(error) { reports++ }))
		assert.EqualValues(t, 3, requests.Load(), kind)
		assert.Equal(t, 1, reports, kind)
	}
}

func TestARefusalIsReturnedAtOnceAsTheServiceWordedIt(t *testing.T) {
	t.Parallel()
	api, requests := failingAtFirst(t, 1, problem.Error{Kind: problem.Conflict, Code: "frozen"})
	err := api.DoWithRetry(t.Context(), http.MethodGet, "/me", nil, nil, func(error) { t.Error("it was retried") })
	require.EqualError(t, err, "No.")
	assert.Equal(t, "frozen", problem.Code(err))
	assert.EqualValues(t, 1, requests.Load())
}

func TestAUserWhoDeclinesIsNotAskedAgain(t *testing.T) {
	t.Parallel()
	api, requests := failingAtFirst(t, 1, problem.Error{Kind: problem.Conflict, Code: access.TooFewApprovers})
	declined := errors.New("declined")
	api.Confirm = func(string) error { return declined }
	require.ErrorIs(t, api.DoWithRetry(t.Context(), http.MethodPost, "/deployments", nil, nil, func(error) {}), declined)
	assert.EqualValues(t, 1, requests.Load())
}

func TestThePauseIsAsLongAsTheServiceAsksAndEndsWithTheContext(t *testing.T) {
	t.Parallel()
	api, requests := failingAtFirst(t, 1, problem.Error{Kind: problem.Busy, RetryAfter: time.Minute})
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	interruptSoon := func(error) { time.AfterFunc(5*minPause, func() { cancel(errors.New("a signal")) }) }
	require.ErrorIs(t, api.DoWithRetry(ctx, http.MethodGet, "/me", nil, nil, interruptSoon), context.Canceled)
	assert.EqualValues(t, 1, requests.Load())
}
