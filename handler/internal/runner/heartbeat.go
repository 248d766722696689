package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/runner/callback"
)

const (
	defaultHeartbeat = 15 * time.Second
	// heartbeatTimeout limits one heartbeat, so that a call that hangs does not block those after it.
	heartbeatTimeout = 20 * time.Second
)

var (
	errCanceled    = errors.New("the operation was canceled")
	errInterrupted = errors.New("the runner was interrupted")
)

// heartbeat sends the run's heartbeats. The service's answers cancel the contexts under which the stages of the run
// work.
type heartbeat struct {
	// interrupt ends when the runner is interrupted.
	interrupt context.Context
	// applying ends when the runner is interrupted or the operation is canceled.
	applying context.Context
	// planning ends with applying, and also when the service refuses a heartbeat. A refused heartbeat must not stop an
	// apply, because half an apply is worse than a whole one.
	planning context.Context

	stopApplying, stopPlanning context.CancelCauseFunc
	// stopWatching disconnects applying from interrupt.
	stopWatching func() bool
	// resubmit receives a value when the service wants a plan that is on hold to be submitted again.
	resubmit chan struct{}
}

func newHeartbeat(interrupt context.Context) *heartbeat {
	h := &heartbeat{interrupt: interrupt, resubmit: make(chan struct{}, 1)}
	h.applying, h.stopApplying = context.WithCancelCause(context.WithoutCancel(interrupt))
	h.planning, h.stopPlanning = context.WithCancelCause(h.applying)
	h.stopWatching = context.AfterFunc(interrupt, func() { h.stopApplying(errInterrupted) })
	return h
}

func (h *heartbeat) close() {
	h.stopWatching()
	h.stopApplying(nil)
}

func (h *heartbeat) canceled() bool { return h.applying.Err() != nil }

// waitToResubmit waits until the service asks for the plan again, or until limit has passed. It returns an error if the
// run should stop instead.
func (h *heartbeat) waitToResubmit(limit time.Duration) error {
	select {
	case <-h.resubmit:
	case <-time.After(limit):
	case <-h.planning.Done():
	}
	return context.Cause(h.planning)
}

// sendEvery sends heartbeats until ctx ends. They continue after the operation is canceled, so that the service knows
// that the run is alive while the engine stops.
func (h *heartbeat) sendEvery(ctx context.Context, client *callback.Client, interval time.Duration, log *log) {
	if interval <= 0 {
		interval = defaultHeartbeat
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := h.send(ctx, client, log); err != nil && ctx.Err() == nil {
				log.printf("Warning: a heartbeat failed: %v", err)
			}
		}
	}
}

func (h *heartbeat) send(ctx context.Context, client *callback.Client, log *log) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	answer, err := client.Heartbeat(ctx)
	if problem.IsRefusal(err) {
		h.stopPlanning(fmt.Errorf("the service no longer accepts this run: %w", err))
	}
	if answer.Resubmit {
		select {
		case h.resubmit <- struct{}{}:
		default:
		}
	}
	if answer.Cancel && !h.canceled() {
		log.printf("The operation was canceled. Waiting for the engine to stop.")
		h.stopApplying(errCanceled)
	}
	return err
}
