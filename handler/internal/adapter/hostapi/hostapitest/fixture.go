package hostapitest

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// The tenant and the service URL of a [Fixture].
const (
	Tenant     = "tenant"
	ServiceURL = "https://plangate.example.test"
)

// Fixture is what a git host's client needs when it is tested without the service: connections in memory, and a fake
// clock that advances when the client sleeps.
type Fixture struct {
	Clock *testenv.Clock

	mu          sync.Mutex
	connections map[string]connection.Credential
}

// NewFixture returns a fixture without connections. Its clock starts on a whole second, because the hosts' rate limit
// headers count in whole seconds.
func NewFixture() *Fixture {
	f := &Fixture{Clock: testenv.NewClock(), connections: map[string]connection.Credential{}}
	f.Clock.Set(f.Clock.Now().Truncate(time.Second))
	return f
}

// Config returns the configuration of a client that uses the fixture.
func (f *Fixture) Config(transport http.RoundTripper) hostapi.Config {
	return hostapi.Config{
		Connections: f, Audience: ServiceURL, Transport: transport, Now: f.Clock.Now,
		Sleep: func(_ context.Context, d time.Duration) error {
			f.Clock.Advance(d)
			return nil
		},
	}
}

// Connect adds a connection, or a new version if the connection exists.
func (f *Fixture) Connect(name string, kind connection.Kind, material connection.Material) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.connections[name]
	c.Name, c.ID, c.Kind, c.Version = name, "id-of-"+name, kind, c.Version+1
	c.Settings, c.Secrets = material.Settings, material.Secrets
	f.connections[name] = c
}

// OpenCurrent implements [hostapi.Connections].
func (f *Fixture) OpenCurrent(_ context.Context, tenant, name string) (connection.Credential, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c, ok := f.connections[name]
	if !ok || tenant != Tenant {
		return c, problem.New(problem.NotFound, "not_found", "There is no connection %q.", name)
	}
	return c, nil
}

// AssertProblem asserts that err is a problem of a kind and code whose message contains text.
func AssertProblem(t testing.TB, err error, kind problem.Kind, code, text string) {
	t.Helper()
	p, ok := problem.As(err)
	if assert.True(t, ok, "want the problem %s, got %v", code, err) {
		assert.Equal(t, fmt.Sprint(kind, " ", code), fmt.Sprint(p.Kind, " ", p.Code), p.Detail)
		assert.Contains(t, err.Error(), text)
	}
}
