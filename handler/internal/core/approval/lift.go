package approval

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// Lift sets aside another person's indirect authorship of a plan, or an absent person's rejection of it. For a plan at
// the plan gate, it lets that person release the plan.
func (s *Service) Lift(
	ctx context.Context, caller access.Caller, name string, number int, request operation.LiftRequest,
) (operation.Detail, error) {
	opened, err := s.Operations.Open(ctx, caller, name, number, access.Admin)
	if err != nil {
		return operation.Detail{}, err
	}
	if err := request.Validate(); err != nil {
		return operation.Detail{}, err
	}
	lift := s.lift(ctx, caller, request)
	if !opened.Op.AwaitsRelease() {
		return s.decideOnPlan(ctx, caller, name, number, access.Admin, lift)
	}
	return s.change(ctx, caller, opened, func(tx *operation.Tx, op *operation.Record) error {
		if !op.AwaitsRelease() {
			return op.WrongStatus("lifted at the plan gate")
		}
		if err := tx.Deployment.Authorize(caller, access.Admin); err != nil {
			return err
		}
		f, _, err := s.Facts.BeforePlan(ctx, tx.With(op))
		if err != nil {
			return err
		}
		if err := lift(tx, op, f); err != nil {
			return err
		}
		op.Lifts = f.Review.Lifts
		return nil
	})
}

func (s *Service) lift(ctx context.Context, caller access.Caller, request operation.LiftRequest) decision {
	return func(tx *operation.Tx, op *operation.Record, f gate.Facts) error {
		if err := f.AuthorizeLift(caller, request.User); err != nil {
			return err
		}
		lifted := gate.Lifted{By: caller.Actor(), Reason: request.Reason, At: tx.Now}
		tx.Record(op.Event(caller.Actor(), "loosened", map[string]any{
			"what": request.What, "user": request.User, "reason": request.Reason, "fingerprint": f.Review.Fingerprint,
		}))
		if request.What == operation.LiftAuthorship {
			return f.LiftAuthorship(gate.Lift{User: request.User, Lifted: lifted})
		}
		person, err := s.Access.Person(ctx, caller.Tenant, request.Subject())
		if err != nil {
			return err
		}
		if err := f.RequireAbsent(request.Subject(), person.SignedInAt); err != nil {
			return err
		}
		rejections, err := tx.Rejections(ctx)
		if err == nil {
			rejections.Lift(f.Review, request.Subject(), lifted, tx.Deployment.LastReviewedApply())
		}
		return err
	}
}
