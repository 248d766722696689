package api

import (
	"context"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
)

// A request's body and a response must keep moving, so that a slow client cannot hold memory for long. The Functions
// host buffers a body of known length before it forwards the request, and streams any other body.
const (
	chunkSize = 64 << 10
	// maxPause is the time allowed for one chunk. busyPause applies in its place while other work is waiting for memory.
	maxPause  = 20 * time.Second
	busyPause = 3 * time.Second
	// maxTransfer is a little more than Azure's front end gives a whole request.
	maxTransfer = 4 * time.Minute
)

// transferTimer enforces the deadlines for reading a body or for writing a response. It counts only the time spent
// waiting for the client.
type transferTimer struct {
	ctx         context.Context //nolint:containedctx // Read and Write have no context parameter.
	setDeadline func(time.Time) error
	// moved and paused are the bytes and the waiting time of the current chunk. total is the waiting time of all chunks.
	moved         int
	paused, total time.Duration
}

// move calls a Read or Write method once, under the deadline that is left.
func (t *transferTimer) move(transfer func([]byte) (int, error), data []byte) (int, error) {
	started := time.Now()
	_ = t.setDeadline(started.Add(min(maxPause-t.paused, maxTransfer-t.total)))
	done := make(chan struct{})
	watch := time.AfterFunc(busyPause-t.paused, func() { t.abortIfBlockingOthers(done) })
	n, err := transfer(data)
	watch.Stop()
	close(done)
	took := time.Since(started)
	t.moved += n
	t.paused += took
	t.total += took
	if t.moved >= chunkSize {
		t.moved, t.paused = 0, 0
	}
	return n, err
}

// abortIfBlockingOthers ends a stalled transfer as soon as other work is waiting for the memory that the request holds.
func (t *transferTimer) abortIfBlockingOthers(done <-chan struct{}) {
	for !memory.BlocksOthers(t.ctx) {
		select {
		case <-done:
			return
		case <-time.After(busyPause / 10):
		}
	}
	_ = t.setDeadline(time.Now())
}
