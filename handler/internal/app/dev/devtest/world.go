// Package devtest runs the whole service in a test, behind real HTTP, and plays its users and runners.
package devtest

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app"
	"github.com/plangate/plangate/handler/internal/app/dev"
	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// A test that fails shows what went wrong in the service, and not every request that went right.
func init() { slog.SetLogLoggerLevel(slog.LevelWarn) }

// Options shape a world. The zero value has the embedded store, and runners that the test plays.
type Options struct {
	// Engine, if set, makes runs real: plangate runner as a child process, with this engine.
	Engine string
	// Program is run in place of the built plangate.
	Program string
	// RunnerEnv is added to the environment of real runs, and wins.
	RunnerEnv []string
	// Dir is the data directory, which is a new one if this is empty.
	Dir   string
	Store store.Store
	// Settings are further environment variables of the service.
	Settings map[string]string
	// Transport carries the service's outgoing calls. Without one they all fail.
	Transport http.RoundTripper
	// Front, if set, stands between the service and its callers.
	Front func(service http.Handler) http.Handler
	// FollowUpsInBackground runs the tasks that follow a request as `plangate serve` does, and not before its answer ends.
	FollowUpsInBackground bool
	// Clock stands still at the real time of the world's start unless one is given.
	Clock *testenv.Clock
}

// World is a service in dev mode with a clock of its own.
type World struct {
	T       testing.TB
	URL     string
	Dir     string
	Clock   *testenv.Clock
	Service *dev.Service
	// Store is the service's store.
	Store store.Store

	// DropFollowUps makes every request end as if its instance died just after answering.
	DropFollowUps atomic.Bool

	writes     atomic.Int64
	dispatched chan *Runner
	// callbacks has a channel for each runner's call that is being answered. It is closed when the call ends.
	callbacks sync.Map
}

// New starts a world, which ends with the test.
func New(t testing.TB, o Options) *World {
	t.Helper()
	w := &World{
		T:          t,
		Dir:        cmp.Or(o.Dir, t.TempDir()),
		Clock:      o.Clock,
		Store:      o.Store,
		dispatched: make(chan *Runner, 1000),
	}
	if w.Clock == nil {
		w.Clock = testenv.NewClock()
	}
	if w.Store.Table == nil {
		w.Store = storetest.New(t)
	}
	if o.Transport == nil {
		o.Transport = NoNetwork(t)
	}
	variables := map[string]string{
		"PLANGATE_DEV_TOKEN": "test-token", "PLANGATE_ENGINE": o.Engine,
		"PLANGATE_OPENTOFU_VERSION":  testenv.Version(t, "tofu"),
		"PLANGATE_TERRAFORM_VERSION": testenv.Version(t, "terraform"),
	}
	devSettings, err := settings.ReadDev(func(name string) string { return cmp.Or(o.Settings[name], variables[name]) },
		"127.0.0.1:0")
	require.NoError(t, err)

	server := httptest.NewUnstartedServer(nil)
	w.URL = "http://" + server.Listener.Addr().String()
	launch := w.played
	if o.Engine != "" {
		launch = dev.ChildProcess(cmp.Or(o.Program, testenv.Binary(t)), append(RunnerEnv(t), o.RunnerEnv...))
	}
	outside := app.Outside{Now: w.Clock.Now, Transport: outsideTransactions{t, o.Transport}}
	if !o.FollowUpsInBackground {
		outside.AfterRequest = w.afterRequest
	}
	w.Service, err = dev.New(t.Context(), dev.Options{
		Dev: devSettings, URL: w.URL, Dir: w.Dir, Launch: launch,
		Store:   store.Intercept(w.Store, w.count),
		Outside: outside,
	})
	require.NoError(t, err)
	server.Config.Handler = w.trackingCallbacks(w.Service.Handler())
	if o.Front != nil {
		server.Config.Handler = o.Front(server.Config.Handler)
	}
	server.Start()
	t.Cleanup(func() { assert.NoError(t, w.Service.Close()) })
	t.Cleanup(server.Close)
	t.Cleanup(w.Service.StopRunners)
	return w
}

// RunnerEnv returns the environment in which a runner finds both engines and only the offline providers.
func RunnerEnv(t testing.TB) []string {
	t.Helper()
	engines := testenv.Engines(t)
	return append(testenv.EngineEnv(t), "PATH="+os.Getenv("PATH"),
		"PLANGATE_OPENTOFU_PATH="+engines[0].Path, "PLANGATE_TERRAFORM_PATH="+engines[1].Path)
}

