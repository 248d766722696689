// Package autopromote promotes and plans a version as soon as it has been applied in the earlier deployment, for the
// deployments that ask for that.
package autopromote

import (
	"context"
	"errors"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// notifier tells people of a promotion that could not be made, for which there is no operation to look at.
type notifier interface {
	PromotionRefused(ctx context.Context, d deployment.Record, version deployment.Version, refusal error) error
}

// Service promotes by itself.
type Service struct {
	Operations *operation.Store
	Scheduler  *scheduler.Service
	Promotions *promotion.Service
	Notifier   notifier
}

// Subscription promotes an apply's version to the deployments that follow it.
func (s *Service) Subscription() operation.Subscription {
	return operation.Subscription{
		Task:   "promote-onwards",
		Wants:  func(op *operation.Record) bool { return op.WasApplied() && !op.Destroy },
		Handle: s.promoteOnwards,
	}
}

func (s *Service) promoteOnwards(ctx context.Context, applied operation.Loaded) error {
	later, err := s.Operations.Deployments.Later(ctx, applied.Deployment)
	isOfSameUpgrade := func(p deployment.UpgradePlan) bool { return p.Upgrade == applied.Op.Origin.Upgrade }
	// One deployment's trouble does not hold up the others.
	for _, d := range later {
		// A fleet upgrade brings the version to its own members, and a promotion would supersede its plans.
		if d.Content.AutoPromote && !slices.ContainsFunc(d.Record.UpgradePlans, isOfSameUpgrade) {
			err = errors.Join(err, s.promote(ctx, d))
		}
	}
	return err
}

// promote takes the earlier deployment's latest version, whichever apply has called for it, so that the order in which
// tasks run does not matter.
func (s *Service) promote(ctx context.Context, later deployment.WithContent) error {
	d := later.Record
	latest, err := s.Promotions.Latest(ctx, d)
	if err != nil {
		return err
	}
	own, err := s.Operations.LastVersion(ctx, d)
	if err != nil {
		return err
	}
	// A deployment that was rolled back stays so until the earlier one has another version.
	isTaken := d.Promoted.Operation != 0 && d.Promoted.Same(latest) || own.Operation != 0 && own.Same(latest)
	if isTaken || d.DestroyPlanned || d.LastApply != nil && d.LastApply.Destroy {
		return nil
	}
	// Someone's edit that was waiting would be applied too, although nobody has asked for that.
	onlyPromotes := !d.HasEditsByHand()
	moved, latest, err := s.Promotions.Promote(ctx, access.Caller{}, d)
	if problem.IsRefusal(err) {
		return s.Notifier.PromotionRefused(ctx, d, latest, err)
	}
	if err != nil {
		return err
	}
	build := func(tx *operation.Tx) (*operation.Record, error) {
		tx.Deployment.Promoted = latest
		tx.WakeNow() // Operations that wait for an earlier version are now superseded.
		op := tx.NewOperation(protocol.Plan, evidence.System())
		op.Origin.Promotion = true
		if onlyPromotes && tx.Deployment.Revision.Number == moved.Revision.Number {
			op.Origin.Pipeline = later.Content.AppliesByItself()
		}
		return op, nil
	}
	_, err = s.Scheduler.StartOnce(ctx, moved, []any{"promotion from", d.PromoteFrom.ID, latest.Operation}, build)
	return err
}
