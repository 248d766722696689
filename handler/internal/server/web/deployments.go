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

var (
	deploymentsLink = ui.Link{Label: "Deployments", URL: "/ui/deployments"}
	deploymentTabs  = []ui.Link{
		deploymentsLink, {Label: "Promotions", URL: "/ui/promotions"}, {Label: "Objects", URL: "/ui/objects"},
	}
)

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
	c.form(one+"/share", withDeployment(shareOutputs))
	c.form(one+"/end-date", withDeployment(setEndDate))
	c.form(one+"/roll-back", withDeployment(rollBack))
	c.private("GET "+one+"/objects", withDeployment(listObjects))
	c.private("GET /objects", findObjects)
	c.private("GET /promotions", listPromotions)
	c.form("/new/import", importDeployment)
	c.private("GET "+one+"/export", exportDeployment)
	c.form(one+"/clone", withDeployment(cloneDeployment))
	c.form(one+"/adopt", withDeployment(adopt))
	c.form(one+"/add", withDeployment(addResource))
	c.form(one+"/resources/{resource}", withDeployment(editResource))
	c.form(one+"/resources/{resource}/remove", withDeployment(removeResource))
}

func withDeployment(h func(*pageRequest, deployment.Deployment) error) handler {
	return func(req *pageRequest) error {
		d, err := req.Deployments.Get(req.ctx, req.caller, req.name())
		if err != nil {
			return err
		}
		return h(req, d)
	}
}

func (req *pageRequest) environmentNames() []string {
	return listNames(req, req.Environments.List, func(e environment.Environment) string { return e.Name })
}

func (req *pageRequest) runnerNames() []string {
	return listNames(req, req.Runners.List, func(r dispatch.Runner) string { return r.Name })
}

func (req *pageRequest) containerNames() []string {
	return listNames(req, req.States.List, func(c state.Container) string { return c.Name })
}

func listDeployments(req *pageRequest) error {
	filter := deployment.Filter{
		Search: req.query("search"), Environment: req.query("environment"), Status: deployment.Status(req.query("status")),
		Drifted: req.query("drift") != "",
	}
	found, err := req.Deployments.List(req.ctx, req.caller, filter, req.paging())
	if err != nil {
		return err
	}
	environments := req.environmentNames()
	page := ui.Page{
		Title: "Deployments", Intro: "Each one is a set of Resources with one state, in one environment.",
		Tabs: deploymentTabs,
		Actions: []any{req.ifRole(access.Deployer, []any{
			ui.Button(ui.Normal, "Import", path("new", "import")),
			ui.Button(ui.Primary, "New deployment", path("new", "deployment")),
		}, ui.Each(environments, access.Environment)...)},
	}
	isOnlyPage := req.query("cursor") == "" && found.NextCursor == ""
	seesEverything := filter == (deployment.Filter{}) && req.caller.Has(access.Viewer)
	if len(found.Items) == 0 && isOnlyPage && seesEverything {
		page.Body = []any{req.checklist(len(environments) > 0)}
		return req.show(page)
	}
	page.Body = []any{ui.Card("", nil,
		ui.Filters(path("deployments"), req.filter("search", "Search by name, owner or project"),
			req.filter("environment", "Environment", environments...),
			req.filter("status", "Status", "new", "pending", "applied", "failed", "unknown", "destroyed"),
			req.filter("drift", "Drift", "drifted")),
		ui.Table([]string{"Deployment", "Environment", "Status", "Owner", "Changed"},
			ui.Each(found.Items, func(d deployment.Summary) []any {
				return []any{
					ui.Titled(ui.A(d.Name, path("deployments", d.Name)), d.Description), ui.Badge(ui.Plain, d.Environment),
					ui.Row(statusBadges(d)...), ui.Titled(d.Owner, d.Project), d.UpdatedAt,
				}
			}), emptyPageText(found.NextCursor, "No deployment matches.")),
		req.nextPageLink(found.NextCursor),
	)}
	return req.show(page)
}

// freshApplyInReview reports whether a fresh apply is waiting for its plan to be approved. No other kind of operation
// keeps running while its plan is under review.
func freshApplyInReview(d deployment.Summary) bool {
	return d.Running != 0 && d.Running == d.UnderReview
}

