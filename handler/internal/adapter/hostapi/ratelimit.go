package hostapi

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	// maxInlineWait is the longest pause that a call waits through. For a longer pause the call fails with a temporary
	// error, and the caller tries again later.
	maxInlineWait = 5 * time.Second
	// defaultPause is used after a rate limit response that does not say how long to wait.
	defaultPause = time.Minute
	// maxPause is the longest rate limit window of any supported host, so a header that asks for more is wrong.
	maxPause = time.Hour
)

// Pause stops the endpoint's calls for as long as a response's headers ask. Even a successful response can ask for a
// pause. limited is true if the response was a rate limit error, which starts a pause whatever the headers say.
func (e *Endpoint) Pause(header http.Header, limited bool) {
	now := e.config.Now()
	pause, asked := e.requestedPause(header, now)
	switch {
	case asked && limited:
		pause = max(pause, time.Second)
	case limited:
		pause = defaultPause
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	until := now.Add(min(pause, maxPause))
	if pause > 0 && until.After(e.pausedUntil) {
		e.pausedUntil = until
	}
}

func (e *Endpoint) requestedPause(header http.Header, now time.Time) (time.Duration, bool) {
	retryAfter := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(retryAfter); err == nil {
		return date.Sub(now), true
	}
	reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if err != nil || !e.product.HasQuota || header.Get("X-RateLimit-Remaining") != "0" {
		return 0, false
	}
	return time.Unix(reset, 0).Sub(now), true
}

func (e *Endpoint) pauseEnd() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.pausedUntil
}

// wait blocks until a short pause has ended. For a long pause it returns a rate limit problem at once.
func (e *Endpoint) wait(ctx context.Context) error {
	end := e.pauseEnd()
	left := end.Sub(e.config.Now())
	if left <= 0 {
		return nil
	}
	deadline, hasDeadline := ctx.Deadline()
	outlastsCaller := hasDeadline && time.Until(deadline) <= left
	if left > maxInlineWait || outlastsCaller {
		return e.rateLimited()
	}
	if err := e.config.Sleep(ctx, left); err != nil {
		return err
	}
	if e.pauseEnd().After(end) {
		// Another call hit the rate limit while this one was waiting.
		return e.rateLimited()
	}
	return nil
}

func (e *Endpoint) rateLimited() error {
	left := max(e.pauseEnd().Sub(e.config.Now()), time.Second)
	left = (left + time.Second - 1).Truncate(time.Second)
	busy := problem.New(problem.Busy, "host_rate_limited",
		"%s is limiting the calls of the connection %q. Try again in %s.", e.product.Name, e.connection, left)
	busy.RetryAfter = left
	return busy
}
