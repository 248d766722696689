package operation

import (
	"context"
	"errors"
	"fmt"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// preview makes an operation the run of a draft. It takes no lock, and leaves the plan under review alone.
func (o *record) preview(draft deployment.Draft) {
	o.Preview, o.Draft, o.Content = true, &draft, draft.Pin()
}

// ErrHeld means that the apply of an upgrade has to wait for something that passes: an approval, a window, a freeze
// or the deployment's lock.
var ErrHeld = errors.New("the apply has to wait")

// upgradeOccasion is what an upgrade's one plan, or its one apply, of a deployment is remembered by.
func upgradeOccasion(upgrade string, kind protocol.Kind) string {
	return fmt.Sprintf("%s of the upgrade %s", kind, upgrade)
}

// PlanUpgrade plans a draft for the named upgrade, once, in the name of whoever asked for the upgrade. Approvers vote
// on its plan as on any other, and their votes stay with it until [Service.ApplyUpgrade].
func (s *Service) PlanUpgrade(
	ctx context.Context, requester access.Identity, d deployment.Record, draft deployment.Draft, upgrade string,
) (Operation, error) {
	author := access.Caller{Identity: requester}.Actor()
	sub, err := s.startOnce(ctx, d, upgradeOccasion(upgrade, protocol.Plan), func(tx *deployment.Tx) (*record, error) {
		op := newRecord(tx, protocol.Plan, author)
		op.preview(draft)
		// If there has been an edit since the draft was made, the plan is superseded at once.
		op.Origin.Upgrade, op.Requester, op.Revision = upgrade, &requester, draft.Base
		op.Initiators = op.askedBy(author)
		return op, nil
	})
	if err == nil && sub.op == nil {
		err = catalog.NotFound(deployment.Noun, d.Name)
	}
	if err != nil {
		return Operation{}, err
	}
	return sub.op.Operation, nil
}

// ApplyUpgrade makes the draft of an upgrade's plan the current revision and starts its apply, once, in one
// transaction. If it returns an error, [ErrHeld] or a refusal, the deployment is untouched.
func (s *Service) ApplyUpgrade(
	ctx context.Context, requester access.Identity, d deployment.Record, upgrade string, number int,
) (Operation, error) {
	occasion := upgradeOccasion(upgrade, protocol.Apply)
	sub, err := s.start(ctx, d, evidence.System().ID, occasion, occasion, func(tx *deployment.Tx) (*record, error) {
		op, err := s.adopt(ctx, tx, upgrade, number, access.Caller{Identity: requester}.Actor())
		if err != nil {
			return nil, err
		}
		op.Requester = &requester
		r, err := readReview(ctx, tx)
		if err != nil {
			return nil, err
		}
		switch holds, err := s.holds(ctx, subject{deployment: tx.Deployment, op: op}, r); {
		case err != nil:
			return nil, err
		case allPassing(holds) && (len(holds) > 0 || tx.Deployment.RequireIdle() != nil):
			return nil, ErrHeld
		}
		return op, s.begin(ctx, tx, op, false)
	})
	if err != nil {
		return Operation{}, err
	}
	return sub.op.Operation, nil
}

// adopt makes an upgrade's draft the current revision and its plan the one under review, and returns their apply.
func (s *Service) adopt(
	ctx context.Context, tx *deployment.Tx, upgrade string, number int, by evidence.Actor,
) (*record, error) {
	planned, err := readOperation(ctx, tx, number)
	if err != nil {
		return nil, err
	}
	if planned.Origin.Upgrade != upgrade || planned.Proposal == nil {
		return nil, problem.New(problem.Conflict, "no_plan", "%s is not a plan of the upgrade %q.", planned.Title(), upgrade)
	}
	before, err := readReview(ctx, tx)
	if err == nil {
		err = s.Deployments.Adopt(ctx, tx, *planned.Draft, planned.RequestedBy)
	}
	if err != nil {
		return nil, err
	}
	return promote(ctx, tx, number, before, by)
}

// FindUpgrade returns an upgrade's plan or apply of a deployment, if that has been started.
func (s *Service) FindUpgrade(
	ctx context.Context, d deployment.Record, upgrade string, kind protocol.Kind,
) (op Operation, found bool, err error) {
	occasion := upgradeOccasion(upgrade, kind)
	sub, err := s.start(ctx, d, evidence.System().ID, occasion, occasion, func(*deployment.Tx) (*record, error) {
		return nil, errUnchanged
	})
	if err != nil {
		return Operation{}, false, unlessUnchanged(err)
	}
	return sub.op.Operation, true, nil
}
