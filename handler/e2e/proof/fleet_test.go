// Package proof runs two instances of the service on one store: under faults, under load, and on what earlier
// releases stored.
package proof

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/git"
	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/app"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

type object = devtest.Object

// Every injected fault is logged as an error, which would bury a real failure.
func init() { slog.SetLogLoggerLevel(slog.LevelError + 1) }

// fleet is two instances behind one address, which takes turns between them.
type fleet struct {
	tb        testing.TB
	url       string
	clock     *testenv.Clock
	instances [2]*app.App
	turn      atomic.Int64 // Requests go to the instances in turn.
	ci        *platform
	repo      *testenv.Repo
	// around stands round every storage, vault and dispatch call. The vault is the local one, so its calls are to blobs.
	around atomic.Pointer[store.Interceptor]
}

type requestKey struct{}

func newFleet(tb testing.TB, s store.Store) *fleet {
	f := &fleet{tb: tb, clock: testenv.NewClock(), repo: testenv.NewRepo(tb)}
	f.repo.Commit(map[string]string{"main.tf": "variable \"password\" { sensitive = true }\n"})
	f.repo.Git("tag", "v1.0.0")
	f.ci = &platform{intercept: f.intercept, runs: map[string][]run{}}
	s = store.Intercept(s, f.intercept)
	key := sha256.Sum256([]byte("the tests' vault"))
	vault, err := local.New(s.Blobs, key[:])
	require.NoError(tb, err)
	common, err := settings.ReadDev(func(name string) string {
		return map[string]string{"PLANGATE_NOTIFY_HOSTS": "hooks.example.com"}[name]
	}, "127.0.0.1:0")
	require.NoError(tb, err)

	server := httptest.NewUnstartedServer(nil)
	f.url = "http://" + server.Listener.Addr().String()
	var handlers [2]http.Handler
	for i := range f.instances {
		f.instances[i], err = app.New(tb.Context(), app.Parts{
			Common: common.Common, URL: f.url, Store: s, Vault: vault, Authenticator: people{},
			Outside: app.Outside{Now: f.clock.Now, Transport: devtest.NoNetwork(tb), AfterRequest: devtest.AtOnce},
			Shortcuts: app.Shortcuts{
				Platforms: map[dispatch.Kind]dispatch.Platform{dispatch.Local: f.ci}, StateDir: "/state",
				Sources: func(others source.Host) source.Host { return atHome{git.NewLocal(others), f.repo.Dir} },
			},
		})
		require.NoError(tb, err)
		handlers[i] = f.instances[i].Handler()
	}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := context.WithValue(r.Context(), requestKey{}, new(atomic.Bool))
		handlers[f.turn.Add(1)%2].ServeHTTP(w, r.WithContext(ctx))
	})
	server.Start()
	tb.Cleanup(server.Close)
	return f
}

func (f *fleet) intercept(ctx context.Context, call store.Call, do func() error) error {
	if around := f.around.Load(); around != nil {
		return (*around)(ctx, call, do)
	}
	return do()
}

// tick lets a minute pass, and has both instances run the timers at once.
func (f *fleet) tick() error {
	f.clock.Advance(time.Minute)
	var (
		timers   sync.WaitGroup
		failures [2]error
	)
	for i, instance := range f.instances {
		timers.Go(func() { failures[i] = instance.Tick(f.tb.Context()) })
	}
	timers.Wait()
	return errors.Join(failures[:]...)
}

func (f *fleet) as(tenant, name string) devtest.Person {
	return devtest.Person{T: f.tb, Client: client.Client{URL: f.url, Token: secret.New(tenant + "/" + name)}}
}

// repositoryURL is the address of the fleet's one repository, so that no record holds a path of this machine.
const repositoryURL = "https://git.example.com/modules"

// atHome reads every repository from one directory.
type atHome struct {
	local source.Host
	dir   string
}

func (h atHome) Resolve(ctx context.Context, tenant string, _ source.Repository, ref string) (string, error) {
	return h.local.Resolve(ctx, tenant, source.Repository{URL: h.dir}, ref)
}

func (h atHome) Archive(ctx context.Context, tenant string, _ source.Repository, commit string) (archive.Files, error) {
	return h.local.Archive(ctx, tenant, source.Repository{URL: h.dir}, commit)
}

func (h atHome) Gitlinks(
	ctx context.Context, tenant string, _ source.Repository, commit string,
) (map[string]string, error) {
	return h.local.Gitlinks(ctx, tenant, source.Repository{URL: h.dir}, commit)
}

func (h atHome) Tags(ctx context.Context, tenant string, _ source.Repository) ([]source.Tag, error) {
	return h.local.Tags(ctx, tenant, source.Repository{URL: h.dir})
}

func (h atHome) History(
	ctx context.Context, tenant string, _ source.Repository, span source.Span,
) (source.History, error) {
	return h.local.History(ctx, tenant, source.Repository{URL: h.dir}, span)
}

func (h atHome) Contains(ctx context.Context, tenant string, _ source.Repository, head, commit string) (bool, error) {
	return h.local.Contains(ctx, tenant, source.Repository{URL: h.dir}, head, commit)
}

// people takes TENANT/NAME for a token, and makes everyone an admin.
type people struct{}

func (people) Authenticate(_ context.Context, bearer string) (access.Identity, error) {
	tenant, name, _ := strings.Cut(bearer, "/")
	return access.Identity{Tenant: tenant, Subject: name, Name: name, Roles: []access.Role{access.Admin}}, nil
}

// platform is a CI that keeps its tickets. A run's token is its id.
type platform struct {
	intercept store.Interceptor
	mu        sync.Mutex
	// runs are by handle.
	runs map[string][]run
}

type run struct {
	id     string
	ticket protocol.Ticket
}

func (p *platform) of(handle string) []run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.runs[handle])
}

func (*platform) Prepare(context.Context, string, *dispatch.Definition) error { return nil }

func (p *platform) Dispatch(ctx context.Context, _ dispatch.Target, ticket protocol.Ticket) (dispatch.Run, error) {
	id := store.NewID()
	return dispatch.Run{ID: id}, p.intercept(ctx, store.Call{Name: "ci.dispatch", Changes: true}, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.runs[ticket.Handle] = append(p.runs[ticket.Handle], run{id: id, ticket: ticket})
		return nil
	})
}

func (*platform) Identify(_ context.Context, _ dispatch.Target, token secret.Value, _ string) (dispatch.Run, error) {
	return dispatch.Run{ID: token.Reveal()}, nil
}

// Find sees no run that it is not given the id of, as a CI is slow to list a new one. So a lost answer to a dispatch
// always leads to a second run.
func (p *platform) Find(ctx context.Context, _ dispatch.Target, handle, id string) (dispatch.Run, error) {
	return dispatch.Run{ID: id}, p.intercept(ctx, store.Call{Name: "ci.find"}, func() error {
		if !slices.ContainsFunc(p.of(handle), func(r run) bool { return r.id == id }) {
			return dispatch.ErrNoRun
		}
		return nil
	})
}

func (*platform) Cancel(context.Context, dispatch.Target, string) error { return nil }

func planFor(name string) protocol.PlanReport {
	return protocol.PlanReport{Plan: devtest.Creating(name), SavedPlan: devtest.SavedPlan}
}

func numbered(prefix string, n int) string { return fmt.Sprintf("%s-%05d", prefix, n) }
