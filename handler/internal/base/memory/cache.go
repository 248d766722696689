package memory

import (
	"context"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// CacheEntry is the budget's record of one cached value, such as a compiled guardrail. The value itself stays with
// its owner. The methods of a nil CacheEntry do nothing.
type CacheEntry struct {
	// budget is nil outside the service.
	budget *Budget
	drop   func()
}

// Cache counts a value that the caller has just cached. A cached value never makes work wait: when work needs the
// memory, the budget evicts the least recently used values by calling their drop functions.
//
// An owner that no longer wants the value calls [CacheEntry.Evict], so that the budget stops counting it. The drop
// function is called at most once. It must not call this package, and a caller of this package must hold no lock that
// drop takes.
func Cache(ctx context.Context, bytes int64, drop func()) *CacheEntry {
	entry := &CacheEntry{drop: sync.OnceFunc(drop)}
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		entry.budget = s.lease.budget
		entry.budget.update(func() { entry.budget.cache.add(entry, max(bytes, tinyLease)) })
	}
	return entry
}

// MarkUsed makes the value the last that the budget would evict.
func (e *CacheEntry) MarkUsed() {
	if e == nil || e.budget == nil {
		return
	}
	e.budget.mu.Lock()
	defer e.budget.mu.Unlock()
	e.budget.cache.sizes.Get(e)
}

// Evict drops the value now, unless it has been dropped already, and stops counting it.
func (e *CacheEntry) Evict() {
	if e == nil {
		return
	}
	e.drop()
	if e.budget != nil {
		e.budget.update(func() { e.budget.cache.sizes.Remove(e) })
	}
}

// cacheEntries holds the sizes of all cached values, in the order of their last use. The budget's mutex guards it.
type cacheEntries struct {
	sizes *simplelru.LRU[*CacheEntry, int64]
	total int64
}

func (c *cacheEntries) add(entry *CacheEntry, bytes int64) {
	if c.sizes == nil {
		// The limit is in bytes, so the number of entries has none. NewLRU fails only for a size below one.
		c.sizes, _ = simplelru.NewLRU(math.MaxInt, func(evicted *CacheEntry, bytes int64) {
			c.total -= bytes
			evicted.drop()
		})
	}
	c.sizes.Add(entry, bytes)
	c.total += bytes
}

// shrinkTo evicts the least recently used values until the rest fit in the given number of bytes.
func (c *cacheEntries) shrinkTo(bytes int64) {
	for c.total > max(bytes, 0) {
		c.sizes.RemoveOldest()
	}
}
