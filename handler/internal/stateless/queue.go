package stateless

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const retryAfter = 5 * time.Second

// queue limits how many requests run an engine at once, and how many wait for their turn.
type queue struct {
	// accepted has an element for each request that is waiting or running. running has one for each that is running.
	accepted, running chan struct{}
	// maxWait is how long a request may wait for its turn. It leaves most of the request's time limit for the work.
	maxWait time.Duration

	// open is canceled, by calling stop, when the queue closes.
	open context.Context
	stop context.CancelFunc
	// inFlight is locked for reading by each request, so that close can wait for all of them.
	inFlight sync.RWMutex
}

func newQueue(concurrency, length int, maxWait time.Duration) *queue {
	open, stop := context.WithCancel(context.Background())
	return &queue{
		accepted: make(chan struct{}, concurrency+length), running: make(chan struct{}, concurrency),
		maxWait: maxWait, open: open, stop: stop,
	}
}

// do waits for a turn and then runs work. The context that work gets also ends when the queue closes.
func (q *queue) do(ctx context.Context, work func(context.Context) error) error {
	select {
	case q.accepted <- struct{}{}:
		defer func() { <-q.accepted }()
	default:
		return busy()
	}
	if !q.inFlight.TryRLock() {
		return closing()
	}
	defer q.inFlight.RUnlock()
	if q.open.Err() != nil {
		return closing()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(q.open, func() { cancel(closing()) })()

	select {
	case q.running <- struct{}{}:
		defer func() { <-q.running }()
		return withCause(ctx, work(ctx))
	case <-time.After(q.maxWait):
		return busy()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// withCause replaces an error that only says that ctx has ended with the reason why it ended, such as the time limit.
func withCause(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}

func (q *queue) close() {
	q.stop()
	q.inFlight.Lock()
	defer q.inFlight.Unlock()
}

func busy() error {
	return withRetryAfter(problem.New(problem.Busy, "busy", "Too many plans and applies are running. Try again shortly."))
}

func closing() error {
	return withRetryAfter(problem.New(problem.Unavailable, "shutting_down",
		"This instance is stopping. Send the request again."))
}

func withRetryAfter(p *problem.Error) error {
	p.RetryAfter = retryAfter
	return p
}
