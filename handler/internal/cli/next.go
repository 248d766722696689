package cli

import (
	"fmt"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// nextStep returns the command that moves an operation on, or "".
func nextStep(op operation.Detail) string {
	switch open := op.Review != nil && op.Review.Standing == operation.Open; {
	case forApprover(op) != "":
		return "an approver runs: " + forApprover(op)
	case !op.Status.Ended():
		return "plangate operation follow " + reference(op)
	case op.Violation != nil && op.Violation.ReviewedBy.ID == "":
		return "mend what was found, then: plangate plan " + op.Deployment
	case op.Status == operation.Applied && !op.Destroy, countsAsApplied(op):
		return "plangate deployment outputs " + op.Deployment
	case op.Status == operation.Failed && op.StateLock != "":
		return "if nothing else holds the state, an admin runs: plangate deployment unlock " + op.Deployment +
			" --state-lock " + quoted(op.StateLock)
	case op.Status == operation.Unknown:
		return "plangate plan " + op.Deployment
	case op.Fresh && op.Plan != nil && op.Plan.Verdict == report.Blocked:
		return "mend what was found, then: " + freshApply(op)
	case op.Fresh && op.Status == operation.Stopped:
		return "to try again: " + freshApply(op)
	case op.Status == operation.Blocked, op.HeldBy("blocked"), op.HeldBy("rejected"):
		return "mend what was found, then: plangate plan " + op.Deployment
	case !open:
		return ""
	case op.HeldBy("approval_required"):
		return "an approver runs: plangate approve " + reference(op)
	case op.Review.Scheduled != 0:
		return fmt.Sprintf("plangate operation follow %s %d", op.Deployment, op.Review.Scheduled)
	case op.Preview:
		return ""
	}
	next := "plangate apply " + reference(op)
	if op.Destroy {
		next += " --destroy"
	}
	if len(op.Holds) > 0 {
		next += " --wait"
	}
	return next
}

// forApprover returns the command that an operation which has not ended is waiting for, or "".
func forApprover(op operation.Detail) string {
	switch {
	case op.HeldBy("plan_gate"):
		return "plangate release " + reference(op)
	case op.Status == operation.InReview && op.HeldBy("approval_required") && !op.HeldBy("rejected") &&
		op.CanceledBy.ID == "":
		return "plangate approve " + reference(op)
	default:
		return ""
	}
}

// freshApply returns the command that plans and applies, in one run, what an operation asked for.
func freshApply(op operation.Detail) string {
	command := "plangate apply " + op.Deployment + " --fresh"
	if op.Destroy {
		command += " --destroy"
	}
	if op.Upgrade {
		command += " --upgrade"
	}
	for _, address := range op.Replace {
		command += " --replace " + quoted(address)
	}
	return command
}

// quoted makes text one word for a shell. Shells differ in how they escape a single quote, so that is left out.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "") + "'" }
