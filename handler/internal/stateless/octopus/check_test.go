package octopus

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/stateless/octopustest"
)

func headers(server, key, authorization string) http.Header {
	header := http.Header{}
	header.Set("X-Octopus-Url", server)
	header.Set("X-Octopus-ApiKey", key)
	header.Set("Authorization", authorization)
	return header
}

func TestOnlyListedHostsAreAllowedAndPlainHTTPOnlyOnLoopback(t *testing.T) {
	hosts, err := ParseHosts(" *.Octopus.app, octopus.example.com,, [::1],127.0.0.1")
	require.NoError(t, err)
	// Without validation nothing is contacted, and the list still applies.
	checker := Checker{Hosts: hosts, SkipValidation: true}
	for server, code := range map[string]string{
		"https://a.octopus.app":                   "",
		"HTTPS://A.b.OCTOPUS.app:8443/octopus/":   "",
		"https://octopus.example.com":             "",
		"http://127.0.0.1:8080":                   "",
		"http://[::1]:8080":                       "",
		"http://a.octopus.app":                    "plain_http",
		"https://octopus.app":                     "host_not_allowed",
		"https://evil-octopus.app":                "host_not_allowed",
		"https://a.octopus.app.invalid":           "host_not_allowed",
		"https://a.octopus.example.com":           "host_not_allowed",
		"https://other.invalid/.octopus.app":      "host_not_allowed",
		"http://localhost":                        "host_not_allowed",
		"https://a.octopus.app@other.invalid":     "invalid_server",
		"https://user:hunter2@a.octopus.app":      "invalid_server",
		"https://other.invalid#.octopus.app":      "invalid_server",
		"https://a.octopus.app?":                  "invalid_server",
		`https://other.invalid\.octopus.app`:      "invalid_server",
		"https://[::1%25.octopus.app]":            "invalid_server",
		"https://\u212Aelvin.octopus.app\u3002io": "invalid_server",
		"https://.octopus.app":                    "invalid_server",
		"ftp://a.octopus.app":                     "invalid_server",
		"a.octopus.app":                           "invalid_server",
	} {
		_, err := checker.Identify(t.Context(), headers(server, "key", ""))
		assert.Equal(t, code, problem.Code(err), server)
		assert.NotContains(t, fmt.Sprint(err), "hunter2")
	}
}

func TestAFaultyHostListIsRefused(t *testing.T) {
	for _, list := range []string{",", "https://a.example", "a.example:443", "*a.example", "a.*.example", "a b"} {
		_, err := ParseHosts(list)
		assert.Error(t, err, list)
	}
}

func TestAServerIsTheSameHoweverItIsSpelled(t *testing.T) {
	server, err := parseServer("https://A.octopus.app:443/")
	require.NoError(t, err)
	assert.Equal(t, "https://a.octopus.app", server.String())
	assert.True(t, server.Is("https://a.octopus.app"))
	assert.False(t, server.Is("https://a.octopus.app:8443"))
	assert.False(t, server.Is("https://a.octopus.app/other"))
}

var loopback = Checker{Hosts: Hosts{"127.0.0.1"}}

