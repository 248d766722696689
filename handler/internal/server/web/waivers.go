package web

import (
	"cmp"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

func listWaivers(v *visit) error {
	found, err := v.Guardrails.Waivers(v.ctx, v.caller, v.paging())
	if err != nil {
		return err
	}
	rows := ui.Each(found.Items, func(w guardrail.Waiver) []any {
		status, end := ui.Titled(ui.Status("granted"), "by "+w.GrantedBy.Name), "End"
		if w.GrantedBy.ID == "" {
			status, end = ui.Titled(ui.Status("requested"), "by "+w.RequestedBy.Name), "Turn down"
		}
		return []any{
			ui.Titled(w.Guardrail, w.Reason), ui.Titled(ui.Code(w.Address), cmp.Or(w.Deployment, "Every deployment")),
			status, w.ExpiresAt,
			ui.If(v.caller.Has(access.PolicyAdmin) || w.RequestedBy.ID == v.caller.Subject, ui.Row(
				ui.If(w.GrantedBy.ID == "",
					v.may(access.PolicyAdmin, ui.Post(ui.Small, "Grant", path("waivers", w.Name, "grant")))),
				ui.Post(ui.Small, end, path("waivers", w.Name, "delete")),
			)),
		}
	})
	return v.show(ui.Page{
		Title:   guardrailsLink.Label,
		Tabs:    guardrailTabs,
		Intro:   "A waiver lifts one guardrail from some objects, for a while.",
		Actions: []any{ui.Button(ui.Primary, "Ask for a waiver", path("new", "waiver"))},
		Body: []any{ui.Card("", nil, ui.Table([]string{"Guardrail", "Covers", "Status", "Expires", ""}, rows, "No waivers."),
			v.more(found.NextCursor))},
	})
}

// waiverFor returns the address of the form, filled in for a finding. One on the whole plan has no object to name.
func waiverFor(f rules.Finding, deployment string) string {
	return with(path("new", "waiver"),
		"guardrail", f.Guardrail, "address", cmp.Or(f.Address, "*"), "deployment", deployment)
}

func newWaiver(v *visit) error {
	return ask(v, dialog[guardrail.WaiverRequest]{
		Title: "Ask for a waiver", Crumbs: []ui.Link{guardrailsLink, waiversLink},
		Intro: "Once a policy admin has granted it, plan again.",
		Value: guardrail.WaiverRequest{
			Guardrail: v.query("guardrail"), Address: v.query("address"), Deployment: v.query("deployment"),
			ExpiresAt: v.Now().AddDate(0, 0, 30).Truncate(time.Hour),
		},
		Shape: func(s *form.Schema) {
			s.At("guardrail").Options = names(v, v.Guardrails.List, func(g guardrail.Guardrail) string { return g.Name })
		},
		Do: func(request guardrail.WaiverRequest) error {
			return v.then(waiversLink.URL, errorOf(v.Guardrails.RequestWaiver(v.ctx, v.caller, request)))
		},
	})
}
