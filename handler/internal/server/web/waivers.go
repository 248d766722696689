package web

import (
	"cmp"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/catalog/step"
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
		mayEnd := req.caller.Has(access.PolicyAdmin) || w.RequestedBy.ID == req.caller.Subject
		end := ui.Button(ui.Small, req.endingOf(w), path("waivers", w.Name, "delete"))
		return append(req.waiverRow(w), ui.Row(req.grantWaiverButton(w), ui.If(mayEnd, end)))
	})
	mayAsk := req.caller.HasAnywhere(access.Deployer) || req.caller.HasAnywhere(access.PolicyAdmin)
	return req.show(ui.Page{
		Title:   guardrailsLink.Label,
		Tabs:    guardrailTabs,
		Intro:   "A waiver exempts some objects from one guardrail, until it expires.",
		Actions: []any{ui.If(mayAsk, ui.Button(ui.Primary, "Ask for a waiver", path("new", "waiver")))},
		Body: []any{ui.Card("", nil,
			ui.Table(append(waiverHead(), ""), rows, "No waivers."),
			req.nextPageLink(found.NextCursor))},
	})
}

func waiverHead() []string { return []string{"Guardrail", "Covers", "Status", "Expires"} }

func (req *pageRequest) waiverRow(w guardrail.Waiver) []any {
	status := ui.Titled(ui.Status("granted"), "by "+w.GrantedBy.Name)
	if !req.Now().Before(w.ExpiresAt) {
		status = ui.Status("expired")
	} else if w.IsRequested(req.Now()) {
		status = ui.Titled(ui.Status("requested"), "by "+w.RequestedBy.Name)
	}
	return []any{
		ui.Titled(strings.TrimSpace(w.Guardrail+" "+w.Rule), w.Reason),
		ui.Titled(ui.Code(w.Address), cmp.Or(w.Deployment, "Every deployment")),
		status, w.ExpiresAt,
	}
}

func (req *pageRequest) grantWaiverButton(w guardrail.Waiver) any {
	return ui.If(w.AuthorizeGrant(req.caller, req.Now()) == nil,
		ui.Post(ui.Small, "Grant", path("waivers", w.Name, "grant")))
}

// endingOf returns the verb for deleting a waiver.
func (req *pageRequest) endingOf(w guardrail.Waiver) string {
	switch {
	case w.GrantedBy.ID != "":
		return "End"
	case w.RequestedBy.ID == req.caller.Subject:
		return "Withdraw"
	default:
		return "Turn down"
	}
}

func endWaiver(req *pageRequest) error {
	w, err := req.Guardrails.Waiver(req.ctx, req.caller, req.name())
	if err != nil {
		return err
	}
	effect := "It was never granted, so no plan changes."
	if w.GrantedBy.ID != "" {
		effect = "The findings that it covers count in every plan from now on, also in an apply of an earlier plan."
	}
	return serveDialog(req, confirmation{
		Title: req.endingOf(w) + " this waiver", Danger: true, Crumbs: []ui.Link{guardrailsLink, waiversLink},
		Intro: effect,
		Above: ui.Card("", nil, ui.Table(waiverHead(), [][]any{req.waiverRow(w)}, "")),
		Do: func(struct{}) error {
			return req.redirectOnSuccess(waiversLink.URL, req.Guardrails.DeleteWaiver(req.ctx, req.caller, w.Name))
		},
	})
}

// waiverFor returns the URL of the waiver form, filled in for a finding. A finding about the whole plan has no address,
// so its waiver covers "*".
func (r operationPage) waiverFor(f rules.Finding) string {
	// A scanner has hundreds of rules, of which only the one that has fired should be waived.
	rule := ""
	if strings.HasPrefix(f.Guardrail, step.GuardrailPrefix) {
		rule = f.Rule
	}
	return withQuery(path("new", "waiver"), "guardrail", f.Guardrail, "rule", rule,
		"address", cmp.Or(r.plan.Resources.Show(f.Address), "*"), "deployment", r.op.Deployment)
}

func newWaiver(req *pageRequest) error {
	return serveDialog(req, dialog[guardrail.WaiverRequest]{
		Title: "Ask for a waiver", Crumbs: []ui.Link{guardrailsLink, waiversLink},
		Intro: "A policy admin other than you must grant it. Then plan again.",
		Value: guardrail.WaiverRequest{
			Guardrail: req.query("guardrail"), Address: req.query("address"), Deployment: req.query("deployment"),
			Rule: req.query("rule"), ExpiresAt: req.Now().AddDate(0, 0, 30).Truncate(time.Hour),
		},
		Shape: func(s *form.Schema) {
			s.At("guardrail").Options = listNames(req, req.Guardrails.List,
				func(g guardrail.Guardrail) string { return g.Name })
			for _, name := range req.stepNames() {
				s.At("guardrail").Options = append(s.At("guardrail").Options, step.GuardrailPrefix+name)
			}
			s.At("guardrail").Help = ""
		},
		Do: func(request guardrail.WaiverRequest) error {
			return req.redirectOnSuccess(waiversLink.URL, errorOf(req.Guardrails.RequestWaiver(req.ctx, req.caller, request)))
		},
	})
}
