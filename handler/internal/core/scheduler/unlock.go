package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// unlockDepth is how many of a deployment's latest operations are searched for the run that left a lock.
const unlockDepth = 20

// prepareUnlock checks a request to remove a lock that was left on the state. Breaking the lock of a live run corrupts
// the state, so the lock must be one that an operation has met, and every run that could hold it must have ended.
//
// An operation that starts after this check holds the deployment's lock, and then the gate refuses the unlock. The
// state lock of one that starts and ends meanwhile has another id.
func (s *Service) prepareUnlock(
	ctx context.Context, caller access.Caller, d deployment.Record, lockID string,
) (preparation, error) {
	if err := caller.Require(access.Admin, d.Scopes()...); err != nil {
		return nil, err
	}
	latest, err := s.Operations.Latest(ctx, d, unlockDepth)
	if err != nil {
		return nil, err
	}
	var refusal error
	for _, earlier := range latest {
		if refusal == nil {
			refusal = s.requireRunEnded(ctx, operation.Loaded{Deployment: d, Op: earlier})
		}
	}
	i := slices.IndexFunc(latest, func(earlier *operation.Record) bool { return earlier.StateLock == lockID })
	if refusal == nil && i < 0 {
		refusal = problem.InField("state_lock",
			"no recent operation met a lock with this id; plan again, and give its state_lock")
	}
	// The refusal waits for the transaction, because a repeated request must get its operation and not be refused
	// for that operation's own run.
	return func(tx *operation.Tx, op *operation.Record) error {
		if refusal != nil {
			return refusal
		}
		// The content of the operation that met the lock has passed the plan gate, and reaches the state.
		op.StateLock, op.Content, op.Revision = lockID, latest[i].Content, latest[i].Revision
		return caller.Require(access.Admin, tx.Deployment.Scopes()...)
	}, nil
}

// requireRunEnded refuses while an operation's run may still hold the lock on the state.
func (s *Service) requireRunEnded(ctx context.Context, earlier operation.Loaded) error {
	op := earlier.Op
	neverLocked := !op.NeedsLock() || op.ClaimedAt.IsZero()
	// A run that has reported its end has let go of the state, or has said that it could not.
	reportedEnd := op.ResultBlob != "" || op.Plan != nil && op.GrantedAt.IsZero()
	if neverLocked || reportedEnd || op.Run.Ended != "" {
		return nil
	}
	run, err := s.findRun(ctx, earlier)
	if err != nil && !errors.Is(err, dispatch.ErrNoRun) {
		return err
	}
	// A CI system may no longer show a run that goes on, as when its connection has moved to another account.
	stillCalling := s.now().Sub(op.HeardAt) < s.Timing.Silence
	if run.Ended == "" && (err == nil || stillCalling) {
		return problem.New(problem.Conflict, "run_active",
			"The run of %s has not ended, and may hold the lock. Let it finish, or cancel it at %s.",
			op.Title(), cmp.Or(run.URL, op.Run.URL))
	}
	return nil
}
