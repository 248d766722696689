// Package approval takes people's decisions on operations: votes on a plan, releases at the plan gate, lifts,
// and reviews of an apply afterwards. Whether the votes are enough is for package gate to say.
package approval

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/facts"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/query"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
)

// Service takes decisions.
type Service struct {
	Operations *operation.Store
	Facts      *facts.Reader
	Query      *query.Service
	Scheduler  *scheduler.Service
	Access     *access.Service
}

// decision changes an operation, or the review in the facts, in place.
type decision func(*operation.Tx, *operation.Record, gate.Facts) error

// change stores a change to an operation that has been opened, and returns the operation as the caller then sees it.
func (s *Service) change(
	ctx context.Context, caller access.Caller, opened operation.Loaded,
	change func(*operation.Tx, *operation.Record) error,
) (operation.Detail, error) {
	loaded, err := s.Operations.Change(ctx, opened.Handle(), change)
	if err != nil {
		return operation.Detail{}, err
	}
	return s.Query.DescribeFor(ctx, caller, loaded)
}

// decideOnPlan stores a decision on a plan that is under review. The deployment's wake task then starts any apply that
// has waited for it.
func (s *Service) decideOnPlan(
	ctx context.Context, caller access.Caller, name string, number int, role access.Role, decide decision,
) (operation.Detail, error) {
	opened, err := s.Operations.Open(ctx, caller, name, number, role)
	if err != nil {
		return operation.Detail{}, err
	}
	return s.change(ctx, caller, opened, func(tx *operation.Tx, op *operation.Record) error {
		if err := tx.Deployment.Authorize(caller, role); err != nil {
			return err
		}
		if err := op.RequirePlan(); err != nil {
			return err
		}
		if op.Origin.PullRequest != 0 {
			return problem.New(problem.Conflict, "preview",
				"%s previews a pull request. Approve the plan that follows its merge.", op.Title())
		}
		current, err := tx.Review(ctx)
		if err != nil {
			return err
		}
		d, review := tx.With(op).ReviewedIn(current)
		f, err := s.Facts.OfReview(ctx, d, review)
		if err != nil {
			return err
		}
		if closed := f.PlanClosed(op.Number, op.Plan.Fingerprint); len(closed) > 0 {
			return closed.Refusal("Votes on " + op.Title() + " are closed")
		}
		return decide(tx, op, f)
	})
}
