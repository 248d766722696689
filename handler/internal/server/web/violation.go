package web

import (
	"fmt"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

// violationNotices leads from a deployment to the applies that it is marked for.
func violationNotices(d deployment.Summary) []any {
	return ui.Each(first(d.Violations), func(v deployment.Violation) any {
		return ui.Notice(ui.Bad, fmt.Sprintf("Guardrails object to what #%d applied", v.Operation), nil,
			ui.Button(ui.Normal, "See what they found", path("deployments", d.Name, "operations", v.Operation)))
	})
}

// violation shows what guardrails found in the values that an apply made known, and what has become of it.
func (r review) violation() any {
	v := r.op.Violation
	if v == nil {
		return nil
	}
	notice := ui.Notice(ui.Info, "Later applies have changed the objects that guardrails objected to", nil)
	if r.deployment.HasViolation(r.op.Number) {
		notice = ui.Notice(ui.Bad, "Guardrails object to what was applied",
			"These values were not known when the plan was judged. Change them in another apply, or have an approver "+
				"say why they may stay.",
			ui.If(r.can(access.Approver), ui.Button(ui.Normal, "Let them stay…", r.at("violation-review"))))
	} else if v.ReviewedBy.ID != "" {
		notice = ui.Notice(ui.Info, "Violation, reviewed by "+v.ReviewedBy.Name, v.Comment)
	}
	return []any{notice, ui.Card("Found after the apply", nil, findingsTable(r.op.Violations))}
}

func reviewViolation(v *visit, op operation.Operation) error {
	return ask(v, dialog[operation.AfterReview]{
		Title: "Review the violation", Submit: "Mark as reviewed", Crumbs: operationCrumbs(op),
		Intro: "Takes the mark off the deployment, and changes no object. Your reason enters the evidence.",
		Do: func(r operation.AfterReview) error {
			return v.then(operationPath(op),
				errorOf(v.Approvals.ReviewViolation(v.ctx, v.caller, op.Deployment, op.Number, r)))
		},
	})
}
