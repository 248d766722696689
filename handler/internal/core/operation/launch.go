package operation

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// platformTimeout bounds a call to a CI platform, so that it ends before a timer would repeat it.
const platformTimeout = 45 * time.Second

// launch dispatches an operation that is queued and not yet dispatched, and returns it as it then stands. The
// operation is already stored, so a failure here loses nothing: a timer dispatches it again.
func (s *Service) launch(ctx context.Context, sub subject) subject {
	if sub.op.Status != Queued || !sub.op.DispatchedAt.IsZero() {
		return sub
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), platformTimeout)
	defer cancel()
	run, failure := s.dispatch(ctx, sub)
	if failure != nil && !problem.IsRefusal(failure) {
		slog.WarnContext(ctx, "dispatch failed and will be repeated", "operation", sub.op.Title(), "error", failure)
		return sub
	}
	after, err := s.change(ctx, sub.handle(), func(tx *deployment.Tx, op *record) error {
		switch {
		case failure == nil:
			op.dispatched(run, tx.Now)
		case op.Status == Queued && op.DispatchedAt.IsZero():
			tx.Record(op.end(Failed, "It could not be dispatched. "+failure.Error(), tx.Now))
		default:
			return errUnchanged
		}
		return nil
	})
	if err != nil {
		slog.WarnContext(ctx, "recording a dispatch failed", "operation", sub.op.Title(), "error", err)
		return sub
	}
	return after
}

func (s *Service) dispatch(ctx context.Context, sub subject) (dispatch.Run, error) {
	platform, err := s.Runners.Platform(sub.op.Target.Runner.Kind)
	if err != nil {
		return dispatch.Run{}, err
	}
	k, err := s.keys(ctx, sub.deployment)
	if err != nil {
		return dispatch.Run{}, err
	}
	h := sub.handle()
	return platform.Dispatch(ctx, sub.op.Target, protocol.Ticket{URL: s.URL, Handle: h.String(), Nonce: k.nonce(h, 0)})
}

// findRun asks the platform about the operation's run, or about the run with an id if that is not empty.
func (s *Service) findRun(ctx context.Context, sub subject, id string) (dispatch.Run, error) {
	platform, err := s.Runners.Platform(sub.op.Target.Runner.Kind)
	if err != nil {
		return dispatch.Run{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, platformTimeout)
	defer cancel()
	return platform.Find(ctx, sub.op.Target, sub.handle().String(), id)
}

// Cancel stops an operation. One that a runner has goes on until the engine has stopped cleanly and freed the state.
func (s *Service) Cancel(ctx context.Context, caller access.Caller, name string, number int) (Detail, error) {
	sub, err := s.open(ctx, caller, name, number, access.Deployer)
	if err != nil {
		return Detail{}, err
	}
	sub, err = s.change(ctx, sub.handle(), func(tx *deployment.Tx, op *record) error {
		event, err := op.cancel(caller.Actor(), tx.Now)
		tx.Record(event)
		return err
	})
	if err != nil {
		return Detail{}, err
	}
	// A claimed run is not canceled through its platform, which may kill it and strand the state's lock.
	if sub.op.Status == Canceled && !sub.op.QueuedAt.IsZero() {
		s.cancelRun(ctx, sub)
	}
	return s.detail(ctx, s.tell(ctx, sub))
}

// cancelRun spares the CI a run whose callbacks would be refused anyway.
func (s *Service) cancelRun(ctx context.Context, sub subject) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), platformTimeout)
	defer cancel()
	run, err := s.findRun(ctx, sub, sub.op.Run.ID)
	if err == nil && run.Ended == "" {
		platform, _ := s.Runners.Platform(sub.op.Target.Runner.Kind) // findRun has just used it.
		err = platform.Cancel(ctx, sub.op.Target, run.ID)
	}
	if err != nil {
		slog.InfoContext(ctx, "the run could not be canceled", "operation", sub.op.Title(), "error", err)
	}
}

// isGone reports whether a platform no longer has a run.
func isGone(err error) bool { return errors.Is(err, dispatch.ErrNoRun) }
