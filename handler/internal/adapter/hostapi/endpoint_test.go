package hostapi_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

const address = "https://host.example.test/things"

var _ hostapi.Connections = (*connection.Service)(nil)

// world is a host that echoes what is posted to it.
type world struct {
	*hostapitest.Fixture
	*hostapitest.Server
	endpoint *hostapi.Endpoint
	client   *http.Client
}

func newWorld(t *testing.T, product hostapi.Product) world {
	w := world{Fixture: hostapitest.NewFixture()}
	w.Server = hostapitest.NewServer(t, w.Clock.Now)
	w.Route("POST host.example.test/things", func(r *http.Request) hostapitest.Answer {
		body, _ := io.ReadAll(r.Body)
		return hostapitest.OK(body)
	})
	w.endpoint = hostapi.NewEndpoint(w.Config(w.Transport()), product, "ci", &url.URL{Host: "host.example.test"})
	w.client = w.endpoint.Client(hostapi.StaticToken("Bearer key"))
	return w
}

func (w world) post(ctx context.Context, to string) (string, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, to, strings.NewReader("thing"))
	response, err := w.client.Do(request)
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	return string(body), w.endpoint.Explain(err, "post a thing", "the right to post")
}

func fault(status int, message string, header ...string) hostapitest.Fault {
	f := hostapitest.Fault{Answer: hostapitest.Refusal(status, message)}
	f.Header = http.Header{}
	for pair := range slices.Chunk(header, 2) {
		f.Header.Set(pair[0], pair[1])
	}
	return f
}

func TestNoCallIsMadeUntilALongPauseHasPassed(t *testing.T) {
	epoch := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	quota := []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", strconv.FormatInt(epoch.Unix()+900, 10)}
	for name, c := range map[string]struct {
		fault hostapitest.Fault
		pause time.Duration
	}{
		"seconds":               {fault(429, "", "Retry-After", "30"), 30 * time.Second},
		"a date":                {fault(429, "", "Retry-After", "Tue, 01 Jan 2030 00:02:00 GMT"), 2 * time.Minute},
		"no end":                {fault(429, "", "Retry-After", "soon"), time.Minute},
		"an absurd end":         {fault(429, "", "Retry-After", "4000000000"), time.Hour},
		"a spent quota":         {fault(403, "", quota...), 15 * time.Minute},
		"a secondary limit":     {fault(403, "You have exceeded a secondary rate limit."), time.Minute},
		"a success that asks":   {fault(0, "", "Retry-After", "20"), 20 * time.Second},
		"the quota's last call": {fault(0, "", quota...), 15 * time.Minute},
		"an outage that asks":   {fault(503, "", "Retry-After", "20"), 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, hostapi.Product{HasQuota: true})
			w.Clock.Set(epoch)
			w.Inject(c.fault)
			_, err := w.post(t.Context(), address)
			assert.Equal(t, c.fault.Status == 0, err == nil, err)
			assert.Equal(t, c.fault.Status/100 == 4, problem.Is(err, problem.Busy), err)

			_, err = w.post(t.Context(), address)
			busy, _ := problem.As(err)
			require.True(t, problem.Is(err, problem.Busy), err)
			assert.Equal(t, c.pause, busy.RetryAfter)
			assert.Len(t, w.TakeRequests(""), 1)

			w.Clock.Advance(c.pause)
			_, err = w.post(t.Context(), address)
			assert.NoError(t, err)
		})
	}
}

func TestAHostWithoutAQuotaIsPausedOnlyByRetryAfter(t *testing.T) {
	w := newWorld(t, hostapi.Product{})
	w.Inject(fault(0, "", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "99999999999"))
	for range 2 {
		_, err := w.post(t.Context(), address)
		assert.NoError(t, err)
	}
}

func TestAShortPauseIsWaitedOutAndTheWholeRequestSentAgain(t *testing.T) {
	w := newWorld(t, hostapi.Product{})
	start := w.Clock.Now()
	w.Inject(fault(429, "", "Retry-After", "3"))
	body, err := w.post(t.Context(), address)
	require.NoError(t, err)
	assert.Equal(t, "thing", body)
	assert.Equal(t, 3*time.Second, w.Clock.Now().Sub(start))
}