func statusBadges(d deployment.Summary) []any {
	status := string(d.Status)
	switch {
	case freshApplyInReview(d):
		status = string(operation.InReview)
	case d.Running != 0 && d.LastApply != nil && d.LastApply.Operation == d.Running && d.LastApply.Destroy:
		status = "destroying"
	case d.Running != 0:
		status = "running"
	}
	return []any{
		ui.Status(status), ui.If(d.Drift.Found(), ui.Status("drifted")),
		ui.If(len(d.Violations) > 0, ui.Badge(ui.Bad, "Violation")),
		ui.If(d.UsesRevoked, ui.Badge(ui.Bad, "Revoked version")),
		ui.If(len(d.StalledPushes) > 0, ui.Badge(ui.Bad, "Push not followed")),
		ui.If(d.FailedValidation != 0, ui.Badge(ui.Bad, "Validation failed")),
		ui.If(d.FailedDriftCheck != 0, ui.Badge(ui.Bad, "Drift check failed")),
		ui.If(len(d.BreakGlass) > 0, ui.Badge(ui.Warn, "Break-glass")),
		ui.If(d.UnderReview != 0 && d.Running == 0 && !d.DestroyPlanned, ui.Badge(ui.Warn, "Open plan")),
		ui.If(d.DestroyPlanned, ui.Badge(ui.Bad, "Destroy planned")),
		ui.If(!d.ExpiresAt.IsZero(), ui.Badge(ui.Plain, "Ends "+d.ExpiresAt.UTC().Format("2 Jan 2006"))),
	}
}

// actionOrMissingRole returns an action if the caller has a role, and otherwise a badge that names the role.
func (req *pageRequest) actionOrMissingRole(role access.Role, action any) any {
	if req.caller.Has(role) {
		return action
	}
	return ui.Badge(ui.Plain, "Needs the "+string(role)+" role")
}

// checklist guides the users of an empty tenant to their first Resource.
func (req *pageRequest) checklist(hasEnvironment bool) ui.View {
	modules, _ := req.Modules.List(req.ctx, req.caller, "",
		store.Paging{}) // After an error, the step is shown as not done.
	approved := cmp.Or(ui.Each(modules.Items, func(m module.Module) string { return m.Latest })...) != ""
	moduleStep := ui.Button(ui.Normal, "Register a module", path("new", "module"))
	if len(modules.Items) > 0 {
		moduleStep = ui.Button(ui.Normal, "Approve a version", path("modules", modules.Items[0].Name))
	}
	hasRunner, hasState := req.runnerNames() != nil, req.Dev != nil || req.containerNames() != nil
	return ui.Card("Get to your first Resource", nil, ui.Checklist(
		ui.Step{
			Title: "Connect your git host and Azure", Done: hasRunner && hasState && hasEnvironment,
			Text: []any{
				"Plans run in your CI, and state stays in your storage account. One command sets up both: run ",
				ui.Code("plangate login " + req.URL), ", and then ", ui.Code("plangate setup github"), " or ",
				ui.Code("plangate setup azure-devops"), ". You can also add each part by hand.",
			},
			Action: req.actionOrMissingRole(access.Admin, ui.Row(
				ui.If(!hasRunner && req.gitConnectionNames() == nil,
					ui.Button(ui.Normal, "Connect your git host", path("settings", "connections"))),
				ui.If(!hasRunner, ui.Button(ui.Normal, "Add a runner", path("settings", "runners"))),
				ui.If(!hasState, ui.Button(ui.Normal, "Add a state container", path("new", "state-container"))),
				ui.If(!hasEnvironment, ui.Button(ui.Normal, "Add an environment", path("new", "environment"))),
			)),
		},
		ui.Step{
			Title: "Approve a module", Done: approved, Action: req.actionOrMissingRole(access.ModuleOwner, moduleStep),
			Text: "Teams create Resources only from versions that a module owner has approved.",
		},
		ui.Step{
			Title: "Create your first Resource", Text: "Make a deployment, fill in a module's form, and review the plan.",
			Action: req.actionOrMissingRole(access.Deployer,
				ui.Button(ui.Normal, "Create a deployment", path("new", "deployment"))),
		},
	))
}
