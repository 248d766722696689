package cli

import (
	"fmt"

	"github.com/plangate/plangate/handler/internal/core/operation"
)

func followNumbered(inv *invocation) error {
	op, err := inv.readOperation()
	if err != nil {
		return err
	}
	defer inv.untilInterrupt()()
	return inv.follow(op)
}

// follow prints an operation's progress until the operation ends, and returns the exit code for its outcome.
func (inv *invocation) follow(op operation.Detail) error {
	progress := progressPrinter{inv: inv}
	op, err := inv.api.Watch(inv.ctx, op, progress.print, inv.noteRetry)
	if err != nil {
		inv.note("%s goes on without this command.\nTo follow it: plangate operation follow %s\n"+
			"To stop it:   plangate cancel %[2]s", op.Title(), operationArguments(op))
		return err
	}
	// A plan that has been read already is left out, so that it does not hide how the apply ended.
	printedWhileWaiting := progress.planShown && !inv.asJSON
	reviewedEarlier := !op.GrantedAt.IsZero() && !op.Fresh
	shown := wholePlan
	if printedWhileWaiting || reviewedEarlier {
		shown = noPlan
	} else if op.Plan != nil && len(op.Plan.Differences) > 0 {
		shown = whatDiffers
	}
	if err := inv.showOperation(op, shown); err != nil {
		return err
	}
	return exitFor(op)
}

// progressPrinter prints what has changed about an operation since the previous reading.
type progressPrinter struct {
	inv *invocation

	lastStatus, lastRunURL, lastApproverCommand string
	planShown                                   bool
}

func (p *progressPrinter) print(op operation.Detail) {
	status := fmt.Sprintf("%s: %s", op.Title(), op.Status)
	if op.WaitingFor != "" {
		status += " (" + waitingFor(op) + ")"
	}
	if op.Status == operation.InReview && !p.planShown {
		p.planShown = true
		p.inv.showHeldPlan(op)
	} else if status != p.lastStatus {
		p.inv.note("%s", status)
	}
	p.lastStatus = status

	if op.Run.URL != p.lastRunURL {
		p.inv.note("The run: %s", op.Run.URL)
	}
	p.lastRunURL = op.Run.URL

	command := approverCommand(op)
	if command != "" && command != p.lastApproverCommand {
		p.inv.note("An approver runs: %s", command)
	}
	p.lastApproverCommand = command
}

// showHeldPlan prints the plan of a fresh apply while its runner waits for approvers. An error is only printed, so that
// the command goes on following the operation.
func (inv *invocation) showHeldPlan(op operation.Detail) {
	defer inv.keepTextOutOfJSON()()
	if detail, err := inv.readPlan(op); err != nil {
		inv.note("The plan could not be read: %v\nSee: plangate review %s", err, operationArguments(op))
	} else {
		inv.printPlan(op, detail, wholePlan)
	}
	inv.printStatus(op)
}

// exitFor returns the exit code for an operation that has ended, as an error, or nil for success.
func exitFor(op operation.Detail) error {
	switch op.Status {
	case operation.Blocked, operation.Failed, operation.Canceled:
		return exit(exitFailed, "%s ended as %s.", op.Title(), op.Status)
	case operation.Stopped:
		return exit(exitHeld, "%s stopped, and applied nothing.", op.Title())
	case operation.Unknown:
		return exit(exitUnknown, "It is not known what %s has applied.", op.Title())
	}
	if op.Violation != nil && op.Violation.ReviewedBy.ID == "" {
		return exit(exitHeld, "%s was applied, but the result violates a guardrail.", op.Title())
	}
	if op.Drift.Found() {
		return exit(exitHeld, "%s has drifted.", op.Deployment)
	}
	return nil
}
