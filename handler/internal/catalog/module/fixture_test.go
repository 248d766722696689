package module_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/vault/vaulttest"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/module/moduletest"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	acme     = "acme"
	lockFile = ".terraform.lock.hcl"
)

var (
	tofu      = protocol.Engine{Name: protocol.OpenTofu, Version: "1.11.5"}
	terraform = protocol.Engine{Name: protocol.Terraform, Version: "1.15.8"}

	owner  = moduletest.Owner(acme, "owner")
	second = moduletest.Owner(acme, "second")
	admin  = access.Caller{Identity: access.Identity{Tenant: acme, Subject: "admin", Roles: []access.Role{access.Admin}}}
)

type files = map[string]string

type fixture struct {
	*module.Service
	*moduletest.Library
	t           *testing.T
	store       store.Store
	tenants     *tenant.Service
	connections *connection.Service
	runners     *dispatch.Service
	resolver    *resolver
}

// resolver records jobs, which the test then finishes in place of a runner.
type resolver struct {
	jobs []module.ResolveJob
	err  error
}

func (r *resolver) StartResolution(_ context.Context, _ string, job module.ResolveJob) (dispatch.Run, error) {
	r.jobs = append(r.jobs, job)
	return dispatch.Run{ID: fmt.Sprint("run-", len(r.jobs))}, r.err
}

// anyPlatform confirms every runner.
type anyPlatform struct{ dispatch.Platform }

func (anyPlatform) Prepare(context.Context, string, *dispatch.Definition) error { return nil }

func newFixture(t *testing.T, engines ...protocol.Engine) fixture {
	t.Helper()
	if len(engines) == 0 {
		engines = []protocol.Engine{tofu}
	}
	f := fixture{t: t, store: storetest.New(t)}
	ledger := evidence.NewLedger(f.store.Table, testenv.NewClock().Now)
	f.tenants = tenant.NewService(ledger, engines)
	f.connections = connection.NewService(ledger, vaulttest.New(t, f.store.Blobs), nil, nil)
	f.runners = dispatch.NewService(ledger, map[dispatch.Kind]dispatch.Platform{dispatch.Local: anyPlatform{}}, nil)
	f.Service = module.NewService(ledger, f.store.Blobs, moduletest.Host(), f.connections, f.tenants, f.runners)
	f.resolver = &resolver{}
	f.Resolver, f.Address = f.resolver, address
	f.Library = moduletest.NewLibrary(t, f.Service, acme)
	return f
}

func (f fixture) register(name string, repo *testenv.Repo, path string) {
	f.t.Helper()
	origin := module.Origin{Repository: source.Repository{URL: repo.Dir}, Path: path}
	_, err := f.Register(f.t.Context(), owner, module.New{Name: name, Origin: origin})
	require.NoError(f.t, err)
}

func (f fixture) add(name string, request module.NewVersion) module.Version {
	f.t.Helper()
	v, err := f.AddVersion(f.t.Context(), owner, name, request)
	require.NoError(f.t, err)
	return v
}

func address(name string) string { return "plangate.test/library/" + name + "/any" }

func (f fixture) addRunner(name string, usableBy access.Principal) {
	f.t.Helper()
	_, err := f.runners.Create(f.t.Context(), admin, dispatch.New{
		Name: name, Definition: dispatch.Definition{Kind: dispatch.Local, UsableBy: access.Audience{usableBy}},
	})
	require.NoError(f.t, err)
}

// finish ends the nth job, counting from 1, and returns its version.
func (f fixture) finish(n int, resolved resolution.Resolution, failure string) module.Version {
	f.t.Helper()
	require.GreaterOrEqual(f.t, len(f.resolver.jobs), n)
	job, run := f.resolver.jobs[n-1], dispatch.Run{ID: fmt.Sprint("run-", n)}
	pin := module.Pin{Module: job.Module, Version: job.Version}
	require.NoError(f.t, f.FinishResolution(f.t.Context(), acme, pin, job.Resolution.Number, run, resolved, failure))
	v, err := f.GetVersion(f.t.Context(), owner, job.Module, job.Version)
	require.NoError(f.t, err)
	return v
}

func (f fixture) connect(name string, usableBy access.Principal) {
	f.t.Helper()
	_, err := f.connections.Create(f.t.Context(), admin, connection.New{
		Name: name, Kind: connection.Env, Policy: connection.Policy{UsableBy: access.Audience{usableBy}},
		Material: connection.Material{Secrets: map[string]secret.Value{"API_TOKEN": secret.New("not-a-real-token")}},
	})
	require.NoError(f.t, err)
}

func (f fixture) requireSecondApprover() {
	f.t.Helper()
	_, err := f.tenants.Update(f.t.Context(), admin, catalog.AnyEdition,
		func(r *tenant.Rules) { r.SeparateModuleApprover = true })
	require.NoError(f.t, err)
}

// actions returns the tenant's evidence as "action subject by actor".
func (f fixture) actions() []string {
	f.t.Helper()
	page, err := evidence.NewLedger(f.store.Table, nil).
		Entries(f.t.Context(), catalog.Partition(admin.Tenant), store.Paging{}, nil)
	require.NoError(f.t, err)
	return store.MapPage(page, func(e evidence.Entry) string {
		return e.Action + " " + e.Subject + " by " + e.Actor.ID
	}).Items
}

// lock returns a lock file's entry for one of HashiCorp's providers.
func lock(engine protocol.Engine, provider, version, hashes string) string {
	return fmt.Sprintf("provider \"%s/hashicorp/%s\" {\nversion = %q\nhashes = [%s]\n}\n",
		engine.Registry(), provider, version, hashes)
}

func requires(provider, constraint string) string {
	return fmt.Sprintf("terraform {\nrequired_providers { %s = { version = %q } }\n}\n", provider, constraint)
}
