package evidence

import (
	"context"
	"sync"
	"time"
)

// checkLifetime is how long a request relies on one reading of a partition's head. It bounds how out of date the
// rows can be that a long request or task reads.
const checkLifetime = 2 * time.Second

type checksKey struct{}

// headChecks remembers which partitions one request has found to be current.
type headChecks struct {
	mu          sync.Mutex
	byPartition map[string]headCheck
}

type headCheck struct {
	rows *partitionRows
	at   time.Time
}

// WithCachedReads returns the context for one request or task. Its first read of a partition checks the head of that
// partition's chain, and its further reads come from memory where they can. With any other context, every read
// outside a transaction goes to the store.
func WithCachedReads(ctx context.Context) context.Context {
	return context.WithValue(ctx, checksKey{}, &headChecks{})
}

// ReadAfresh makes the context's next read of each partition check the head again, so that the read sees every change
// that has been made until now.
func ReadAfresh(ctx context.Context) {
	if checks := checksOf(ctx); checks != nil {
		checks.mu.Lock()
		defer checks.mu.Unlock()
		clear(checks.byPartition)
	}
}

func checksOf(ctx context.Context) *headChecks {
	checks, _ := ctx.Value(checksKey{}).(*headChecks)
	return checks
}

// current returns a partition's rows if its head has been checked lately, or nil.
func (c *headChecks) current(partition string, now time.Time) *partitionRows {
	c.mu.Lock()
	defer c.mu.Unlock()
	check := c.byPartition[partition]
	if now.Sub(check.at) >= checkLifetime {
		return nil
	}
	return check.rows
}

func (c *headChecks) note(rows *partitionRows, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPartition == nil {
		c.byPartition = map[string]headCheck{}
	}
	c.byPartition[rows.partition] = headCheck{rows: rows, at: now}
}

func (c *headChecks) forget(partition string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byPartition, partition)
}
