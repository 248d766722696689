package cli

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const (
	oneDeployment = "/deployments/{DEPLOYMENT}"
	operations    = oneDeployment + "/operations"
	oneOperation  = operations + "/{NUMBER}"
)

var (
	detach         = option(boolFlag, "detach", "start it, and do not wait for it to end")
	idempotencyKey = option(textFlag, "idempotency-key",
		"a `key`; repeating the command with it follows the same operation, and starts no other")
)

// operationCommand describes a command that starts an operation and follows it.
func operationCommand(kind protocol.Kind, short, example string, flags ...flagSpec) commandSpec {
	return commandSpec{
		use: string(kind) + " DEPLOYMENT", route: "POST " + operations, short: short, example: example,
		flags: append(flags, detach, idempotencyKey), fixed: object{"kind": kind}, run: startAndFollow,
	}
}

func operationCommands() []commandSpec {
	const (
		upgradeHelp = "take the newest providers and modules that the code allows"
		replaceHelp = "`address` to replace although it has not changed; may be repeated"
		commitHelp  = "first move to this `commit` of the deployment's branch, given by its id or a tag"
	)
	applySpec := operationCommand(protocol.Apply, "Apply a reviewed plan", "41\n41 --wait\n41 --destroy\n--fresh\n"+
		"--fresh --upgrade --replace module.db.random_password.admin",
		flag(boolFlag, "fresh", "make a plan, keep it while it is reviewed, and apply that same plan file"),
		flag(boolFlag, "destroy", "confirm that the plan destroys everything; with --fresh, plan that"),
		flag(boolFlag, "upgrade", "with --fresh: "+upgradeHelp),
		flag(repeatedFlag, "replace", "with --fresh: "+replaceHelp),
		flag(textFlag, "commit", "with --fresh: "+commitHelp),
		flag(boolFlag, "promote", "with --fresh: first take the version of the deployment that it is promoted from"),
		flag(boolFlag, "wait", "wait for approvals and the maintenance window, instead of failing"),
		flag(textFlag, "break-glass", "the `reason` to skip promotion, approvals and windows; needs the break-glass role"),
		option(boolFlag, "yes", "without a NUMBER, apply the plan under review and do not ask"))
	applySpec.use = "apply DEPLOYMENT [NUMBER]"
	applySpec.run = apply
	applySpec.long = "The runner makes a new plan, and applies it only if it equals plan NUMBER and passes the gate.\n" +
		"Without a NUMBER, the command shows the plan under review and asks.\n\n" +
		"--fresh is for plans that never come out the same twice. Its runner keeps the plan while approvers decide,\n" +
		"for as long as the environment allows. Where no approval is needed, it applies at once and does not ask."
	planSpec := operationCommand(protocol.Plan, "Plan a deployment, and show the review",
		"billing-prod\nbilling-prod --destroy\nbilling-prod --upgrade\nbilling-prod --commit v1.4.0\n"+
			"billing-prod --output json\n--new --parallel 4",
		flag(boolFlag, "destroy", "plan the removal of everything"),
		flag(boolFlag, "upgrade", upgradeHelp), flag(repeatedFlag, "replace", replaceHelp),
		flag(textFlag, "commit", commitHelp), planNew, planParallel)
	planSpec.use = "plan [DEPLOYMENT]"
	planSpec.run = planOneOrNew
	return []commandSpec{
		planSpec,
		applySpec,
		promoteCommand(),
		operationCommand(protocol.Validate, "Check a deployment's code, without credentials", ""),
		operationCommand(operation.Drift, "Look for changes made outside Plangate", ""),
	}
}

func startAndFollow(inv *invocation) error {
	// This read is not retried, so a wrong address fails at once. Starting the operation would retry for minutes.
	if err := inv.get(oneDeployment, nil); err != nil {
		return err
	}
	return inv.start(object{})
}

func apply(inv *invocation) error {
	_, hasNumber := inv.args["NUMBER"]
	switch fresh := inv.flagOn("fresh"); {
	case fresh && hasNumber:
		return unusable("A fresh apply makes its own plan. Leave out the NUMBER, or --fresh.")
	case fresh:
		return startAndFollow(inv)
	case inv.flagOn("promote"):
		return unusable("--promote makes a new plan. Run plangate promote, or add --fresh.")
	case inv.flagOn("upgrade") || len(inv.flagList("replace")) > 0 || inv.flagText("commit") != "":
		return unusable("--upgrade, --replace and --commit are options of a plan. " +
			"Give them to plangate plan, or add --fresh.")
	}
	planned, err := inv.readOperation()
	if err != nil {
		return err
	}
	if planned.Status == operation.InReview {
		message := planned.Title() + " is a fresh apply, which applies its own plan as soon as the gate allows it."
		return exit(exitHeld, "%s", inv.withNextStep(message, planned))
	}
	if !hasNumber {
		if err := inv.confirmApply(planned); err != nil {
			return err
		}
	} else if planned.Plan != nil {
		inv.note("Plan of %s: %s.", planned.Title(), changeCounts(planned.Plan))
	}
	err = inv.start(object{"plan": planned.Number})
	refusedForNow := planned.HeldBy(problem.Code(err)) && planned.MayWait()
	if !refusedForNow {
		return err
	}
	message := inv.withNextStep(err.Error(), planned)
	if planned.Next.Action == operation.ActionApprove && planned.Review.Scheduled == 0 {
		message += "\nWith --wait, the apply starts by itself once the gate allows it."
	}
	return exit(exitHeld, "%s", message)
}

