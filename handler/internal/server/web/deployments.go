package web

import (
	"cmp"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

var deploymentsLink = ui.Link{Label: "Deployments", URL: "/ui/deployments"}

func deploymentCrumbs(name string) []ui.Link {
	return []ui.Link{deploymentsLink, {Label: name, URL: path("deployments", name)}}
}

func (c *Console) mountDeployments() {
	const one = "/deployments/{name}"
	c.private("GET /deployments", listDeployments)
	c.private("GET /approvals", listApprovals)
	c.form("/new/deployment", newDeployment)
	c.private("GET "+one, withDeployment(showDeployment))
	c.private("GET "+one+"/operations", withDeployment(listOperations))
	c.private("GET "+one+"/revisions", withDeployment(listRevisions))
	c.private("GET "+one+"/revisions/{n}", withDeployment(showRevision))
	c.form(one+"/revisions/{n}/restore", withDeployment(restoreRevision))
	c.form(one+"/edit", withDeployment(editDeployment))
	c.form(one+"/variables", withDeployment(editVariables))
	c.form(one+"/delete", withDeployment(deleteDeployment))
	c.form("/new/import", importDeployment)
	c.private("GET "+one+"/export", exportDeployment)
	c.form(one+"/clone", withDeployment(cloneDeployment))
	c.form(one+"/adopt", withDeployment(adopt))
	c.form(one+"/add", withDeployment(addResource))
	c.form(one+"/resources/{resource}", withDeployment(editResource))
	c.form(one+"/resources/{resource}/remove", withDeployment(removeResource))
}

func withDeployment(h func(*visit, deployment.Deployment) error) handler {
	return func(v *visit) error {
		d, err := v.Deployments.Get(v.ctx, v.caller, v.name())
		if err != nil {
			return err
		}
		return h(v, d)
	}
}

func (v *visit) environmentNames() []string {
	return names(v, v.Environments.List, func(e environment.Environment) string { return e.Name })
}

func (v *visit) runnerNames() []string {
	return names(v, v.Runners.List, func(r dispatch.Runner) string { return r.Name })
}

func (v *visit) containerNames() []string {
	return names(v, v.States.List, func(c state.Container) string { return c.Name })
}

func listDeployments(v *visit) error {
	filter := deployment.Filter{
		Search: v.query("search"), Environment: v.query("environment"), Status: deployment.Status(v.query("status")),
		Drifted: v.query("drift") != "",
	}
	found, err := v.Deployments.List(v.ctx, v.caller, filter, v.paging())
	if err != nil {
		return err
	}
	environments := v.environmentNames()
	page := ui.Page{
		Title: "Deployments", Intro: "Each one is a set of Resources with one state, in one environment.",
		Actions: []any{v.may(access.Deployer, []any{
			ui.Button(ui.Normal, "Import", path("new", "import")),
			ui.Button(ui.Primary, "New deployment", path("new", "deployment")),
		}, ui.Each(environments, access.Environment)...)},
	}
	if len(found.Items) == 0 && found.NextCursor == "" && v.query("cursor") == "" && filter == (deployment.Filter{}) &&
		v.caller.Has(access.Viewer) {
		page.Body = []any{v.checklist(len(environments) > 0)}
		return v.show(page)
	}
	page.Body = []any{ui.Card("", nil,
		ui.Filters(path("deployments"), v.filter("search", "Search by name, owner or project"),
			v.filter("environment", "Environment", environments...),
			v.filter("status", "Status", "new", "pending", "applied", "failed", "unknown", "destroyed"),
			v.filter("drift", "Drift", "drifted")),
		ui.Table([]string{"Deployment", "Environment", "Status", "Owner", "Changed"},
			ui.Each(found.Items, func(d deployment.Summary) []any {
				return []any{
					ui.Titled(ui.A(d.Name, path("deployments", d.Name)), d.Description), ui.Badge(ui.Plain, d.Environment),
					ui.Row(statusBadges(d)...), ui.Titled(d.Owner, d.Project), d.UpdatedAt,
				}
			}), none(found.NextCursor, "No deployment matches.")),
		v.more(found.NextCursor),
	)}
	return v.show(page)
}

// holdsPlan reports whether a fresh apply is in review. No other operation runs on once its plan is under review.
func holdsPlan(d deployment.Summary) bool { return d.Running != 0 && d.Running == d.UnderReview }

func statusBadges(d deployment.Summary) []any {
	status := string(d.Status)
	switch {
	case holdsPlan(d):
		status = string(operation.InReview)
	case d.Running != 0:
		status = "running"
	}
	return []any{
		ui.Status(status), ui.If(d.Drift.Found(), ui.Status("drifted")),
		ui.If(len(d.Violations) > 0, ui.Badge(ui.Bad, "Violation")),
		ui.If(d.UnderReview != 0 && d.Running == 0, ui.Badge(ui.Warn, "Open plan")),
	}
}

// orAsk returns an action, or the role that the caller lacks for it.
func (v *visit) orAsk(role access.Role, action any) any {
	if v.caller.Has(role) {
		return action
	}
	return ui.Badge(ui.Plain, "Takes the "+string(role)+" role")
}

// checklist leads an empty tenant to its first Resource.
func (v *visit) checklist(hasEnvironment bool) ui.View {
	modules, _ := v.Modules.List(v.ctx, v.caller, "", store.Paging{}) // Without them, the step is not ticked.
	approved := cmp.Or(ui.Each(modules.Items, func(m module.Module) string { return m.Latest })...) != ""
	moduleStep := ui.Button(ui.Normal, "Register a module", path("new", "module"))
	if len(modules.Items) > 0 {
		moduleStep = ui.Button(ui.Normal, "Approve a version", path("modules", modules.Items[0].Name))
	}
	hasRunner, hasState := v.runnerNames() != nil, v.Dev != nil || v.containerNames() != nil
	return ui.Card("Get to your first Resource", nil, ui.Checklist(
		ui.Step{Title: "Make a starter repository", Done: len(modules.Items) > 0, Text: []any{
			"It holds the runner's workflow and a first module. Run ",
			ui.Code("plangate starter github --url " + v.URL + " DIR"), " (or azure-devops), and push it.",
		}},
		ui.Step{
			Title: "Approve a module", Done: approved, Action: v.orAsk(access.ModuleOwner, moduleStep),
			Text: "Teams create Resources only from versions that a module owner has approved.",
		},
		ui.Step{
			Title: "Add a runner, a state container and an environment", Done: hasRunner && hasState && hasEnvironment,
			Text: "Plans run in your CI, and state stays in your storage account.",
			Action: v.orAsk(access.Admin, ui.Row(
				ui.If(!hasRunner && v.gitConnectionNames() == nil,
					ui.Button(ui.Normal, "Connect your git host", path("settings", "connections"))),
				ui.If(!hasRunner, ui.Button(ui.Normal, "Add a runner", path("settings", "runners"))),
				ui.If(!hasState, ui.Button(ui.Normal, "Add a state container", path("new", "state-container"))),
				ui.If(!hasEnvironment, ui.Button(ui.Normal, "Add an environment", path("new", "environment"))),
			)),
		},
		ui.Step{
			Title: "Create your first Resource", Text: "Make a deployment, fill in a module's form, and review the plan.",
			Action: v.orAsk(access.Deployer, ui.Button(ui.Normal, "Create a deployment", path("new", "deployment"))),
		},
	))
}
