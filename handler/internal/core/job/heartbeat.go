package job

import (
	"context"

	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Heartbeat keeps an operation alive, and tells its runner whether the operation has been canceled. A runner that holds
// the plan of a fresh apply also learns when to submit that plan again.
func (s *Service) Heartbeat(ctx context.Context, c Callback) (answer protocol.HeartbeatAnswer, err error) {
	h, op, err := s.findDispatched(ctx, c)
	if err != nil {
		return answer, err
	}
	if _, err := s.verifyToken(ctx, c, h, op); err != nil {
		return answer, err
	}
	op, answer.Cancel, err = s.Operations.NoteHeartbeat(ctx, h)
	if err == nil && op.Status == operation.InReview && !answer.Cancel {
		answer.Resubmit, err = s.waitIsOver(ctx, h)
	}
	return answer, err
}

// waitIsOver reports whether the plan that a runner holds would now be granted or stopped. It grants nothing: the plan
// is evaluated again when the runner submits it, by the guardrails and the gate as they are then.
func (s *Service) waitIsOver(ctx context.Context, h operation.Handle) (bool, error) {
	loaded, err := s.Operations.Find(ctx, h)
	if err != nil {
		return false, err
	}
	review, err := operation.ReviewFrom(ctx, s.Operations.Ledger.Table(), loaded.Deployment)
	if err != nil {
		return false, err
	}
	f, err := s.Facts.OfOperation(ctx, loaded, review)
	if err != nil {
		return false, err
	}
	_, holds := gate.Check(f, loaded.Op.AttemptToApply())
	return holds.InspectionIsDue(f.Now) || !loaded.Op.KeepsWaiting(holds, f.Now), nil
}
