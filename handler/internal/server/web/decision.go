package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
)

// decisionCard shows who has approved and what is awaited, and offers what the caller can do about it.
func (r operationPage) decisionCard() any {
	op, votes := r.op, r.op.Review
	isBeingCanceled := op.Status == operation.InReview && op.CanceledBy.ID != ""
	switch {
	case !op.GrantedAt.IsZero():
		return r.approversCard()
	case votes == nil || r.plan == nil || r.countsAsApplied():
		return nil
	case op.Fresh && (votes.Standing == operation.Expired || isBeingCanceled):
		return ui.Card("Approval", ui.Status("closed"), ui.Text("This plan ends with its run, and will not be applied."))
	case votes.Standing != operation.Open:
		return ui.Card("Approval", ui.Status(votes.Standing), ui.Text(map[operation.Standing]string{
			operation.Used:       "An apply has used this plan.",
			operation.Expired:    "This plan is too old to approve or apply.",
			operation.Superseded: "A later plan or an edit has taken this plan's place.",
		}[votes.Standing]), ui.Row(r.backButton()))
	}
	count := fmt.Sprintf("%d of %d", votes.Counted, votes.Needed)
	progress := ui.Badge(ui.Warn, count)
	switch {
	case op.HeldBy(gate.CodeRejected):
		progress = ui.Status("rejected")
	case votes.Needed == 0:
		progress = ui.Badge(ui.Plain, "None needed")
	case votes.Counted >= votes.Needed:
		progress = ui.Badge(ui.Good, count)
	}
	return anchored("decision", ui.Card("Approval", progress, r.voteList(), r.voteControls(), r.applyControls()))
}

// approversCard names the people who approved an apply. Approvals are removed from the review when the apply gets its
// grant, so the names come from the grant's evidence.
func (r operationPage) approversCard() any {
	// The bundle does not exist until the apply has ended, or after its retention period. The card is left out then.
	bundle, _ := r.Audit.Bundle(r.ctx, r.caller, audit.Chain{Deployment: r.op.Deployment}, r.op.Number)
	for _, entry := range bundle.Entries {
		var grant struct {
			Gates struct{ Approvers []evidence.Actor }
		}
		if entry.Action != "operation.granted" || json.Unmarshal(entry.Detail, &grant) != nil {
			continue
		}
		by := ui.Each(grant.Gates.Approvers, func(a evidence.Actor) string { return a.Name })
		return ui.Card("Approval", nil,
			ui.Facts("Approved by", cmp.Or(strings.Join(by, ", "), "Nobody"), "Granted", entry.At))
	}
	return nil
}

// acknowledgement is one box that an approver must tick.
type acknowledgement struct{ guardrail, text, ids string }

// acknowledgements returns a box for each finding at the review level. If there are many findings, it returns a box for
// each guardrail.
func (p *planView) acknowledgements() []acknowledgement {
	findings := p.Unwaived(rules.Review)
	if len(findings) <= maxListed {
		return ui.Each(findings, func(f rules.Finding) acknowledgement {
			_, object := p.splitAddress(f.Address)
			return acknowledgement{f.Guardrail, cmp.Or(object, p.withResourceNames(f.Message)), f.ID}
		})
	}
	ids := map[string][]string{}
	for _, f := range findings {
		ids[f.Guardrail] = append(ids[f.Guardrail], f.ID)
	}
	return ui.Each(slices.Sorted(maps.Keys(ids)), func(name string) acknowledgement {
		return acknowledgement{name, ui.Count(len(ids[name]), "finding"), strings.Join(ids[name], " ")}
	})
}
