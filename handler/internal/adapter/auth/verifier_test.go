package auth_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// workload is a test issuer of workload tokens, together with a verifier for it.
type workload struct {
	*authtest.Server
	issuer   *authtest.Issuer
	clock    *testenv.Clock
	verifier *auth.Verifier
	t        *testing.T
}

func newWorkload(t *testing.T) workload {
	t.Helper()
	clock := testenv.NewClock()
	server := authtest.NewServer(t, clock.Now)
	issuer := server.Issuer("https://token.example.test")
	return workload{server, issuer, clock, auth.NewVerifier(issuer.URL, server.Client(), clock.Now), t}
}

func (w workload) token(more ...claims) string {
	lasting := claims{"aud": audience, "exp": w.clock.Now().Add(1000 * time.Hour).Unix()}
	return w.issuer.Token(append([]claims{lasting}, more...)...)
}

// check returns the code of the refusal, or "".
func (w workload) check(token string) string { return w.checkIn(w.t.Context(), token) }

func (w workload) checkIn(ctx context.Context, token string) string {
	err := w.verifier.Verify(ctx, token, []string{audience}, new(struct{}))
	if _, ok := problem.As(err); err != nil && !ok {
		return err.Error()
	}
	return problem.Code(err)
}

// stall blocks the next request for the keys until release is called.
func (w workload) stall() (arrived <-chan struct{}, release func()) {
	in, out := make(chan struct{}), make(chan struct{})
	w.Handle(w.issuer.URL+"/keys", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		close(in)
		<-out
		authtest.JSON(claims{"keys": []any{w.issuer.PublicKey()}}).ServeHTTP(rw, r)
	}))
	return in, func() { close(out) }
}

func TestClaimsAreDecodedOnlyFromAGoodToken(t *testing.T) {
	w := newWorkload(t)
	var run struct {
		ID string `json:"run_id"`
	}
	verify := func(token string, audiences ...string) string {
		return problem.Code(w.verifier.Verify(t.Context(), token, audiences, &run))
	}
	token := w.token(claims{"run_id": "42"})
	assert.Equal(t, "wrong_audience", verify(token, "else"))
	assert.Equal(t, "wrong_audience", verify(token))
	assert.Equal(t, "wrong_audience", verify(w.token(claims{"aud": ""}), ""))
	assert.Equal(t, "wrong_issuer", verify(w.token(claims{"run_id": "42", "iss": acmeURL}), audience))
	assert.Equal(t, "token_malformed", verify(w.token(claims{"run_id": 42}), audience))
	assert.Empty(t, run.ID)

	assert.Empty(t, verify(token, audience))
	assert.Equal(t, "42", run.ID)
}

func TestAnIssuerOnLoopbackNeedsNoClientOrClock(t *testing.T) {
	server := authtest.NewServer(t, time.Now)
	issuer := server.Issuer(server.URL)
	require.NoError(t, auth.CheckIssuerURL(issuer.URL))
	assert.NoError(t, auth.NewVerifier(issuer.URL, nil, nil).
		Verify(t.Context(), issuer.Token(claims{"aud": audience}), []string{audience}, new(struct{})))
}

func TestSimultaneousCallersShareOneFetch(t *testing.T) {
	w := newWorkload(t)
	token := w.token()
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { assert.Empty(t, w.check(token)) })
	}
	callers.Wait()
	w.clock.Advance(59 * time.Minute)
	assert.Empty(t, w.check(token))
	assert.Equal(t,
		[]string{"token.example.test/.well-known/openid-configuration", "token.example.test/keys"}, w.TakeRequests())
}

func TestUnknownKeysCauseOneFetchInTenSeconds(t *testing.T) {
	w := newWorkload(t)
	unknown := w.Issuer("https://other.example.test").Token(claims{"iss": w.issuer.URL, "aud": audience})
	for range 100 {
		assert.Equal(t, "bad_signature", w.check(unknown))
		w.clock.Advance(time.Second)
	}
	assert.Len(t, w.TakeRequests(), 2*10)
}

