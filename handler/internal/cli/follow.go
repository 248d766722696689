package cli

import (
	"fmt"

	"github.com/plangate/plangate/handler/internal/core/operation"
)

func followNumbered(s *session) error {
	op, err := s.readOperation()
	if err != nil {
		return err
	}
	defer s.untilInterrupt()()
	return s.follow(op)
}

func (s *session) follow(op operation.Detail) error {
	var said, run, asked string
	planShown := false
	op, err := s.api.Watch(s.ctx, op, func(now operation.Detail) {
		progress := fmt.Sprintf("%s: %s", now.Title(), now.Status)
		if now.WaitingFor != "" {
			progress += " (" + waitingFor(now) + ")"
		}
		if now.Status == operation.InReview && !planShown {
			planShown = true
			s.showHeldPlan(now)
		} else if progress != said {
			s.note("%s", progress)
		}
		if now.Run.URL != run {
			s.note("The run: %s", now.Run.URL)
		}
		if command := forApprover(now); command != asked && command != "" {
			s.note("An approver runs: %s", command)
		}
		said, run, asked = progress, now.Run.URL, forApprover(now)
	}, s.troubled)
	if err != nil {
		s.note("%s goes on without this command.\nTo follow it: plangate operation follow %s\n"+
			"To stop it:   plangate cancel %[2]s", op.Title(), reference(op))
		return err
	}
	shown := wholePlan
	if planShown && !s.asJSON || !op.GrantedAt.IsZero() && !op.Fresh {
		// How an apply ended says more than its plan, which was seen before.
		shown = noPlan
	} else if op.Plan != nil && len(op.Plan.Differences) > 0 {
		shown = whatDiffers
	}
	if err := s.showOperation(op, shown); err != nil {
		return err
	}
	return verdict(op)
}

// showHeldPlan shows the plan of a fresh apply while there is time to decide. A failure must not end the following.
func (s *session) showHeldPlan(op operation.Detail) {
	defer s.besideQuestion()()
	if p, err := s.readPlan(op); err != nil {
		s.note("Its plan could not be read: %v\nSee: plangate review %s", err, reference(op))
	} else {
		s.printPlan(op, p, wholePlan)
	}
	s.printStanding(op)
}

// verdict returns the exit of a command whose operation has ended.
func verdict(op operation.Detail) error {
	switch op.Status {
	case operation.Blocked, operation.Failed, operation.Canceled:
		return exit(exitFailed, "%s ended as %s.", op.Title(), op.Status)
	case operation.Stopped:
		return exit(exitHeld, "%s stopped, and applied nothing.", op.Title())
	case operation.Unknown:
		return exit(exitUnknown, "What %s applied is unknown.", op.Title())
	}
	if op.Violation != nil && op.Violation.ReviewedBy.ID == "" {
		return exit(exitHeld, "%s was applied, and guardrails object to what it left.", op.Title())
	}
	if op.Drift.Found() {
		return exit(exitHeld, "%s has drifted.", op.Deployment)
	}
	return nil
}
