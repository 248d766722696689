package approval

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// Release lets a plan through the plan gate, which keeps unreviewed code away from credentials.
func (s *Service) Release(
	ctx context.Context, caller access.Caller, name string, number int,
) (operation.Detail, error) {
	loaded, err := s.Operations.Open(ctx, caller, name, number, access.Approver)
	if err != nil {
		return operation.Detail{}, err
	}
	_, err = s.Operations.Change(ctx, loaded.Handle(), func(tx *operation.Tx, op *operation.Record) error {
		if !op.AwaitsRelease() {
			return problem.New(problem.Conflict, "wrong_status", "%s does not wait at the plan gate.", op.Title())
		}
		f, _, err := s.Facts.BeforePlan(ctx, tx.With(op))
		if err != nil {
			return err
		}
		if err := f.AuthorizeRelease(caller, op.Title()); err != nil {
			return err
		}
		op.ReleasedBy = caller.Actor()
		tx.Record(op.Event(caller.Actor(), "released", nil))
		return nil
	})
	if err != nil {
		return operation.Detail{}, err
	}
	// The wake task would start the plan too, but then the answer could not name its run.
	loaded, err = s.Scheduler.Advance(ctx, loaded.Handle())
	if err != nil {
		return operation.Detail{}, err
	}
	return s.Query.DescribeFor(ctx, caller, loaded)
}
