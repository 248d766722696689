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

// The tenant and the service of a [Bench].
const (
	Tenant     = "tenant"
	ServiceURL = "https://plangate.example.test"
)

// Bench is the surroundings of a client that is tested alone: connections in memory, and a clock that waiting moves.
type Bench struct {
	Clock *testenv.Clock

	mu          sync.Mutex
	connections map[string]connection.Credential
}

// NewBench returns a bench without connections, whose clock stands at a full second as the hosts' headers do.
func NewBench() *Bench {
	b := &Bench{Clock: testenv.NewClock(), connections: map[string]connection.Credential{}}
	b.Clock.Set(b.Clock.Now().Truncate(time.Second))
	return b
}

// Config returns the configuration of a client on the bench.
func (b *Bench) Config(transport http.RoundTripper) hostapi.Config {
	return hostapi.Config{
		Connections: b, Audience: ServiceURL, Transport: transport, Now: b.Clock.Now,
		Sleep: func(_ context.Context, d time.Duration) error {
			b.Clock.Advance(d)
			return nil
		},
	}
}

// Connect adds a connection, or a version of one.
func (b *Bench) Connect(name string, kind connection.Kind, material connection.Material) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.connections[name]
	c.Name, c.ID, c.Kind, c.Version = name, "id-of-"+name, kind, c.Version+1
	c.Settings, c.Secrets = material.Settings, material.Secrets
	b.connections[name] = c
}

// OpenCurrent implements [hostapi.Connections].
func (b *Bench) OpenCurrent(_ context.Context, tenant, name string) (connection.Credential, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c, ok := b.connections[name]
	if !ok || tenant != Tenant {
		return c, problem.New(problem.NotFound, "not_found", "There is no connection %q.", name)
	}
	return c, nil
}

// AssertProblem asserts that err is a problem of a kind and code, and that it says a text.
func AssertProblem(t testing.TB, err error, kind problem.Kind, code, text string) {
	t.Helper()
	p, ok := problem.As(err)
	if assert.True(t, ok, "want the problem %s, got %v", code, err) {
		assert.Equal(t, fmt.Sprint(kind, " ", code), fmt.Sprint(p.Kind, " ", p.Code), p.Detail)
		assert.Contains(t, err.Error(), text)
	}
}
