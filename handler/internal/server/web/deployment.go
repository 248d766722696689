package web

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// deploymentPage is the frame that a deployment's tabs share.
func (req *pageRequest) deploymentPage(dep deployment.Deployment, body ...any) ui.Page {
	at := func(parts ...any) string { return path(append([]any{"deployments", dep.Name}, parts...)...) }
	return ui.Page{
		Title: dep.Name, Intro: dep.Description, Crumbs: []ui.Link{deploymentsLink}, Body: body,
		Badges:  append([]any{ui.Badge(ui.Plain, dep.Environment)}, statusBadges(dep.Summary)...),
		Actions: []any{req.actionsMenu(dep)},
		Tabs: []ui.Link{
			{Label: "Overview", URL: at()}, {Label: "Operations", URL: at("operations")},
			{Label: "Objects", URL: at("objects")},
			{Label: "Revisions", URL: at("revisions")}, {Label: "Evidence", URL: at("evidence")},
		},
	}
}

// actionsMenu offers the caller what they can do with a deployment now.
func (req *pageRequest) actionsMenu(dep deployment.Deployment) any {
	if !req.caller.Has(access.Deployer, dep.Scopes()...) {
		return nil
	}
	at := func(page string) string { return path("deployments", dep.Name, page) }
	start := func(refusal, label string, fields ...string) any {
		return ui.If(refusal == "", startButton(ui.Normal, label, dep.Name, fields...))
	}
	refusals, isRepository := req.startRefusals(), dep.Definition.Source != nil
	mayCreate := req.caller.Has(access.Deployer, ui.Each(req.environmentNames(), access.Environment)...)
	return ui.Menu("Actions",
		start(refusals.Plan, "Plan", "kind", "plan"),
		ui.If(refusals.Plan == "", promoteButton(ui.Normal, dep.Name, dep.PromoteFrom.Name)),
		start(refusals.Plan, "Plan with upgrade", "kind", "plan", "upgrade", "true"),
		ui.If(refusals.Plan == "", ui.A("Fresh apply…", at("fresh-apply"))),
		ui.If(refusals.Plan == "" && isRepository, ui.A("Roll back…", at("roll-back"))),
		ui.If(isRepository, start(refusals.Validate, "Validate", "kind", "validate")),
		start(refusals.DriftCheck, "Check for drift", "kind", "drift"),
		ui.If(refusals.Plan == "" && dep.HasInfrastructure, ui.A("Replace objects…", at("replace"))),
		ui.If(!isRepository, ui.A("Import or move objects…", at("adopt"))),
		ui.A("Edit settings…", at("edit")),
		ui.A("Share outputs…", at("share")),
		ui.A("Set an end date…", at("end-date")),
		ui.If(mayCreate, ui.A("Clone…", at("clone"))),
		ui.A("Export", at("export")),
		ui.If(dep.HasInfrastructure, start(refusals.Destroy, "Plan to destroy", "kind", "plan", "destroy", "true")),
		ui.If(dep.Running == 0 && len(dep.BreakGlass) == 0, ui.A("Delete…", at("delete"))),
	)
}

// startButton is a button that starts an operation. It posts an idempotency key, so that a double click starts only
// one.
func startButton(style ui.Style, label, name string, fields ...string) ui.View {
	return ui.Post(style, label, path("deployments", name, "operations"), append(fields, "key", rand.Text())...)
}

func showDeployment(req *pageRequest, dep deployment.Deployment) error {
	outputs, err := req.Operations.Outputs(req.ctx, req.caller, dep.Name)
	if err != nil {
		return err
	}
	recent, err := req.Operations.List(req.ctx, req.caller, dep.Name, store.Paging{Limit: 5})
	if err != nil {
		return err
	}
	var reviewed operation.Detail
	if dep.UnderReview != 0 {
		reviewed, err = req.Operations.Get(req.ctx, req.caller, dep.Name, dep.UnderReview)
		if err != nil {
			return err
		}
	}
	dependencies, err := req.Dependencies.Overview(req.ctx, req.caller, dep.Name)
	if err != nil {
		return err
	}
	content := []any{req.resourcesCard(dep)}
	if dep.Checkout != nil {
		content = []any{warningNotices(dep.Checkout.Warnings), req.variablesCard(dep)}
	}
	next := req.statusNotice(dep, reviewed, recent.Items)
	return req.show(req.deploymentPage(dep, req.troubleNotices(dep), req.endDateNotice(dep), next, ui.Columns(
		[]any{
			content, req.usesCard(dependencies), outputsCard(outputs), req.usedByCard(dep, dependencies),
			ui.Card("Recent operations", nil, operationsTable(recent.Items)),
			resolutionCard(dep.Resolution,
				"As last applied or, before that, planned. A plan with upgrade looks for newer ones."),
		},
		[]any{req.detailsCard(dep)},
	)))
}

