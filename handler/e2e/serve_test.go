package e2e

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
	"github.com/plangate/plangate/handler/internal/app"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

var vaultKey = base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))

func bearing(t *testing.T, url, token string) devtest.Person {
	return devtest.Person{T: t, Client: client.Client{URL: url, Token: secret.New(token)}}
}

func TestServeListsEveryFaultySettingAtOnce(t *testing.T) {
	t.Parallel()
	command := exec.CommandContext(t.Context(), testenv.Binary(t), "serve")
	command.Env = []string{
		"PLANGATE_URL=ftp://x",
		"PLANGATE_ENGINE=pulumi",
		"PLANGATE_PLAN_RETENTION=soon",
		"PLANGATE_VAULT_KEY=SECRET",
	}
	output, err := command.CombinedOutput()

	exit, ok := errors.AsType[*exec.ExitError](err)
	require.True(t, ok)
	assert.Equal(t, 1, exit.ExitCode())
	for _, name := range strings.Fields(`PLANGATE_URL PLANGATE_ENGINE PLANGATE_PLAN_RETENTION PLANGATE_VAULT_KEY
		AzureWebJobsStorage PLANGATE_ENTRA_TENANTS`) {
		assert.Contains(t, string(output), "- "+name+": ")
	}
	assert.NotContains(t, string(output), "SECRET")
}

func TestDevListensOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	for listen, allowed := range map[string]bool{
		"localhost:1": true, "[::1]:1": true, ":8080": false, "0.0.0.0:8080": false,
	} {
		_, err := settings.ReadDev(func(string) string { return "" }, listen)
		assert.Equal(t, allowed, err == nil, listen)
	}
}

func TestServeOnAzureStorageHasNoShortcutOfDevMode(t *testing.T) {
	t.Parallel()
	issuers := authtest.NewServer(t, time.Now)
	command := exec.CommandContext(t.Context(), testenv.Binary(t), "serve", "--listen", "127.0.0.1:0")
	command.Env = append(serveEnv(issuers), "AzureWebJobsStorage="+testenv.Azurite(t), "PLANGATE_DEV_TOKEN=dev-token")
	admin, stop := startServe(t, command, issuers)
	defer stop()
	url := admin.URL

	admin.Must("POST /environments", object{"name": "prod"})
	admin.Must("POST /connections", object{"name": "cloud", "kind": "env", "secrets": object{"TOKEN": "a-long-token"}})
	assert.True(t, problem.Is(bearing(t, url, "dev-token").Try("GET /me", nil, nil), problem.Unauthenticated))
	admin.Refused("invalid_input", "POST /runners", object{"name": "local", "kind": "local"})
	repo := testenv.NewRepo(t)
	repo.Commit(noteModule)
	for _, local := range []string{repo.Dir, "file://" + repo.Dir} {
		assert.ErrorContains(t, admin.Try("POST /modules", object{"name": "m", "repository": object{"url": local}}, nil),
			"dev")
	}
	for _, call := range []string{"GET /dev/token", "POST /" + app.TimerFunction} {
		method, path, _ := strings.Cut(call, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, url+path, nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusNotFound, response.StatusCode, call)
	}

	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../internal/app").Output()
	require.NoError(t, err)
	assert.NotRegexp(t, `internal/app/(dev|devauth)\n`, string(imports))
}

func TestEntraTokensOfAllowedTenantsGetTheirOwnTenantAndTheirGroupsRoles(t *testing.T) {
	t.Parallel()
	const (
		ours, theirs = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"
		stranger     = "33333333-3333-3333-3333-333333333333"
	)
	entra := authtest.NewServer(t, time.Now)
	variables := map[string]string{
		"PLANGATE_DATA_DIR": t.TempDir(), "PLANGATE_URL": "https://plangate.test", "PLANGATE_VAULT_KEY": vaultKey,
		"PLANGATE_ENTRA_TENANTS": ours + ", " + theirs, "PLANGATE_AUDIENCES": "api://plangate",
	}
	s, err := settings.ReadServe(func(name string) string { return variables[name] }, "127.0.0.1:0")
	require.NoError(t, err)
	service, err := app.Open(t.Context(), s, app.Outside{Transport: entra.Client().Transport})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, service.Close()) })
	server := httptest.NewServer(service.Handler())
	t.Cleanup(server.Close)
	as := func(issuer authtest.Entra, oid string, claims authtest.Claims) devtest.Person {
		return bearing(t, server.URL, issuer.UserToken(oid, "api://plangate", claims))
	}
	isAdmin := authtest.Claims{"roles": []string{"admin"}}

	admin := as(entra.EntraV2(ours), "a", isAdmin)
	admin.Must("POST /environments", object{"name": "prod"})
	member := as(entra.EntraV1(ours), "b", authtest.Claims{"groups": []string{"sales", "ops"}})
	member.Refused("forbidden", "GET /environments/prod", nil)
	admin.Must("POST /grants", object{"principal": "group:ops", "role": "viewer", "scope": object{"kind": "tenant"}})
	member.Must("GET /environments/prod", nil)

	assert.Empty(t,
		devtest.Answer[store.Page[object]](as(entra.EntraV2(theirs), "a", isAdmin), "GET /environments", nil).Items)
	assert.True(t, problem.Is(as(entra.EntraV2(stranger), "a", isAdmin).Try("GET /me", nil, nil), problem.Unauthenticated))
	bearing(t, server.URL, "").Refused("unauthenticated", "GET /me", nil)
}
