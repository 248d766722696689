package scheduler

import (
	"context"
	"log/slog"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// ciTimeout bounds a call to a CI system, so that the call ends before the timer would repeat it.
const ciTimeout = 45 * time.Second

// dispatchIfQueued dispatches an operation that is queued and has not been dispatched, and returns it as it is then.
// The operation is already stored, so a failure here loses nothing: its task dispatches it again.
func (s *Service) dispatchIfQueued(ctx context.Context, loaded operation.Loaded) operation.Loaded {
	if loaded.Op.Status != operation.Queued || !loaded.Op.DispatchedAt.IsZero() {
		return loaded
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ciTimeout)
	defer cancel()
	run, failure := s.dispatch(ctx, loaded)
	if failure != nil && !problem.IsRefusal(failure) {
		slog.WarnContext(ctx, "dispatch failed and will be repeated", "operation", loaded.Op.Title(), "error", failure)
		return loaded
	}
	after, err := s.Operations.Change(ctx, loaded.Handle(), func(tx *operation.Tx, op *operation.Record) error {
		if failure == nil {
			tx.On(op).NoteDispatch(run)
		} else if op.Status == operation.Queued && op.DispatchedAt.IsZero() {
			return tx.On(op).Fail("It could not be dispatched. " + failure.Error())
		}
		return nil
	})
	if err != nil {
		slog.WarnContext(ctx, "recording a dispatch failed", "operation", loaded.Op.Title(), "error", err)
		return loaded
	}
	return after
}

func (s *Service) dispatch(ctx context.Context, loaded operation.Loaded) (dispatch.Run, error) {
	target, h := loaded.Op.Target, loaded.Handle()
	platform, err := s.Runners.Platform(target.Runner.Kind)
	if err != nil {
		return dispatch.Run{}, err
	}
	keys, err := operation.ReadKeys(ctx, s.Vault, loaded.Deployment)
	if err != nil {
		return dispatch.Run{}, err
	}
	return platform.Dispatch(ctx, target, protocol.Ticket{URL: s.URL, Handle: h.String(), Nonce: keys.Nonce(h, 0)})
}

// findRun asks the CI system about an operation's run.
func (s *Service) findRun(ctx context.Context, loaded operation.Loaded) (dispatch.Run, error) {
	platform, err := s.Runners.Platform(loaded.Op.Target.Runner.Kind)
	if err != nil {
		return dispatch.Run{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, ciTimeout)
	defer cancel()
	return platform.Find(ctx, loaded.Op.Target, loaded.Handle().String(), loaded.Op.Run.ID)
}

// Cancel stops an operation. One that a runner has goes on until the engine has stopped cleanly and freed the state.
func (s *Service) Cancel(ctx context.Context, caller access.Caller, name string, number int) (operation.Detail, error) {
	loaded, err := s.Operations.Open(ctx, caller, name, number, access.Deployer)
	if err != nil {
		return operation.Detail{}, err
	}
	loaded, err = s.Operations.Change(ctx, loaded.Handle(), func(tx *operation.Tx, op *operation.Record) error {
		return tx.On(op).Cancel(caller.Actor())
	})
	if err != nil {
		return operation.Detail{}, err
	}
	// A run that has claimed its operation is not canceled through its CI system, which may kill it and leave the
	// state locked.
	if loaded.Op.Status == operation.Canceled && !loaded.Op.QueuedAt.IsZero() {
		s.cancelRun(ctx, loaded)
	}
	return s.Query.DescribeFor(ctx, caller, loaded)
}

// cancelRun spares the CI system a run whose callbacks would be refused anyway.
func (s *Service) cancelRun(ctx context.Context, loaded operation.Loaded) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ciTimeout)
	defer cancel()
	run, err := s.findRun(ctx, loaded)
	if err == nil && run.Ended == "" {
		platform, _ := s.Runners.Platform(loaded.Op.Target.Runner.Kind) // findRun has just used it.
		err = platform.Cancel(ctx, loaded.Op.Target, run.ID)
	}
	if err != nil {
		slog.InfoContext(ctx, "the run could not be canceled", "operation", loaded.Op.Title(), "error", err)
	}
}
