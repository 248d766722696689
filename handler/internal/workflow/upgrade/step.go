package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// patience is how long the plan of a member is tried again, if it cannot be started for a fault that may pass.
const patience = 15 * time.Minute

// step starts an active member's operation, or looks at the one that was started, and returns the member as it then
// stands. Held is true if it gives up its turn. An operation starts once, however often and wherever this runs.
func (s *Service) step(ctx context.Context, r *record, m member) (_ member, held bool, _ error) {
	d, err := s.Records.ByID(ctx, r.Tenant, m.ID)
	if err != nil {
		return m, false, err
	}
	switch {
	case m.Status == MemberPending || m.Status == MemberPlanning:
		return s.plan(ctx, r, d, m)
	// A member that another instance has just planned is no reason to apply.
	case r.Status != Planning && (m.Status == MemberPlanned || m.Status == MemberApplying):
		return s.apply(ctx, r, d, m)
	default:
		return m, false, nil
	}
}

func (s *Service) plan(ctx context.Context, r *record, d deployment.Record, m member) (_ member, held bool, _ error) {
	op, found, err := s.findOperation(ctx, d, r.Name, protocol.Plan)
	if err != nil {
		return m, false, err
	}
	if !found {
		var skipped string
		op, skipped, err = s.startPlan(ctx, r, d)
		switch {
		case problem.IsRefusal(err):
			return m.ended(MemberRefused, err.Error()), false, nil
		case err != nil:
			// One member's git host or secret being out of reach is no reason to stop planning the others.
			slog.WarnContext(ctx, "planning a member failed", "deployment", d.Name, "error", err)
			m = m.troubled(err, s.Ledger.Now())
			return m, m.Status == MemberPending, nil
		case skipped != "":
			return m.ended(MemberSkipped, skipped), false, nil
		}
	}
	m.Status, m.Plan, m.Environment, m.Message = MemberPlanning, op.Number, d.Environment, ""
	switch {
	case !op.Status.Ended():
		return m, op.Status == operation.Waiting, nil
	case op.Plan == nil:
		return m.failed(op), false, nil
	default:
		m, err = s.classify(ctx, r, d, m)
		return m, false, err
	}
}

// startPlan plans a member at the upgrade's versions, or says why it is skipped.
func (s *Service) startPlan(
	ctx context.Context, r *record, d deployment.Record,
) (op operation.Operation, skipped string, _ error) {
	if r.Status != Planning {
		return op, "The upgrade was canceled first.", nil
	}
	if why := gone(d); why != "" {
		return op, why, nil
	}
	caller, err := s.Access.Resolve(ctx, r.Driver)
	if err != nil {
		return op, "", err
	}
	draft, differs, err := s.Deployments.DraftUpgrade(ctx, caller, d, r.Target)
	if err != nil || !differs {
		return op, "It has nothing to move to these versions.", err
	}
	op, err = s.planDraft(ctx, r.Driver, d, draft, r.Name)
	return op, "", err
}

// gone says why there is nothing left of a deployment to upgrade, or returns "".
func gone(d deployment.Record) string {
	switch {
	case d.Deleted:
		return "It has been deleted."
	case d.LastApply != nil && d.LastApply.Destroy:
		return "It has been destroyed, and an apply would build it again."
	default:
		return ""
	}
}

// classify puts a member whose plan is ready into the group of that plan's shape.
func (s *Service) classify(ctx context.Context, r *record, d deployment.Record, m member) (member, error) {
	ctx, end := memory.Scope(ctx)
	defer end()
	planned, err := s.Operations.Load(ctx, d, m.Plan)
	if err != nil {
		return m, err
	}
	outcome, err := s.Operations.Outcome(ctx, planned)
	if problem.IsRefusal(err) {
		return m.ended(MemberFailed, err.Error()), nil
	}
	if err != nil {
		return m, err
	}
	shape := shapeOf(outcome.Plan, outcome.Report.Findings, outcome.Content.ResourceModules())
	m.Likeness, err = shape.likeness(outcome.Report.Verdict)
	if err != nil {
		return m, err
	}
	m.Status, m.Group, m.Fingerprint = MemberPlanned, m.Likeness.ID, outcome.Report.Fingerprint
	if outcome.Report.Verdict == report.Blocked {
		m.Status = MemberBlocked
	}
	return m, store.SaveBlob(ctx, s.Blobs, r.shapeBlob(m.Group), shape)
}

func (s *Service) apply(ctx context.Context, r *record, d deployment.Record, m member) (_ member, held bool, _ error) {
	op, found, err := s.findOperation(ctx, d, r.Name, protocol.Apply)
	if err != nil {
		return m, false, err
	}
	if !found {
		if r.Status != RollingOut {
			return m, true, nil
		}
		// A destroy makes no revision, so it does not supersede the upgrade's plan.
		if why := gone(d); why != "" {
			return m.ended(MemberSkipped, why), false, nil
		}
		op, err = s.ApplyPlan(ctx, r.Driver, d, r.Name, m.Plan)
		switch {
		case scheduler.IsHeld(err):
			return m, true, nil
		case problem.IsRefusal(err):
			return m.ended(MemberFailed, err.Error()), false, nil
		case err != nil:
			return m, false, err
		}
	}
	m.Apply = op.Number
	switch {
	case op.Status == operation.Applied:
		m.Status = MemberApplied
	case op.Status.Ended():
		m = m.failed(op)
	default:
		m.Status = MemberApplying
	}
	return m, false, nil
}

// troubled returns a pending member whose plan could not be started. After a while it fails, since a rollout waits for
// every member.
func (m member) troubled(err error, now time.Time) member {
	cause := "Plangate's log has the cause."
	if p, isProblem := problem.As(err); isProblem && p.Kind != problem.Internal {
		cause = p.Detail
	}
	if m.TroubledSince.IsZero() {
		m.TroubledSince = now
	}
	if now.Sub(m.TroubledSince) < patience {
		return m.ended(MemberPending, "Its plan could not be started, and is tried again each minute. "+cause)
	}
	return m.ended(MemberFailed,
		fmt.Sprintf("Its plan could not be started in %.0f minutes. %s", patience.Minutes(), cause))
}

func (m member) failed(op operation.Operation) member {
	return m.ended(MemberFailed, cmp.Or(op.Message, fmt.Sprintf("%s is %s.", op.Title(), op.Status)))
}
