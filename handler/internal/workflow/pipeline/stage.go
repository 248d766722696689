package pipeline

import (
	"context"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// A push starts a pipeline: a validation, then a plan, then an apply, as far as the deployment's settings allow. Each
// stage is an operation, and passes the same gate as an operation that a person requests.

// startPipeline starts the pipeline for a repository deployment's current revision, at most once.
func (s *Service) startPipeline(ctx context.Context, d deployment.Record, pusher evidence.Actor) error {
	content, err := s.Records.Content(ctx, d, d.Pin())
	if err != nil || content.Source == nil {
		return err
	}
	build := func(tx *operation.Tx) (*operation.Record, error) {
		if tx.Deployment.Revision.Number != d.Revision.Number {
			return nil, operation.ErrSkip
		}
		tx.WakeNow() // Operations that wait for an earlier commit are now superseded.
		op := tx.NewOperation(protocol.Validate, pusher)
		op.Origin.Pipeline = content.Source.Pipeline
		return op, nil
	}
	_, err = s.Scheduler.StartOnce(ctx, d, []any{"pipeline", d.Revision.Number}, build)
	return err
}

// NextStageSubscription starts a pipeline's next stage when the previous stage has succeeded.
func (s *Service) NextStageSubscription() operation.Subscription {
	return operation.Subscription{Task: "start-next-stage", Wants: hasNextStage, Handle: s.startNextStage}
}

func hasNextStage(op *operation.Record) bool {
	switch last := op.Origin.Pipeline; op.Status {
	case operation.Validated:
		return last == deployment.StagePlan || last == deployment.StageApply
	case operation.Planned:
		return last == deployment.StageApply && !op.Plan.CountsAsApplied
	default:
		return false
	}
}

func (s *Service) startNextStage(ctx context.Context, loaded operation.Loaded) error {
	done := loaded.Op
	build := func(tx *operation.Tx) (*operation.Record, error) {
		if tx.Deployment.Revision.Number != done.Revision {
			return nil, operation.ErrSkip
		}
		op := tx.NewOperation(protocol.Plan, evidence.System())
		op.Origin = done.Origin
		if done.Status == operation.Planned {
			op.MakeApplyOf(done)
		}
		return op, nil
	}
	_, err := s.Scheduler.StartOnce(ctx, loaded.Deployment, []any{"after", done.Number}, build)
	return err
}
