package facts

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Authors returns the authors of a review's change, with the user to whom each git account is linked now.
func (r *Reader) Authors(ctx context.Context, d deployment.Record, review *gate.ReviewRecord) ([]gate.Author, error) {
	reasons := slices.Concat(gate.EditorsOf(d), review.Initiators, review.Indirect)
	linked := gate.LinkedAccounts{}
	for _, reason := range reasons {
		for _, actor := range []evidence.Actor{reason.Actor, reason.IfAlso} {
			if _, wasRead := linked[actor.ID]; wasRead || !access.IsAccount(actor) {
				continue
			}
			subject, err := r.Access.SubjectOf(ctx, d.Tenant, actor)
			if err != nil {
				return nil, err
			}
			linked[actor.ID] = subject
		}
	}
	return gate.AuthorsOf(reasons, linked, review.Lifts), nil
}

// BeforePlan reads the facts for releasing an operation that has no plan yet. They have a review that is not stored,
// with the authors that the operation would have now. It also returns how the operation's connections have changed.
func (r *Reader) BeforePlan(ctx context.Context, loaded operation.Loaded) (gate.Facts, []connection.Change, error) {
	op := loaded.Op
	content, err := r.Operations.Content(ctx, loaded)
	if err != nil {
		return gate.Facts{}, nil, err
	}
	foreseen, err := r.Pinner.Foresee(ctx, loaded.Deployment, content)
	// A refusal is left to the scheduler, which ends the operation for it before anything runs.
	if err != nil && !problem.IsRefusal(err) {
		return gate.Facts{}, nil, err
	}
	review := &gate.ReviewRecord{Initiators: op.Initiators, Indirect: foreseen.Indirect, Lifts: op.Lifts}
	if number := op.Origin.PullRequest; number != 0 {
		pushers, err := r.Operations.Deployments.PullRequestAuthors(ctx, loaded.Deployment, number)
		if err != nil {
			return gate.Facts{}, nil, err
		}
		review.Initiators = gate.MergeAuthorships(op.Initiators, gate.PushersOf(pushers))
	}
	d, review := loaded.ReviewedIn(review)
	f, err := r.OfReview(ctx, d, review)
	return f, foreseen.ConnectionChanges, err
}
