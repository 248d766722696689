package registry_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/vault/vaulttest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/keyring"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/module/moduletest"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/server/registry"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const acme = "acme"

var owner = moduletest.Owner(acme, "owner")

// callers holds the API's callers by their tokens.
var callers = map[string]access.Caller{
	"member":   {Identity: access.Identity{Tenant: acme, Subject: "member", Roles: []access.Role{access.Viewer}}},
	"roleless": {Identity: access.Identity{Tenant: acme, Subject: "roleless"}},
	"outsider": moduletest.Owner("other", "outsider"),
}

type files = map[string]string

type fixture struct {
	*moduletest.Library
	t        *testing.T
	clock    *testenv.Clock
	store    store.Store
	modules  *module.Service
	registry *registry.Registry
	server   *httptest.Server
}

func newFixture(t *testing.T, listen func(http.Handler) *httptest.Server) fixture {
	mux := http.NewServeMux()
	f := fixture{t: t, clock: testenv.NewClock(), store: storetest.New(t), server: listen(mux)}
	t.Cleanup(f.server.Close)
	ledger := evidence.NewLedger(f.store.Table, f.clock.Now)
	f.modules = module.NewService(ledger, f.store.Blobs, moduletest.Host(), nil,
		tenant.NewService(ledger, moduletest.Engines(t)), nil)
	f.Library = moduletest.NewLibrary(t, f.modules, acme)
	f.registry = registry.New(registry.Config{
		URL: f.server.URL + "/", Modules: f.modules, Now: f.clock.Now,
		Keys: keyring.New(ledger, vaulttest.New(t, f.store.Blobs)),
		Caller: func(_ context.Context, bearer string) (access.Caller, error) {
			if caller, known := callers[bearer]; known {
				return caller, nil
			}
			return access.Caller{}, problem.New(problem.Unauthenticated, "unauthenticated", "Sign in.")
		},
		WriteError: func(w http.ResponseWriter, r *http.Request, err error) {
			shown := problem.Shown(r.Context(), err)
			http.Error(w, shown.Detail, int(shown.Kind))
		},
	})
	f.registry.Mount(mux)
	return f
}

// stock gives the module "network" a version in each status.
func (f fixture) stock() {
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		f.Publish("network", version, files{"main.tf": "# " + version})
	}
	for _, version := range []string{"1.3.0", "1.4.0"} {
		f.Add("network", version, files{"main.tf": "# " + version})
	}
	_, err := f.modules.Deprecate(f.t.Context(), owner, "network", "1.1.0", "")
	require.NoError(f.t, err)
	f.revoke("1.0.0")
	f.revoke("1.3.0")
}

func (f fixture) revoke(version string) {
	_, err := f.modules.Revoke(f.t.Context(), owner, "network", version, "")
	require.NoError(f.t, err)
}

type answer struct {
	status   int
	body     []byte
	location string
}

// get asks for a URL of the server, or for a path below a namespace of the registry.
func (f fixture) get(token, target string) answer {
	if !strings.HasPrefix(target, f.server.URL) {
		target = f.server.URL + "/api/registry/modules/library/" + target
	}
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, target, nil)
	require.NoError(f.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := f.server.Client().Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return answer{status: response.StatusCode, body: body, location: response.Header.Get("X-Terraform-Get")}
}

func (f fixture) versions(token string) (numbers []string) {
	var listed struct {
		Modules []struct{ Versions []struct{ Version string } }
	}
	require.NoError(f.t, json.Unmarshal(f.get(token, "network/any/versions").body, &listed))
	for _, v := range listed.Modules[0].Versions {
		numbers = append(numbers, v.Version)
	}
	return numbers
}

// link returns where a member is sent for a version of "network".
func (f fixture) link(version string) string {
	got := f.get("member", "network/any/"+version+"/download")
	require.Equal(f.t, http.StatusNoContent, got.status, "%s", got.body)
	return got.location
}
