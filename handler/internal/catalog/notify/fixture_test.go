package notify_test

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/staging"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	tenant = "acme"
	// canary is the secret part of every URL.
	canary = "CANARY-token"
)

var (
	admin = access.Caller{Identity: access.Identity{
		Tenant: tenant, Subject: "a", Name: "admin", Roles: []access.Role{access.Admin},
	}}
	signingSecret = "whsec_" + base64.StdEncoding.EncodeToString([]byte("thirty-two bytes of signing key."))
	blocked       = notify.Message{
		ID: "billing/42/blocked", Event: notify.Blocked, Deployment: "billing", Environment: "prod", Operation: 42,
		Title: "A guardrail blocked the plan", Text: "Port 22 is open.", URL: "https://plangate.example/ui/billing/42",
	}
)

type received struct {
	path   string
	header http.Header
	body   []byte
}

// fixture is a service on real storage, with a receiver on loopback.
type fixture struct {
	*notify.Service
	t      *testing.T
	clock  *testenv.Clock
	ledger *evidence.Ledger
	queue  *tasks.Queue
	vault  *countingVault
	server *httptest.Server

	mu       sync.Mutex
	answer   http.HandlerFunc
	requests []received
}

type countingVault struct {
	secret.Vault
	live sync.Map
}

func (v *countingVault) Put(ctx context.Context, tenant, id string, value secret.Value) (secret.Ref, error) {
	ref, err := v.Vault.Put(ctx, tenant, id, value)
	v.live.Store(ref, true)
	return ref, err
}

func (v *countingVault) Delete(ctx context.Context, tenant string, ref secret.Ref) error {
	v.live.Delete(ref)
	return v.Vault.Delete(ctx, tenant, ref)
}

func (v *countingVault) count() (n int) {
	for range v.live.Range {
		n++
	}
	return n
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	s := storetest.New(t)
	vault, err := local.New(s.Blobs, make([]byte, 32))
	require.NoError(t, err)
	f := &fixture{t: t, clock: testenv.NewClock(), queue: tasks.NewQueue(s.Table), vault: &countingVault{Vault: vault}}
	f.ledger = evidence.NewLedger(s.Table, f.clock.Now)
	f.answerWith(http.StatusAccepted, "")
	f.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		f.mu.Lock()
		f.requests = append(f.requests, received{r.URL.Path, r.Header, body})
		answer := f.answer
		f.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(f.server.Close)
	f.restart("127.0.0.1")
	return f
}

func (f *fixture) restart(hosts ...string) {
	f.Service = notify.NewService(f.ledger, f.vault, f.queue, hosts, f.server.Client().Transport)
}

func (f *fixture) answerBy(handler http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answer = handler
}

func (f *fixture) answerWith(status int, body string, header ...string) {
	f.answerBy(func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func (f *fixture) received() []received {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

func (f *fixture) request(name string, kind notify.Kind) notify.New {
	request := notify.New{Name: name, Kind: kind}
	request.URL, request.Events = secret.New(f.server.URL+"/"+name+"/"+canary), []notify.Event{notify.Blocked}
	if kind == notify.Webhook {
		request.SigningSecret = secret.New(signingSecret)
	}
	return request
}

func (f *fixture) create(request notify.New) notify.Channel {
	f.t.Helper()
	channel, err := f.Create(f.t.Context(), admin, request)
	require.NoError(f.t, err)
	return channel
}

func (f *fixture) announce(m notify.Message) {
	f.t.Helper()
	require.NoError(f.t, f.Announce(f.t.Context(), tenant, m))
}

// wait moves the clock on, runs the timer, and returns how many deliveries were due.
func (f *fixture) wait(d time.Duration) int {
	f.t.Helper()
	f.clock.Advance(d)
	var deliveries atomic.Int64
	_, err := f.queue.Run(f.t.Context(), f.clock.Now(), map[string]tasks.Handler{
		staging.EraseTask: staging.New(f.ledger, f.vault).Erase,
		notify.TaskKind: func(ctx context.Context, task tasks.Task) (time.Time, error) {
			deliveries.Add(1)
			return f.Deliver(ctx, task)
		},
	})
	require.NoError(f.t, err)
	return int(deliveries.Load())
}

func (f *fixture) latest() notify.Delivery {
	f.t.Helper()
	channel, err := f.Get(f.t.Context(), admin, "ops")
	require.NoError(f.t, err)
	require.NotNil(f.t, channel.LatestDelivery)
	return *channel.LatestDelivery
}

// stored returns the text of the catalog's rows under a prefix.
func (f *fixture) stored(prefix string) string {
	f.t.Helper()
	rows, err := f.ledger.Table().List(f.t.Context(), catalog.Partition(tenant), store.Range{Prefix: prefix})
	require.NoError(f.t, err)
	var all strings.Builder
	for _, row := range rows {
		all.Write(row.Data)
	}
	return all.String()
}
