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

// startFreshApply asks for confirmation, because in an environment without approvals nobody sees the plan before it is
// applied. The query parameter "like" names an operation whose options are copied into the form.
func startFreshApply(req *pageRequest, dep deployment.Deployment) error {
	type request struct {
		Upgrade    bool     `json:"upgrade,omitempty" doc:"Take the newest providers and modules that the code allows."`
		Destroy    bool     `json:"destroy,omitempty" doc:"Remove everything that the deployment manages."`
		Replace    []string `json:"replace,omitempty" maxItems:"100" doc:"The addresses of the objects to replace, as a plan shows them."`
		Commit     string   `json:"commit,omitempty" doc:"A commit of the branch, or a tag, to move to first."`
		BreakGlass string   `json:"break_glass,omitempty" maxLength:"1000" doc:"The reason to skip promotion, approvals and windows."`
	}
	var value request
	if number := parseNumber(req.query("like")); number != 0 {
		like, err := req.Operations.Get(req.ctx, req.caller, dep.Name, number)
		if err != nil {
			return err
		}
		value = request{
			Upgrade: like.Upgrade, Destroy: like.Destroy, Replace: ui.Each(like.Replace, dep.Names().Show),
			Commit: like.ChosenCommit(),
		}
	}
	return serveDialog(req, dialog[request]{
		Title: "Fresh apply", Submit: "Plan and apply", Danger: value.Destroy, Crumbs: deploymentCrumbs(dep.Name),
		Intro: "For plans that never come out the same twice. One run plans, holds that plan for a limited time, and " +
			"applies it as soon as every gate is open. Where no approval is needed, that is at once.",
		Value: value, Hidden: map[string]string{"key": rand.Text()},
		Shape: func(s *form.Schema) {
			if dep.Checkout == nil {
				s.Omit("commit")
			}
			if !req.caller.Has(access.BreakGlass, dep.Scopes()...) {
				s.Omit("break_glass")
			}
		},
		Do: func(r request) error {
			return req.start(operation.Request{
				Kind: protocol.Apply, Fresh: true,
				Upgrade: r.Upgrade, Destroy: r.Destroy, Replace: r.Replace, Commit: r.Commit, BreakGlass: r.BreakGlass,
			})
		},
	})
}

// heldUntil returns a time of day, because "in 14 minutes" would soon be wrong on a page that stays open.
func heldUntil(op operation.Detail) string { return op.HeldUntil.UTC().Format("15:04 UTC") }

// heldNotice says what will happen to the plan that a fresh apply's runner is holding.
func (r operationPage) heldNotice() ui.View {
	op := r.op
	isClosed := op.Review == nil || op.Review.Standing != operation.Open
	switch {
	case isClosed, op.HeldBy(gate.CodeRejected), !op.MayWait():
		return ui.Notice(ui.Warn, "Its runner is about to stop", "Nothing has been applied.")
	case len(op.Holds) == 0:
		return ui.Notice(ui.Busy, "Every gate is open", "Its runner is about to apply this plan.")
	default:
		return ui.Notice(ui.Warn, "Its runner holds this plan until "+heldUntil(op),
			"It is applied as soon as every gate is open. If that takes longer, the run stops.")
	}
}

// stoppedNotice says why an apply stopped before it changed anything, and offers a fresh apply if that could help.
func (r operationPage) stoppedNotice() ui.View {
	op, why := r.op, r.op.Message
	isBlocked := op.Plan != nil && op.Plan.Verdict == report.Blocked
	helps := op.Kind == protocol.Apply && !r.countsAsApplied() && !isBlocked
	if r.differs() && helps {
		why = "Its plan differs from the one that was reviewed. If every plan does, use a fresh apply."
		if op.Plan.Differences[0].IsDataResult() {
			why += " Or list the data source under Volatile data, in the deployment's settings."
		}
	}
	needsFixFirst := op.Next.Action == operation.ActionFix || op.Next.Action == operation.ActionClearHolds
	mayApply := r.startRefusals().Plan == "" && (op.Review == nil || op.Review.Refusals.Apply == "")
	fresh := withQuery(path("deployments", op.Deployment, "fresh-apply"), "like", strconv.Itoa(op.Number))
	return ui.Notice(ui.Warn, "Stopped before it changed anything", ui.If(helps || !r.differs(), why),
		ui.If(helps && mayApply && !needsFixFirst, ui.Button(ui.Normal, "Fresh apply…", fresh)))
}
