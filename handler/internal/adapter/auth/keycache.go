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
	// keysFreshFor bounds how long a key that its issuer has withdrawn is still accepted.
	keysFreshFor = time.Hour
	// keysUsableFor is how long known keys carry callers through an outage of the issuer.
	keysUsableFor = 24 * time.Hour
	// fetchInterval is the least time between two fetches, whatever tokens arrive.
	fetchInterval = 10 * time.Second
	fetchTimeout  = 10 * time.Second
)

// keyCache holds one issuer's keys. It stands in for oidc.RemoteKeySet, which fetches again for every bad token, and
// otherwise never notices that a key was withdrawn.
type keyCache struct {
	issuer string
	fetch  func(context.Context) ([]jose.JSONWebKey, error)
	now    func() time.Time

	mu        sync.Mutex
	keys      []jose.JSONWebKey
	fetchedAt time.Time
	triedAt   time.Time
	failing   bool
	// fetching is closed when the fetch under way ends. It is nil between fetches.
	fetching chan struct{}
}

// find reports whether a key of the issuer fits, fetching the keys anew if they are old or none does.
func (c *keyCache) find(ctx context.Context, fits func(jose.JSONWebKey) bool) (bool, error) {
	keys, fresh, _ := c.current()
	found := slices.ContainsFunc(keys, fits)
	if found && fresh {
		return true, nil
	}
	done, started := c.refresh(ctx)
	if found && !started {
		return true, nil // A slow issuer holds up one caller with a known key, not all of them.
	}
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return false, c.unavailable()
		}
	}
	keys, _, failing := c.current()
	found = slices.ContainsFunc(keys, fits)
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

// refresh starts a fetch unless one is under way or has just ended. It returns the fetch to wait for, if any.
func (c *keyCache) refresh(ctx context.Context) (done <-chan struct{}, started bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetching != nil || c.now().Sub(c.triedAt).Abs() < fetchInterval {
		return c.fetching, false
	}
	c.fetching = make(chan struct{})
	// Others wait for this fetch too, so it outlives a caller who gives up.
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
	c.triedAt, c.failing = c.now(), err != nil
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