func TestANewKeyIsLearnedAndAWithdrawnOneForgotten(t *testing.T) {
	w := newWorkload(t)
	first := w.token()
	require.Empty(t, w.check(first))

	w.issuer.Rotate()
	w.clock.Advance(10 * time.Second)
	second := w.token()
	assert.Empty(t, w.check(second))
	assert.Equal(t, "bad_signature", w.check(first))

	w.issuer.Rotate()
	w.clock.Advance(time.Hour)
	assert.Equal(t, "bad_signature", w.check(second), "no token had to show the new key")
}

func TestAFailedDiscoveryIsRetriedAtMostOnceInTenSeconds(t *testing.T) {
	w := newWorkload(t)
	token := w.token()
	w.SetDown(true)
	for range 3 {
		p, ok := problem.As(w.verifier.Verify(t.Context(), token, []string{audience}, new(struct{})))
		require.True(t, ok)
		assert.Equal(t, problem.Unavailable, p.Kind)
		assert.Equal(t, 10*time.Second, p.RetryAfter)
	}
	assert.Len(t, w.TakeRequests(), 1)

	w.SetDown(false)
	w.clock.Advance(10 * time.Second)
	assert.Empty(t, w.check(token))
}

func TestKnownKeysOutlastAnOutageForADay(t *testing.T) {
	w := newWorkload(t)
	token := w.token()
	require.Empty(t, w.check(token))
	w.SetDown(true)
	w.clock.Advance(23 * time.Hour)
	assert.Empty(t, w.check(token))
	w.clock.Advance(2 * time.Hour)
	assert.Equal(t, "issuer_unavailable", w.check(token))
}

func TestACallerWhoGivesUpDoesNotCancelTheFetch(t *testing.T) {
	w := newWorkload(t)
	token := w.token()
	_, release := w.stall()
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, "issuer_unavailable", w.checkIn(gone, token))
	release()
	assert.Empty(t, w.check(token))
}

func TestASlowIssuerHoldsUpOnlyOneCallerWithAKnownKey(t *testing.T) {
	w := newWorkload(t)
	token := w.token()
	require.Empty(t, w.check(token))
	w.clock.Advance(2 * time.Hour)
	arrived, release := w.stall()

	first := make(chan string, 1)
	go func() { first <- w.check(token) }()
	<-arrived
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Empty(t, w.checkIn(gone, token), "a caller who had to wait would be refused")
	release()
	assert.Empty(t, <-first)
}

func TestKeysComeOnlyFromAValidDiscoveryDocument(t *testing.T) {
	const issuer, inClear = "https://token.example.test", "http://token.example.test/keys"
	for name, discovery := range map[string]http.Handler{
		"another issuer": authtest.JSON(claims{"issuer": acmeURL, "jwks_uri": issuer + "/keys"}),
		"keys in clear":  authtest.JSON(claims{"issuer": issuer, "jwks_uri": inClear}),
		"redirect":       http.RedirectHandler(inClear, http.StatusFound),
		"no keys there":  authtest.JSON(claims{"issuer": issuer, "jwks_uri": issuer + "/missing"}),
		"not a key set":  authtest.JSON(claims{"issuer": issuer, "jwks_uri": issuer + "/.well-known/openid-configuration"}),
	} {
		w := newWorkload(t)
		w.Handle(w.issuer.DiscoveryURL(), discovery)
		assert.Equal(t, "issuer_unavailable", w.check(w.token()), name)
		assert.NotContains(t, w.TakeRequests(), "token.example.test/keys", name)
	}
}

func TestAKeyServesOnlyItsStatedUse(t *testing.T) {
	w := newWorkload(t)
	forEncryption, forPSS := w.issuer.PublicKey(), w.issuer.PublicKey()
	forEncryption.Use, forPSS.Algorithm = "enc", "PS256"
	keys := []any{claims{"kty": "unheard-of"}, forEncryption, forPSS}

	w.Handle(w.issuer.URL+"/keys", authtest.JSON(claims{"keys": keys}))
	assert.Equal(t, "bad_signature", w.check(w.token()))

	w.Handle(w.issuer.URL+"/keys", authtest.JSON(claims{"keys": append(keys, w.issuer.PublicKey())}))
	w.clock.Advance(time.Minute)
	assert.Empty(t, w.check(w.token()))
}
