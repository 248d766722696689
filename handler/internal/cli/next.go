package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// suggestNext prints the action that the service has chosen for an operation, and why the caller cannot take that
// action if that is so.
func (inv *invocation) suggestNext(op operation.Detail) {
	if next := nextStep(op); next != "" {
		inv.note("Next: %s", next)
	}
	if op.Next.Refusal != "" && !waitsForLink(op) {
		inv.note("You cannot do that yourself. %s", op.Next.Refusal)
	}
}

// withNextStep adds the operation's next action to an error message.
func (inv *invocation) withNextStep(message string, op operation.Detail) string {
	inv.showNames(&op, nil)
	if next := nextStep(op); next != "" {
		return message + "\nNext: " + next
	}
	return message
}

// nextStep writes the service's next action as a command, or returns "" if there is none. It never chooses an action
// itself, because only the service asks the gate.
func nextStep(op operation.Detail) string {
	if waitsForLink(op) {
		return "an admin runs: " + linkCommand(op)
	}
	switch op.Next.Action {
	case operation.ActionRelease, operation.ActionApprove:
		if op.Review != nil && op.Review.Voted {
			return "another approver runs: " + approverCommand(op)
		}
		return "an approver runs: " + approverCommand(op)
	case operation.ActionApply, operation.ActionApplyWhenOpen:
		if op.Next.Refusal != "" {
			return "someone who may apply the plan runs: " + applyCommand(op)
		}
		return applyCommand(op)
	case operation.ActionFollow:
		return "plangate operation follow " + nextArguments(op)
	case operation.ActionClearHolds:
		return "fix what holds the plan, then check it again: plangate review " + nextArguments(op)
	case operation.ActionFix:
		if op.Preview && op.Origin.Upgrade != "" {
			return whatToFix(op) + ". For how its upgrade stands: plangate upgrade show " + op.Origin.Upgrade
		}
		return whatToFix(op) + ", then: " + planAgainCommand(op)
	case operation.ActionPlan:
		return planAgainCommand(op)
	case operation.ActionUnlock:
		return "if nothing else is using the state, an admin runs: plangate deployment unlock " + op.Deployment +
			" --state-lock " + shellQuote(op.StateLock)
	case operation.ActionReadOutputs:
		return "plangate deployment outputs " + op.Deployment
	default:
		return ""
	}
}

// waitsForLink reports whether a pusher must be linked before anyone can take the next action. The link is suggested in
// its place, so the action's refusal says nothing about that suggestion.
func waitsForLink(op operation.Detail) bool {
	held := []operation.Action{operation.ActionRelease, operation.ActionApply, operation.ActionApplyWhenOpen}
	return op.HeldBy(gate.CodeUnlinkedPusher) && slices.Contains(held, op.Next.Action)
}

func whatToFix(op operation.Detail) string {
	switch {
	case op.NeedsOtherCode():
		return "use an approved version of the module"
	case op.HeldBy(gate.CodeRejected) && !op.HeldBy(gate.CodeBlocked):
		return "have the rejection withdrawn, or change what it objects to"
	default:
		return "fix what the guardrails found"
	}
}

// nextArguments names the operation that the next action is for. That may be another operation, which op waits for.
func nextArguments(op operation.Detail) string {
	return fmt.Sprintf("%s %d", op.Deployment, op.Next.Operation)
}

// approverCommand returns the command for the next action if that action is an approver's, and otherwise "".
func approverCommand(op operation.Detail) string {
	switch op.Next.Action {
	case operation.ActionRelease:
		return "plangate release " + nextArguments(op)
	case operation.ActionApprove:
		return "plangate approve " + nextArguments(op)
	default:
		return ""
	}
}

// linkCommand returns the command that links the first of the pushers who hold an operation.
func linkCommand(op operation.Detail) string {
	i := slices.IndexFunc(op.Holds, func(hold gate.Hold) bool { return hold.Code == gate.CodeUnlinkedPusher })
	return "plangate git-account link --account " + shellQuote(op.Holds[i].Subject) + " --user user:ID"
}

func applyCommand(op operation.Detail) string {
	command := "plangate apply " + nextArguments(op)
	if op.Destroy {
		command += " --destroy"
	}
	if op.Next.Action == operation.ActionApplyWhenOpen {
		command += " --wait"
	}
	return command
}

// planAgainCommand returns the command that repeats an operation's plan. Once an apply has been granted, only
// --destroy and --commit are repeated: a second --replace would replace the same objects again.
func planAgainCommand(op operation.Detail) string {
	switch {
	case !op.GrantedAt.IsZero() && op.Destroy:
		return "plangate plan " + op.Deployment + " --destroy"
	case !op.GrantedAt.IsZero():
		return "plangate plan " + op.Deployment + commitOption(op)
	case op.Fresh:
		return freshApplyCommand(op)
	default:
		return "plangate plan " + op.Deployment + planOptions(op)
	}
}

// freshApplyCommand returns the command that plans and applies, in one run, what an operation asked for.
func freshApplyCommand(op operation.Detail) string {
	return "plangate apply " + op.Deployment + " --fresh" + planOptions(op)
}

// planOptions returns the flags that an operation's plan was made with, each after a space.
func planOptions(op operation.Detail) string {
	var flags string
	if op.Destroy {
		flags += " --destroy"
	}
	if op.Upgrade {
		flags += " --upgrade"
	}
	for _, address := range op.Replace {
		flags += " --replace " + shellQuote(address)
	}
	return flags + commitOption(op)
}

func commitOption(op operation.Detail) string {
	if commit := op.ChosenCommit(); commit != "" {
		return " --commit " + commit
	}
	return ""
}

// leadsToApply reports whether the service's next action is an apply, or an approval after which the caller can apply.
func leadsToApply(op operation.Detail) bool {
	switch op.Next.Action {
	case operation.ActionApprove, operation.ActionApply, operation.ActionApplyWhenOpen:
		return op.Review != nil && op.Review.Refusals.Apply == ""
	default:
		return false
	}
}

// shellQuote makes text one word for a POSIX shell.
func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
