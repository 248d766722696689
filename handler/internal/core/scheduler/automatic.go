package scheduler

import (
	"context"
	"errors"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// This file starts the operations that nobody asks for by hand: those of pipelines, pull requests, drift checks and
// upgrades. They pass the same gate as any other.

// Builder makes a new operation inside the transaction that stores it. It returns [operation.ErrSkip] if there is
// nothing to start.
type Builder func(*operation.Tx) (*operation.Record, error)

// StartOnce starts the operation that build makes, unless that has been done for the same reason. The operation waits
// for temporary holds. There is nobody to refuse, so one that can never start is stored as failed.
//
// The operation that is returned is nil if nothing was started.
func (s *Service) StartOnce(
	ctx context.Context, d deployment.Record, reason any, build Builder,
) (operation.Loaded, error) {
	loaded, err := s.create(ctx, d, systemKey(reason), waitAfterFailure,
		func(tx *operation.Tx, start *decision) (*operation.Record, error) {
			if tx.Deployment.Deleted {
				return nil, operation.ErrSkip
			}
			op, err := build(tx)
			if err != nil {
				return nil, err
			}
			err = start.queueOrWait(ctx, tx, op, true)
			switch {
			case problem.Code(err) == gate.CodeAlreadyScheduled:
				return nil, operation.ErrSkip
			case problem.IsRefusal(err):
				return op, tx.On(op).Fail(err.Error())
			default:
				return op, err
			}
		})
	if errors.Is(err, operation.ErrSkip) {
		return operation.Loaded{}, nil
	}
	return loaded, err
}

// StartOnceOrRefuse is [Service.StartOnce] for an operation that does not wait. If it is refused, nothing that build
// has changed is stored, and [IsHeld] tells whether a later attempt may succeed.
func (s *Service) StartOnceOrRefuse(
	ctx context.Context, d deployment.Record, reason any, build Builder,
) (operation.Loaded, error) {
	return s.create(ctx, d, systemKey(reason), waitAfterFailure,
		func(tx *operation.Tx, start *decision) (*operation.Record, error) {
			op, err := build(tx)
			if err != nil {
				return nil, err
			}
			return op, start.queueOrWait(ctx, tx, op, false)
		})
}

// FindStarted returns the operation that has been started for a reason, or nil.
func (s *Service) FindStarted(ctx context.Context, d deployment.Record, reason any) (*operation.Record, error) {
	return s.findByKey(ctx, d, systemKey(reason))
}

func (s *Service) findByKey(ctx context.Context, d deployment.Record, key idempotency) (*operation.Record, error) {
	if key.key == "" {
		return nil, nil
	}
	used, err := store.Load[usedKey](ctx, s.Operations.Ledger.Table(), d.Partition(), key.row())
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	loaded, err := s.Operations.Load(ctx, d, used.Operation)
	return loaded.Op, err
}
