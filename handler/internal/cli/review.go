package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

func changeCounts(detail *operation.Plan) string {
	return report.Report{Summary: detail.Summary}.Counts()
}

func (inv *invocation) readPlan(op operation.Detail) (*operation.PlanDetail, error) {
	var detail operation.PlanDetail
	path := client.Path("deployments", op.Deployment, "operations", op.Number, "plan")
	return &detail, inv.api.Do(inv.ctx, http.MethodGet, path, nil, &detail)
}

// planExtent is how much of an operation's plan is printed.
type planExtent int

const (
	noPlan planExtent = iota
	// whatDiffers leaves out the list of changes, in which a difference from the reviewed plan would be hard to find.
	whatDiffers
	wholePlan
)

// showOperation prints an operation's plan and status, and the command to run next.
func (inv *invocation) showOperation(op operation.Detail, shown planExtent) (err error) {
	var detail *operation.PlanDetail
	if shown != noPlan && op.Plan != nil && !op.Plan.Purged {
		detail, err = inv.readPlan(op)
		if err != nil {
			return err
		}
	}
	if inv.asJSON {
		return inv.printJSON(struct {
			operation.Detail
			Report *operation.PlanDetail `json:"report,omitempty"`
		}{op, detail})
	}
	inv.showNames(&op, detail)
	if detail != nil {
		inv.printPlan(op, detail, shown)
	}
	if detail != nil || len(op.Authorship) > 0 {
		inv.printAuthors(op)
	}
	inv.printStatus(op)
	inv.suggestNext(op)
	planChanged := op.Status == operation.Stopped && op.Plan != nil && len(op.Plan.Differences) > 0
	if planChanged && leadsToApply(op) {
		inv.note("If every plan differs like this: %s", freshApplyCommand(op))
	}
	return nil
}

// showForDecision prints a plan that the user is about to approve or apply. It fails if the plan is no longer open.
func (inv *invocation) showForDecision(op operation.Detail) (*operation.PlanDetail, error) {
	if op.Review != nil && op.Review.Standing != operation.Open {
		return nil, exit(exitFailed, "The plan of %s is %s, so there is nothing to decide.\n"+
			"To see the plan under review, if there is one: plangate review %s",
			op.Title(), op.Review.Standing, op.Deployment)
	}
	detail, err := inv.readPlan(op)
	if err != nil {
		return nil, err
	}
	defer inv.keepTextOutOfJSON()()
	inv.showNames(&op, detail)
	inv.printPlan(op, detail, wholePlan)
	inv.printAuthors(op)
	inv.printStatus(op)
	return detail, nil
}

// keepTextOutOfJSON sends text to standard error if the result is JSON, so that standard output stays valid JSON. The
// returned function undoes that.
func (inv *invocation) keepTextOutOfJSON() (restore func()) {
	out := inv.cmd.OutOrStdout()
	if inv.asJSON {
		inv.cmd.SetOut(inv.cmd.ErrOrStderr())
	}
	return func() { inv.cmd.SetOut(out) }
}

// waitingFor returns what an operation waits for. The service's text is a whole phrase if there are holds ("needs 1
// approval"), and otherwise needs "waiting for" in front.
func waitingFor(op operation.Detail) string {
	if len(op.Holds) > 0 {
		return withFlags(op.WaitingFor)
	}
	return "waiting for " + op.WaitingFor
}

func asIs(text string) string { return text }

func changeText(c plan.Change) string { return c.Sentence }

func withdrawalText(w module.Withdrawal) string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s is %s: %s", w.Module, w.Version, w.Status, w.Reason), ": ")
}

func noteText(n report.Note) string { return n.Message }

func findingText(f rules.Finding) string {
	text := f.Guardrail + ": " + f.Message
	if !strings.Contains(f.Message, f.Address) {
		text = f.Guardrail + ": " + f.Address + ": " + f.Message
	}
	switch {
	case f.Waiver != nil:
		return text + " Waived: " + f.Waiver.Reason
	case f.Level == rules.Review:
		return "[" + f.ID + "] " + text
	default:
		return text
	}
}