func (req *pageRequest) resourcesCard(dep deployment.Deployment) ui.View {
	rows := ui.Each(dep.Resources, func(r deployment.Resource) []any {
		address := path("deployments", dep.Name, "resources", r.Name)
		if !req.caller.Has(access.Deployer, dep.Scopes()...) {
			address = path("deployments", dep.Name, "revisions", dep.Revision.Number)
		}
		return []any{
			ui.Titled(ui.A(r.Name, address), ui.Code("module."+r.Name)),
			ui.A(r.Module+" "+r.Version, path("modules", r.Module, "versions", r.Version)),
			req.ifRole(access.Deployer, ui.Row(
				ui.Button(ui.Small, "Edit", address), ui.Button(ui.Small, "Remove", address+"/remove"),
			), dep.Scopes()...),
		}
	})
	add := ui.Button(ui.Small, "Add a Resource", path("deployments", dep.Name, "add"))
	return ui.Card("Resources", req.ifRole(access.Deployer, add, dep.Scopes()...),
		ui.Table([]string{"Resource", "Module", ""}, rows, "No Resources yet."))
}

func outputsCard(outputs operation.Outputs) any {
	var rows [][]any
	for _, resource := range slices.Sorted(maps.Keys(outputs.Resources)) {
		for _, name := range slices.Sorted(maps.Keys(outputs.Resources[resource])) {
			output := outputs.Resources[resource][name]
			value := ui.Code(valueText(output.Value))
			if output.Sensitive {
				value = secretMark()
			}
			rows = append(rows, []any{ui.Code(strings.TrimPrefix(resource+"."+name, ".")), value})
		}
	}
	unclassified := ui.If(outputs.Unclassified, ui.Notice(ui.Warn, "Hidden until the next apply or empty plan",
		"It is not known which of these are sensitive. If one then shows as secret, rotate the secret in it."))
	return ui.If(len(rows) > 0, ui.Card("Outputs", nil, unclassified, ui.Table([]string{"Output", "Value"}, rows, "")))
}

func (req *pageRequest) detailsCard(d deployment.Deployment) ui.View {
	d.Definition.VolatileData = ui.Each(d.Definition.VolatileData, d.Names().Show)
	facts := append(definitionFacts(d.Definition), "Forgetting", d.ForgettingNames,
		"Revision", ui.A(d.Revision.Number, path("deployments", d.Name, "revisions", d.Revision.Number)))
	if d.LastApply != nil {
		facts = append(facts, "Last apply", ui.Titled(d.LastApply.At, ui.If(d.LastApply.NoChanges, "Nothing to change")))
	}
	adoptsState := d.HasInfrastructure && d.LastApply == nil
	correct := ui.Button(ui.Small, "Correct the state's key", path("deployments", d.Name, "edit"))
	return ui.Card("Details", nil, ui.Facts(facts...), ui.If(adoptsState, req.ifRole(access.Admin, ui.Row(correct))))
}

func definitionFacts(def deployment.Definition) []any {
	facts := []any{
		"Environment", def.Environment, "Owner", def.Owner, "Project", def.Project, "Runner", def.Runner,
		"Engine", def.Engine.Name + " " + def.Engine.Version, "State", cmp.Or(def.State.Container, "A local file"),
		"State key", ui.Code(def.State.Key), "Volatile data", def.VolatileData, "Steps", def.Steps,
		"Promoted from", ui.If(def.PromoteFrom != "", ui.Titled(ui.A(def.PromoteFrom, path("promotions")),
			ui.If(def.AutoPromote, "Automatically"))),
	}
	if source := def.Source; source != nil {
		facts = append(facts, "Repository", externalLink(source.Repository.URL, source.Repository.URL),
			"Branch", source.Branch, "Path", source.Path, "Workspace", source.Workspace,
			"A push runs", ui.If(source.Pipeline != "", "Up to "+string(source.Pipeline)),
			"Variable files", source.VariableFiles, "Variable sets", def.VariableSets)
	}
	for _, name := range slices.Sorted(maps.Keys(def.Connections)) {
		alias := def.Connections[name]
		facts = append(facts, "Alias "+name, ui.Titled(cmp.Or(alias.Connection, alias.Provider), alias.Access))
	}
	if def.Drift != nil {
		facts = append(facts, "Drift check", ui.Titled("Every "+ui.Count(def.Drift.EveryHours, "hour"),
			ui.If(def.Drift.Overwrite, "Undoes what it finds")))
	}
	return facts
}

func listOperations(req *pageRequest, d deployment.Deployment) error {
	found, err := req.Operations.List(req.ctx, req.caller, d.Name, req.paging())
	if err != nil {
		return err
	}
	return req.show(req.deploymentPage(d,
		ui.Card("", nil, operationsTable(found.Items), req.nextPageLink(found.NextCursor))))
}

func operationsTable(operations []operation.Operation) ui.View {
	return ui.Table([]string{"Operation", "Status", "Changes", "Started"},
		ui.Each(operations, func(op operation.Operation) []any {
			return []any{
				ui.Titled(ui.A(operationTitle(op), operationPath(op)), revisionOf(op)),
				operationBadge(op), changesOf(op), ui.Titled(op.RequestedBy.Name, op.CreatedAt),
			}
		}), "Nothing has run yet.")
}
