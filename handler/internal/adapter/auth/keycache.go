package auth

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	// keysFreshFor limits how long a key is still accepted after its issuer has withdrawn it.
	keysFreshFor = time.Hour
	// keysUsableFor is how long cached keys are still used while the issuer is unreachable.
	keysUsableFor = 24 * time.Hour
	// fetchInterval is the shortest time between two fetches, however many tokens with unknown keys arrive.
	fetchInterval = 10 * time.Second
	fetchTimeout  = 10 * time.Second
)

// keyCache holds one issuer's signing keys. It is used instead of oidc.RemoteKeySet, which fetches the keys again for
// every bad token, and otherwise never notices that a key was withdrawn.
type keyCache struct {
	issuer string
	fetch  func(context.Context) ([]jose.JSONWebKey, error)
	now    func() time.Time

	mu        sync.Mutex
	keys      []jose.JSONWebKey
	fetchedAt time.Time
	triedAt   time.Time
	failing   bool
	// fetching is closed when the current fetch ends. It is nil between fetches.
	fetching chan struct{}
}

// find reports whether one of the issuer's keys satisfies matches. It fetches the keys again if they are old or if none
// matches.
func (c *keyCache) find(ctx context.Context, matches func(jose.JSONWebKey) bool) (bool, error) {
	keys, fresh, _ := c.current()
	found := slices.ContainsFunc(keys, matches)
	if found && fresh {
		return true, nil
	}
	done, started := c.refresh(ctx)
	if found && !started {
		return true, nil // Of the callers with a known key, only the one that started the fetch waits for it.
	}
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return false, c.unavailable()
		}
	}
	keys, _, failing := c.current()
	found = slices.ContainsFunc(keys, matches)
	if !found && failing {
		return false, c.unavailable()
	}
	return found, nil
}

func (c *keyCache) current() (keys []jose.JSONWebKey, fresh, failing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := c.now().Sub(c.fetchedAt)
	if age > keysUsableFor {
		return nil, false, c.failing
	}
	return c.keys, age < keysFreshFor, c.failing
}

// refresh starts a fetch, unless one is in progress or has just ended. It returns a channel that is closed when the
// fetch in progress ends, or nil if there is none.
func (c *keyCache) refresh(ctx context.Context) (done <-chan struct{}, started bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	triedRecently := c.now().Sub(c.triedAt).Abs() < fetchInterval
	if c.fetching != nil || triedRecently {
		return c.fetching, false
	}
	c.fetching = make(chan struct{})
	// Other callers wait for this fetch too, so it must continue if this caller gives up.
	go c.load(context.WithoutCancel(ctx))
	return c.fetching, true
}

func (c *keyCache) load(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	keys, err := c.fetch(ctx)
	if err != nil {
		slog.WarnContext(ctx, "cannot fetch an issuer's keys", "issuer", c.issuer, "error", err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.triedAt = c.now()
	c.failing = err != nil
	if err == nil {
		c.keys, c.fetchedAt = keys, c.triedAt
	}
	close(c.fetching)
	c.fetching = nil
}

func (c *keyCache) unavailable() error {
	err := problem.New(problem.Unavailable, "issuer_unavailable", "The token cannot be checked, because the keys of "+
		"%s cannot be fetched. Try again shortly; the service's log has the cause.", c.issuer)
	err.RetryAfter = fetchInterval
	return err
}
