// Package memory keeps the service within the memory of its instance. Work reserves what it is about to allocate, and
// waits while others hold too much. Outside the service, a context has no budget, and reserving does nothing.
package memory

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	// MaxLease is the most that one request or task holds. What needs more gets this much, and so runs nearly alone.
	MaxLease = 960 << 20
	// MaxUpload is the largest body of any request, after inflating.
	MaxUpload = 128 << 20
	// Capacity is what all work holds together. Whatever one tenant's unfinished uploads hold, the largest lease fits.
	Capacity = MaxLease + MaxUpload + share + smallShare

	// share is what an owner's leases hold beside its largest one. Leases up to smallLease have smallShare on top, so
	// that large work does not hold up the same tenant's everyday requests.
	share      = 64 << 20
	smallShare = 32 << 20
	smallLease = 4 << 20
	// tinyLease is about what a connection costs anyway. Most requests stay below it, and neither wait nor count.
	tinyLease = 128 << 10

	// patience is the longest that one lease waits in all.
	patience   = 30 * time.Second
	retryAfter = 5 * time.Second
)

// Owner is whom work is done for. The zero value stands for callers who are not known yet, and for the service itself.
type Owner struct {
	Tenant string
	// Runner work has a share of its own and goes first, because a CI job is waiting for it.
	Runner bool
}

// Budget shares out [Capacity]. Its zero value is ready.
type Budget struct {
	mu sync.Mutex
	// leases are those that hold or wait, the oldest first.
	leases []*lease
	cache  cacheEntries
}

// lease is what one request or task holds. The budget's mutex guards it.
type lease struct {
	budget *Budget
	owner  Owner
	held   int64
	waits  []*wait
	waited time.Duration
	// refused is true once a reservation has been refused.
	refused bool
}

// wait is a reservation that has not been answered.
type wait struct {
	scope  *scope
	bytes  int64
	answer chan error
}

// scope is the part of a lease that is given back at one time.
type scope struct {
	lease *lease
	held  int64
	ended bool
}

type scopeKey struct{}

// Begin starts a request or task. All that is reserved with the context is given back by end.
func (b *Budget) Begin(ctx context.Context) (_ context.Context, end func()) {
	s := &scope{lease: &lease{budget: b}}
	return context.WithValue(ctx, scopeKey{}, s), s.end
}

// Scope starts a part of the work that gives its memory back by itself, such as one round of a loop, or what goes on
// after the request has been answered.
func Scope(ctx context.Context) (_ context.Context, end func()) {
	outer, ok := ctx.Value(scopeKey{}).(*scope)
	if !ok {
		return ctx, func() {}
	}
	s := &scope{lease: outer.lease}
	return context.WithValue(ctx, scopeKey{}, s), s.end
}

// SetOwner says whose the work is, once that is known.
func SetOwner(ctx context.Context, owner Owner) {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		s.lease.budget.update(func() { s.lease.owner = owner })
	}
}

// Reserve adds bytes to what the work holds. If they do not become free in time, it returns a problem that asks the
// caller to try again.
func Reserve(ctx context.Context, bytes int64) error {
	s, ok := ctx.Value(scopeKey{}).(*scope)
	if !ok || bytes <= 0 {
		return nil
	}
	l, w := s.lease, &wait{scope: s, bytes: bytes, answer: make(chan error, 1)}
	var left time.Duration
	l.budget.update(func() {
		if !slices.Contains(l.budget.leases, l) {
			l.budget.leases = append(l.budget.leases, l)
		}
		l.waits, left = append(l.waits, w), patience-l.waited
	})
	if len(w.answer) > 0 {
		return <-w.answer
	}
	started, giveUp := time.Now(), time.NewTimer(left)
	defer giveUp.Stop()
	var err error
	gaveUp := false
	select {
	case err = <-w.answer:
	case <-giveUp.C:
		err, gaveUp = busy(), true
	case <-ctx.Done():
		err = ctx.Err()
	}
	l.budget.update(func() {
		l.waits = slices.DeleteFunc(l.waits, func(other *wait) bool { return other == w })
		l.waited, l.refused = l.waited+time.Since(started), l.refused || gaveUp
	})
	return err
}

// Shrink gives back what has been reserved with the context beyond so many bytes.
func Shrink(ctx context.Context, bytes int64) {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		s.lease.budget.update(func() {
			spare := max(0, s.held-bytes)
			s.lease.held, s.held = s.lease.held-spare, s.held-spare
		})
	}
}

// Err returns the context's error, or else the refusal of any reservation of this work. It is for work that turns its
// errors into results, as judging does: such a result says nothing about the plan, and must not be kept.
func Err(ctx context.Context) error {
	s, ok := ctx.Value(scopeKey{}).(*scope)
	if !ok || ctx.Err() != nil {
		return ctx.Err()
	}
	s.lease.budget.mu.Lock()
	defer s.lease.budget.mu.Unlock()
	if s.lease.refused {
		return busy()
	}
	return nil
}

// InTheWay reports whether the work holds memory while other work waits for some.
func InTheWay(ctx context.Context) bool {
	s, ok := ctx.Value(scopeKey{}).(*scope)
	if !ok {
		return false
	}
	b := s.lease.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return s.lease.counted() > 0 &&
		slices.ContainsFunc(b.leases, func(l *lease) bool { return l != s.lease && l.waiting() })
}

func (s *scope) end() {
	s.lease.budget.update(func() { s.lease.held, s.held, s.ended = s.lease.held-s.held, 0, true })
}

func busy() error {
	refusal := problem.New(problem.Busy, "busy",
		"This instance has no memory to spare while other large plans or archives are being read. Try again shortly.")
	refusal.RetryAfter = retryAfter
	return refusal
}
