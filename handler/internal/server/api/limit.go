package api

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

const (
	// burstSeconds is how many seconds' worth of requests a caller may make at once.
	burstSeconds = 10
	// maxTracked bounds the limiter's memory. Past it, everyone starts afresh.
	maxTracked = 50_000
)

// Limiter holds each caller to a rate on this instance, so that one runaway script cannot use up a tenant's share of
// the storage account. It needs no shared state: more instances are started only for load that is spread.
type Limiter struct {
	// PerSecond is how many requests a caller may make, or 0 for any number.
	PerSecond int

	mu      sync.Mutex
	callers map[[2]string]*rate.Limiter
}

// Admit counts a request, and refuses one past the limit.
func (l *Limiter) Admit(caller access.Caller) error {
	if l.PerSecond == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.callers == nil || len(l.callers) >= maxTracked {
		l.callers = map[[2]string]*rate.Limiter{}
	}
	key := [2]string{caller.Tenant, caller.Subject}
	bucket := l.callers[key]
	if bucket == nil {
		bucket = rate.NewLimiter(rate.Limit(l.PerSecond), l.PerSecond*burstSeconds)
		l.callers[key] = bucket
	}
	if bucket.Allow() {
		return nil
	}
	refusal := problem.New(problem.Busy, "rate_limited",
		"A caller may make %d requests a second. Wait a moment, and slow down.", l.PerSecond)
	refusal.RetryAfter = time.Second
	return refusal
}
