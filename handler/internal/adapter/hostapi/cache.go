package hostapi

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
)

const (
	// maxCachedClients is how many connections to one kind of host keep their tokens in memory.
	maxCachedClients = 1024
	// idleTimeout is how long an unused client, and so its secret, stays in memory. It is longer than the life of any
	// token and longer than any rate limit pause, so nothing useful is lost.
	idleTimeout = 2 * maxPause
)

// ClientCache keeps one API client for the current version of each connection, so that the connection's tokens and rate
// limit are remembered between calls. It is safe for concurrent use.
type ClientCache[C any] struct {
	config    Config
	kind      connection.Kind
	newClient func(connection.Credential) (C, error)

	mu      sync.Mutex
	clients *simplelru.LRU[clientKey, *cachedClient[C]]
}

type clientKey struct {
	tenant, connectionID string
	version              int
}

type cachedClient[C any] struct {
	client C
	usedAt time.Time
}

// NewClientCache returns the cache for one kind of connection. newClient is called with a lock held, so it must not
// make a network call.
func NewClientCache[C any](
	config Config, kind connection.Kind, newClient func(connection.Credential) (C, error),
) *ClientCache[C] {
	clients, _ := simplelru.NewLRU[clientKey, *cachedClient[C]](maxCachedClients, nil) // The size is valid.
	return &ClientCache[C]{config: config, kind: kind, newClient: newClient, clients: clients}
}

// Open returns a connection's client. It reads the connection on every call, so that a disabled connection or a rotated
// secret stops being used at once.
func (c *ClientCache[C]) Open(ctx context.Context, tenant, name string) (client C, err error) {
	if name == "" {
		return client, problem.InField("connection", "name a connection of kind %s", c.kind)
	}
	credential, err := c.config.Connections.OpenCurrent(ctx, tenant, name)
	if err != nil {
		return client, err
	}
	if credential.Kind != c.kind {
		return client, problem.InField("connection", "%q is of kind %s; name one of kind %s", name, credential.Kind, c.kind)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.config.Now()
	c.removeIdle(now)
	key := clientKey{tenant, credential.ID, credential.Version}
	if cached, found := c.clients.Get(key); found {
		cached.usedAt = now
		return cached.client, nil
	}
	client, err = c.newClient(credential)
	if err == nil {
		c.clients.Add(key, &cachedClient[C]{client: client, usedAt: now})
	}
	return client, err
}

func (c *ClientCache[C]) removeIdle(now time.Time) {
	for {
		_, oldest, found := c.clients.GetOldest()
		if !found || now.Sub(oldest.usedAt) <= idleTimeout {
			return
		}
		c.clients.RemoveOldest()
	}
}
