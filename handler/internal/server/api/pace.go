package api

import (
	"context"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
)

// A body or an answer must keep moving. The Functions host passes on a body of known length only once it has all of
// it, and any other as it comes.
const (
	piece = 64 << 10
	// maxPause is the time for one piece, and busyPause the time while other work waits for memory.
	maxPause  = 20 * time.Second
	busyPause = 3 * time.Second
	// maxTransfer is a little more than Azure's front end gives a whole request.
	maxTransfer = 4 * time.Minute
)

// pace holds one direction of a request to its deadlines. Only the time spent waiting for the caller counts.
type pace struct {
	ctx         context.Context //nolint:containedctx // Read and Write take none.
	setDeadline func(time.Time) error
	// moved and paused are of the current piece.
	moved         int
	paused, total time.Duration
}

// move reads or writes once.
func (p *pace) move(transfer func([]byte) (int, error), data []byte) (int, error) {
	started := time.Now()
	_ = p.setDeadline(started.Add(min(maxPause-p.paused, maxTransfer-p.total)))
	done := make(chan struct{})
	watch := time.AfterFunc(busyPause-p.paused, func() { p.cutOffIfInTheWay(done) })
	n, err := transfer(data)
	watch.Stop()
	close(done)
	took := time.Since(started)
	p.moved, p.paused, p.total = p.moved+n, p.paused+took, p.total+took
	if p.moved >= piece {
		p.moved, p.paused = 0, 0
	}
	return n, err
}

func (p *pace) cutOffIfInTheWay(done <-chan struct{}) {
	for !memory.InTheWay(p.ctx) {
		select {
		case <-done:
			return
		case <-time.After(busyPause / 10):
		}
	}
	_ = p.setDeadline(time.Now())
}
