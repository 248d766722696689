package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator/builtin"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

var (
	guardrailsLink = ui.Link{Label: "Policy guardrails", URL: "/ui/guardrails"}
	waiversLink    = ui.Link{Label: "Waivers", URL: "/ui/waivers"}
	guardrailTabs  = []ui.Link{{Label: "Guardrails", URL: guardrailsLink.URL}, waiversLink}
)

const examplePolicy = `package main

deny contains {"msg": "use a Standard or Premium tier", "address": change.address} if {
	some change in input.resource_changes
	change.change.after.sku == "Basic"
}
`

func guardrailCrumbs(name string) []ui.Link {
	return []ui.Link{guardrailsLink, {Label: name, URL: path("guardrails", name)}}
}

func (c *Console) mountGuardrails() {
	const one = "/guardrails/{name}"
	c.private("GET /guardrails", listGuardrails)
	c.form("/new/guardrail", newGuardrail)
	c.private("GET "+one, withGuardrail(showGuardrail))
	c.form(one+"/settings", withGuardrail(editGuardrail))
	c.form(one+"/edit", withGuardrail(editPolicy))
	c.form(one+"/try", withGuardrail(tryGuardrail))
	c.form(one+"/delete",
		deleting("the guardrail", "It stops judging plans at once.", c.Guardrails.Delete, guardrailsLink))
	c.form("/new/check", checkPlan)
	c.private("GET /reports/{name}", showReport)
	c.private("GET /waivers", listWaivers)
	c.form("/new/waiver", newWaiver)
	c.private("POST /waivers/{name}/grant", doing(c.Guardrails.GrantWaiver, "waivers"))
	c.private("POST /waivers/{name}/delete", func(v *visit) error {
		return v.then(waiversLink.URL, v.Guardrails.DeleteWaiver(v.ctx, v.caller, v.name()))
	})
}

func withGuardrail(h func(*visit, guardrail.Guardrail) error) handler {
	return func(v *visit) error {
		g, err := v.Guardrails.Get(v.ctx, v.caller, v.name())
		if err != nil {
			return err
		}
		return h(v, g)
	}
}

func levelBadge(g guardrail.Guardrail) ui.View {
	if g.Disabled {
		return ui.Badge(ui.Plain, "Off")
	}
	return ui.Status(g.Level)
}

func scopeOf(g guardrail.Guardrail) []string {
	if scope := slices.Concat(g.Scope.Environments, g.Scope.Deployments); len(scope) > 0 {
		return scope
	}
	return []string{"Everywhere"}
}

func editionOf(g guardrail.Guardrail) string {
	if g.Builtin {
		return "Built in"
	}
	return fmt.Sprint("Version ", g.Version)
}

func listGuardrails(v *visit) error {
	found, err := v.Guardrails.List(v.ctx, v.caller, v.paging())
	if err != nil {
		return err
	}
	rows := ui.Each(found.Items, func(g guardrail.Guardrail) []any {
		name := ui.Titled(ui.A(g.Name, path("guardrails", g.Name)), g.Description)
		return []any{name, levelBadge(g), scopeOf(g), editionOf(g)}
	})
	return v.show(ui.Page{
		Title: guardrailsLink.Label, Tabs: guardrailTabs,
		Intro: "Every plan is judged by these. A finding blocks it, needs an approver's acknowledgement, or advises.",
		Actions: []any{
			ui.Button(ui.Normal, "Check a plan", path("new", "check")),
			v.may(access.PolicyAdmin, ui.Button(ui.Primary, "New guardrail", path("new", "guardrail"))),
		},
		Body: []any{ui.Card("", nil, ui.Table([]string{"Guardrail", "Level", "Scope", "Policy"}, rows, "No guardrails."),
			v.more(found.NextCursor))},
	})
}

// filesOf returns the files of the version that the query names, or else of a fallback.
func (v *visit) filesOf(g guardrail.Guardrail, fallback int) (guardrail.Version, error) {
	if b, ok := builtin.Find(g.Name); ok && g.Builtin {
		return guardrail.Version{Files: b.Bundle}, nil
	}
	return v.Guardrails.Version(v.ctx, v.caller, g.Name, cmp.Or(whole(v.query("version")), fallback))
}

