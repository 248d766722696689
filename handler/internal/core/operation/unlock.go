package operation

import (
	"cmp"
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// unlockDepth is how many of a deployment's latest operations are searched for the run that left a lock.
const unlockDepth = 20

// draftUnlock makes an operation the removal of a stranded state lock. Breaking a lock that a live run holds corrupts
// the state, so the lock must be one that an operation has met, and every run that could hold it must have ended.
func (s *Service) draftUnlock(
	ctx context.Context, d deployment.Record, caller access.Caller, op *record, id string,
) error {
	if err := caller.Require(access.Admin, d.Scopes()...); err != nil {
		return err
	}
	latest, err := s.latest(ctx, d, unlockDepth)
	if err != nil {
		return err
	}
	for _, earlier := range latest {
		if earlier.StateLock == id && op.StateLock == "" {
			// Its content has passed the gate before plan, and is known to reach the state.
			op.StateLock, op.Content, op.Revision = id, earlier.Content, earlier.Revision
		}
		// A run that reported its end has let go of the state, or has said that it could not.
		if !earlier.exclusive() || earlier.ClaimedAt.IsZero() || earlier.ResultBlob != "" || earlier.Run.Ended != "" ||
			earlier.Plan != nil && earlier.GrantedAt.IsZero() {
			continue
		}
		run, err := s.findRun(ctx, subject{deployment: d, op: earlier}, earlier.Run.ID)
		if err != nil && !isGone(err) {
			return err
		}
		// A platform may no longer show a run that goes on, as when its connection has moved to another account.
		calling := s.Ledger.Now().Sub(earlier.HeardAt) < s.Timing.Silence
		if run.Ended == "" && (err == nil || calling) {
			return problem.New(problem.Conflict, "run_active",
				"The run of %s has not ended, and may hold the lock. Let it finish, or cancel it at %s.",
				earlier.Title(), cmp.Or(run.URL, earlier.Run.URL))
		}
	}
	if op.StateLock == "" {
		return problem.InField("state_lock",
			"no recent operation met a lock with this id; plan again, and give its state_lock")
	}
	return nil
}
