package web

import (
	"cmp"
	"context"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func (req *pageRequest) describeGates(e environment.Environment) []any {
	g := e.Gates
	var others []any
	add := func(isSet bool, content ...any) {
		if isSet {
			others = append(others, ui.Line(content...))
		}
	}
	add(g.Approvals > 0 && g.AuthorsMayApprove, "Authors may approve")
	add(len(g.Approvers) > 0, "Only these may approve:", req.principals(g.Approvers))
	add(g.PlanGate, "Plans wait for a release")
	add(g.TrustPullRequests && !g.PlanGate, "Pull requests are planned without a release")
	add(g.PlanMinutes != 0, "A plan is valid for ", ui.Count(g.PlanMinutes, "minute"))
	add(g.FreshMinutes != 0, "A fresh apply waits ", ui.Count(g.FreshMinutes, "minute"))
	add(g.LibraryOnly, "Only modules of the library")
	add(len(e.Steps) > 0, "Steps: ", strings.Join(e.Steps, ", "))
	add(g.DefaultLifeHours != 0, "A new deployment ends after ", ui.Count(g.DefaultLifeHours, "hour"))
	add(g.LongestLifeHours != 0, "A deployment lives at most ", ui.Count(g.LongestLifeHours, "hour"))
	add(g.UnattendedExpiry, "Expiry is unattended, after a notice of ", ui.Count(int(g.Notice().Hours()), "hour"))
	for _, w := range g.Windows {
		add(true, "Window: ", strings.Join(ui.Each(w.Days, ui.Capital), " "), " ", w.Start, "–", w.End, " ", g.TimeZone)
	}
	approvals := "No approval"
	if g.Approvals > 0 {
		approvals = ui.Count(g.Approvals, "approval")
	}
	return []any{ui.Titled(approvals, nil), ui.If(others != nil, ui.Below(others...))}
}

func (c *Console) mountEnvironments() {
	const tab tabLabel = "Environments"
	settingsTab[environment.Environment, environment.New]{
		label: tab, noun: "environment", intro: "The gates that deployments share: approvals, windows and freezes.",
		role: access.Admin, list: c.Environments.List, head: []string{"Environment", "Gates", "Status"},
		name:  func(e environment.Environment) string { return e.Name },
		scope: func(e environment.Environment) access.Scope { return access.Environment(e.Name) },
		row: func(req *pageRequest, e environment.Environment) []any {
			return []any{ui.Titled(e.Name, e.Description), req.describeGates(e), req.environmentStatus(e)}
		},
		actions: func(req *pageRequest, e environment.Environment) []any {
			return []any{
				req.freezeButton(e.Freeze, path("settings", "environments", e.Name)),
				ui.Button(ui.Small, "Edit", tab.at(e.Name, "edit")),
			}
		},
		shape:  func(req *pageRequest, s *form.Schema) { s.At("steps.*").Options = req.stepNames() },
		create: c.Environments.Create, remove: c.Environments.Delete, consequence: "It must have no deployments or grants.",
	}.mount(c)
	c.form(tab.route()+"/{name}/edit", editHandler(tab, "Edit", c.Environments.Get,
		func(e environment.Environment) environment.Definition {
			return environment.Definition{Description: e.Description, Gates: &e.Gates, Steps: e.Steps}
		}, c.updateEnvironment,
		func(req *pageRequest, _ environment.Environment, s *form.Schema) {
			s.At("steps.*").Options = req.stepNames()
			s.Omit("preset")
			s.At("gates").Flat = true
		}))
	c.mountFreeze(tab, tab.route()+"/{name}", freezable{
		read: func(req *pageRequest) (*environment.Freeze, catalog.Edition, error) {
			e, err := req.Environments.Get(req.ctx, req.caller, req.name())
			return e.Freeze, e.Edition, err
		},
		set: func(req *pageRequest, ifMatch catalog.Edition, f *environment.Freeze) error {
			return errorOf(req.Environments.SetFreeze(req.ctx, req.caller, req.name(), ifMatch, f))
		},
	})
}

// updateEnvironment takes a form whose list of steps is empty to mean none. To the service, no list means no change.
func (c *Console) updateEnvironment(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, definition environment.Definition,
) (environment.Environment, error) {
	definition.Steps = append([]string{}, definition.Steps...)
	return c.Environments.Update(ctx, caller, name, ifMatch, definition)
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
				"Default runner", cmp.Or(s.DefaultRunner, "None"),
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
	c.mountFreeze(tab, tab.route(), freezable{
		read: func(req *pageRequest) (*environment.Freeze, catalog.Edition, error) {
			s, err := req.Tenants.Get(req.ctx, req.caller)
			return s.Freeze, s.Edition, err
		},
		set: func(req *pageRequest, ifMatch catalog.Edition, f *environment.Freeze) error {
			return errorOf(req.Tenants.SetFreeze(req.ctx, req.caller, ifMatch, f))
		},
	})
}
