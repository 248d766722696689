package operation

import (
	"cmp"
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// Release lets a plan through the gate before plan, which keeps unreviewed code away from credentials.
func (s *Service) Release(ctx context.Context, caller access.Caller, name string, number int) (Detail, error) {
	sub, err := s.open(ctx, caller, name, number, access.Approver)
	if err != nil {
		return Detail{}, err
	}
	_, err = s.change(ctx, sub.handle(), func(tx *deployment.Tx, op *record) error {
		if !op.awaitsRelease() {
			return problem.New(problem.Conflict, "wrong_status", "%s does not wait at the gate before plan.", op.Title())
		}
		g, _, err := s.readGateBeforePlan(ctx, subject{deployment: tx.Deployment, op: op})
		if err == nil {
			err = cmp.Or(tx.Admit(caller, access.Approver), g.admitVoter(caller, true))
		}
		if holds := g.unlinked(); err == nil && len(holds) > 0 {
			err = refusal(op.Title()+" cannot be released", holds...)
		}
		op.ReleasedBy = caller.Actor()
		tx.Record(op.event(caller.Actor(), "released", nil))
		return err
	})
	if err == nil {
		sub, err = s.advance(ctx, sub.handle())
	}
	if err != nil {
		return Detail{}, err
	}
	return s.detail(ctx, sub)
}

func (o *record) awaitsRelease() bool { return o.Status == Waiting && o.proposes() }

// readGateBeforePlan reads the gates of an operation that has no plan yet, and what it would be pinned to now.
func (s *Service) readGateBeforePlan(ctx context.Context, sub subject) (gates, *record, error) {
	op := sub.op
	content, err := s.Records.Content(ctx, sub.deployment, op.Content)
	if err != nil {
		return gates{}, nil, err
	}
	pinned, err := s.foresee(ctx, sub.deployment, content)
	// What cannot be pinned ends the operation before it runs.
	if err != nil && !problem.IsRefusal(err) {
		return gates{}, nil, err
	}
	asked := &review{Initiators: op.Initiators, Indirect: pinned.Indirect, Lifts: op.Lifts}
	if number := op.Origin.PullRequest; number != 0 {
		pushers, err := s.PullRequestAuthors(ctx, sub.deployment, number)
		if err != nil {
			return gates{}, nil, err
		}
		asked.Initiators = merged(op.Initiators, pushersOf(pushers))
	}
	d, r := sub.reviewed(asked)
	g, err := s.readGates(ctx, d, r)
	return g, pinned, err
}
