package memory

import "context"

// cached is memory that no work holds, and that is kept only in case it is needed again.
type cached struct {
	bytes int64
	drop  func()
}

// Cache counts what has been put into a cache. It never makes work wait: drop is called as soon as work needs the
// room, the oldest first. Drop must not call this package, and the caller must hold no lock that drop takes.
func Cache(ctx context.Context, bytes int64, drop func()) {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		b := s.lease.budget
		b.change(func() { b.caches = append(b.caches, cached{max(bytes, tinyLease), drop}) })
	}
}

func (b *Budget) evict() {
	total := b.held()
	for _, c := range b.caches {
		total += c.bytes
	}
	for total > Capacity && len(b.caches) > 0 {
		b.caches[0].drop()
		total, b.caches = total-b.caches[0].bytes, b.caches[1:]
	}
}
