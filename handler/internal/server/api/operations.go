package api

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// OfOperation is an operation in a path.
type OfOperation struct {
	Named
	Number int `path:"n" minimum:"1"`
}

type (
	startRequest struct {
		Named
		IdempotencyKey string `header:"Idempotency-Key" maxLength:"200" doc:"Repeating a request with the same key returns the operation that the first one made."`
		Body           operation.Request
	}
	voteRequest struct {
		OfOperation
		Body *operation.Ballot
	}
	afterReview struct {
		OfOperation
		Body operation.AfterReview
	}
	liftRequest struct {
		OfOperation
		Body operation.LiftRequest
	}
	operationListRequest struct {
		OfOperation
		store.Paging
	}
)

func numbered[T any](
	call func(context.Context, access.Caller, string, int) (T, error),
) func(context.Context, access.Caller, *OfOperation) (T, error) {
	return func(ctx context.Context, c access.Caller, in *OfOperation) (T, error) {
		return call(ctx, c, in.Name, in.Number)
	}
}

func (r *Router) mountOperations() {
	const all, one = "/deployments/{name}/operations", "/deployments/{name}/operations/{n}"
	handle(r, at("GET "+all, "list-operations", "List a deployment's operations"),
		listingOf(r.Operations.List))
	handle(r, at("POST "+all, "create-operation", "Start an operation").creates(),
		func(ctx context.Context, c access.Caller, in *startRequest) (operation.Detail, error) {
			return r.Scheduler.Start(ctx, c, in.Name, in.Body, in.IdempotencyKey)
		})
	handle(r, at("GET "+one, "get-operation", "Get an operation and what it waits for"),
		numbered(r.Operations.Get))
	handle(r, at("GET "+one+"/plan", "get-plan", "Get the redacted plan and the guardrails' report"),
		numbered(r.Operations.Plan))
	handle(r, at("GET "+one+"/approvals", "list-approvals", "Get the votes on a plan"),
		numbered(r.Operations.Review))
	handle(r, at("POST "+one+"/approvals", "create-approval", "Approve or reject a plan").creates(),
		func(ctx context.Context, c access.Caller, in *voteRequest) (operation.Detail, error) {
			if in.Body == nil {
				in.Body = &operation.Ballot{}
			}
			return r.Approvals.Vote(ctx, c, in.Name, in.Number, *in.Body)
		})
	handle(r, at("DELETE "+one+"/approvals", "withdraw-approval", "Withdraw your own vote"),
		numbered(r.Approvals.Withdraw))
	handle(r, at("POST "+one+"/lifts", "create-lift", "Set aside an indirect authorship or a rejection").creates(),
		func(ctx context.Context, c access.Caller, in *liftRequest) (operation.Detail, error) {
			return r.Approvals.Lift(ctx, c, in.Name, in.Number, in.Body)
		})
	handle(r, at("POST "+one+"/release", "release-plan", "Let a plan through the plan gate"),
		numbered(r.Approvals.Release))
	handle(r, at("POST "+one+"/break-glass-review", "review-break-glass", "Mark a break-glass apply as reviewed"),
		func(ctx context.Context, c access.Caller, in *afterReview) (operation.Detail, error) {
			return r.Approvals.ReviewBreakGlass(ctx, c, in.Name, in.Number, in.Body)
		})
	handle(r, at("POST "+one+"/violation-review", "review-violation", "Mark an apply's violation as reviewed"),
		func(ctx context.Context, c access.Caller, in *afterReview) (operation.Detail, error) {
			return r.Approvals.ReviewViolation(ctx, c, in.Name, in.Number, in.Body)
		})
	handle(r, at("POST "+one+"/cancel", "cancel-operation", "Cancel an operation"),
		numbered(r.Scheduler.Cancel))
	handle(r, at("GET "+one+"/evidence", "list-operation-evidence", "List an operation's evidence"),
		func(ctx context.Context, c access.Caller, in *operationListRequest) (store.Page[evidence.Entry], error) {
			return r.Operations.Evidence(ctx, c, in.Name, in.Number, in.Paging)
		})
}