func TestWaitingEndsWithTheContextOrTheThirdRefusal(t *testing.T) {
	w := newWorld(t, hostapi.Product{})
	limit := fault(429, "", "Retry-After", "5")
	w.Inject(limit, limit, limit, limit, limit)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, err := w.post(ctx, address)
	hostapitest.AssertProblem(t, err, problem.Busy, "host_rate_limited", "Try again in 5s")
	assert.Len(t, w.TakeRequests(""), 1)

	_, err = w.post(t.Context(), address)
	hostapitest.AssertProblem(t, err, problem.Busy, "host_rate_limited", `"ci"`)
	assert.Len(t, w.TakeRequests(""), 3)
}

func TestEachErrorStatusHasItsProblemAndIsNotSentAgain(t *testing.T) {
	for status, code := range map[int]string{
		203: "credential_rejected", 302: "credential_rejected", 401: "credential_rejected", 403: "permission_missing",
		404: "not_found_on_host", 301: "moved_on_host", 307: "moved_on_host", 422: "refused_by_host",
		408: "git_host_failed", 500: "git_host_failed", 503: "git_host_failed",
	} {
		w := newWorld(t, hostapi.Product{RedirectsToSignIn: true})
		w.Inject(fault(status, "Its own\nwords", "Location", "https://other.example.test/", "X-RateLimit-Remaining", "9"))
		_, err := w.post(t.Context(), address)
		kind := problem.Invalid
		if code == "git_host_failed" {
			kind = problem.Upstream
		}
		hostapitest.AssertProblem(t, err, kind, code, strconv.Itoa(status)+": Its own words")
		assert.Equal(t, []hostapitest.Request{{Line: "POST host.example.test/things", Authorization: "Bearer key"}},
			w.TakeRequests(""))
	}
}

func TestACredentialGoesToItsOwnHostAlone(t *testing.T) {
	w := newWorld(t, hostapi.Product{})
	for _, to := range []string{
		"https://other.example.test/things", "http://host.example.test/things", "https://host.example.test:8443/things",
	} {
		_, err := w.post(t.Context(), to)
		assert.ErrorContains(t, err, "is for https://host.example.test alone")
	}
	assert.Empty(t, w.TakeRequests(""))
}

func TestADownloadIsBoundedAndItsAddressIsNeverQuoted(t *testing.T) {
	w := newWorld(t, hostapi.Product{})
	w.Inject(hostapitest.Fault{Answer: hostapitest.OK(make([]byte, archive.MaxDownloadSize+1))})
	_, err := w.endpoint.Download(t.Context(), &url.URL{Scheme: "https", Host: "files.example.test"})
	hostapitest.AssertProblem(t, w.endpoint.Explain(err, "", ""), problem.TooLarge, "archive_too_large", "256 MiB")

	err = w.endpoint.Explain(&url.Error{Op: "Get", URL: address + "?token=proof", Err: errors.New("reset")}, "", "")
	hostapitest.AssertProblem(t, err, problem.Upstream, "git_host_failed", "reset")
	assert.NotContains(t, err.Error(), "proof")
}

func TestACachedClientIsUsedUntilItsConnectionIsRotatedOrIdle(t *testing.T) {
	fixture := hostapitest.NewFixture()
	started := 0
	clients := hostapi.NewClientCache(fixture.Config(nil), connection.GitHub, func(connection.Credential) (int, error) {
		started++
		return started, nil
	})
	open := func(name string) int {
		client, err := clients.Open(t.Context(), hostapitest.Tenant, name)
		require.NoError(t, err)
		return client
	}
	fixture.Connect("one", connection.GitHub, connection.Material{})
	fixture.Connect("two", connection.GitHub, connection.Material{})
	assert.Equal(t, []int{1, 2, 1}, []int{open("one"), open("two"), open("one")})

	fixture.Clock.Advance(3 * time.Hour)
	fixture.Connect("one", connection.GitHub, connection.Material{})
	assert.Equal(t, []int{3, 4}, []int{open("one"), open("two")}, "one was rotated, and two forgotten")

	fixture.Connect("cloud", connection.Azure, connection.Material{})
	_, err := clients.Open(t.Context(), hostapitest.Tenant, "cloud")
	hostapitest.AssertProblem(t, err, problem.Invalid, "invalid_input", "name one of kind github")
}
