package approval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// maxListedFindings is how many of the findings that an approver has passed over are named in the refusal.
const maxListedFindings = 20

// Vote approves or rejects an operation's plan. A person has one vote, and a second replaces the first.
func (s *Service) Vote(
	ctx context.Context, caller access.Caller, name string, number int, ballot operation.Ballot,
) (operation.Detail, error) {
	ballot.Decision = cmp.Or(ballot.Decision, gate.Approve)
	vote := func(tx *operation.Tx, op *operation.Record, f gate.Facts) error {
		authorize := f.AuthorizeReviewer
		if ballot.Decision == gate.Approve {
			authorize = f.AuthorizeApproval
		}
		if err := authorize(caller); err != nil {
			return err
		}
		if err := validateBallot(ballot, op); err != nil {
			return err
		}
		cast := gate.VoteRecord{
			By: caller.Identity, Decision: ballot.Decision, Comment: ballot.Comment, At: tx.Now, Operation: op.Number,
		}
		verb := "rejected"
		if ballot.Decision == gate.Approve {
			if err := s.requireAcknowledged(ctx, f, ballot); err != nil {
				return err
			}
			verb, cast.Findings = "approved", f.Review.Findings
		}
		f.Review.Cast(cast)
		tx.Record(op.Event(caller.Actor(), verb, map[string]string{
			"fingerprint": f.Review.Fingerprint, "comment": cast.Comment, "acknowledged": cast.Findings,
		}))
		return noteRejection(ctx, tx, f.Review, caller)
	}
	return s.decideOnPlan(ctx, caller, name, number, access.Approver, vote)
}

// Withdraw takes back the caller's vote on an operation's plan.
func (s *Service) Withdraw(
	ctx context.Context, caller access.Caller, name string, number int,
) (operation.Detail, error) {
	withdraw := func(tx *operation.Tx, op *operation.Record, f gate.Facts) error {
		if !f.Review.Withdraw(caller.Subject) {
			return problem.New(problem.NotFound, "not_found", "You have not voted on the plan of %s.", op.Title())
		}
		tx.Record(op.Event(caller.Actor(), "vote_withdrawn", map[string]string{"fingerprint": f.Review.Fingerprint}))
		return noteRejection(ctx, tx, f.Review, caller)
	}
	return s.decideOnPlan(ctx, caller, name, number, access.Viewer, withdraw)
}

// noteRejection stores what the voter's present vote, or the lack of one, means for later reviews.
func noteRejection(ctx context.Context, tx *operation.Tx, review *gate.ReviewRecord, voter access.Caller) error {
	rejections, err := tx.Rejections(ctx)
	if err == nil {
		rejections.Note(review, voter.Subject)
	}
	return err
}

func validateBallot(ballot operation.Ballot, op *operation.Record) error {
	var faults problem.Fields
	if ballot.Decision != gate.Approve && ballot.Decision != gate.Reject {
		faults.Add("decision", "choose approve or reject")
	}
	if ballot.Decision == gate.Reject && strings.TrimSpace(ballot.Comment) == "" {
		faults.Add("comment", "say why you reject the plan, so that its author can fix it")
	}
	if ballot.Fingerprint != "" && ballot.Fingerprint != op.Plan.Fingerprint {
		faults.Add("fingerprint", "the plan of %s has another fingerprint; read that plan before you decide", op.Title())
	}
	return faults.Err()
}

// requireAcknowledged refuses an approval that passes over a finding of the latest report.
func (s *Service) requireAcknowledged(ctx context.Context, f gate.Facts, ballot operation.Ballot) error {
	if f.Review.Findings == "" {
		return nil
	}
	latest, err := s.Operations.Load(ctx, f.Deployment, f.Review.Latest)
	if err != nil {
		return err
	}
	found, err := s.Operations.Report(ctx, latest)
	if err != nil {
		return err
	}
	acknowledged := slices.Sorted(slices.Values(ballot.Acknowledge))
	missing := slices.DeleteFunc(gate.FindingsToAcknowledge(found.Findings), func(id string) bool {
		_, isAcknowledged := slices.BinarySearch(acknowledged, id)
		return isAcknowledged
	})
	if len(missing) == 0 {
		return nil
	}
	noun := "finding"
	if len(acknowledged) > 0 {
		noun = "more finding"
	}
	refused := problem.New(problem.Invalid, "unacknowledged",
		"To approve, read and acknowledge %s of #%d.", wording.Count(len(missing), noun), latest.Op.Number)
	for _, id := range missing[:min(len(missing), maxListedFindings)] {
		i := slices.IndexFunc(found.Findings, func(finding rules.Finding) bool { return finding.ID == id })
		refused.Fields = append(refused.Fields,
			problem.Field{Name: "acknowledge", Message: fmt.Sprintf("add %q: %s", id, found.Findings[i].Message)})
	}
	return refused
}