// printPlan prints a plan for review, with the dangerous changes first.
func (inv *invocation) printPlan(op operation.Detail, detail *operation.PlanDetail, shown planExtent) {
	colour := map[report.Verdict]style{report.Accepted: green, report.Review: yellow, report.Blocked: red}[detail.Verdict]
	// That the guardrails accept a plan is green only while nothing else is wrong.
	wentWell := op.Status == operation.Planned || op.Status == operation.InReview || op.Status == operation.Applied
	if colour == green && (!wentWell || op.BreakGlass != nil || op.Drift.Found() || !op.MayWait()) {
		colour = bold
	}
	inv.styled(colour, "%s: %s. Plan: %s.", op.Title(), detail.Headline(), detail.Counts())
	inv.line("")
	if op.Destroy {
		inv.styled(red, "This plan destroys everything in %s.", op.Deployment)
		inv.line("")
	}
	if comparison := op.Plan.Comparison; comparison != nil {
		inv.styled(bold, "%s", comparison.Sentence)
		inv.line("")
	}
	section(inv, red, "What can hurt", detail.Dangers, noteText)
	section(inv, yellow, "Different from the plan that was to be applied", op.Plan.Differences,
		func(d plan.Difference) string {
			return detail.Resources.Show(rootmodule.ShowOutput(d.Message, d.Address, detail.Resources))
		})
	section(inv, red, "Blocking", detail.Unwaived(rules.Block), findingText)
	section(inv, yellow, "To acknowledge", detail.Unwaived(rules.Review), findingText)
	waived := slices.DeleteFunc(slices.Clone(detail.Findings), func(f rules.Finding) bool { return f.Waiver == nil })
	section(inv, bold, "Waived", waived, findingText)
	section(inv, yellow, "Failed checks", detail.FailedChecks, noteText)
	section(inv, yellow, "Provisioners", detail.Provisioners, noteText)
	section(inv, bold, "Values from other deployments", op.Pins.Outputs, operation.OutputPin.Origin)
	section(inv, bold, "Files that steps changed before init", op.Plan.StepFiles, asIs)
	section(inv, yellow, "Read only during the apply", detail.ReadsAtApply, noteText)
	section(inv, bold, "Advice", detail.Unwaived(rules.Advise), findingText)
	section(inv, yellow, "Changed outside Terraform", detail.Drift, changeText)
	section(inv, yellow, "Data that may differ at the apply", detail.Context.VolatileData, asIs)
	section(inv, yellow, "Warnings about the guardrails", detail.Warnings, asIs)
	inv.printResolutionChanges(detail.ResolutionChanges, op.Upgrade)
	if shown == whatDiffers {
		inv.line("For the whole plan: plangate review %s", operationArguments(op))
		return
	}
	inv.printChanges(detail)
	section(inv, bold, "Deferred", detail.Deferred, changeText)
	section(inv, bold, "Outputs", detail.Outputs, func(o plan.Output) string {
		o.Name = rootmodule.DisplayName(o.Name, detail.Resources)
		return attributeText(plan.Attribute{
			Path: o.Name, Action: o.Action, Before: o.Before, After: o.After, Unknown: o.Unknown, Secret: o.Secret,
		})
	})
	inv.printResolution(detail.Resolution)
	inv.printRemoteCode(detail.Resolution)
	inv.line("Fingerprint: %s", detail.Fingerprint)
}

func (inv *invocation) printChanges(detail *operation.PlanDetail) {
	heading := ""
	for _, change := range detail.Changes {
		// The address of a Resource is the first two parts, as in module.db.
		parts := strings.SplitN(change.Address, ".", 3)
		title := "Changes"
		if name, ok := detail.Resources[strings.Join(parts[:min(2, len(parts))], ".")]; ok {
			title = "Changes to " + name
		}
		if title != heading {
			inv.styled(bold, "%s", title)
		}
		heading = title
		inv.line("  - %s", change.Sentence)
		for _, a := range change.Attributes {
			inv.line("      %s", attributeText(a))
		}
	}
	for _, action := range detail.Invocations {
		inv.line("  - %s", action.Sentence)
		for _, a := range action.Config {
			inv.line("      %s", attributeText(a))
		}
	}
	if len(detail.Changes)+len(detail.Invocations) > 0 {
		inv.line("")
	}
}

