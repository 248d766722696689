package web

import (
	"cmp"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func describeGates(g environment.Gates) ui.View {
	var others []string
	if g.PlanGate {
		others = append(others, "plans wait for a release")
	}
	if g.FreshMinutes != 0 {
		others = append(others, "a fresh apply waits "+ui.Count(g.FreshMinutes, "minute"))
	}
	for _, w := range g.Windows {
		others = append(others, strings.Join(w.Days, " ")+" "+w.Start+"–"+w.End+" "+g.TimeZone)
	}
	if g.Approvals == 0 {
		return ui.Titled("No approval", others)
	}
	return ui.Titled(ui.Count(g.Approvals, "approval"), others)
}

func (c *Console) freezeStatus(f *environment.Freeze) ui.View {
	if f.Holds(c.Now()) {
		return ui.Titled(ui.Status("frozen"), f.Reason)
	}
	return ui.Status("active")
}

func (c *Console) freezeButton(f *environment.Freeze, at string) ui.View {
	if f.Holds(c.Now()) {
		return ui.Post(ui.Small, "Lift the freeze", at+"/unfreeze")
	}
	return ui.Button(ui.Small, "Freeze", at+"/freeze")
}

// mountFreeze adds the pages that set and lift a freeze.
func (c *Console) mountFreeze(t tab, route string, set func(*visit, *environment.Freeze) error) {
	c.form(route+"/freeze", func(v *visit) error {
		return ask(v, dialog[environment.Freeze]{
			Title: "Freeze " + cmp.Or(v.name(), "the tenant"), Submit: "Freeze", Danger: true, Crumbs: t.crumbs(),
			Intro: "No apply is granted during a freeze. Plans still run.",
			Do:    func(f environment.Freeze) error { return v.then(t.link().URL, set(v, &f)) },
		})
	})
	c.private("POST "+route+"/unfreeze", func(v *visit) error { return v.then(t.link().URL, set(v, nil)) })
}

func (c *Console) mountEnvironments() {
	const t tab = "Environments"
	shelf[environment.Environment, environment.New]{
		tab: t, noun: "environment", intro: "The gates that deployments share: approvals, windows and freezes.",
		role: access.Admin, list: c.Environments.List, head: []string{"Environment", "Gates", "Status"},
		name:  func(e environment.Environment) string { return e.Name },
		scope: func(e environment.Environment) access.Scope { return access.Environment(e.Name) },
		row: func(e environment.Environment) []any {
			return []any{ui.Titled(e.Name, e.Description), describeGates(e.Gates), c.freezeStatus(e.Freeze)}
		},
		actions: func(e environment.Environment) []any {
			return []any{
				c.freezeButton(e.Freeze, path("settings", "environments", e.Name)),
				ui.Button(ui.Small, "Edit", t.at(e.Name, "edit")),
			}
		},
		create: c.Environments.Create, remove: c.Environments.Delete, consequence: "It must have no deployments or grants.",
	}.mount(c)
	c.form(t.route()+"/{name}/edit", editing(t, "Edit", c.Environments.Get,
		func(e environment.Environment) environment.Definition {
			return environment.Definition{Description: e.Description, Gates: &e.Gates}
		}, c.Environments.Update,
		func(_ *visit, _ environment.Environment, s *form.Schema) {
			s.Omit("preset")
			s.At("gates").Flat = true
		}))
	c.mountFreeze(t, t.route()+"/{name}", func(v *visit, f *environment.Freeze) error {
		return errorOf(v.Environments.SetFreeze(v.ctx, v.caller, v.name(), f))
	})
}

func (c *Console) mountTenant() {
	const t tab = "Tenant"
	c.private("GET "+t.route(), func(v *visit) error {
		s, err := v.Tenants.Get(v.ctx, v.caller)
		if err != nil {
			return err
		}
		return v.show(v.settingsPage(t, "What holds for everything in this tenant.", nil, ui.Card(
			v.caller.Tenant,
			v.may(access.Admin,
				ui.Row(v.freezeButton(s.Freeze, t.link().URL), ui.Button(ui.Small, "Edit", t.link().URL+"/edit"))),
			ui.Facts(
				"Status", v.freezeStatus(s.Freeze),
				"Module versions", map[bool]string{
					true: "Are approved by someone other than who added them", false: "May be approved by whoever added them",
				}[s.SeparateModuleApprover],
				"Default runner", s.DefaultRunner,
				"Engines", ui.Each(s.Engines(), func(e protocol.Engine) string { return e.Name + " " + e.Version }),
			),
		)))
	})
	c.form(t.route()+"/edit", func(v *visit) error {
		s, err := v.Tenants.Get(v.ctx, v.caller)
		if err != nil {
			return err
		}
		return ask(v, dialog[tenant.Rules]{
			Title: "Edit the tenant's rules", Submit: "Save", Crumbs: t.crumbs(), Value: s.Rules, Edition: s.Edition,
			Shape: func(s *form.Schema) { s.At("default_runner").Options = v.runnerNames() },
			Do: func(rules tenant.Rules) error {
				_, err := v.Tenants.Update(v.ctx, v.caller, v.edition(), func(stored *tenant.Rules) { *stored = rules })
				return v.then(t.link().URL, err)
			},
		})
	})
	c.mountFreeze(t, t.route(), func(v *visit, f *environment.Freeze) error {
		return errorOf(v.Tenants.SetFreeze(v.ctx, v.caller, f))
	})
}
