package web

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/query"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

// The service names each operation's next action, and says why the caller cannot take it. This file turns that answer
// into buttons, so that the console does not offer what the service would refuse.

// offers reports whether an action is the operation's next one, and the caller can take it.
func (r operationPage) offers(action operation.Action) bool {
	return r.op.Next.Action == action && r.op.Next.Refusal == ""
}

// whyNot tells the caller that they cannot do something with the plan, and gives the service's reason.
func whyNot(verb, refusal string) ui.View {
	return ui.Text(ui.Titled("You cannot "+verb+" this plan.", refusal))
}

// waitingNotice says what keeps an operation from starting. At the plan gate, it offers the release.
func (r operationPage) waitingNotice() ui.View {
	const thenApplies = "\nThis is a fresh apply: once released, it plans, and applies as soon as every gate is open."
	body := []any{r.holdLines(r.op), ui.If(r.op.Fresh, thenApplies)}
	if next := r.op.Next; next.Action == operation.ActionRelease && next.Refusal != "" {
		body = append(body, "\nYou cannot release this plan. "+next.Refusal)
	}
	return ui.Notice(ui.Warn, "Waiting", body,
		ui.If(r.offers(operation.ActionRelease), ui.Post(ui.Primary, "Release the plan", r.at("release"))),
		r.awaitedPlanButtons())
}

// awaitedPlanButtons leads from a waiting apply to the plan that it waits for, where people vote or break the glass.
func (r operationPage) awaitedPlanButtons() any {
	if r.op.Applies == 0 || r.op.Fresh {
		return nil
	}
	planned, err := r.Operations.Get(r.ctx, r.caller, r.op.Deployment, r.op.Applies)
	if err != nil {
		return nil // The card about what ran links to the plan too.
	}
	r.op = planned
	return []any{
		ui.Button(ui.Normal, fmt.Sprint("Open plan #", planned.Number), operationPath(planned.Operation)),
		r.breakGlassButton(),
	}
}

// startRefusals says which operations the caller could start. If that cannot be found out, none is offered.
func (req *pageRequest) startRefusals() query.StartRefusals {
	refusals, err := req.Operations.StartRefusals(req.ctx, req.caller, req.name())
	if err != nil {
		why := problem.Shown(req.ctx, err).Detail
		return query.StartRefusals{Plan: why, Destroy: why, DriftCheck: why, Validate: why}
	}
	return refusals
}

// voteControls lets the caller vote on an open plan, or withdraw their vote. An approver can reject a plan that they
// cannot approve.
func (r operationPage) voteControls() any {
	isOwn := func(vote operation.Vote) bool { return vote.By.ID == r.caller.Subject }
	if slices.ContainsFunc(r.op.Review.Votes, isOwn) {
		return ui.Post(ui.Small, "Withdraw my vote", r.at("withdraw"))
	}
	refusals, needsApproval := r.op.Review.Refusals, r.op.Next.Action == operation.ActionApprove
	switch {
	case refusals.Approve == "" && needsApproval:
		return r.ballot(true)
	case refusals.Approve == "" && r.op.MayWait():
		return ui.Fold("Add your vote", r.ballot(true))
	}
	return []any{
		ui.If(needsApproval, whyNot("approve", refusals.Approve)),
		ui.If(refusals.Reject == "" && !r.op.HeldBy(gate.CodeBlocked), ui.Fold("Object to this plan", r.ballot(false))),
	}
}

