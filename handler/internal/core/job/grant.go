package job

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// inspectionRetryPause is how long a runner waits to ask for its grant again after Azure has refused an inspection.
const inspectionRetryPause = 30 * time.Second

// grantOrStop asks the gate about an apply whose own plan is now under review. It grants the apply, stops it, or has
// the runner of a fresh apply keep its saved plan. The state container, if there is one, has just been inspected.
func (s *Service) grantOrStop(ctx context.Context, tx *operation.Tx, op *operation.Record) error {
	review, err := tx.Review(ctx)
	if err != nil {
		return err
	}
	f, err := s.Facts.OfOperation(ctx, tx.With(op), review)
	if err != nil {
		return err
	}
	f.JustInspected = true
	if op.Fresh && op.HeldUntil.IsZero() {
		op.HeldUntil = tx.Now.Add(f.Settings().FreshWait())
	}
	pass, holds := gate.Check(f, op.AttemptToApply())
	switch {
	case op.Fresh && !tx.Now.Before(op.HeldUntil):
		return tx.On(op).Stop("Nothing was applied: its time for review ran out. " +
			"Start another fresh apply when its approvers are ready and its gates are open.")
	case op.KeepsWaiting(holds, tx.Now):
		return tx.On(op).HoldForReview()
	case !op.Fresh && holds.Only(gate.CodeStateUnchecked):
		// Nothing is stored, and the runner sends its plan again. If Azure goes on refusing, the runner gives up.
		retry := problem.New(problem.Unavailable, gate.CodeStateUnchecked, "%s %s.", op.Title(), holds)
		retry.RetryAfter = inspectionRetryPause
		return retry
	case len(holds) > 0:
		return tx.On(op).Stop(whyStopped(op, holds))
	}
	if op.Upgrade {
		if err := s.adoptUpgrade(ctx, tx, op, review); err != nil {
			return err
		}
	}
	if err := tx.On(op).Grant(pass); err != nil {
		return err
	}
	return tx.UseReview(ctx, op)
}

// adoptUpgrade makes what an upgrade has drafted the current revision. Those who asked for the upgrade stay authors if
// the apply fails, since its resolution stays too.
func (s *Service) adoptUpgrade(
	ctx context.Context, tx *operation.Tx, op *operation.Record, review *gate.ReviewRecord,
) error {
	if op.Draft == nil {
		op.ReplacedResolution = tx.Deployment.CurrentResolution()
	} else {
		// The gate has checked that the draft is based on the current content. Edits that cancel each other out may
		// have changed the revision's number since.
		op.Draft.Base = tx.Deployment.Revision.Number
		if err := s.Deployments.PromoteDraft(ctx, tx.Tx, *op.Draft, op.Initiators[0].Actor); err != nil {
			return err
		}
		op.Revision = tx.Deployment.Revision.Number
	}
	for _, initiator := range review.Initiators {
		if !initiator.Indirect {
			tx.Deployment.AddAuthors(deployment.Edited, initiator.Actor)
		}
	}
	return nil
}

// whyStopped says what kept an apply from its grant, and what to do next.
func whyStopped(op *operation.Record, holds gate.Holds) string {
	if op.Plan.Fingerprint == op.WantedFingerprint {
		return "Nothing was applied: " + holds.String() + "."
	}
	message := fmt.Sprintf("Nothing was applied: the new plan differs from that of #%d.", op.Applies)
	alternative := "use a fresh apply, which applies the very plan that is reviewed"
	if differences := op.Plan.Differences; len(differences) > 0 {
		message += " First difference: " + strings.TrimSuffix(differences[0].Message, ".") + "."
		if differences[0].IsDataResult() {
			alternative = "list " + differences[0].Address + " in volatile_data, or " + alternative
		}
	}
	if op.Plan.CountsAsApplied {
		return message + " Nothing is left to change."
	}
	return fmt.Sprintf("%s Review #%d instead. If every plan differs like this, %s.", message, op.Number, alternative)
}