func showGuardrail(v *visit, g guardrail.Guardrail) error {
	shown, err := v.filesOf(g, g.Version)
	if err != nil {
		return err
	}
	var versions store.Page[guardrail.Version]
	if !g.Builtin {
		versions, err = v.Guardrails.Versions(v.ctx, v.caller, g.Name, v.paging())
		if err != nil {
			return err
		}
	}
	at := path("guardrails", g.Name)
	rows := ui.Each(versions.Items, func(version guardrail.Version) []any {
		number, use := strconv.Itoa(version.Number), any(ui.Badge(ui.Good, "In use"))
		if version.Number != g.Version {
			use = v.may(access.PolicyAdmin, ui.Button(ui.Small, "Use", with(at+"/settings", "version", number)))
		}
		return []any{ui.Titled(ui.A("Version "+number, with(at, "version", number)),
			[]any{version.CreatedBy.Name, ", ", ui.Count(version.TestsPassed, "test"), " passed"}), use}
	})
	files := ui.Each(slices.Sorted(maps.Keys(shown.Files)), func(name string) any {
		return ui.Card(name, ui.If(shown.Number != 0, ui.Badge(ui.Plain, fmt.Sprint("Version ", shown.Number))),
			ui.Pre(shown.Files[name]))
	})
	warnings := ui.Each(shown.Warnings, func(warning string) any { return ui.Notice(ui.Warn, warning, nil) })
	return v.show(ui.Page{
		Title: g.Name, Intro: g.Description, Crumbs: []ui.Link{guardrailsLink}, Badges: []any{levelBadge(g)},
		Actions: []any{v.may(access.PolicyAdmin, []any{
			ui.If(!g.Builtin, ui.Button(ui.Primary, "Edit the policy", at+"/edit")),
			ui.Button(ui.Normal, "Settings and back-test", at+"/settings"), ui.Button(ui.Normal, "Try on a plan", at+"/try"),
			ui.If(!g.Builtin, ui.Button(ui.Normal, "Delete", at+"/delete")),
		})},
		Body: []any{warnings, ui.Columns(files, []any{
			ui.Card("Settings", nil, ui.Facts("Policy", editionOf(g), "Scope", scopeOf(g)),
				ui.If(len(g.Parameters) > 0, ui.Pre(ui.JSON(g.Parameters)))),
			ui.If(!g.Builtin,
				ui.Card("Versions", nil, ui.Table([]string{"Version", ""}, rows, ""), v.more(versions.NextCursor))),
		})},
	})
}

func newGuardrail(v *visit) error {
	return ask(v, dialog[guardrail.New]{
		Title: "New guardrail", Submit: "Test and create", Crumbs: []ui.Link{guardrailsLink},
		Intro: "Start at the advise level, and back-test it before you let it block.",
		Value: guardrail.New{
			Settings: guardrail.Settings{Level: rules.Advise},
			Files:    evaluator.Bundle{"policy.rego": examplePolicy},
		},
		Shape: func(s *form.Schema) {
			v.shapeGuardrail(s)
			s.Omit("version", "disabled")
			s.At("files.*").Code = true
		},
		Do: func(request guardrail.New) error {
			g, err := v.Guardrails.Create(v.ctx, v.caller, request)
			return v.then(path("guardrails", g.Name), err)
		},
	})
}

func (v *visit) shapeGuardrail(s *form.Schema) {
	s.At("level").Required = true
	s.At("level").Help = "block stops a plan, review needs an approver, and advise only tells."
	s.At("scope.environments.*").Options = v.environmentNames()
}

func editGuardrail(v *visit, g guardrail.Guardrail) error {
	g.Version = cmp.Or(whole(v.query("version")), g.Version)
	return ask(v, dialog[guardrail.Settings]{
		Title: "Settings", Submit: "Save", Also: "Back-test", Crumbs: guardrailCrumbs(g.Name),
		Value: g.Settings, Edition: g.Edition,
		Intro: "A back-test judges each deployment's latest plan by these settings, and changes nothing.",
		Shape: func(s *form.Schema) {
			v.shapeGuardrail(s)
			if g.Builtin {
				s.Omit("version", "description")
			}
		},
		Try: func(settings guardrail.Settings) (any, error) { return v.backtest(g.Name, replacing(g, settings)) },
		Do: func(settings guardrail.Settings) error {
			return v.then(path("guardrails", g.Name),
				errorOf(v.Guardrails.Update(v.ctx, v.caller, g.Name, v.edition(), replacing(g, settings))))
		},
	})
}

// replacing spells out what was emptied in the form, since an update keeps whatever it leaves out.
func replacing(g guardrail.Guardrail, settings guardrail.Settings) guardrail.Settings {
	if settings.Parameters == nil && g.Parameters != nil {
		settings.Parameters = json.RawMessage("{}")
	}
	if settings.Scope.Environments == nil && len(g.Scope.Environments)+len(g.Scope.Deployments) > 0 {
		settings.Scope.Environments = []string{}
	}
	return settings
}

func editPolicy(v *visit, g guardrail.Guardrail) error {
	latest, err := v.filesOf(g, g.Latest)
	if err != nil {
		return err
	}
	return ask(v, dialog[guardrail.NewVersion]{
		Title: "Edit the policy", Submit: "Test and save", Crumbs: guardrailCrumbs(g.Name),
		Intro: "Saving makes a new version. Unless you activate it, you go on to its back-test.",
		Value: guardrail.NewVersion{Files: latest.Files}, Shape: func(s *form.Schema) { s.At("files.*").Code = true },
		Do: func(request guardrail.NewVersion) error {
			added, err := v.Guardrails.AddVersion(v.ctx, v.caller, g.Name, request)
			if request.Activate {
				return v.then(path("guardrails", g.Name), err)
			}
			return v.then(with(path("guardrails", g.Name, "settings"), "version", strconv.Itoa(added.Number)), err)
		},
	})
}
