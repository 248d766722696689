package scheduler

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// Start records an operation that a person or a pipeline has asked for, and dispatches it unless it has to wait. A
// request that repeats an idempotency key gets the operation that the first request made.
func (s *Service) Start(
	ctx context.Context, caller access.Caller, name string, request operation.Request, idempotencyKey string,
) (operation.Detail, error) {
	d, err := s.Operations.Deployments.Open(ctx, caller, name, access.Deployer)
	if err != nil {
		return operation.Detail{}, err
	}
	if err := request.Validate(); err != nil {
		return operation.Detail{}, err
	}
	key := idempotency{owner: caller.Subject, key: idempotencyKey, request: request}
	// A repeated request must not move the deployment again, or be refused because its own operation is running.
	earlier, err := s.findByKey(ctx, d, key)
	prepared := preparation(nothingToAdd)
	if err == nil && earlier == nil {
		prepared, err = s.prepare(ctx, caller, d, request)
	}
	if err != nil {
		return operation.Detail{}, err
	}
	build := func(tx *operation.Tx, start *decision) (*operation.Record, error) {
		if err := tx.Deployment.Authorize(caller, access.Deployer); err != nil {
			return nil, err
		}
		op, err := s.newOperation(ctx, tx, caller, request)
		if err != nil {
			return nil, err
		}
		if err := prepared(tx, op); err != nil {
			return nil, err
		}
		return op, start.queueOrWait(ctx, tx, op, request.Wait)
	}
	onFailure := reportFailure
	if request.Wait {
		onFailure = waitAfterFailure
	}
	loaded, err := s.create(ctx, d, key, onFailure, build)
	if err != nil {
		return operation.Detail{}, err
	}
	return s.Query.DescribeFor(ctx, caller, loaded)
}

// preparation adds what has been found out beforehand to a new operation, inside its transaction.
type preparation func(*operation.Tx, *operation.Record) error

func nothingToAdd(*operation.Tx, *operation.Record) error { return nil }

// prepare makes the calls to git hosts and CI systems that a request needs before its transaction.
func (s *Service) prepare(
	ctx context.Context, caller access.Caller, d deployment.Record, request operation.Request,
) (preparation, error) {
	if request.Kind == protocol.Unlock {
		return s.prepareUnlock(ctx, caller, d, request.StateLock)
	}
	if request.Kind != protocol.Validate && request.Kind != protocol.Plan && !request.Fresh {
		return nothingToAdd, nil
	}
	d, promoted, err := s.takeChosenCode(ctx, caller, d, request)
	if err != nil {
		return nil, err
	}
	prepared, err := s.prepareCode(ctx, caller, d, request)
	return func(tx *operation.Tx, op *operation.Record) error {
		isChosen := request.Promote || request.Commit != ""
		if isChosen && tx.Deployment.Revision.Number != d.Revision.Number {
			return problem.New(problem.Conflict, gate.CodeSuperseded, "%s has just been changed again. Ask once more.", d.Name)
		}
		if request.Promote {
			tx.Deployment.Promoted = promoted
		}
		return prepared(tx, op)
	}, err
}

// takeChosenCode carries out a promotion or a rollback, if the request has one. It returns the promoted version.
func (s *Service) takeChosenCode(
	ctx context.Context, caller access.Caller, d deployment.Record, request operation.Request,
) (_ deployment.Record, promoted deployment.Version, err error) {
	if !request.Promote && request.Commit == "" {
		return d, promoted, nil
	}
	// The plan would be refused, and the move would be left behind.
	if err := d.RequireIdle(); err != nil {
		return d, promoted, err
	}
	if request.Promote {
		return s.Promotions.Promote(ctx, caller, d)
	}
	resolutionFor, err := s.Promotions.Resolutions(ctx, d)
	if err == nil {
		d, err = s.Deployments.MoveToCommit(ctx, caller, d, request.Commit, resolutionFor)
	}
	return d, promoted, err
}

