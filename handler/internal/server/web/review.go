package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
)

// operationPage holds what is needed to render the page of one operation.
type operationPage struct {
	*pageRequest
	op         operation.Detail
	deployment deployment.Deployment
	// plan is nil if the operation has no plan, or if the plan is past its retention period.
	plan *planView
	// voteResult says what became of the vote that the caller has just cast. It is shown where they cast it.
	voteResult any
}

// showOperation shows the operation that the path names. If refused is not nil, it is shown at the top of the page.
func (req *pageRequest) showOperation(refused error) (err error) {
	r := operationPage{pageRequest: req}
	r.op, err = req.Operations.Get(req.ctx, req.caller, req.name(), req.number())
	if err != nil {
		return err
	}
	if req.respondIfUnchanged(r.progress()) {
		return nil
	}
	r.deployment, err = req.Deployments.Get(req.ctx, req.caller, req.name())
	if err != nil {
		return err
	}
	if r.op.Plan != nil && !r.op.Plan.Purged {
		detail, err := req.Operations.Plan(req.ctx, req.caller, req.name(), req.number())
		if err != nil {
			return err
		}
		r.plan = newPlanView(detail, r.op.Changes)
	}
	status, answer := http.StatusOK, ui.If(req.query("voted") != "", r.voteConfirmation())
	if refused != nil {
		p := problem.Shown(req.ctx, refused)
		status, answer = int(p.Kind), ui.Result(req.refusal(p))
	}
	if r.plan != nil && r.isOpen() && (refused == nil || req.posted("decision") != "") {
		r.voteResult, answer = answer, nil
	}
	page := r.page()
	page.Body = append([]any{answer}, page.Body...)
	return req.showAs(status, page)
}

// progress returns a text that changes whenever the page of a running operation would change. The browser sends the
// text back when it polls.
func (r operationPage) progress() string {
	progress := fmt.Sprint(r.op.Status, " ", r.op.Run.ID, " ", r.op.CanceledBy.ID, " ", r.op.WaitingFor)
	if r.op.Review != nil {
		progress += fmt.Sprint(" ", len(r.op.Review.Votes))
	}
	return strings.TrimSpace(progress)
}

func (r operationPage) can(role access.Role) bool {
	return r.caller.Has(role, r.deployment.Scopes()...)
}

func (r operationPage) at(action string) string { return operationPath(r.op.Operation) + "/" + action }

func (r operationPage) page() ui.Page {
	op, running := r.op, !r.op.Status.Ended()
	page := ui.Page{
		Title: operationTitle(op.Operation), Crumbs: deploymentCrumbs(op.Deployment),
		Badges: []any{ui.Badge(ui.Plain, r.deployment.Environment), operationBadge(op.Operation)},
		Intro:  []any{revisionOf(op.Operation), ", requested by ", op.RequestedBy.Name, " ", op.CreatedAt},
		Actions: []any{
			ui.If(running && op.CanceledBy.ID == "" && r.can(access.Deployer), ui.Post(ui.Normal, "Cancel", r.at("cancel"))),
			ui.If(strings.HasPrefix(op.Run.URL, "https://"), ui.Button(ui.Normal, "Open the run", op.Run.URL)),
		},
	}
	body := append(r.notices(), r.validation(), r.earlierRejectionsCard(), r.connectionsCard())
	if running {
		live := ui.Live(operationPath(op.Operation) + r.here("seen", r.progress()))
		body = append([]any{progressBar(r.stages()), live}, body...)
	}
	switch {
	case r.plan == nil:
	case r.differs() && r.query("show") != "plan":
		body = append(body, r.differences(), movesCard(r.plan.ResolutionChanges))
	default:
		body = append(body, r.verdictCard(), comparisonNotice(op.Plan.Comparison), movesCard(r.plan.ResolutionChanges),
			r.pinnedOutputsCard(op.Pins.Outputs), r.planCards(), stepsCard(op.Operation),
			resolutionCard(r.plan.Resolution, "The plan was made with exactly these."))
	}
	page.Body = []any{ui.Columns(append(body, r.authorsCard()), []any{r.decisionCard(), r.contextCard()})}
	return page
}

// stage is a part of a running operation.
type stage struct {
	label string
	tone  ui.Tone
}

func (r operationPage) stages() []stage {
	statuses := []operation.Status{operation.Queued, operation.Planning}
	labels := []string{"Start the runner", ui.Words(r.op.Kind)}
	switch {
	case r.op.Fresh:
		statuses = append(statuses, operation.InReview, operation.Applying)
		labels = []string{labels[0], "Plan", "Wait for the gates", "Apply"}
	case r.op.Kind == protocol.Apply:
		statuses = append(statuses, operation.Applying)
		labels = []string{labels[0], "Plan again and compare", "Apply"}
	}
	now, stages := slices.Index(statuses, r.op.Status), make([]stage, len(labels))
	for i, label := range labels {
		stages[i] = stage{label, []ui.Tone{ui.Good, ui.Busy, ui.Plain}[cmp.Compare(i, now)+1]}
	}
	return stages
}