// applyControls offers what gets an open plan applied. The holds on the plan are listed above these controls.
func (r operationPage) applyControls() any {
	op, next := r.op, r.op.Next
	switch {
	case op.Status == operation.InReview:
		return nil // The runner of a fresh apply applies the plan by itself.
	case next.Action == operation.ActionClearHolds:
		return ui.Text("Nobody can apply this plan until the problems above are fixed.")
	case op.Preview && op.Origin.Upgrade != "":
		return ui.Text("This plan belongs to the upgrade ", ui.A(op.Origin.Upgrade, path("upgrades", op.Origin.Upgrade)),
			", whose rollout applies it.")
	case op.Review.Scheduled != 0:
		return []any{
			ui.Text(r.linkTo("Apply #", op.Review.Scheduled), " starts when every gate is open."), wide(r.breakGlassButton()),
		}
	}
	switch next.Action {
	case operation.ActionFollow:
		return ui.Text("This plan can be applied after ", r.linkTo("#", next.Operation), " has ended.")
	case operation.ActionFix, operation.ActionPlan:
		if op.NeedsOtherCode() {
			// A new plan of the same code would be refused too.
			return ui.Text("Nobody can apply this plan until the problems above are fixed.")
		}
		planAgain := startButton(ui.Normal, "Plan again", op.Deployment, "kind", "plan",
			"destroy", strconv.FormatBool(op.Destroy), "upgrade", strconv.FormatBool(op.Upgrade),
			"replace", strings.Join(op.Replace, "\n"), "commit", op.ChosenCommit())
		refusals := r.startRefusals()
		mayPlan := op.Destroy && refusals.Destroy == "" || !op.Destroy && refusals.Plan == ""
		return wide(ui.If(mayPlan, planAgain), r.breakGlassButton())
	case operation.ActionApprove:
		// A deployer need not wait for the approval, and can ask now for an apply that starts after it.
		return ui.If(r.can(access.Deployer), r.applyButtons(op.Review.Refusals.Apply))
	case operation.ActionApply, operation.ActionApplyWhenOpen:
		return r.applyButtons(next.Refusal)
	default:
		return nil
	}
}

// applyButtons offers an apply, unless the service has given a reason why the caller cannot ask for one.
func (r operationPage) applyButtons(refusal string) ui.View {
	op := r.op
	apply := func(style ui.Style, label string, wait bool) ui.View {
		return startButton(style, label, op.Deployment, "kind", "apply", "plan", strconv.Itoa(op.Number),
			"destroy", strconv.FormatBool(op.Destroy), "wait", strconv.FormatBool(wait))
	}
	switch {
	case refusal != "":
		return ui.Show([]any{whyNot("apply", refusal), wide(r.breakGlassButton())})
	case op.Next.Action != operation.ActionApply:
		return wide(apply(ui.Normal, "Apply when every gate is open", true), r.breakGlassButton())
	case op.Destroy:
		return wide(apply(ui.Danger, "Destroy everything", false))
	default:
		return wide(apply(ui.Primary, "Apply this plan", false))
	}
}

func (r operationPage) breakGlassButton() any {
	skipsSomething := r.isOpen() && len(r.op.Holds) > 0
	return ui.If(skipsSomething && r.op.Review.Refusals.BreakGlass == "",
		ui.Button(ui.Normal, "Break glass…", r.at("break-glass")))
}

// linkTo links to another operation of the same deployment.
func (r operationPage) linkTo(prefix string, number int) ui.View {
	return ui.A(fmt.Sprint(prefix, number), path("deployments", r.op.Deployment, "operations", number))
}

// openPlanNotice says, on a deployment's page, what its plan under review needs next, and links to the plan.
func openPlanNotice(op operation.Detail, latestEdit string) ui.View {
	notice := func(tone ui.Tone, title, body, label string) ui.View {
		if op.Destroy && tone == ui.Info {
			tone = ui.Warn
		}
		return ui.Notice(tone, operationTitle(op.Operation)+" "+title, body,
			ui.Button(ui.Primary, label, operationPath(op.Operation)))
	}
	if op.Destroy {
		latestEdit = "It destroys everything that this deployment manages."
	}
	action, waiting := op.Next.Action, op.WaitingSentence()
	switch {
	case action == operation.ActionFix && op.HeldBy(gate.CodeRejected) && !op.HeldBy(gate.CodeBlocked):
		return notice(ui.Bad, "was rejected", waiting, "See why")
	case action == operation.ActionFix && op.HeldBy(gate.CodeBlocked):
		return notice(ui.Bad, "is blocked by a guardrail", "", "See why")
	case action == operation.ActionApprove:
		return notice(ui.Warn, "is ready to review", latestEdit+"\n"+waiting, "Review the plan")
	case action == operation.ActionFollow && op.Review != nil && op.Review.Scheduled != 0:
		return notice(ui.Info, "is applied when every gate is open", waiting, "Open the plan")
	case action == operation.ActionApply && op.Next.Refusal == "":
		return notice(ui.Info, "is ready to apply", latestEdit, "Review and apply")
	case action == operation.ActionApply:
		return notice(ui.Info, "is ready to apply", latestEdit, "Open the plan")
	default:
		return notice(ui.Warn, "cannot be applied now", waiting, "Open the plan")
	}
}
