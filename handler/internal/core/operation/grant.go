package operation

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// passGate grants an apply whose plan is under review, stops it, or has its runner hold the plan. It is the only caller
// of grant.
func (s *Service) passGate(
	ctx context.Context, tx *deployment.Tx, op *record, r *review, content deployment.Content,
) error {
	g, err := s.readGates(ctx, tx.Deployment, r)
	if err != nil {
		return err
	}
	if err := s.verify(ctx, tx.Deployment, content, op, storeAndAzure); problem.IsRefusal(err) {
		g.outside = []Hold{{Code: problem.Code(err), Message: err.Error()}}
	} else if err != nil {
		return err
	}
	if op.Fresh && op.HeldUntil.IsZero() {
		op.HeldUntil = tx.Now.Add(g.environment.Gates.FreshWait())
	}
	p, holds := g.check(op.attempt())
	switch {
	case op.Fresh && !tx.Now.Before(op.HeldUntil):
		tx.Record(op.end(Stopped, "Nothing was applied: its time for review ran out. "+
			"Start another fresh apply when its approvers are ready and its gates are open.", tx.Now))
		return nil
	case op.worthHolding(holds, tx.Now):
		op.Status = InReview
		return nil
	case len(holds) > 0:
		tx.Record(op.end(Stopped, op.whyStopped(holds), tx.Now))
		return nil
	}
	if err := s.takeUpgrade(ctx, tx, op, r); err != nil {
		return err
	}
	tx.Record(op.grant(p))
	tx.Deployment.BeginApply(
		deployment.Apply{Operation: op.Number, Destroy: op.Destroy, NoChanges: p.NoChanges, At: tx.Now}, op.Resolution.Digest)
	if p.BreakGlass {
		tx.Deployment.BreakGlass = append(tx.Deployment.BreakGlass, op.Number)
	}
	tx.Save()
	if err := closePlan(ctx, tx, op.Applies, Used); err != nil {
		return err
	}
	// The approvals go with the review, so they are used once.
	return tx.Delete(ctx, reviewRow)
}

// takeUpgrade makes what an upgrade has drafted the current revision. Those who asked for it stay authors if the apply
// fails, since its resolution stays too.
func (s *Service) takeUpgrade(ctx context.Context, tx *deployment.Tx, op *record, r *review) error {
	if !op.Upgrade {
		return nil
	}
	if op.Draft != nil {
		// The gate has found the draft's plan to be of the current revision, whatever its number was then.
		op.Draft.Base = tx.Deployment.Revision.Number
		if err := s.Deployments.Adopt(ctx, tx, *op.Draft, op.Initiators[0].Actor); err != nil {
			return err
		}
		op.Revision = tx.Deployment.Revision.Number
	} else {
		op.Replaced = tx.Deployment.CurrentResolution()
	}
	for _, asker := range r.Initiators {
		if !asker.Indirect {
			tx.Deployment.AddAuthors(deployment.Edited, asker.Actor)
		}
	}
	return nil
}

// whyStopped says what kept an apply from its grant, and what to do next.
func (o *record) whyStopped(holds []Hold) string {
	if o.Plan.Fingerprint == o.Wanted {
		return "Nothing was applied: " + describe(holds) + "."
	}
	message := fmt.Sprintf("Nothing was applied: the fresh plan differs from that of #%d.", o.Applies)
	wayOut := "use a fresh apply, which applies the very plan that is reviewed"
	if differences := o.Plan.Differences; len(differences) > 0 {
		message += " What moved: " + strings.TrimSuffix(differences[0].Message, ".") + "."
		if differences[0].IsDataResult() {
			wayOut = "list " + differences[0].Address + " in volatile_data, or " + wayOut
		}
	}
	if o.Plan.CountsAsApplied {
		return message + " Nothing is left to change."
	}
	return fmt.Sprintf("%s Review #%d instead. If every plan differs like this, %s.", message, o.Number, wayOut)
}

// answerPlan derives the answer from the record alone, so that a repeated callback gets the same one.
func (s *Service) answerPlan(sub subject, k keys) (answer protocol.PlanAnswer, err error) {
	op, h := sub.op, sub.handle()
	answer = protocol.PlanAnswer{Nonce: k.nonce(h, op.Session.Spent), Message: op.Message, Refused: op.Status != Planned}
	switch op.Status {
	case Planned, Blocked:
		answer.Message = fmt.Sprintf("%s is %s. The guardrails' verdict: %s.", op.Title(), op.Status, op.Plan.Verdict)
	case InReview:
		answer.Message = fmt.Sprintf("%s holds its plan for review until %s.", op.Title(), op.HeldUntil.Format(time.RFC3339))
		answer.Refused, answer.HoldSeconds = false, 1+int(max(0, op.HeldUntil.Sub(s.Ledger.Now()))/time.Second)
	case Applying:
		answer.Message, answer.Refused = op.Title()+" passed its gates.", false
		grant := protocol.Grant{SavedPlan: op.SavedPlan}
		answer.Grant, err = protocol.Seal(*op.Session.Key, h.String(), protocol.PurposeGrant,
			op.GrantedAt.Add(envelopeLifetime), grant)
	default:
	}
	return answer, err
}
