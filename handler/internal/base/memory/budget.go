// Package memory keeps the service within the memory of its instance.
//
// A request or a task calls [Reserve] before it allocates much, and waits if other work has reserved too much. All that
// one request or task has reserved is called its lease. The amounts are estimates, because Go cannot tell which
// goroutine owns the memory on the heap. Outside the service, a context has no [Budget], and reserving does nothing.
package memory

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	// MaxLease is the most that one request or task can reserve. Work that asks for more gets this much, and therefore
	// runs almost alone.
	MaxLease = 960 << 20
	// MaxUpload is the largest body of any request, after decompression.
	MaxUpload = 128 << 20
	// Capacity is the most that all work can reserve together. It is chosen so that the largest lease still fits while
	// another tenant's unfinished uploads hold all that they may.
	Capacity = MaxLease + MaxUpload + ownerShare + smallShare

	// ownerShare is the most that one owner's leases may hold, not counting the largest of them. A lease of up to
	// smallLease may use smallShare in addition, so that a tenant's large work does not delay its everyday requests.
	ownerShare = 64 << 20
	smallShare = 32 << 20
	smallLease = 4 << 20
	// tinyLease is about what a connection costs anyway. A lease up to this size never waits and is not counted. Most
	// requests stay below it.
	tinyLease = 128 << 10

	// maxWait is the longest that one request or task waits for memory, over all its reservations.
	maxWait    = 30 * time.Second
	retryAfter = 5 * time.Second
)

// Owner says who the work is done for, so that memory can be shared fairly. The zero value stands for callers who are
// not authenticated yet, and for the service itself.
type Owner struct {
	Tenant string
	// Runner is true for a runner's request. Those have a share of their own and are served first, because a CI job is
	// waiting for them.
	Runner bool
}

// Budget divides [Capacity] among the requests and tasks of one instance. Its zero value is ready to use.
type Budget struct {
	mu sync.Mutex
	// leases holds the leases that have memory or are waiting for some, the oldest first.
	leases []*lease
	cache  cacheEntries
}

// lease is the memory that one request or task has reserved. The budget's mutex guards it.
type lease struct {
	budget  *Budget
	owner   Owner
	held    int64
	pending []*reservation
	waited  time.Duration
	// refused is true once a reservation has been refused.
	refused bool
}

// reservation is a call of [Reserve] that has not been answered yet.
type reservation struct {
	scope  *scope
	bytes  int64
	answer chan error
}

// scope is a part of a lease that is released as a whole.
type scope struct {
	lease *lease
	held  int64
	ended bool
}

type scopeKey struct{}

// Begin starts a request or a task. Calling end releases everything that was reserved with the returned context.
func (b *Budget) Begin(ctx context.Context) (_ context.Context, end func()) {
	s := &scope{lease: &lease{budget: b}}
	return context.WithValue(ctx, scopeKey{}, s), s.end
}

// Scope starts a part of the work whose memory is released separately, when end is called. Use it for one round of a
// loop, or for work that continues after the request has been answered.
func Scope(ctx context.Context) (_ context.Context, end func()) {
	outer, ok := ctx.Value(scopeKey{}).(*scope)
	if !ok {
		return ctx, func() {}
	}
	s := &scope{lease: outer.lease}
	return context.WithValue(ctx, scopeKey{}, s), s.end
}

// SetOwner records who the work is done for. Call it as soon as the caller is authenticated.
func SetOwner(ctx context.Context, owner Owner) {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		s.lease.budget.update(func() { s.lease.owner = owner })
	}
}

// Reserve adds bytes to the work's lease, and waits if necessary. If the memory does not become free in time, it
// returns a problem that asks the caller to try again.
func Reserve(ctx context.Context, bytes int64) error {
	s, ok := ctx.Value(scopeKey{}).(*scope)
	if !ok || bytes <= 0 {
		return nil
	}
	own := s.lease
	request := &reservation{scope: s, bytes: bytes, answer: make(chan error, 1)}
	var timeLeft time.Duration
	own.budget.update(func() {
		if !slices.Contains(own.budget.leases, own) {
			own.budget.leases = append(own.budget.leases, own)
		}
		own.pending = append(own.pending, request)
		timeLeft = maxWait - own.waited
	})
	if len(request.answer) > 0 {
		return <-request.answer
	}
	started := time.Now()
	giveUp := time.NewTimer(timeLeft)
	defer giveUp.Stop()
	var err error
	gaveUp := false
	select {
	case err = <-request.answer:
	case <-giveUp.C:
		err = busy()
		gaveUp = true
	case <-ctx.Done():
		err = ctx.Err()
	}
	own.budget.update(func() {
		own.pending = slices.DeleteFunc(own.pending, func(other *reservation) bool { return other == request })
		own.waited += time.Since(started)
		own.refused = own.refused || gaveUp
	})
	return err
}

// Shrink releases whatever the context's scope has reserved beyond the given number of bytes.
func Shrink(ctx context.Context, bytes int64) {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		s.lease.budget.update(func() {
			spare := max(0, s.held-bytes)
			s.lease.held -= spare
			s.held -= spare
		})
	}
}

// Err returns the context's error, or a busy problem if any reservation of this work has been refused.
//
// Call it after work that turns its errors into results, as evaluating a guardrail does. If Err returns an error, those
// results say nothing about the plan and must not be stored.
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

// BlocksOthers reports whether this work holds memory while other work is waiting for memory.
func BlocksOthers(ctx context.Context) bool {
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
	s.lease.budget.update(func() {
		s.lease.held -= s.held
		s.held = 0
		s.ended = true
	})
}

func busy() error {
	refusal := problem.New(problem.Busy, "busy",
		"This instance has no memory to spare while other large plans or archives are being read. Try again shortly.")
	refusal.RetryAfter = retryAfter
	return refusal
}
