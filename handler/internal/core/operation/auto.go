package operation

import (
	"context"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// This file starts the operations that nobody asks for by hand. They pass the same gates as any other.

// Origin says what started an operation, if a person did not.
type Origin struct {
	Pipeline    deployment.Stage `json:"pipeline,omitempty" enum:"validate,plan,apply" doc:"It is part of a pipeline that goes this far."`
	PullRequest int              `json:"pull_request,omitempty"`
	Upgrade     string           `json:"upgrade,omitempty"`
	Drift       bool             `json:"drift,omitempty" doc:"It overwrites what a drift check found."`
}

// RunPipeline starts the pipeline of a repository deployment's current revision, once. The service that calls it has
// verified the push.
func (s *Service) RunPipeline(ctx context.Context, d deployment.Record, by evidence.Actor) error {
	content, err := s.Records.Content(ctx, d, d.Pin())
	if err != nil || content.Source == nil {
		return err
	}
	sub, err := s.startOnce(ctx, d, []any{"pipeline", d.Revision.Number}, func(tx *deployment.Tx) (*record, error) {
		if tx.Deployment.Revision.Number != d.Revision.Number {
			return nil, errUnchanged
		}
		op := newRecord(tx, protocol.Validate, by)
		op.Origin.Pipeline = content.Source.Pipeline
		return op, nil
	})
	if err == nil {
		s.wake(ctx, sub.deployment)
	}
	return err
}

// carryOn starts the next stage of a pipeline after an operation that ended well.
func (s *Service) carryOn(ctx context.Context, sub subject) error {
	done := sub.op
	planNext := done.Status == Validated && done.Origin.Pipeline != "" && done.Origin.Pipeline != deployment.StageValidate
	applyNext := done.Status == Planned && done.Origin.Pipeline == deployment.StageApply && !done.Plan.CountsAsApplied
	if !planNext && !applyNext {
		return nil
	}
	_, err := s.startOnce(ctx, sub.deployment, []any{"after", done.Number}, func(tx *deployment.Tx) (*record, error) {
		if tx.Deployment.Revision.Number != done.Revision {
			return nil, errUnchanged
		}
		op := newRecord(tx, protocol.Plan, evidence.System())
		op.Origin = done.Origin
		if applyNext {
			op.Kind = protocol.Apply
			op.follow(done)
		}
		return op, nil
	})
	return err
}
