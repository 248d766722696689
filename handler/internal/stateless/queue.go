package stateless

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const retryAfter = 5 * time.Second

// queue bounds how many requests run an engine, and how many wait to.
type queue struct {
	// admitted has an element for each request that waits or runs, and running for each that runs.
	admitted, running chan struct{}
	// patience is the longest wait. It leaves most of a request's time for its work.
	patience time.Duration

	open context.Context
	shut context.CancelFunc
	// inside is held for reading by each request, so that close can wait for them all.
	inside sync.RWMutex
}

func newQueue(concurrency, length int, patience time.Duration) *queue {
	open, shut := context.WithCancel(context.Background())
	return &queue{
		admitted: make(chan struct{}, concurrency+length), running: make(chan struct{}, concurrency),
		patience: patience, open: open, shut: shut,
	}
}

// do runs work when its turn comes. The context of work also ends when the queue closes.
func (q *queue) do(ctx context.Context, work func(context.Context) error) error {
	select {
	case q.admitted <- struct{}{}:
		defer func() { <-q.admitted }()
	default:
		return busy()
	}
	if !q.inside.TryRLock() {
		return closing()
	}
	defer q.inside.RUnlock()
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
	case <-time.After(q.patience):
		return busy()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// withCause puts the reason why ctx ended, such as the time limit, in place of an error that only says that it did.
func withCause(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}

func (q *queue) close() {
	q.shut()
	q.inside.Lock()
	defer q.inside.Unlock()
}

func busy() error {
	return later(problem.New(problem.Busy, "busy", "Too many plans and applies are running. Try again shortly."))
}

func closing() error {
	return later(problem.New(problem.Unavailable, "shutting_down", "This instance is stopping. Send the request again."))
}

func later(p *problem.Error) error {
	p.RetryAfter = retryAfter
	return p
}
