package operation

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// begin adds a drafted operation to the transaction: queued if nothing holds it, and otherwise waiting. An apply
// waits only if it is patient, and so does any operation for the deployment's lock.
func (s *Service) begin(ctx context.Context, tx *deployment.Tx, op *record, patient bool) error {
	tx.Deployment.Operations = op.Number
	tx.Record(op.event(op.RequestedBy, "requested", op.Operation))
	holds, err := s.admit(ctx, tx, op, storeAndAzure)
	switch isApply := op.repeatsPlan(); {
	case err != nil:
		return err
	case len(holds) == 0:
	case !patient && holds[0].Code == codeBusy:
		return tx.Deployment.RequireIdle()
	case !allPassing(holds) || isApply && !patient:
		return refusal(fmt.Sprintf("This %s cannot start", op.Kind), holds...)
	case isApply:
		if err := schedule(ctx, tx, op); err != nil {
			return err
		}
	default:
		listAtGate(tx, op.Number, has(holds, codePlanGate))
	}
	return s.keep(ctx, tx, op)
}

// listAtGate keeps the deployment's list of plans at the gate before plan true, and reports whether it changed.
func listAtGate(tx *deployment.Tx, number int, gated bool) bool {
	d := &tx.Deployment
	if slices.Contains(d.Gated, number) == gated {
		return false
	}
	d.Gated = slices.DeleteFunc(d.Gated, func(n int) bool { return n == number })
	if gated {
		d.Gated = append(d.Gated, number)
	}
	tx.Save()
	return true
}

// keep writes a new operation, after the task that will follow it.
func (s *Service) keep(ctx context.Context, tx *deployment.Tx, op *record) error {
	put(tx, op)
	tx.Save()
	h := subject{deployment: tx.Deployment, op: op}.handle()
	return s.Queue.Add(ctx, tasks.Task{At: tx.Now.Add(checkInterval), Kind: SettleTask, Tenant: h.tenant, Subject: h.String()})
}

// schedule makes an apply the one that starts when the plan under review has passed its gates.
func schedule(ctx context.Context, tx *deployment.Tx, op *record) error {
	r, err := readReview(ctx, tx)
	if err != nil {
		return err
	}
	if r.Scheduled != 0 {
		return problem.New(problem.Conflict, "already_scheduled",
			"%s #%d already waits to apply this plan. Cancel it if you want another.", op.Deployment, r.Scheduled)
	}
	r.Scheduled, r.Drift = op.Number, op.Origin.Drift
	tx.Put(reviewRow, r)
	return nil
}

// unschedule makes room for another apply, once one no longer waits.
func unschedule(ctx context.Context, tx *deployment.Tx, number int) error {
	r, err := readReview(ctx, tx)
	if r != nil && r.Scheduled == number {
		r.Scheduled = 0
		tx.Put(reviewRow, r)
	}
	return err
}

// admit pins and queues a waiting operation, or returns what holds it. An operation that is held is verified from the
// sources whileHeld, and one that is queued always from all of them.
func (s *Service) admit(ctx context.Context, tx *deployment.Tx, op *record, whileHeld sources) ([]Hold, error) {
	d := &tx.Deployment
	r, err := readReview(ctx, tx)
	if err != nil {
		return nil, err
	}
	holds, err := s.holds(ctx, subject{deployment: *d, op: op}, r)
	if err != nil || !allPassing(holds) {
		return holds, err
	}
	// An operation that will wait is pinned too, though only on a copy, so that what is wrong with it shows at once.
	pinned := *op
	if op.repeatsPlan() {
		// Edits that cancel out leave the content and the fingerprint as they were, under a new revision.
		pinned.Revision = d.Revision.Number
	}
	from := storeAndAzure
	if len(holds) > 0 {
		from = whileHeld
	}
	err = s.pin(ctx, *d, &pinned, from)
	op.Commit = pinned.Commit
	if err != nil || len(holds) > 0 {
		return holds, err
	}
	*op = pinned
	if op.exclusive() {
		d.Running = op.Number
	}
	tx.Record(op.queue(tx.Now))
	tx.Save()
	return nil, nil
}

