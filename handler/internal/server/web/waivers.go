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

func listWaivers(req *pageRequest) error {
	found, err := req.Guardrails.Waivers(req.ctx, req.caller, req.paging())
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
			ui.If(req.caller.Has(access.PolicyAdmin) || w.RequestedBy.ID == req.caller.Subject, ui.Row(
				ui.If(w.GrantedBy.ID == "",
					req.ifRole(access.PolicyAdmin, ui.Post(ui.Small, "Grant", path("waivers", w.Name, "grant")))),
				ui.Post(ui.Small, end, path("waivers", w.Name, "delete")),
			)),
		}
	})
	return req.show(ui.Page{
		Title:   guardrailsLink.Label,
		Tabs:    guardrailTabs,
		Intro:   "A waiver exempts some objects from one guardrail, until it expires.",
		Actions: []any{ui.Button(ui.Primary, "Ask for a waiver", path("new", "waiver"))},
		Body: []any{ui.Card("", nil,
			ui.Table([]string{"Guardrail", "Covers", "Status", "Expires", ""}, rows, "No waivers."),
			req.nextPageLink(found.NextCursor))},
	})
}

// waiverFor returns the URL of the waiver form, filled in for a finding. A finding about the whole plan has no address,
// so its waiver covers "*".
func waiverFor(f rules.Finding, deployment string) string {
	return withQuery(path("new", "waiver"),
		"guardrail", f.Guardrail, "address", cmp.Or(f.Address, "*"), "deployment", deployment)
}

func newWaiver(req *pageRequest) error {
	return serveDialog(req, dialog[guardrail.WaiverRequest]{
		Title: "Ask for a waiver", Crumbs: []ui.Link{guardrailsLink, waiversLink},
		Intro: "Once a policy admin has granted it, plan again.",
		Value: guardrail.WaiverRequest{
			Guardrail: req.query("guardrail"), Address: req.query("address"), Deployment: req.query("deployment"),
			ExpiresAt: req.Now().AddDate(0, 0, 30).Truncate(time.Hour),
		},
		Shape: func(s *form.Schema) {
			s.At("guardrail").Options = listNames(req, req.Guardrails.List,
				func(g guardrail.Guardrail) string { return g.Name })
		},
		Do: func(request guardrail.WaiverRequest) error {
			return req.redirectOnSuccess(waiversLink.URL, errorOf(req.Guardrails.RequestWaiver(req.ctx, req.caller, request)))
		},
	})
}
