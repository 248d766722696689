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
	if f.IsActive(c.Now()) {
		return ui.Titled(ui.Status("frozen"), f.Reason)
	}
	return ui.Status("active")
}

func (c *Console) freezeButton(f *environment.Freeze, at string) ui.View {
	if f.IsActive(c.Now()) {
		return ui.Post(ui.Small, "Lift the freeze", at+"/unfreeze")
	}
	return ui.Button(ui.Small, "Freeze", at+"/freeze")
}

// mountFreeze adds the pages that set and lift a freeze.
func (c *Console) mountFreeze(t tabLabel, route string, set func(*pageRequest, *environment.Freeze) error) {
	c.form(route+"/freeze", func(req *pageRequest) error {
		return serveDialog(req, dialog[environment.Freeze]{
			Title: "Freeze " + cmp.Or(req.name(), "the tenant"), Submit: "Freeze", Danger: true, Crumbs: t.crumbs(),
			Intro: "No apply is granted during a freeze. Plans still run.",
			Do:    func(f environment.Freeze) error { return req.redirectOnSuccess(t.link().URL, set(req, &f)) },
		})
	})
	c.private("POST "+route+"/unfreeze",
		func(req *pageRequest) error { return req.redirectOnSuccess(t.link().URL, set(req, nil)) })
}

func (c *Console) mountEnvironments() {
	const tab tabLabel = "Environments"
	settingsTab[environment.Environment, environment.New]{
		label: tab, noun: "environment", intro: "The gates that deployments share: approvals, windows and freezes.",
		role: access.Admin, list: c.Environments.List, head: []string{"Environment", "Gates", "Status"},
		name:  func(e environment.Environment) string { return e.Name },
		scope: func(e environment.Environment) access.Scope { return access.Environment(e.Name) },
		row: func(e environment.Environment) []any {
			return []any{ui.Titled(e.Name, e.Description), describeGates(e.Gates), c.freezeStatus(e.Freeze)}
		},
		actions: func(e environment.Environment) []any {
			return []any{
				c.freezeButton(e.Freeze, path("settings", "environments", e.Name)),
				ui.Button(ui.Small, "Edit", tab.at(e.Name, "edit")),
			}
		},
		create: c.Environments.Create, remove: c.Environments.Delete, consequence: "It must have no deployments or grants.",
	}.mount(c)
	c.form(tab.route()+"/{name}/edit", editHandler(tab, "Edit", c.Environments.Get,
		func(e environment.Environment) environment.Definition {
			return environment.Definition{Description: e.Description, Gates: &e.Gates}
		}, c.Environments.Update,
		func(_ *pageRequest, _ environment.Environment, s *form.Schema) {
			s.Omit("preset")
			s.At("gates").Flat = true
		}))
	c.mountFreeze(tab, tab.route()+"/{name}", func(req *pageRequest, f *environment.Freeze) error {
		return errorOf(req.Environments.SetFreeze(req.ctx, req.caller, req.name(), f))
	})
}

func (c *Console) mountTenant() {
	const tab tabLabel = "Tenant"
	c.private("GET "+tab.route(), func(req *pageRequest) error {
		s, err := req.Tenants.Get(req.ctx, req.caller)
		if err != nil {
			return err
		}
		return req.show(req.settingsPage(tab, "The settings that apply to the whole tenant.", nil, ui.Card(
			req.caller.Tenant,
			req.ifRole(access.Admin,
				ui.Row(req.freezeButton(s.Freeze, tab.link().URL), ui.Button(ui.Small, "Edit", tab.link().URL+"/edit"))),
			ui.Facts(
				"Status", req.freezeStatus(s.Freeze),
				"Module versions", map[bool]string{
					true: "Are approved by someone other than who added them", false: "May be approved by whoever added them",
				}[s.SeparateModuleApprover],
				"Default runner", s.DefaultRunner,
				"Engines", ui.Each(s.Engines(), func(e protocol.Engine) string { return e.Name + " " + e.Version }),
			),
		)))
	})
	c.form(tab.route()+"/edit", func(req *pageRequest) error {
		s, err := req.Tenants.Get(req.ctx, req.caller)
		if err != nil {
			return err
		}
		return serveDialog(req, dialog[tenant.Rules]{
			Title: "Edit the tenant's rules", Submit: "Save", Crumbs: tab.crumbs(), Value: s.Rules, Edition: s.Edition,
			Shape: func(s *form.Schema) { s.At("default_runner").Options = req.runnerNames() },
			Do: func(rules tenant.Rules) error {
				_, err := req.Tenants.Update(req.ctx, req.caller, req.edition(), func(stored *tenant.Rules) { *stored = rules })
				return req.redirectOnSuccess(tab.link().URL, err)
			},
		})
	})
	c.mountFreeze(tab, tab.route(), func(req *pageRequest, f *environment.Freeze) error {
		return errorOf(req.Tenants.SetFreeze(req.ctx, req.caller, f))
	})
}
