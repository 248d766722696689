package callback

import (
	"context"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	firstPause = 200 * time.Millisecond
	maxPause   = 12 * time.Second
	// busyRetryTimeout is how long a call is retried once the service has answered 429. The wait is worthwhile, because
	// a busy service is known to be up.
	busyRetryTimeout = 20 * time.Minute
)

// retry calls attempt until it succeeds, fails permanently, or runs out of time. It returns the last attempt's error. A
// timeout of zero allows only one attempt.
func retry(ctx context.Context, timeout time.Duration, attempt func() ([]byte, error)) ([]byte, error) {
	policy := &retryPolicy{
		ExponentialBackOff: backoff.ExponentialBackOff{
			InitialInterval: firstPause, MaxInterval: maxPause, Multiplier: 2, RandomizationFactor: 0.25,
		},
		started: time.Now(), timeout: timeout,
	}
	answer, err := backoff.Retry(ctx, func() ([]byte, error) {
		answer, err := attempt()
		if isPermanent(err) {
			return nil, backoff.Permanent(err)
		}
		policy.lastErr = err
		return answer, err
	}, backoff.WithBackOff(policy), backoff.WithMaxElapsedTime(0))
	if stopped := backoff.AsRetryError(err); stopped != nil {
		return nil, stopped.LastErr
	}
	return answer, nil
}

// isPermanent reports whether another attempt would fail in the same way. That is true of a refusal, and of a redirect,
// which this client does not follow.
func isPermanent(err error) bool {
	p, isProblem := problem.As(err)
	isRedirect := isProblem && p.Kind < http.StatusBadRequest
	return isRedirect || problem.IsRefusal(err)
}

// retryPolicy adds two rules to exponential backoff: it waits at least as long as Retry-After asks, and it extends the
// timeout for a busy service.
type retryPolicy struct {
	backoff.ExponentialBackOff

	started time.Time
	timeout time.Duration
	lastErr error
}

// NextBackOff implements [backoff.BackOff].
func (r *retryPolicy) NextBackOff() time.Duration {
	pause := r.ExponentialBackOff.NextBackOff()
	if p, ok := problem.As(r.lastErr); ok {
		pause = max(pause, p.RetryAfter)
		if p.Kind == problem.Busy && r.timeout > 0 {
			r.timeout = max(r.timeout, busyRetryTimeout)
		}
	}
	if time.Since(r.started)+pause > r.timeout {
		return backoff.Stop
	}
	return pause
}