func (r operationPage) differs() bool { return r.op.Plan != nil && len(r.op.Plan.Differences) > 0 }

func (r operationPage) differences() ui.View {
	rows := ui.Each(r.op.Plan.Differences, func(d plan.Difference) []any {
		return []any{
			ui.Sentence(r.plan.withResourceNames(rootmodule.ShowOutput(d.Message, d.Address, r.plan.Resources))),
			ui.Code(plan.WithoutDigests(wording.Unescaped([]byte(d.Before)))),
			ui.Code(plan.WithoutDigests(wording.Unescaped([]byte(d.After)))),
		}
	})
	return ui.Card(fmt.Sprintf("What differs from plan #%d", r.op.Applies),
		ui.Button(ui.Small, "Show the whole plan", withQuery(operationPath(r.op.Operation), "show", "plan")),
		ui.Table([]string{"Difference", "Reviewed", "Now"}, rows, ""),
		ui.If(len(rows) >= plan.MaxDifferences, ui.Text("There may be more. Read the whole plan.")),
		// An approver who votes on this page has to acknowledge these findings, so the page must show them.
		ui.If(len(r.plan.Findings) > 0, r.findingList(r.plan.Findings)))
}

func (r operationPage) validation() any {
	rows := ui.Each(r.op.Findings, func(f protocol.Finding) []any {
		return []any{ui.Status(f.Severity), f.Tool, ui.If(f.File != "", ui.Code(fmt.Sprint(f.File, ":", f.Line))),
			f.Message}
	})
	return ui.If(len(rows) > 0,
		ui.Card("Findings", nil, ui.Table([]string{"Level", "Tool", "Where", "Message"}, rows, "")))
}

func runLink(run dispatch.Run) any {
	if log, isFile := strings.CutPrefix(run.URL, "file://"); isFile {
		return ui.Fold("On this machine", ui.Code(log))
	}
	return ui.If(run.ID != "", externalLink(run.ID, run.URL))
}

// contextCard says what exactly ran.
func (r operationPage) contextCard() ui.View {
	op := r.op
	facts := []any{
		"Revision", ui.A(op.Revision, path("deployments", op.Deployment, "revisions", op.Revision)),
		"Plan", ui.If(op.Applies != 0 && !op.Fresh, ui.A(fmt.Sprint("#", op.Applies),
			path("deployments", op.Deployment, "operations", op.Applies))),
		"Commit", ui.If(op.Commit != "", shortDigest(op.Commit)),
		"Upgrade", ui.If(op.Origin.Upgrade != "", ui.A(op.Origin.Upgrade, path("upgrades", op.Origin.Upgrade))),
		"Pull request", ui.If(op.Origin.PullRequest != 0, op.Origin.PullRequest),
		"Engine", strings.TrimSpace(op.Pins.Engine.Name + " " + op.Pins.Engine.Version),
	}
	for _, m := range op.Pins.Modules {
		facts = append(facts, "Module", ui.A(m.Module+" "+m.Version, path("modules", m.Module, "versions", m.Version)))
	}
	for _, alias := range slices.Sorted(maps.Keys(op.Pins.Connections)) {
		pin := op.Pins.Connections[alias]
		used := fmt.Sprintf("%s, version %d", pin.Name, pin.Version)
		if op.Pins.ReadOnly {
			used += ", read-only"
		}
		facts = append(facts, "Alias "+alias, used)
	}
	facts = append(facts, "Read-only runner", op.Pins.ReadOnlyRunner, "Run", runLink(op.Run))
	if r.plan != nil {
		facts = append(facts, "Fingerprint", shortDigest(r.plan.Fingerprint),
			"Not compared", ui.Each(r.plan.Context.VolatileData, r.plan.Resources.Show))
	}
	evidence := withQuery(path("deployments", op.Deployment, "evidence"), "operation", fmt.Sprint(op.Number))
	bundle := evidenceDownloadURL("bundle", audit.Chain{Deployment: op.Deployment}, "operation", fmt.Sprint(op.Number))
	return ui.Card("What ran", nil, ui.Facts(append(facts, "Ended", op.EndedAt)...), ui.Row(
		ui.Button(ui.Small, "Evidence", evidence),
		ui.If(!op.GrantedAt.IsZero() && op.Status.Ended(), ui.Button(ui.Small, "Signed bundle", bundle)),
	))
}
