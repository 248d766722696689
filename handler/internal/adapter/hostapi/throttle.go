package hostapi

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	// shortWait is the longest pause that a call sits out. After a longer one it is the caller who comes back.
	shortWait = 5 * time.Second
	// defaultPause follows a rate limit that names no end.
	defaultPause = time.Minute
	// maxPause is the longest window of either host, so a header that asks for more is wrong.
	maxPause = time.Hour
)

// Pause stops the link's calls for as long as an answer's header asks. A successful answer can ask too. limited says
// that the answer was a rate limit's refusal, which always starts a pause.
func (l *Link) Pause(header http.Header, limited bool) {
	now := l.config.Now()
	pause, asked := l.askedPause(header, now)
	switch {
	case asked && limited:
		pause = max(pause, time.Second)
	case limited:
		pause = defaultPause
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if until := now.Add(min(pause, maxPause)); pause > 0 && until.After(l.pausedUntil) {
		l.pausedUntil = until
	}
}

func (l *Link) askedPause(header http.Header, now time.Time) (time.Duration, bool) {
	retryAfter := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(retryAfter); err == nil {
		return date.Sub(now), true
	}
	reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if err != nil || !l.product.HasQuota || header.Get("X-RateLimit-Remaining") != "0" {
		return 0, false
	}
	return time.Unix(reset, 0).Sub(now), true
}

func (l *Link) pauseEnd() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pausedUntil
}

// wait returns once the link may be used, or at once with the problem of a pause that is too long to sit out.
func (l *Link) wait(ctx context.Context) error {
	end := l.pauseEnd()
	left := end.Sub(l.config.Now())
	if left <= 0 {
		return nil
	}
	if deadline, ok := ctx.Deadline(); left > shortWait || ok && time.Until(deadline) <= left {
		return l.busy()
	}
	if err := l.config.Sleep(ctx, left); err != nil {
		return err
	}
	if l.pauseEnd().After(end) {
		// Another call has met the limit meanwhile.
		return l.busy()
	}
	return nil
}

func (l *Link) busy() error {
	left := max(l.pauseEnd().Sub(l.config.Now()), time.Second)
	left = (left + time.Second - 1).Truncate(time.Second)
	busy := problem.New(problem.Busy, "host_rate_limited",
		"%s is limiting the calls of the connection %q. Try again in %s.", l.product.Name, l.connection, left)
	busy.RetryAfter = left
	return busy
}