func TestTheServerSaysWhoIsCallingAndATokenWins(t *testing.T) {
	url := octopustest.NewServer(t).URL
	for _, c := range []struct{ key, authorization, user, code string }{
		{key: octopustest.OtherUserKey, user: "Users-2"},
		{key: octopustest.OtherUserKey, authorization: "Bearer ", user: "Users-2"},
		{key: octopustest.OtherUserKey, authorization: "bearer  " + octopustest.Token, user: "Users-1"},
		{key: octopustest.APIKey, authorization: "Bearer expired", code: "credential_refused"},
		{key: "API-REVOKED", code: "credential_refused"},
		{key: "two words", code: "no_credential"},
		{authorization: "Basic YTpi", code: "no_credential"},
	} {
		caller, err := loopback.Identify(t.Context(), headers(url, c.key, c.authorization))
		assert.Equal(t, c.code, problem.Code(err), c)
		assert.Equal(t, c.user, caller.User, c)
		assert.NotContains(t, fmt.Sprintf("%+v", caller), "API-")
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnAnswerThatNamesNoUserIsRefused(t *testing.T) {
	for code, handler := range map[string]http.HandlerFunc{
		"no_user":             func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>Sign in") },
		"octopus_failed":      http.RedirectHandler("/api/users/me", http.StatusFound).ServeHTTP,
		"octopus_unreachable": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		_, err := loopback.Identify(t.Context(), headers(serve(t, handler), octopustest.APIKey, ""))
		assert.Equal(t, code, problem.Code(err))
	}
}

func TestARedirectIsFollowedOnlyToAListedHost(t *testing.T) {
	target := octopustest.NewServer(t)
	redirectTo := func(url string) http.Header {
		redirect := http.RedirectHandler(url+"/api/users/me", http.StatusFound)
		return headers(serve(t, redirect.ServeHTTP), octopustest.APIKey, "")
	}
	caller, err := loopback.Identify(t.Context(), redirectTo(target.URL))
	require.NoError(t, err)
	assert.Equal(t, "Users-1", caller.User)

	target.Intercept(func(http.ResponseWriter, *http.Request, string) bool {
		return assert.Fail(t, "the key reached a host that is not listed")
	})
	_, err = loopback.Identify(t.Context(), redirectTo(strings.Replace(target.URL, "127.0.0.1", "localhost", 1)))
	assert.Equal(t, "redirect_not_allowed", problem.Code(err))
}

func TestWithoutValidationCallersAreStillToldApart(t *testing.T) {
	user := func(key, authorization string) string {
		checker := Checker{Hosts: Hosts{"*"}, SkipValidation: true}
		caller, err := checker.Identify(t.Context(), headers("https://octopus.invalid", key, authorization))
		require.NoError(t, err)
		return caller.User
	}
	token := func(claims string) string {
		encode := base64.RawURLEncoding.EncodeToString
		return "Bearer " + encode([]byte(`{"alg":"PS256"}`)) + "." + encode([]byte(claims)) + ".c2ln"
	}
	assert.NotEqual(t, user("one", ""), user("two", ""))
	assert.NotEqual(t, user("", token(`{"sub":"a"}`)), user("", token(`{"sub":"b"}`)))
	assert.Equal(t, user("", token(`{"sub":"a","exp":1}`)), user("", token(`{"sub":"a","exp":2}`)))
}

func TestTheRouterIsUsedForPrivateServersUnlessBypassed(t *testing.T) {
	router := Router{Host: "router.invalid", Bypass: []string{"near.invalid"}}
	for host, carried := range map[string][2]bool{
		"private.invalid":   {true, true},
		"near.invalid":      {false, false},
		"a.octopus.app":     {false, true},
		"a.testoctopus.com": {false, true},
		"localhost":         {false, true},
	} {
		forced := router
		forced.Force = true
		assert.Equal(t, carried[0], router.routes(host), host)
		assert.Equal(t, carried[1], forced.routes(host), host)
		assert.False(t, Router{}.routes(host))
	}
}

func TestTheCheckAndTheProviderTakeTheSameRoute(t *testing.T) {
	direct := octopustest.NewServer(t)
	var seen http.Header
	router := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen = r.Header
		direct.ServeHTTP(w, r)
	}))
	defer router.Close()
	checker := Checker{
		Hosts:     Hosts{"127.0.0.1"},
		Router:    Router{Host: router.Listener.Addr().String(), Key: secret.New("router-key")},
		Transport: router.Client().Transport,
	}

	caller, err := checker.Identify(t.Context(), headers(direct.URL, octopustest.APIKey, ""))
	require.NoError(t, err)
	assert.Nil(t, seen)
	assert.NotContains(t, strings.Join(caller.Environment(), " "), "REDIRECTION_")

	checker.Router.Force = true
	caller, err = checker.Identify(t.Context(), headers(direct.URL, octopustest.APIKey, ""))
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1", seen.Get("X_REDIRECTION_UPSTREAM_HOST"))
	assert.Equal(t, "router-key", seen.Get("X_REDIRECTION_SERVICE_API_KEY"))
	assert.ElementsMatch(t, []string{
		"OCTOPUS_URL=" + direct.URL, "OCTOPUS_API_KEY=" + octopustest.APIKey, "OCTOPUS_ACCESS_TOKEN=",
		"REDIRECTION_SERVICE_ENABLED=true", "REDIRECTION_HOST=" + checker.Router.Host,
		"REDIRECTION_SERVICE_API_KEY=router-key", "REDIRECTION_FORCE=true",
	}, caller.Environment())
}