// holds returns what keeps a waiting operation from being queued: its gates, and last the deployment's lock.
func (s *Service) holds(ctx context.Context, sub subject, r *review) ([]Hold, error) {
	g, err := s.readGates(ctx, sub.deployment, r)
	if err != nil {
		return nil, err
	}
	holds := g.beforeRun(sub.op)
	if running := sub.deployment.Running; running != 0 && sub.op.exclusive() {
		holds = append(holds, Hold{
			Code: codeBusy, Temporary: true, Message: fmt.Sprintf("needs the deployment's lock, which #%d holds", running),
		})
	}
	return holds, nil
}

func (g gates) beforeRun(op *record) []Hold {
	switch d := g.deployment; {
	case op.repeatsPlan():
		_, holds := g.check(op.attempt())
		return holds
	case op.Kind == Drift || op.Kind == protocol.Unlock:
		return nil
	// A pull request's plan outlives pushes to its base, but not a move: its credentials are those of where it was.
	case d.Deleted || op.Environment != d.Environment || op.Revision != d.Revision.Number && op.Origin.PullRequest == 0:
		return []Hold{{Code: "plan_superseded", Message: "the deployment has changed since; make a new plan"}}
	case !g.now.Before(op.CreatedAt.Add(g.environment.Gates.PlanLifetime())):
		return []Hold{{Code: "plan_expired", Message: "nobody released it in time; make a new plan"}}
	case op.proposes() && op.ReleasedBy.ID == "" && g.gatesPlan(op):
		return []Hold{{Code: codePlanGate, Temporary: true, Message: "needs an approver to release the plan"}}
	default:
		return nil
	}
}

// gatesPlan reports whether a plan needs an approver's release. Unmerged code needs one unless an admin has said
// otherwise, or anyone who can push a branch could run code with the deployment's credentials.
func (g gates) gatesPlan(op *record) bool {
	e := g.environment.Gates
	return e.PlanGate || op.Origin.PullRequest != 0 && !e.TrustPullRequests
}

func (o *record) attempt() attempt {
	return attempt{plan: o.Applies, fingerprint: o.Wanted, breakGlass: o.BreakGlass != nil}
}

// advance starts a waiting operation if it now can, and ends it if it never will. Others are told.
func (s *Service) advance(ctx context.Context, h handle) (subject, error) {
	sub, err := s.change(ctx, h, func(tx *deployment.Tx, op *record) error {
		if op.Status != Waiting {
			return errUnchanged
		}
		holds, err := s.admit(ctx, tx, op, storeOnly)
		switch {
		case err == nil && len(holds) > 0 && allPassing(holds):
			if !listAtGate(tx, op.Number, has(holds, codePlanGate)) {
				return errUnchanged
			}
			op.Told = "" // The gate before plan has been put up or taken down meanwhile.
		case problem.IsRefusal(err):
			tx.Record(op.end(Failed, err.Error(), tx.Now))
		case err != nil:
			return err
		case len(holds) > 0:
			tx.Record(op.end(Stopped, "It never started: "+describe(holds)+".", tx.Now))
		}
		return nil
	})
	if err != nil {
		return sub, err
	}
	return s.announce(ctx, s.launch(ctx, sub)), nil
}

// wakeDepth is how many of a deployment's latest operations are woken. A timer finds any older one within a minute.
const wakeDepth = 10

// wake starts or stops the operations that wait, after something that they may have waited for.
func (s *Service) wake(ctx context.Context, d deployment.Record) {
	latest, err := s.latest(ctx, d, wakeDepth)
	for i := len(latest) - 1; i >= 0 && err == nil; i-- {
		if latest[i].Status == Waiting {
			_, err = s.advance(ctx, subject{deployment: d, op: latest[i]}.handle())
		}
	}
	if err != nil {
		slog.WarnContext(ctx, "waking operations failed; a timer will try again", "deployment", d.Name, "error", err)
	}
}

func (s *Service) latest(ctx context.Context, d deployment.Record, count int) ([]*record, error) {
	return store.LoadAll[*record](ctx, s.Ledger.Table(), d.Partition(),
		store.Range{Prefix: store.Prefix(operationRow), Limit: count})
}