// confirmApply shows the plan under review, and asks whether to apply it.
func (inv *invocation) confirmApply(planned operation.Detail) error {
	if _, err := inv.showForDecision(planned); err != nil {
		return err
	}
	// An empty plan needs no question. An apply is granted only for the same fingerprint, so it can change nothing.
	if inv.flagOn("yes") || countsAsApplied(planned) {
		return nil
	}
	if planned.Next.Action == operation.ActionClearHolds || planned.NeedsOtherCode() {
		message := fmt.Sprintf("%s cannot be applied: %s.", planned.Title(), planned.Holds)
		return exit(exitFailed, "%s", inv.withNextStep(message, planned))
	}
	return inv.confirm(fmt.Sprintf("Apply %s?", planned.Title()), "Give the plan's number, or pass --yes.")
}

// readOperation returns the operation NUMBER. Without that argument it returns the plan under review, or else an empty
// plan of the current revision, which needs no review.
func (inv *invocation) readOperation() (operation.Detail, error) {
	if _, hasNumber := inv.args["NUMBER"]; hasNumber {
		var op operation.Detail
		err := inv.get(oneOperation, &op)
		return op, err
	}
	var summary deployment.Summary
	if err := inv.get(oneDeployment, &summary); err != nil {
		return operation.Detail{}, err
	}
	switch last := summary.LastApply; {
	case summary.UnderReview != 0:
		return inv.selectOperation(summary.UnderReview)
	case last != nil && last.NoChanges && last.Revision == summary.Revision.Number:
		return inv.selectOperation(last.Operation)
	default:
		return operation.Detail{}, inv.noPlanUnderReview(summary)
	}
}

// selectOperation reads an operation, and makes it the NUMBER of the command's later requests.
func (inv *invocation) selectOperation(number int) (operation.Detail, error) {
	inv.args["NUMBER"] = strconv.Itoa(number)
	return inv.readOperation()
}

// noPlanUnderReview returns the error for a deployment with no plan to review. If an operation is under way, the error
// has that operation's next action.
func (inv *invocation) noPlanUnderReview(summary deployment.Summary) error {
	number := summary.Running
	if len(summary.Gated) > 0 {
		number = slices.Max(summary.Gated)
	}
	if number == 0 {
		return exit(exitFailed, "%s has no plan under review. Make one: plangate plan %[1]s", summary.Name)
	}
	op, err := inv.selectOperation(number)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("%s has no plan under review, and #%d is %s.", summary.Name, number, op.Status)
	return exit(exitFailed, "%s", inv.withNextStep(message, op))
}

// start requests an operation, and follows it unless --detach is given.
func (inv *invocation) start(body object) error {
	if err := inv.fill(body); err != nil {
		return err
	}
	defer inv.untilInterrupt()()
	var op operation.Detail
	err := inv.api.With("Idempotency-Key", cmp.Or(inv.flagText(idempotencyKey.name), rand.Text())).
		DoWithRetry(inv.ctx, http.MethodPost, inv.expand(operations), body, &op, inv.noteRetry)
	switch {
	case err != nil && (inv.ctx.Err() != nil || outcomeIsUnknown(err)):
		inv.note("The operation may have started. See: plangate operation list %s", inv.args["DEPLOYMENT"])
		return err
	case err != nil:
		return err
	case !inv.flagOn(detach.name):
		return inv.follow(op)
	case inv.asJSON:
		return inv.printJSON(op)
	default:
		inv.line("%s is %s.", op.Title(), op.Status)
		inv.showNames(&op, nil)
		inv.suggestNext(op)
		return nil
	}
}

// untilInterrupt makes Ctrl-C cancel the invocation's context, until the returned function is called.
func (inv *invocation) untilInterrupt() (stop func()) {
	inv.ctx, stop = signal.NotifyContext(inv.ctx, os.Interrupt, syscall.SIGTERM)
	return stop
}

func (inv *invocation) noteRetry(err error) { inv.note("Trying again: %v", err) }

// operationArguments returns the arguments that name an operation.
func operationArguments(op operation.Detail) string {
	return fmt.Sprintf("%s %d", op.Deployment, op.Number)
}