func attributeText(a plan.Attribute) string {
	after := literal(a.After)
	if a.Unknown && a.After == nil {
		after = "(known after apply)"
	} else if a.Unknown {
		after += " (more is known after apply)"
	}
	text := a.Path + ": " + literal(a.Before) + " -> " + after
	switch a.Action {
	case plan.Create:
		text = a.Path + ": " + after
	case plan.Delete:
		text = a.Path + ": " + literal(a.Before) + " -> (removed)"
	}
	if a.Secret {
		text += " (secret)"
	}
	if a.ForcesReplacement {
		text += " (forces the replacement)"
	}
	return text
}

// printStatus prints an operation's results and votes. The status comes last, because only the end of a long plan is
// on the screen.
func (inv *invocation) printStatus(op operation.Detail) {
	section(inv, bold, "What it did", op.Changes, func(c protocol.ChangeResult) string {
		return strings.TrimSpace(fmt.Sprintf("%s: %s %s %s",
			strings.ReplaceAll(string(c.Progress), "_", " "), c.Action, c.Address, c.Error))
	})
	section(inv, bold, "Found in the code", op.Findings, func(f protocol.Finding) string {
		return fmt.Sprintf("%s from %s at %s:%d: %s", f.Severity, f.Tool, cmp.Or(f.File, "."), f.Line, f.Message)
	})
	section(inv, red, "Guardrail violations after the apply", op.Violations, findingText)
	if v := op.Violation; v != nil && v.ReviewedBy.ID != "" {
		inv.line("Reviewed by %s. %s", v.ReviewedBy.Name, v.Comment)
	}
	if glass := op.BreakGlass; glass != nil && glass.ReviewedBy.ID != "" {
		inv.line("%s has reviewed this break-glass apply. %s", glass.ReviewedBy.Name, glass.Comment)
	} else if glass != nil && !op.GrantedAt.IsZero() {
		inv.line("Another approver must review this break-glass apply: plangate operation review-break-glass %s "+
			"--comment TEXT", operationArguments(op))
	}
	section(inv, yellow, "Warnings", op.Warnings, asIs)
	section(inv, yellow, "Withdrawn module versions", op.Withdrawn, withdrawalText)
	if op.Review != nil {
		for _, vote := range op.Review.Votes {
			verb := map[gate.Decision]string{gate.Approve: "Approved", gate.Reject: "Rejected"}[vote.Decision]
			text := verb + " by " + vote.By.Name + "."
			if vote.Comment != "" {
				text += " Comment: " + vote.Comment
			}
			if vote.Discounted != "" {
				text += " (does not count: " + vote.Discounted + ")"
			}
			inv.line("%s", text)
		}
	}
	inv.indented(op.Message)
	if op.Status == operation.InReview && op.Plan != nil {
		inv.line("Its runner holds the plan for %s, until %s.", minutes(op.HeldUntil.Sub(op.Plan.MadeAt)),
			localTime(op.HeldUntil))
	}
	text := fmt.Sprintf("%s: %s", op.Title(), op.Status)
	if op.Plan != nil && op.GrantedAt.IsZero() {
		text += ", " + changeCounts(op.Plan)
	}
	closedUnused := op.Review != nil && op.Review.Standing != operation.Open && op.GrantedAt.IsZero()
	if countsAsApplied(op) {
		text += "; it counts as applied"
	} else if closedUnused {
		text += "; the plan is " + string(op.Review.Standing)
	}
	if op.WaitingFor != "" {
		text += " (" + waitingFor(op) + ")"
	}
	inv.styled(bold, "%s.", text)
}

// countsAsApplied reports whether an operation has ended with an empty plan, which needs no approval and no apply.
func countsAsApplied(op operation.Detail) bool {
	return op.Plan != nil && op.Plan.CountsAsApplied && op.GrantedAt.IsZero()
}

func minutes(d time.Duration) string {
	if d < 90*time.Second {
		return "1 minute"
	}
	return fmt.Sprintf("%.0f minutes", d.Minutes())
}
