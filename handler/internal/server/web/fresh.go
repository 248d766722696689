package web

import (
	"crypto/rand"
	"strconv"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// startFreshApply asks first, because where no approval is needed nobody sees the plan before it is applied. The
// parameter "like" names an operation whose options the form starts with.
func startFreshApply(v *visit, d deployment.Deployment) error {
	type request struct {
		Upgrade    bool     `json:"upgrade,omitempty" doc:"Take the newest providers and modules that the code allows."`
		Destroy    bool     `json:"destroy,omitempty" doc:"Remove everything that the deployment manages."`
		Replace    []string `json:"replace,omitempty" maxItems:"100" doc:"Objects to build anew, as a plan names them."`
		BreakGlass string   `json:"break_glass,omitempty" maxLength:"1000" doc:"The reason to skip approvals and windows."`
	}
	var value request
	if number := whole(v.query("like")); number != 0 {
		like, err := v.Operations.Get(v.ctx, v.caller, d.Name, number)
		if err != nil {
			return err
		}
		value = request{Upgrade: like.Upgrade, Destroy: like.Destroy, Replace: like.Replace}
	}
	return ask(v, dialog[request]{
		Title: "Fresh apply", Submit: "Plan and apply", Danger: value.Destroy, Crumbs: deploymentCrumbs(d.Name),
		Intro: "For plans that never come out the same twice. One run plans, holds that plan for a limited time, and " +
			"applies it as soon as every gate is open. Where no approval is needed, that is at once.",
		Value: value, Hidden: map[string]string{"key": rand.Text()},
		Shape: func(s *form.Schema) {
			if !v.caller.Has(access.BreakGlass, d.Scopes()...) {
				s.Omit("break_glass")
			}
		},
		Do: func(r request) error {
			return v.start(operation.Request{
				Kind: protocol.Apply, Fresh: true,
				Upgrade: r.Upgrade, Destroy: r.Destroy, Replace: r.Replace, BreakGlass: r.BreakGlass,
			})
		},
	})
}

// heldUntil is a time of day, since "in 14 minutes" would soon be wrong on a page that stays open.
func heldUntil(op operation.Detail) string { return op.HeldUntil.UTC().Format("15:04 UTC") }

// heldNotice says what becomes of the plan that a fresh apply's runner holds.
func (r review) heldNotice() ui.View {
	op := r.op
	switch {
	case op.Review == nil || op.Review.Standing != operation.Open || op.HeldBy(gate.CodeRejected) || !op.MayWait():
		return ui.Notice(ui.Warn, "Its runner is about to stop", "Nothing has been applied.")
	case len(op.Holds) == 0:
		return ui.Notice(ui.Busy, "Every gate is open", "Its runner is about to apply this plan.")
	default:
		return ui.Notice(ui.Warn, "Its runner holds this plan until "+heldUntil(op),
			"It is applied as soon as every gate is open. If that takes longer, the run stops.")
	}
}

// stoppedNotice offers a fresh apply in place of one that the gate refused, unless that could not help.
func (r review) stoppedNotice() ui.View {
	op, why := r.op, r.op.Message
	helps := op.Kind == protocol.Apply && !r.countsAsApplied() && (op.Plan == nil || op.Plan.Verdict != report.Blocked)
	if r.differs() && helps {
		why = "Its plan differs from the one that was reviewed. If every plan does, use a fresh apply."
		if op.Plan.Differences[0].IsDataResult() {
			why += " Or list the data source under Volatile data, in the deployment's settings."
		}
	}
	needsFixFirst := op.Next.Action == operation.ActionFix || op.Next.Action == operation.ActionClearHolds
	mayApply := r.can(access.Deployer) && (op.Review == nil || op.Review.ApplyRefusal == "")
	fresh := with(path("deployments", op.Deployment, "fresh-apply"), "like", strconv.Itoa(op.Number))
	return ui.Notice(ui.Warn, "Stopped before it changed anything", ui.If(helps || !r.differs(), why),
		ui.If(helps && mayApply && !needsFixFirst, ui.Button(ui.Normal, "Fresh apply…", fresh)))
}
