package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/runner/callback"
)

const (
	defaultHeartbeat = 15 * time.Second
	// heartbeatTimeout keeps a call that hangs from silencing the run.
	heartbeatTimeout = 20 * time.Second
)

var (
	errCanceled    = errors.New("the operation was canceled")
	errInterrupted = errors.New("the runner was interrupted")
)

// pulse sends the heartbeats, and turns their answers into the contexts that the stages of a run obey.
type pulse struct {
	// interrupt ends when the runner is interrupted.
	interrupt context.Context
	// applying also ends when the operation is canceled.
	applying context.Context
	// planning also ends when the service refuses a heartbeat. That must not stop an apply: half of one is worse.
	planning context.Context

	cancel, disown context.CancelCauseFunc
	forget         func() bool
	// resubmit is signalled when a plan that is held is to be submitted again.
	resubmit chan struct{}
}

func newPulse(interrupt context.Context) *pulse {
	p := &pulse{interrupt: interrupt, resubmit: make(chan struct{}, 1)}
	p.applying, p.cancel = context.WithCancelCause(context.WithoutCancel(interrupt))
	p.planning, p.disown = context.WithCancelCause(p.applying)
	p.forget = context.AfterFunc(interrupt, func() { p.cancel(errInterrupted) })
	return p
}

func (p *pulse) release() {
	p.forget()
	p.cancel(nil)
}

func (p *pulse) canceled() bool { return p.applying.Err() != nil }

// hold waits, for at most a time, until the service wants the plan again. It fails if the run is to stop instead.
func (p *pulse) hold(limit time.Duration) error {
	select {
	case <-p.resubmit:
	case <-time.After(limit):
	case <-p.planning.Done():
	}
	return context.Cause(p.planning)
}

// beat goes on until ctx ends, also after a cancel, while the engine is stopping.
func (p *pulse) beat(ctx context.Context, client *callback.Client, every time.Duration, log *log) {
	if every <= 0 {
		every = defaultHeartbeat
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := p.beatOnce(ctx, client, log); err != nil && ctx.Err() == nil {
				log.printf("Warning: a heartbeat failed: %v", err)
			}
		}
	}
}

func (p *pulse) beatOnce(ctx context.Context, client *callback.Client, log *log) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	answer, err := client.Heartbeat(ctx)
	if callback.Refused(err) {
		p.disown(fmt.Errorf("the service no longer accepts this run: %w", err))
	}
	if answer.Resubmit {
		select {
		case p.resubmit <- struct{}{}:
		default:
		}
	}
	if answer.Cancel && !p.canceled() {
		log.printf("The operation was canceled. Waiting for the engine to stop.")
		p.cancel(errCanceled)
	}
	return err
}
