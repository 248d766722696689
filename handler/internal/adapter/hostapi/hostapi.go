// Package hostapi holds what the clients of GitHub and Azure DevOps have in common: a credential that goes to its own
// host alone, rate limits, the wording of failures, and the checks of workload tokens.
package hostapi

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
)

// idleLife is how long an unused credential stays in memory. It outlasts any token and any pause.
const idleLife = 2 * maxPause

// Connections opens credentials. A [connection.Service] is one.
type Connections interface {
	OpenCurrent(ctx context.Context, tenant, name string) (connection.Credential, error)
}

// Config is what a client needs. Only Connections is always required.
type Config struct {
	Connections Connections
	// Audience is the service's public URL, as the pipelines name it.
	Audience string
	// RunnerChecksum returns the SHA-256 of the runner that the service hands out.
	RunnerChecksum func() (string, error)
	// Transport carries every request, those for keys and tokens too. It is [http.DefaultTransport] if nil.
	Transport http.RoundTripper
	// Now is [time.Now] if nil.
	Now func() time.Time
	// Sleep waits out a short rate limit, in real time if nil.
	Sleep func(ctx context.Context, d time.Duration) error
}

// WithDefaults returns the configuration with nothing optional left nil.
func (c Config) WithDefaults() Config {
	if c.Transport == nil {
		c.Transport = http.DefaultTransport
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Sleep == nil {
		c.Sleep = sleep
	}
	return c
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sessions keeps a session for the current version of each connection, so that its tokens and its rate limit outlive
// a call. It is safe for concurrent use.
type Sessions[S any] struct {
	config Config
	kind   connection.Kind
	start  func(connection.Credential) (S, error)

	mu   sync.Mutex
	kept map[sessionKey]*keptSession[S]
}

type sessionKey struct {
	tenant, id string
	version    int
}

type keptSession[S any] struct {
	session S
	usedAt  time.Time
}

// NewSessions returns the sessions of one kind of connection. start must not wait for anything.
func NewSessions[S any](
	config Config, kind connection.Kind, start func(connection.Credential) (S, error),
) *Sessions[S] {
	return &Sessions[S]{config: config, kind: kind, start: start, kept: map[sessionKey]*keptSession[S]{}}
}

// Open returns a connection's session. It reads the connection every time, so that one which was disabled or rotated
// stops being used at once.
func (s *Sessions[S]) Open(ctx context.Context, tenant, name string) (session S, err error) {
	if name == "" {
		return session, problem.InField("connection", "name a connection of kind %s", s.kind)
	}
	credential, err := s.config.Connections.OpenCurrent(ctx, tenant, name)
	if err != nil {
		return session, err
	}
	if credential.Kind != s.kind {
		return session, problem.InField("connection", "%q is of kind %s; name one of kind %s", name, credential.Kind, s.kind)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key, now := sessionKey{tenant, credential.ID, credential.Version}, s.config.Now()
	if s.kept[key] == nil {
		session, err = s.start(credential)
		if err != nil {
			return session, err
		}
		s.forgetIdle(now)
		s.kept[key] = &keptSession[S]{session: session}
	}
	s.kept[key].usedAt = now
	return s.kept[key].session, nil
}

func (s *Sessions[S]) forgetIdle(now time.Time) {
	for key, kept := range s.kept {
		if now.Sub(kept.usedAt) > idleLife {
			delete(s.kept, key)
		}
	}
}
