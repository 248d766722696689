package operation

import (
	"cmp"
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// versionResolution names one resolution of a module version.
type versionResolution struct {
	module.Pin
	Number int `json:"number"`
}

// StartResolution implements [module.Resolver]. The run gets no connection, no state and no variable, and runs none of
// the code, so it passes no gate.
func (s *Service) StartResolution(ctx context.Context, tenant string, job module.ResolveJob) (dispatch.Run, error) {
	runner, err := s.Runners.Lookup(ctx, tenant, job.Resolution.Runner)
	if err != nil {
		return dispatch.Run{}, err
	}
	d, content, err := s.Deployments.ForResolution(ctx, tenant, job)
	if err != nil {
		return dispatch.Run{}, err
	}
	sub, err := s.start(ctx, d, "", "", nil, func(tx *deployment.Tx) (*record, error) {
		op := newRecord(tx, protocol.Resolve, job.Resolution.Request.By)
		op.Preview, op.Content, op.Kept = true, content, []string{job.Resolution.Digest}
		op.Target, op.Pins.Engine = dispatch.Target{Tenant: tenant, Runner: runner}, job.Resolution.Engine
		op.Resolves = &versionResolution{
			Pin: module.Pin{Module: job.Module, Version: job.Version}, Number: job.Resolution.Number,
		}
		op.pinModule(module.Version{Release: job.Release})
		tx.Deployment.Operations = op.Number
		tx.Record(op.event(op.RequestedBy, "requested", op.Resolves), op.queue(tx.Now))
		return op, s.keep(ctx, tx, op)
	})
	if err != nil {
		return dispatch.Run{}, err
	}
	return sub.op.Run, nil
}

// reportResolution tells the library how a version's resolution has ended.
func (s *Service) reportResolution(ctx context.Context, sub subject) error {
	op := sub.op
	var result storedResult
	failure := cmp.Or(op.Message, "Its run is "+string(op.Status)+".")
	if op.Status == Resolved {
		var err error
		result, err = s.loadResult(ctx, sub)
		if err != nil {
			return err
		}
		failure = ""
		if err := op.checkResolution(result.Resolution); err != nil {
			failure = err.Error()
		}
	}
	return s.Modules.FinishResolution(ctx, sub.deployment.Tenant, op.Resolves.Pin, op.Resolves.Number, op.Run,
		result.Resolution, failure)
}
