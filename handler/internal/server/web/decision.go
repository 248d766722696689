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
func (r review) decisionCard() any {
	op, votes := r.op, r.op.Review
	switch {
	case !op.GrantedAt.IsZero():
		return r.approversCard()
	case votes == nil || r.plan == nil || r.countsAsApplied():
		return nil
	case op.Fresh && (votes.Standing == operation.Expired || op.Status == operation.InReview && op.CanceledBy.ID != ""):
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

// approversCard says on whose approvals an apply was granted. The grant used them up, so only its evidence knows.
func (r review) approversCard() any {
	// There is no bundle before the apply ends or after its retention, and then no card.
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

// acknowledgements returns one for each finding at the review level, or for each guardrail if there are many.
func (p *reading) acknowledgements() []acknowledgement {
	findings := p.Standing(rules.Review)
	if len(findings) <= maxListed {
		return ui.Each(findings, func(f rules.Finding) acknowledgement {
			_, object := p.place(f.Address)
			return acknowledgement{f.Guardrail, cmp.Or(object, p.named(f.Message)), f.ID}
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
