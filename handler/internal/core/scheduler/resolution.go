package scheduler

import (
	"cmp"
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/pin"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

// StartResolution implements [module.Resolver]. The run gets no connection, no state and no variable, and runs none of
// the module's code, so it passes no gate.
func (s *Service) StartResolution(ctx context.Context, tenant string, job module.ResolveJob) (dispatch.Run, error) {
	runner, err := s.Runners.Lookup(ctx, tenant, job.Resolution.Runner)
	if err != nil {
		return dispatch.Run{}, err
	}
	d, content, err := s.Deployments.ForResolution(ctx, tenant, job)
	if err != nil {
		return dispatch.Run{}, err
	}
	build := func(tx *operation.Tx, _ *decision) (*operation.Record, error) {
		op := tx.NewOperation(protocol.Resolve, job.Resolution.Request.By)
		op.Preview, op.Content, op.KeptResolutions = true, content, []string{job.Resolution.Digest}
		op.Target, op.Pins.Engine = dispatch.Target{Tenant: tenant, Runner: runner}, job.Resolution.Engine
		op.Resolves = &operation.VersionResolution{
			Pin: module.Pin{Module: job.Module, Version: job.Version}, Number: job.Resolution.Number,
		}
		pin.AddModule(op, module.Version{Release: job.Release})
		tx.Add(op)
		tx.Record(op.Event(op.RequestedBy, "requested", op.Resolves))
		return op, tx.On(op).Queue()
	}
	loaded, err := s.create(ctx, d, idempotency{}, reportFailure, build)
	if err != nil {
		return dispatch.Run{}, err
	}
	return loaded.Op.Run, nil
}

// ResolutionSubscription hands the outcome of a module version's resolution to the library.
func (s *Service) ResolutionSubscription() operation.Subscription {
	return operation.Subscription{
		Task:   "finish-resolution",
		Wants:  func(op *operation.Record) bool { return op.Resolves != nil && op.Status.Ended() },
		Handle: s.finishResolution,
	}
}

func (s *Service) finishResolution(ctx context.Context, loaded operation.Loaded) error {
	op := loaded.Op
	var resolved resolution.Resolution
	failure := cmp.Or(op.Message, "Its run is "+string(op.Status)+".")
	if op.Status == operation.Resolved {
		result, err := s.Operations.Result(ctx, loaded)
		if err != nil {
			return err
		}
		resolved, failure = result.Resolution, ""
		if err := op.CheckResolution(resolved); err != nil {
			failure = err.Error()
		}
	}
	return s.Modules.FinishResolution(ctx, loaded.Deployment.Tenant, op.Resolves.Pin, op.Resolves.Number, op.Run,
		resolved, failure)
}
