package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/shape"
)

// retryTimeout is how long a member's plan is retried while a temporary error keeps it from starting.
const retryTimeout = 15 * time.Minute

// canceledFirst is why a member is skipped whose plan had not started, or had not ended.
const canceledFirst = "The upgrade was canceled first."

// step starts an active member's operation, or checks the one that was started, and returns the updated member. Held is
// true if the member is waiting and others may start first. An operation starts only once, however often and on
// whichever instance step runs.
func (s *Service) step(ctx context.Context, r *record, m member) (_ member, held bool, err error) {
	d, err := s.Records.ByID(ctx, r.Tenant, m.ID)
	if err != nil {
		return m, false, err
	}
	switch {
	case m.Status == MemberPending || m.Status == MemberPlanning:
		m, held, err = s.plan(ctx, r, d, m)
	// While the upgrade is planning, a planned member is one that another instance has just finished. It is not applied.
	case r.Status != Planning && (m.Status == MemberPlanned || m.Status == MemberApplying):
		m, held, err = s.apply(ctx, r, d, m)
	default:
		return m, false, nil
	}
	if err != nil {
		return m, false, err
	}
	return m, held, s.updatePlan(ctx, r, d, m)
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
			return m.withStatus(MemberRefused, err.Error()), false, nil
		case err != nil:
			// Planning continues for the other members if one member's git host or secret cannot be reached.
			slog.WarnContext(ctx, "planning a member failed", "deployment", d.Name, "error", err)
			m = m.afterFailedStart(err, s.Ledger.Now())
			return m, m.Status == MemberPending, nil
		case skipped != "":
			return m.withStatus(MemberSkipped, skipped), false, nil
		}
	}
	m.Status = MemberPlanning
	m.Plan = op.Number
	m.Environment = d.Environment
	m.Message = ""
	switch {
	case !op.Status.Ended():
		return m, op.Status == operation.Waiting, nil
	case op.Plan == nil && op.CanceledBy.ID != "" && r.Status == Canceled:
		return m.withStatus(MemberSkipped, canceledFirst), false, nil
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
		return op, canceledFirst, nil
	}
	if why := reasonToSkip(d); why != "" {
		return op, why, nil
	}
	caller, err := s.Access.Resolve(ctx, r.Driver)
	if err != nil {
		return op, "", err
	}
	draft, skipped, err := s.Deployments.DraftUpgrade(ctx, caller, d, r.Target)
	if err != nil || skipped != "" {
		return op, skipped, err
	}
	op, err = s.planDraft(ctx, r.Driver, d, draft, r.Name)
	return op, "", err
}

// reasonToSkip says why a deployment has nothing left to upgrade, or returns "".
func reasonToSkip(d deployment.Record) string {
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
		return m.withStatus(MemberFailed, err.Error()), nil
	}
	if err != nil {
		return m, err
	}
	planShape := shape.Of(outcome.Plan, outcome.Report.Findings, outcome.Content.ResourceModules())
	m.FirstApply = !d.HasInfrastructure && outcome.Plan.HasChanges()
	m.Likeness, err = likenessOf(planShape, outcome.Report.Verdict, m.FirstApply)
	if err != nil {
		return m, err
	}
	m.Status = MemberPlanned
	m.Group = m.Likeness.ID
	m.Fingerprint = outcome.Report.Fingerprint
	if outcome.Report.Verdict == report.Blocked {
		m.Status = MemberBlocked
	}
	return m, store.SaveBlob(ctx, s.Blobs, r.shapeBlob(m.Group), planShape)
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
		if why := reasonToSkip(d); why != "" {
			return m.withStatus(MemberSkipped, why), false, nil
		}
		if d.BuiltSince(m.Plan) {
			return m.withStatus(MemberFailed, "It has been applied since this was planned. Start a new upgrade."), false, nil
		}
		// This is read first, because the earlier deployment's apply can end at any moment.
		awaitsEarlier, err := s.awaitsEarlier(ctx, r, d)
		if err != nil {
			return m, false, err
		}
		op, err = s.ApplyPlan(ctx, r.Driver, d, r.Name, m.Plan)
		switch {
		case scheduler.IsHeld(err), awaitsEarlier && problem.Code(err) == gate.CodeNotPromoted:
			return m, true, nil
		case problem.IsRefusal(err):
			return m.withStatus(MemberFailed, err.Error()), false, nil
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

// awaitsEarlier reports whether the upgrade may still bring its version to the deployment that a member is promoted
// from.
func (s *Service) awaitsEarlier(ctx context.Context, r *record, d deployment.Record) (bool, error) {
	if d.PromoteFrom.ID == "" {
		return false, nil
	}
	earlier, err := s.Records.ByID(ctx, r.Tenant, d.PromoteFrom.ID)
	isOurs := func(p deployment.UpgradePlan) bool { return p.Upgrade == r.Name }
	return earlier.Running != 0 || slices.ContainsFunc(earlier.UpgradePlans, isOurs), err
}

// afterFailedStart returns a pending member whose plan could not be started. After retryTimeout the member fails,
// because a rollout cannot start until every member has finished planning.
func (m member) afterFailedStart(err error, now time.Time) member {
	cause := "Plangate's log has the cause."
	if p, isProblem := problem.As(err); isProblem && p.Kind != problem.Internal {
		cause = p.Detail
	}
	if m.FailingSince.IsZero() {
		m.FailingSince = now
	}
	if now.Sub(m.FailingSince) < retryTimeout {
		return m.withStatus(MemberPending, "Its plan could not be started, and is tried again each minute. "+cause)
	}
	return m.withStatus(MemberFailed,
		fmt.Sprintf("Its plan could not be started in %.0f minutes. %s", retryTimeout.Minutes(), cause))
}

func (m member) failed(op operation.Operation) member {
	// An engine that is interrupted reports only that, once for each object that it was working on.
	if op.Status == operation.Canceled && op.CanceledBy.ID != "" {
		return m.withStatus(MemberFailed, fmt.Sprintf("%s was canceled by %s.", op.Title(), op.CanceledBy.Name))
	}
	return m.withStatus(MemberFailed, cmp.Or(op.Message, fmt.Sprintf("%s is %s.", op.Title(), op.Status)))
}
