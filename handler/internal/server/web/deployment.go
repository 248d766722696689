package web

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// deploymentPage is the frame that a deployment's tabs share.
func (v *visit) deploymentPage(d deployment.Deployment, body ...any) ui.Page {
	at := func(parts ...any) string { return path(append([]any{"deployments", d.Name}, parts...)...) }
	return ui.Page{
		Title: d.Name, Intro: d.Description, Crumbs: []ui.Link{deploymentsLink}, Body: body,
		Badges: append([]any{ui.Badge(ui.Plain, d.Environment)}, statusBadges(d.Summary)...),
		Actions: []any{v.may(access.Deployer, ui.Menu("Actions",
			startButton(ui.Normal, "Plan", d.Name, "kind", "plan"),
			startButton(ui.Normal, "Plan with upgrade", d.Name, "kind", "plan", "upgrade", "true"),
			ui.A("Fresh apply…", at("fresh-apply")),
			ui.If(d.Definition.Source != nil, startButton(ui.Normal, "Validate", d.Name, "kind", "validate")),
			startButton(ui.Normal, "Check for drift", d.Name, "kind", "drift"),
			ui.A("Replace objects…", at("replace")),
			ui.A("Import or move objects…", at("adopt")),
			ui.A("Edit settings…", at("edit")),
			ui.A("Clone…", at("clone")),
			ui.A("Export", at("export")),
			startButton(ui.Normal, "Plan to destroy", d.Name, "kind", "plan", "destroy", "true"),
			ui.A("Delete…", at("delete")),
		), d.Scopes()...)},
		Tabs: []ui.Link{
			{Label: "Overview", URL: at()}, {Label: "Operations", URL: at("operations")},
			{Label: "Revisions", URL: at("revisions")}, {Label: "Evidence", URL: at("evidence")},
		},
	}
}

// startButton starts an operation. Its key makes a double click start only one.
func startButton(style ui.Style, label, name string, fields ...string) ui.View {
	return ui.Post(style, label, path("deployments", name, "operations"), append(fields, "key", rand.Text())...)
}

func showDeployment(v *visit, d deployment.Deployment) error {
	outputs, err := v.Operations.Outputs(v.ctx, v.caller, d.Name)
	if err != nil {
		return err
	}
	recent, err := v.Operations.List(v.ctx, v.caller, d.Name, store.Paging{Limit: 5})
	if err != nil {
		return err
	}
	var reviewed operation.Detail
	if d.UnderReview != 0 {
		reviewed, err = v.Operations.Get(v.ctx, v.caller, d.Name, d.UnderReview)
		if err != nil {
			return err
		}
	}
	content := []any{v.resourcesCard(d)}
	if d.Checkout != nil {
		content = []any{warningNotices(d.Checkout.Warnings), v.variablesCard(d)}
	}
	next := v.nextAction(d, reviewed, recent.Items)
	return v.show(v.deploymentPage(d, violationNotices(d.Summary), next, ui.Columns(
		[]any{
			content, outputsCard(outputs), ui.Card("Recent operations", nil, operationsTable(recent.Items)),
			resolutionCard(d.Resolution, "As last applied or, before that, planned. A plan with upgrade looks for newer ones."),
		},
		[]any{v.detailsCard(d)},
	)))
}

// nextAction says where a deployment stands, and offers the one thing to do about it.
func (v *visit) nextAction(d deployment.Deployment, reviewed operation.Detail, recent []operation.Operation) ui.View {
	change := "Latest edit: " + d.Revision.Change + ", by " + d.Revision.Author.Name + "."
	open := func(label string, n int) ui.View {
		return ui.Button(ui.Primary, label, path("deployments", d.Name, "operations", n))
	}
	deployer := func(content any) any { return v.may(access.Deployer, content, d.Scopes()...) }
	plan := deployer(startButton(ui.Primary, "Plan", d.Name, "kind", "plan"))
	switch {
	case holdsPlan(d.Summary):
		return ui.Notice(ui.Warn, fmt.Sprintf("Fresh apply #%d holds its plan until %s", d.Running, heldUntil(reviewed)),
			ui.Capital(reviewed.WaitingFor), open("Review the plan", d.Running))
	case d.Running != 0:
		return ui.Notice(ui.Busy, fmt.Sprintf("Operation #%d is running", d.Running), nil, open("Follow it", d.Running))
	case len(d.Gated) > 0:
		return ui.Notice(ui.Warn, fmt.Sprintf("Operation #%d waits for an approver to release it", d.Gated[0]), nil,
			open("Open it", d.Gated[0]))
	case d.UnderReview != 0:
		return openPlanNotice(reviewed, change)
	case len(d.BreakGlass) > 0:
		return ui.Notice(ui.Warn, "A break-glass apply has not been reviewed", nil, open("Review it", d.BreakGlass[0]))
	case len(d.Resources) == 0 && d.Definition.Source == nil && !d.HasInfrastructure:
		return ui.Notice(ui.Info, "This deployment is empty", "A Resource is an approved module with your inputs.",
			deployer(ui.Button(ui.Primary, "Add a Resource", path("deployments", d.Name, "add"))))
	case len(recent) > 0 && failedToPlan(recent[0]) && recent[0].Revision == d.Revision.Number:
		return ui.Notice(ui.Bad, operationTitle(recent[0])+" failed", nil, open("See why", recent[0].Number))
	case d.Status == deployment.StatusFailed, d.Status == deployment.StatusUnknown:
		return ui.Notice(ui.Bad, "The last apply did not finish", "A new plan shows what is left to do.", plan)
	case d.Status == deployment.StatusDestroyed:
		return ui.Notice(ui.Info, "Everything has been destroyed", "Plan to build it again, or delete the deployment.", plan)
	case d.Status != deployment.StatusApplied:
		return ui.Notice(ui.Info, fmt.Sprintf("Revision %d has not been applied", d.Revision.Number), change, plan)
	case d.Drift.Found():
		return ui.Notice(ui.Warn, ui.Count(d.Drift.Outside, "object")+" changed outside Terraform", nil,
			open("See the drift", d.Drift.Operation))
	}
	return ui.Notice(ui.Good, fmt.Sprintf("Revision %d is applied", d.Revision.Number),
		ui.If(d.LastApply.NoChanges, fmt.Sprintf("The plan of #%d found nothing to change.", d.LastApply.Operation)),
		deployer(startButton(ui.Normal, "Check for drift", d.Name, "kind", "drift")))
}

