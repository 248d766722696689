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
func (req *pageRequest) deploymentPage(dep deployment.Deployment, body ...any) ui.Page {
	at := func(parts ...any) string { return path(append([]any{"deployments", dep.Name}, parts...)...) }
	return ui.Page{
		Title: dep.Name, Intro: dep.Description, Crumbs: []ui.Link{deploymentsLink}, Body: body,
		Badges: append([]any{ui.Badge(ui.Plain, dep.Environment)}, statusBadges(dep.Summary)...),
		Actions: []any{req.ifRole(access.Deployer, ui.Menu("Actions",
			startButton(ui.Normal, "Plan", dep.Name, "kind", "plan"),
			startButton(ui.Normal, "Plan with upgrade", dep.Name, "kind", "plan", "upgrade", "true"),
			ui.A("Fresh apply…", at("fresh-apply")),
			ui.If(dep.Definition.Source != nil, startButton(ui.Normal, "Validate", dep.Name, "kind", "validate")),
			startButton(ui.Normal, "Check for drift", dep.Name, "kind", "drift"),
			ui.A("Replace objects…", at("replace")),
			ui.A("Import or move objects…", at("adopt")),
			ui.A("Edit settings…", at("edit")),
			ui.A("Clone…", at("clone")),
			ui.A("Export", at("export")),
			startButton(ui.Normal, "Plan to destroy", dep.Name, "kind", "plan", "destroy", "true"),
			ui.A("Delete…", at("delete")),
		), dep.Scopes()...)},
		Tabs: []ui.Link{
			{Label: "Overview", URL: at()}, {Label: "Operations", URL: at("operations")},
			{Label: "Revisions", URL: at("revisions")}, {Label: "Evidence", URL: at("evidence")},
		},
	}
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
	content := []any{req.resourcesCard(dep)}
	if dep.Checkout != nil {
		content = []any{warningNotices(dep.Checkout.Warnings), req.variablesCard(dep)}
	}
	next := req.statusNotice(dep, reviewed, recent.Items)
	return req.show(req.deploymentPage(dep, violationNotices(dep.Summary), next, ui.Columns(
		[]any{
			content, outputsCard(outputs), ui.Card("Recent operations", nil, operationsTable(recent.Items)),
			resolutionCard(dep.Resolution,
				"As last applied or, before that, planned. A plan with upgrade looks for newer ones."),
		},
		[]any{req.detailsCard(dep)},
	)))
}

// statusNotice says what state a deployment is in, and offers the most useful thing to do about it.
func (req *pageRequest) statusNotice(
	dep deployment.Deployment, reviewed operation.Detail, recent []operation.Operation,
) ui.View {
	change := "Latest edit: " + dep.Revision.Change + ", by " + dep.Revision.Author.Name + "."
	open := func(label string, n int) ui.View {
		return ui.Button(ui.Primary, label, path("deployments", dep.Name, "operations", n))
	}
	deployer := func(content any) any { return req.ifRole(access.Deployer, content, dep.Scopes()...) }
	plan := deployer(startButton(ui.Primary, "Plan", dep.Name, "kind", "plan"))
	switch {
	case freshApplyInReview(dep.Summary):
		return ui.Notice(ui.Warn, fmt.Sprintf("Fresh apply #%d holds its plan until %s", dep.Running, heldUntil(reviewed)),
			ui.Capital(reviewed.WaitingFor), open("Review the plan", dep.Running))
	case dep.Running != 0:
		return ui.Notice(ui.Busy, fmt.Sprintf("Operation #%d is running", dep.Running), nil, open("Follow it", dep.Running))
	case len(dep.Gated) > 0:
		return ui.Notice(ui.Warn, fmt.Sprintf("Operation #%d waits for an approver to release it", dep.Gated[0]), nil,
			open("Open it", dep.Gated[0]))
	case dep.UnderReview != 0:
		return openPlanNotice(reviewed, change)
	case len(dep.BreakGlass) > 0:
		return ui.Notice(ui.Warn, "A break-glass apply has not been reviewed", nil, open("Review it", dep.BreakGlass[0]))
	case len(dep.Resources) == 0 && dep.Definition.Source == nil && !dep.HasInfrastructure:
		return ui.Notice(ui.Info, "This deployment is empty", "A Resource is an approved module with your inputs.",
			deployer(ui.Button(ui.Primary, "Add a Resource", path("deployments", dep.Name, "add"))))
	case len(recent) > 0 && failedToPlan(recent[0]) && recent[0].Revision == dep.Revision.Number:
		return ui.Notice(ui.Bad, operationTitle(recent[0])+" failed", nil, open("See why", recent[0].Number))
	case dep.Status == deployment.StatusFailed, dep.Status == deployment.StatusUnknown:
		return ui.Notice(ui.Bad, "The last apply did not finish", "A new plan shows what is left to do.", plan)
	case dep.Status == deployment.StatusDestroyed:
		return ui.Notice(ui.Info, "Everything has been destroyed", "Plan to build it again, or delete the deployment.",
			plan)
	case dep.Status != deployment.StatusApplied:
		return ui.Notice(ui.Info, fmt.Sprintf("Revision %d has not been applied", dep.Revision.Number), change, plan)
	case dep.Drift.Found():
		return ui.Notice(ui.Warn, ui.Count(dep.Drift.Outside, "object")+" changed outside Terraform", nil,
			open("See the drift", dep.Drift.Operation))
	}
	return ui.Notice(ui.Good, fmt.Sprintf("Revision %d is applied", dep.Revision.Number),
		ui.If(dep.LastApply.NoChanges, fmt.Sprintf("The plan of #%d found nothing to change.", dep.LastApply.Operation)),
		deployer(startButton(ui.Normal, "Check for drift", dep.Name, "kind", "drift")))
}

// failedToPlan reports whether an operation failed while it was making a plan for review.
func failedToPlan(op operation.Operation) bool {
	isPlan := op.Kind == protocol.Plan && !op.Preview
	isFreshApplyBeforeGrant := op.Fresh && op.GrantedAt.IsZero()
	return op.Status == operation.Failed && (isPlan || isFreshApplyBeforeGrant)
}

func (req *pageRequest) resourcesCard(dep deployment.Deployment) ui.View {
	rows := ui.Each(dep.Resources, func(r deployment.Resource) []any {
		address := path("deployments", dep.Name, "resources", r.Name)
		if !req.caller.Has(access.Deployer, dep.Scopes()...) {
			address = path("deployments", dep.Name, "revisions", dep.Revision.Number)
		}
		return []any{
			ui.Titled(ui.A(r.Name, address), ui.Code(r.Address)),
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
	facts := append(definitionFacts(d.Definition), "Forgetting", d.Forgetting,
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
		"State key", ui.Code(def.State.Key), "Volatile data", def.VolatileData,
	}
	if source := def.Source; source != nil {
		facts = append(facts, "Repository", externalLink(source.Repository.URL, source.Repository.URL),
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
				ui.Status(op.Status), changesOf(op), ui.Titled(op.RequestedBy.Name, op.CreatedAt),
			}
		}), "Nothing has run yet.")
}
