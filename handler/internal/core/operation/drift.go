package operation

import (
	"context"
	"errors"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// checkDrift makes an operation a drift check. It plans the revision that was last applied and not the current one,
// so that edits do not show as drift, and so that code which has not passed the gate before plan does not run.
func (o *record) checkDrift(d deployment.Record) error {
	last := d.LastApply
	if last == nil || last.Destroy || !d.HasInfrastructure {
		return problem.New(problem.Conflict, "nothing_applied", "%s has no infrastructure that could have drifted.", d.Name)
	}
	// Half of an apply looks like changes made outside.
	if d.Running == last.Operation {
		return problem.New(problem.Conflict, codeBusy,
			"%s #%d is applying. Check for drift once it has ended.", d.Name, d.Running)
	}
	o.Preview, o.Baseline, o.Revision = true, last.Operation, last.Revision
	o.Content = deployment.Pin{Digest: last.Digest, Settled: d.Settled >= last.Revision}
	return nil
}

// CheckDrift starts a deployment's scheduled drift check. It is the [tasks.Handler] of [deployment.DriftTask].
func (s *Service) CheckDrift(ctx context.Context, task tasks.Task) (time.Time, error) {
	d, err := s.Records.ByID(ctx, task.Tenant, task.Subject)
	if errors.Is(err, store.ErrNotFound) || d.Deleted {
		return time.Time{}, nil
	}
	var content deployment.Content
	if err == nil {
		content, err = s.Records.Content(ctx, d, d.Pin())
	}
	if err != nil || content.Drift == nil {
		return time.Time{}, err
	}
	next, busy := content.Drift.Next(d.ID, s.Ledger.Now()), false
	_, err = s.startOnce(ctx, d, []any{"drift before", next.Unix()}, func(tx *deployment.Tx) (*record, error) {
		op := newRecord(tx, Drift, evidence.System())
		busy = tx.Deployment.Running != 0
		if busy || op.checkDrift(tx.Deployment) != nil {
			return nil, errUnchanged
		}
		return op, nil
	})
	if busy {
		return s.Ledger.Now().Add(checkInterval), err
	}
	return next, err
}

// measureDrift tells the changes that undo something done outside from the others. A difference that the plan leaves
// alone, such as a computed attribute, is no drift, and a data read is no change.
func measureDrift(p *plan.Plan) deployment.Drift {
	touched := map[string]bool{}
	for _, change := range p.Drift() {
		touched[change.Address] = true
	}
	var drift deployment.Drift
	for _, change := range p.Changes() {
		if touched[change.Address] {
			drift.Outside++
		} else {
			drift.Unapplied++
		}
	}
	return drift
}

// noteDrift keeps what a check found, unless an apply has overtaken the check.
func noteDrift(tx *deployment.Tx, op *record, drift deployment.Drift) {
	d := &tx.Deployment
	if d.LastApply.Operation != op.Baseline || d.Running == op.Baseline {
		op.Message = "An apply ran meanwhile, so this check was set aside."
		return
	}
	drift.Operation, drift.CheckedAt, drift.Pending = op.Number, tx.Now, d.Revision.Number-op.Revision
	op.Drift, d.Drift = &drift, &drift
	tx.Record(op.event(evidence.System(), "drift_checked", drift))
	tx.Save()
}

// overwriteDrift puts a drift check's plan up for review and asks for its apply, if the deployment says so and no
// person's edit, plan or run is in the way.
func (s *Service) overwriteDrift(ctx context.Context, sub subject) error {
	check := sub.op
	if !check.Drift.Found() || check.Plan.Verdict == report.Blocked {
		return nil
	}
	content, err := s.Records.Content(ctx, sub.deployment, check.Content)
	if err != nil || content.Drift == nil || !content.Drift.Overwrite {
		return err
	}
	_, err = s.startOnce(ctx, sub.deployment, []any{"after", check.Number}, func(tx *deployment.Tx) (*record, error) {
		d := tx.Deployment
		r, err := readReview(ctx, tx)
		if err != nil {
			return nil, err
		}
		settled := d.LastApply.Operation == check.Baseline && d.Status == deployment.StatusApplied && d.Running == 0
		if !settled {
			return nil, errUnchanged
		}
		e, err := s.Environments.Lookup(ctx, d.Tenant, d.Environment)
		if err != nil {
			return nil, err
		}
		if r != nil && !r.Empty && r.Revision == d.Revision.Number && !r.expired(e.Gates.PlanLifetime(), tx.Now) {
			return replaceDriftReview(ctx, tx, check, r)
		}
		return promote(ctx, tx, check.Number, r, evidence.System())
	})
	return err
}

// replaceDriftReview lets a check take the place of the plan under review, if that too is only a check's. The same
// drift keeps its votes.
func replaceDriftReview(ctx context.Context, tx *deployment.Tx, check *record, r *review) (*record, error) {
	same := r.Fingerprint == check.Plan.Fingerprint
	if !r.Drift || same && r.Scheduled != 0 {
		return nil, errUnchanged
	}
	if !same {
		return promote(ctx, tx, check.Number, r, evidence.System())
	}
	op, err := promote(ctx, tx, check.Number, nil, evidence.System())
	if err != nil {
		return nil, err
	}
	next, err := readReview(ctx, tx)
	if err == nil {
		next.First, next.Latest, next.Votes = min(r.First, next.First), max(r.Latest, next.Latest), r.Votes
		next.Lifts = r.Lifts
		tx.Put(reviewRow, next)
	}
	return op, err
}

// promote puts a preview's plan under review, with the votes that it has, and drafts the apply of it.
func promote(ctx context.Context, tx *deployment.Tx, number int, before *review, by evidence.Actor) (*record, error) {
	planned, err := readOperation(ctx, tx, number)
	if err != nil {
		return nil, err
	}
	if planned.Proposal == nil {
		return nil, problem.New(problem.Conflict, "no_plan", "%s has been put up for review already.", planned.Title())
	}
	if before != nil {
		if err := closePlan(ctx, tx, before.Latest, Superseded); err != nil {
			return nil, err
		}
	}
	r := planned.Proposal
	if err := recallRejections(ctx, tx, r); err != nil {
		return nil, err
	}
	r.Revision, r.Drift = tx.Deployment.Revision.Number, planned.Kind == Drift
	planned.Proposal = nil
	put(tx, planned)
	tx.Put(reviewRow, r)
	tx.Deployment.UnderReview = number
	op := newRecord(tx, protocol.Apply, by)
	op.follow(planned)
	op.Origin = planned.Origin
	op.Origin.Drift = r.Drift
	return op, nil
}