func failedToPlan(op operation.Operation) bool {
	return op.Status == operation.Failed && (op.Kind == protocol.Plan && !op.Preview || op.Fresh && op.GrantedAt.IsZero())
}

func (v *visit) resourcesCard(d deployment.Deployment) ui.View {
	rows := ui.Each(d.Resources, func(r deployment.Resource) []any {
		address := path("deployments", d.Name, "resources", r.Name)
		if !v.caller.Has(access.Deployer, d.Scopes()...) {
			address = path("deployments", d.Name, "revisions", d.Revision.Number)
		}
		return []any{
			ui.Titled(ui.A(r.Name, address), ui.Code(r.Address)),
			ui.A(r.Module+" "+r.Version, path("modules", r.Module, "versions", r.Version)),
			v.may(access.Deployer, ui.Row(
				ui.Button(ui.Small, "Edit", address), ui.Button(ui.Small, "Remove", address+"/remove"),
			), d.Scopes()...),
		}
	})
	add := ui.Button(ui.Small, "Add a Resource", path("deployments", d.Name, "add"))
	return ui.Card("Resources", v.may(access.Deployer, add, d.Scopes()...),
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
		"These were stored without the engine's marks. If one then shows as secret, rotate what it is made from."))
	return ui.If(len(rows) > 0, ui.Card("Outputs", nil, unclassified, ui.Table([]string{"Output", "Value"}, rows, "")))
}

func (v *visit) detailsCard(d deployment.Deployment) ui.View {
	facts := append(definitionFacts(d.Definition), "Forgetting", d.Forgetting,
		"Revision", ui.A(d.Revision.Number, path("deployments", d.Name, "revisions", d.Revision.Number)))
	if d.LastApply != nil {
		facts = append(facts, "Last apply", ui.Titled(d.LastApply.At, ui.If(d.LastApply.NoChanges, "Nothing to change")))
	}
	adoptsState := d.HasInfrastructure && d.LastApply == nil
	correct := ui.Button(ui.Small, "Correct the state's key", path("deployments", d.Name, "edit"))
	return ui.Card("Details", nil, ui.Facts(facts...), ui.If(adoptsState, v.may(access.Admin, ui.Row(correct))))
}

func definitionFacts(def deployment.Definition) []any {
	facts := []any{
		"Environment", def.Environment, "Owner", def.Owner, "Project", def.Project, "Runner", def.Runner,
		"Engine", def.Engine.Name + " " + def.Engine.Version, "State", cmp.Or(def.State.Container, "A local file"),
		"State key", ui.Code(def.State.Key), "Volatile data", def.VolatileData,
	}
	if source := def.Source; source != nil {
		facts = append(facts, "Repository", external(source.Repository.URL, source.Repository.URL),
			"Branch", source.Branch, "Path", source.Path, "Workspace", source.Workspace,
			"Variable files", source.VariableFiles, "Variable sets", def.VariableSets)
	}
	for _, name := range slices.Sorted(maps.Keys(def.Connections)) {
		alias := def.Connections[name]
		facts = append(facts, "Alias "+name, ui.Titled(cmp.Or(alias.Connection, alias.Provider), alias.Access))
	}
	if def.Drift != nil {
		facts = append(facts, "Drift check", "Every "+ui.Count(def.Drift.EveryHours, "hour"))
	}
	return facts
}

func listOperations(v *visit, d deployment.Deployment) error {
	found, err := v.Operations.List(v.ctx, v.caller, d.Name, v.paging())
	if err != nil {
		return err
	}
	return v.show(v.deploymentPage(d, ui.Card("", nil, operationsTable(found.Items), v.more(found.NextCursor))))
}

func operationsTable(operations []operation.Operation) ui.View {
	return ui.Table([]string{"Operation", "Status", "Changes", "Started"},
		ui.Each(operations, func(op operation.Operation) []any {
			return []any{
				ui.Titled(ui.A(operationTitle(op), operationPath(op)), revisionOf(op)),
				ui.Status(op.Status), changesOf(op), ui.Titled(op.RequestedBy.Name, op.CreatedAt),
			}
		}), "Nothing has run yet.")
}