// Engines lists the names of both engines.
func Engines() []string { return []string{protocol.OpenTofu, protocol.Terraform} }

// Client returns a client for one of dev mode's identities.
func (w *World) Client(identity string) client.Client {
	w.T.Helper()
	var token secret.Value
	for _, login := range w.Service.Identities.List() {
		if login.Identity.Subject == identity {
			token = login.Token
		}
	}
	require.False(w.T, token.IsZero(), "dev mode has no identity %q", identity)
	return client.Client{URL: w.URL, Token: token}
}

// Pass lets time go by, and runs the timers.
func (w *World) Pass(d time.Duration) {
	w.T.Helper()
	w.Clock.Advance(d)
	require.NoError(w.T, w.Service.Tick(w.T.Context()))
}

// AtOnce runs a request's follow-ups before its answer is complete, so that a test sees their effects at once. It is
// for [app.Outside.AfterRequest].
func AtOnce(work func()) { work() }

func (w *World) afterRequest(work func()) {
	if !w.DropFollowUps.Load() {
		AtOnce(work)
	}
}

func (w *World) trackingCallbacks(service http.Handler) http.Handler {
	return http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		if r.Header.Get(protocol.NonceHeader) != "" {
			ended := make(chan struct{})
			w.callbacks.Store(r, ended)
			defer close(ended)
			defer w.callbacks.Delete(r)
		}
		service.ServeHTTP(response, r)
	})
}

// awaitCallbacks waits for the runners' calls that are being answered now, and so for their follow-ups.
func (w *World) awaitCallbacks(ctx context.Context) {
	for _, value := range w.callbacks.Range {
		ended, _ := value.(chan struct{})
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// Overwrite replaces a stored row behind the service's back, and makes the service read it again.
func (w *World) Overwrite(partition, key string, data []byte) {
	w.T.Helper()
	row := store.Write{Action: store.Upsert, Row: store.Row{Key: key, Data: data}}
	require.NoError(w.T, storetest.Commit(w.T.Context(), w.Store.Table, partition, row))
	head, err := w.Store.Table.Get(w.T.Context(), partition, "chain")
	require.NoError(w.T, err)
	sameHead := store.Write{Action: store.Upsert, Row: head}
	require.NoError(w.T, storetest.Commit(w.T.Context(), w.Store.Table, partition, sameHead))
}

// Unchanged fails the test if anything is written to the store while do runs.
func (w *World) Unchanged(do func()) {
	w.T.Helper()
	before := w.writes.Load()
	do()
	assert.Equal(w.T, before, w.writes.Load(), "writes to the store")
}

func (w *World) count(_ context.Context, call store.Call, do func() error) error {
	if strings.HasPrefix(call.Name, "blob.") && strings.Contains(call.Place, "/secrets/") {
		refuseInTransaction(w.T, "the vault")
	}
	// The note of a sign-in is made before the request is looked at.
	isSignIn := len(call.Writes) > 0 && len(call.Writes) <= 3 && strings.HasPrefix(call.Writes[0].Key, "user|")
	if call.Changes && !isSignIn {
		w.writes.Add(1)
	}
	return do()
}

// NoNetwork returns a transport that fails the test if it is used.
func NoNetwork(t testing.TB) http.RoundTripper { return noNetwork{t} }

type noNetwork struct{ t testing.TB }

func (n noNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	n.t.Errorf("the service called %s, and this test gave it no transport", r.URL.Host)
	return nil, io.ErrClosedPipe
}

// outsideTransactions checks each call to an outside system with refuseInTransaction.
type outsideTransactions struct {
	t    testing.TB
	next http.RoundTripper
}

func (o outsideTransactions) RoundTrip(r *http.Request) (*http.Response, error) {
	refuseInTransaction(o.t, r.URL.Host)
	return o.next.RoundTrip(r)
}

// refuseInTransaction fails the test if the service is calling an outside system from the change of a transaction.
func refuseInTransaction(t testing.TB, system string) {
	// A test may play another instance from inside one of this instance's calls to the store.
	stack, _, _ := strings.Cut(string(debug.Stack()), "/store.interceptedTable.")
	if strings.Contains(stack, "/evidence.(*Ledger).attempt(") || strings.Contains(stack, "/store.Transact.func") {
		t.Errorf("the service called %s inside a transaction:\n%s", system, stack)
	}
}
