package hosttest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	unprefixed = `{"version": "2.0", "customHandler": {"enableProxyingHttpRequest": true},
		"extensions": {"http": {"routePrefix": ""}}}`
	prefixed = `{"version": "2.0", "customHandler": {"enableProxyingHttpRequest": true}}`
	timer    = `{"bindings": [{"name": "t", "type": "timerTrigger", "direction": "in", "schedule": "0 * * * * *"}]}`
)

func httpFunction(route string) string {
	return `{"bindings": [{"type": "httpTrigger", "direction": "in", "authLevel": "anonymous", "route": "` + route +
		`"}, {"type": "http", "direction": "out"}]}`
}

func packageOf(host, folder, function string) fstest.MapFS {
	return fstest.MapFS{"host.json": {Data: []byte(host)}, folder + "/function.json": {Data: []byte(function)}}
}

func hostOf(t *testing.T, root fstest.MapFS, handler http.HandlerFunc) *Host {
	t.Helper()
	loaded, err := load(root)
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	return &Host{app: loaded, handler: &process{url: address, transport: &http.Transport{}}}
}

func TestOnlyDeclaredRoutesArriveAndTheyArriveUnchanged(t *testing.T) {
	for _, c := range []struct {
		host, folder, route, target string
		arrives                     bool
	}{
		{unprefixed, "f", "ui/{*path}", "/ui", true},
		{unprefixed, "f", "ui/{*path}", "/UI/a%2Fb?a=1&a=2", true},
		{unprefixed, "f", "ui/{*path}", "/ui/../tick", true},
		{unprefixed, "f", "ui/{*path}", "/uid", false},
		{unprefixed, "f", "ui/{*path}", "/", false},
		{unprefixed, "f", "ui/{page}", "/ui/a/b", false},
		{unprefixed, "f", "{*path}", "/tick", true},
		{unprefixed, "functions/f", "{*path}", "/tick", false},
		{prefixed, "f", "ui/{*path}", "/ui/", false},
		{prefixed, "f", "ui/{*path}", "/api/ui/", true},
	} {
		arrived := make(chan string, 1)
		h := hostOf(t, packageOf(c.host, c.folder, httpFunction(c.route)),
			func(_ http.ResponseWriter, r *http.Request) {
				arrived <- r.Header.Get("X-Forwarded-Host") + r.RequestURI
			})
		h.serve(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, c.target, nil))
		close(arrived)
		assert.Equal(t, map[bool]string{true: "example.com" + c.target}[c.arrives], <-arrived, c)
	}
}

func TestAPackageThatCouldNotServeIsRefused(t *testing.T) {
	for cause, root := range map[string]fstest.MapFS{
		"conflicts with the host's own": packageOf(unprefixed, "f", httpFunction("administration")),
		"enableProxyingHttpRequest":     packageOf(`{"version": "2.0"}`, "f", timer),
		"neither a timer nor HTTP":      packageOf(unprefixed, "f", `{"bindings": [{"type": "httpTrigger"}]}`),
		"six fields": packageOf(unprefixed, "f",
			`{"bindings": [{"type": "timerTrigger", "direction": "in", "schedule": "every minute"}]}`),
	} {
		_, err := load(root)
		assert.ErrorContains(t, err, cause)
	}
}

func TestATimerHasToAnswerWithAResult(t *testing.T) {
	fire := func(status int, body string) error {
		return hostOf(t, packageOf(unprefixed, "sweep", timer), func(w http.ResponseWriter, r *http.Request) {
			envelope, _ := io.ReadAll(r.Body)
			assert.Equal(t, "POST /sweep", r.Method+" "+r.RequestURI)
			assert.Contains(t, string(envelope), `{"Data":{"t":{"IsPastDue":false`)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}).FireTimers(t.Context())
	}
	assert.NoError(t, fire(http.StatusOK, `{"Outputs":{}}`))
	assert.ErrorContains(t, fire(http.StatusOK, ""), "never finish")
	assert.ErrorContains(t, fire(http.StatusOK, "null"), "never finish")
	assert.ErrorContains(t, fire(http.StatusInternalServerError, `{"Outputs":{}}`), "500")
}
