package stateless

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/stateless/octopustest"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	oneGroup  = `resource "octopusdeploy_project_group" "a" { name = "Alpha" }`
	oneLookup = `data "octopusdeploy_project_groups" "a" { partial_name = "Alpha" }`
	// waitTimeout limits a wait for something that is certain to happen.
	waitTimeout = time.Minute
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

// world is a service with a real engine, and the Octopus server that it works for.
type world struct {
	client
	octopus *octopustest.Server
	service *Service
	store   store.Store
	clock   *testenv.Clock
	log     *logBuffer
}

func newWorld(t testing.TB, settings env) *world {
	t.Helper()
	return newWorldOn(t, storetest.New(t), settings)
}

func newWorldOn(t testing.TB, s store.Store, settings env) *world {
	t.Helper()
	w := world{octopus: octopustest.NewServer(t), store: s, clock: testenv.NewClock()}
	return w.instance(t, settings)
}

// instance starts another service on the same store.
func (w world) instance(t testing.TB, overrides env) *world {
	t.Helper()
	values := env{envEngine: testenv.Tool(t, "tofu"), envMirror: octopustest.Mirror(t), envHosts: "127.0.0.1"}
	maps.Copy(values, overrides)
	settings, enabled, faults := ParseSettings(values.get)
	require.True(t, enabled)
	require.Empty(t, faults)
	var err error
	w.service, err = New(t.Context(), settings, w.store, tasks.NewQueue(w.store.Table), w.clock.Now)
	require.NoError(t, err)
	w.log = &logBuffer{}
	w.service.log = slog.New(slog.NewTextHandler(w.log, nil))
	listener := httptest.NewServer(w.service.Handler())
	t.Cleanup(func() {
		assert.NoError(t, w.service.Close())
		listener.Close()
	})
	w.client = newClient(t, listener.URL, w.octopus)
	return &w
}

func (w *world) cleanUp() int {
	w.t.Helper()
	handlers := map[string]tasks.Handler{TaskCleanup: w.service.Cleanup}
	count, err := tasks.NewQueue(w.store.Table).Run(w.t.Context(), w.clock.Now(), handlers)
	require.NoError(w.t, err)
	return count
}

// hold keeps the provider's calls whose path or body contains text waiting until release is called.
func (w *world) hold(text string) (arrived <-chan struct{}, release func()) {
	arrivals, gate := make(chan struct{}, 100), make(chan struct{})
	w.octopus.Intercept(func(_ http.ResponseWriter, r *http.Request, body string) bool {
		if strings.Contains(r.URL.String()+body, text) {
			arrivals <- struct{}{}
			<-gate
		}
		return false
	})
	release = sync.OnceFunc(func() { close(gate) })
	w.t.Cleanup(release)
	return arrivals, release
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(waitTimeout):
		require.FailNow(t, "nothing arrived")
		panic("unreachable")
	}
}

func inBackground(call func() reply) <-chan reply {
	done := make(chan reply, 1)
	go func() { done <- call() }()
	return done
}

// client sends what SpaceBuilder's clients send: no id and no content type.
type client struct {
	t      testing.TB
	ctx    context.Context
	url    string
	header http.Header
}

func newClient(t testing.TB, url string, octopus *octopustest.Server) client {
	c := client{t: t, ctx: t.Context(), url: url, header: http.Header{}}
	return c.with("X-Octopus-Url", octopus.URL).with("X-Octopus-ApiKey", octopustest.APIKey)
}

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c client) cancellable() (client, context.CancelFunc) {
	ctx, cancel := context.WithCancel(c.ctx)
	c.ctx = ctx
	return c, cancel
}

func (c client) plan(configuration string) reply {
	return c.post(PathPlan, typePlan, env{"configuration": configuration, "space_id": "Spaces-7"})
}

func (c client) autoApply(configuration string) reply {
	return c.post(PathAutoApply, typePlan, env{"configuration": configuration, "space_id": "Spaces-7"})
}

func (c client) apply(id string) reply { return c.post(PathApply, typeApply, env{"plan_id": id}) }

func (c client) post(path, kind string, attributes env) reply {
	body, err := json.Marshal(map[string]any{"data": map[string]any{"type": kind, "attributes": attributes}})
	assert.NoError(c.t, err)
	return c.send(http.MethodPost, path, string(body))
}

func (c client) send(method, path, body string) reply {
	r := reply{t: c.t}
	request, err := http.NewRequestWithContext(c.ctx, method, c.url+path, strings.NewReader(body))
	assert.NoError(c.t, err)
	request.Header = c.header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.Detail = err.Error()
		return r
	}
	defer response.Body.Close()
	r.status, r.header = response.StatusCode, response.Header
	assert.NoError(c.t, json.NewDecoder(response.Body).Decode(&r))
	return r
}

type reply struct {
	t      testing.TB
	status int
	header http.Header

	Data                resource
	Title, Code, Detail string
}

func (r reply) created() resource {
	r.t.Helper()
	require.Equal(r.t, http.StatusCreated, r.status, r.Detail)
	return r.Data
}

func (r reply) text(attribute string) string {
	r.t.Helper()
	return fmt.Sprint(r.created().Attributes[attribute])
}

func (r reply) refused(status int, code string, saying ...string) string {
	r.t.Helper()
	assert.Equal(r.t, status, r.status, r.Detail)
	assert.Equal(r.t, code, r.Code, r.Detail)
	assert.NotEmpty(r.t, r.Title)
	for _, text := range saying {
		assert.Contains(r.t, r.Detail, text)
	}
	return r.Detail
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func project(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "project.tf"))
	require.NoError(t, err)
	return string(text)
}

func writeFile(t testing.TB, path, content string, mode os.FileMode) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), mode))
	return path
}

func cliConfig(t testing.TB) string {
	t.Helper()
	return fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", octopustest.Mirror(t))
}