// prepareCode brings a deployment up to date with its branch and its variable sets, or prepares its Resources.
func (s *Service) prepareCode(
	ctx context.Context, caller access.Caller, d deployment.Record, request operation.Request,
) (preparation, error) {
	content, err := s.Operations.Deployments.Content(ctx, d, d.Pin())
	if err != nil {
		return nil, err
	}
	if content.Source == nil {
		return s.prepareResources(ctx, caller, d, content.Names(), request.Upgrade)
	}
	if !request.Destroy && !request.Promote && request.Commit == "" {
		d, err = s.syncBranch(ctx, caller, d, content.Source.Repository, request.Kind != protocol.Validate)
		if err != nil {
			return nil, err
		}
	}
	if len(content.VariableSets) > 0 {
		_, err = s.Deployments.FollowSets(ctx, d)
	}
	return nothingToAdd, err
}

// prepareResources lets the addresses to replace name Resources. For an upgrade, it drafts the Resources with the
// latest resolutions of their modules, if those differ.
func (s *Service) prepareResources(
	ctx context.Context, caller access.Caller, d deployment.Record, names rootmodule.Names, upgrade bool,
) (_ preparation, err error) {
	var (
		draft   deployment.Draft
		differs bool
	)
	if upgrade {
		draft, differs, err = s.Deployments.DraftLatestResolutions(ctx, caller, d)
	}
	return func(_ *operation.Tx, op *operation.Record) error {
		op.Replace = slices.Clone(op.Replace)
		for i, address := range op.Replace {
			op.Replace[i] = names.Resolve(address)
		}
		if differs {
			// If there has been an edit since the draft was made, the plan is superseded at once.
			op.Draft, op.Content, op.Revision = new(draft), draft.Pin(), draft.Base
		}
		return nil
	}, err
}

// syncBranch takes in a commit that no webhook has reported. The caller becomes an author of it. So does its unknown
// pusher if a webhook should have named one, or else a lost delivery would let that pusher approve.
func (s *Service) syncBranch(
	ctx context.Context, caller access.Caller, d deployment.Record, repository source.Repository, toPlan bool,
) (deployment.Record, error) {
	watched, err := s.Webhooks.Covers(ctx, d.Tenant, repository.URL)
	if err != nil {
		return d, err
	}
	return s.Deployments.Sync(ctx, d, deployment.Push{By: caller.Actor(), Asker: caller, Watched: watched, ToPlan: toPlan})
}

// newOperation makes the record of a request.
func (s *Service) newOperation(
	ctx context.Context, tx *operation.Tx, caller access.Caller, request operation.Request,
) (*operation.Record, error) {
	op := tx.NewOperation(request.Kind, caller.Actor())
	op.Requester = &caller.Identity
	op.Destroy, op.Replace, op.Upgrade, op.Fresh = request.Destroy, request.Replace, request.Upgrade, request.Fresh
	op.Origin.Promotion, op.Origin.Rollback = request.Promote, request.Commit != ""
	if request.BreakGlass != "" {
		op.BreakGlass = &operation.BreakGlass{Reason: request.BreakGlass}
		if err := caller.Require(access.BreakGlass, tx.Deployment.Scopes()...); err != nil {
			return nil, err
		}
	}
	switch {
	case op.Kind == operation.Drift:
		return op, op.MakeDriftCheck(tx.Deployment)
	case op.Kind == protocol.Unlock:
		return op, nil
	case op.AppliesEarlierPlan():
		return op, makeApplyOf(ctx, tx, op, request)
	case op.GoesBeyondCode() || !tx.Deployment.HasEditsToApply():
		op.AddInitiator(caller.Actor())
		if op.MakesNewPlan() {
			return op, s.Quorum.WarnOfAsking(ctx, caller, tx.Deployment)
		}
	}
	return op, nil
}

func makeApplyOf(ctx context.Context, tx *operation.Tx, op *operation.Record, request operation.Request) error {
	planned, err := tx.Operation(ctx, request.Plan)
	if err != nil {
		return catalog.AsFieldError("plan", err)
	}
	if err := planned.RequirePlan(); err != nil {
		return err
	}
	if err := planned.RequireOwnApply(); err != nil {
		return err
	}
	if planned.Destroy != request.Destroy {
		return problem.InField("destroy", "the plan of #%d has destroy set to %t; say the same here", planned.Number,
			planned.Destroy)
	}
	op.MakeApplyOf(planned)
	return nil
}
