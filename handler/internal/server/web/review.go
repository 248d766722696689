package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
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
	page, status := r.page(), http.StatusOK
	if refused != nil {
		p := problem.Shown(req.ctx, refused)
		page.Body = append([]any{ui.Result(req.refusal(p))}, page.Body...)
		status = int(p.Kind)
	}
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
		Badges: []any{ui.Badge(ui.Plain, r.deployment.Environment), ui.Status(op.Status)},
		Intro:  []any{revisionOf(op.Operation), ", requested by ", op.RequestedBy.Name, " ", op.CreatedAt},
		Actions: []any{
			ui.If(running && op.CanceledBy.ID == "" && r.can(access.Deployer), ui.Post(ui.Normal, "Cancel", r.at("cancel"))),
			ui.If(strings.HasPrefix(op.Run.URL, "https://"), ui.Button(ui.Normal, "Open the run", op.Run.URL)),
		},
	}
	body := append(r.notices(), r.validation(), r.earlierRejectionsCard(), r.connectionsCard())
	if running {
		live := ui.Live(operationPath(op.Operation) + r.here("seen", r.progress()))
		body = append([]any{progressBar(r.steps()), live}, body...)
	}
	switch {
	case r.plan == nil:
	case r.differs() && r.query("show") != "plan":
		body = append(body, r.differences(), movesCard(r.plan.ResolutionChanges))
	default:
		body = append(body, r.verdictCard(), movesCard(r.plan.ResolutionChanges), r.planCards(),
			resolutionCard(r.plan.Resolution, "The plan was made with exactly these."))
	}
	page.Body = []any{ui.Columns(append(body, r.authorsCard()), []any{r.decisionCard(), r.contextCard()})}
	return page
}

// step is a stage of a running operation.
type step struct {
	label string
	tone  ui.Tone
}

func (r operationPage) steps() []step {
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
	now, steps := slices.Index(statuses, r.op.Status), make([]step, len(labels))
	for i, label := range labels {
		steps[i] = step{label, []ui.Tone{ui.Good, ui.Busy, ui.Plain}[cmp.Compare(i, now)+1]}
	}
	return steps
}

func (r operationPage) differs() bool { return r.op.Plan != nil && len(r.op.Plan.Differences) > 0 }

func (r operationPage) notices() []any {
	op := r.op
	notices := []any{r.outcome(), r.violation(), ui.If(r.countsAsApplied(), ui.Notice(ui.Good,
		"Nothing to change, so this plan counts as applied", "It needs no approval and no apply.", r.backButton()))}
	if glass := op.BreakGlass; glass != nil && glass.ReviewedBy.ID == "" {
		notices = append(notices, ui.Notice(ui.Warn, "Break-glass apply, not yet reviewed", glass.Reason,
			ui.If(r.can(access.Approver), ui.Button(ui.Normal, "Review it", r.at("break-glass-review")))))
	} else if glass != nil {
		notices = append(notices, ui.Notice(ui.Info, "Break-glass apply, reviewed by "+glass.ReviewedBy.Name,
			glass.Reason+"\n"+glass.Comment))
	}
	if op.StateLock != "" && op.Kind != protocol.Unlock {
		notices = append(notices, ui.Notice(ui.Warn, "The state is locked", ui.Code(op.StateLock),
			ui.If(r.offers(operation.ActionUnlock) && r.can(access.Admin),
				ui.Button(ui.Normal, "Unlock it", r.at("unlock")))))
	}
	return append(notices,
		ui.If(op.SavedState != "", ui.Notice(ui.Warn, "The state could not be written, and is saved as", op.SavedState)),
		ui.If(op.KeptState != "",
			ui.Notice(ui.Warn, "The state could not be written, and is kept on the runner as", op.KeptState)),
		ui.If(len(op.Warnings) > 0, ui.Notice(ui.Warn, "Warnings", strings.Join(op.Warnings, "\n"))),
		ui.If(op.Plan != nil && op.Plan.Purged,
			ui.Notice(ui.Info, planSummary(op.Plan), "The details are no longer kept.")),
	)
}

// countsAsApplied reports whether the operation's plan has taken the place of an apply.
func (r operationPage) countsAsApplied() bool {
	return r.op.Plan != nil && r.op.Plan.CountsAsApplied && r.op.GrantedAt.IsZero()
}

func (r operationPage) backButton() ui.View {
	return ui.Button(ui.Normal, "Back to "+r.op.Deployment, path("deployments", r.op.Deployment))
}

// outcome says how an operation ended, or what it is waiting for. It returns nil if the plan already shows that.
func (r operationPage) outcome() any {
	op, back := r.op, r.backButton()
	switch op.Status {
	case operation.Waiting:
		return r.waitingNotice()
	case operation.Queued:
		return ui.Notice(ui.Info, "Waiting for "+op.WaitingFor, nil)
	case operation.Planning, operation.InReview, operation.Applying:
		if op.CanceledBy.ID != "" {
			return ui.Notice(ui.Info, op.CanceledBy.Name+" asked it to stop", nil)
		}
		return ui.If(op.Status == operation.InReview, r.heldNotice())
	case operation.Applied:
		if op.Violation != nil {
			return ui.Notice(ui.Info, "Applied", op.Message, back)
		}
		return ui.Notice(ui.Good, "Applied as reviewed", op.Message, back)
	case operation.Validated, operation.Unlocked:
		return ui.Notice(ui.Good, ui.Words(op.Status), op.Message, back)
	case operation.Stopped:
		return r.stoppedNotice()
	case operation.Failed:
		return ui.Notice(ui.Bad, "It failed", ui.Pre(op.Message), back)
	case operation.Unknown:
		return ui.Notice(ui.Bad, "Its outcome is unknown", ui.Pre(op.Message), back)
	case operation.Canceled:
		return ui.Notice(ui.Info, "Canceled", op.Message, back)
	default:
		return nil
	}
}

func (r operationPage) differences() ui.View {
	rows := ui.Each(r.op.Plan.Differences, func(d plan.Difference) []any {
		return []any{
			ui.Sentence(r.plan.withResourceNames(rootmodule.ShowOutput(d.Message, d.Address, r.plan.Resources))),
			ui.Code(plan.WithoutDigests(d.Before)), ui.Code(plan.WithoutDigests(d.After)),
		}
	})
	return ui.Card(fmt.Sprintf("What differs from plan #%d", r.op.Applies),
		ui.Button(ui.Small, "Show the whole plan", withQuery(operationPath(r.op.Operation), "show", "plan")),
		ui.Table([]string{"Difference", "Reviewed", "Now"}, rows, ""),
		ui.If(len(rows) >= plan.MaxDifferences, ui.Text("There may be more. Read the whole plan.")),
		// An approver who votes on this page has to acknowledge these findings, so the page must show them.
		ui.If(len(r.plan.Findings) > 0, findingList(r.plan.Findings, r.plan, r.op.Deployment)))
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
		"Pull request", ui.If(op.Origin.PullRequest != 0, op.Origin.PullRequest),
		"Engine", strings.TrimSpace(op.Pins.Engine.Name + " " + op.Pins.Engine.Version),
	}
	for _, m := range op.Pins.Modules {
		facts = append(facts, "Module", ui.A(m.Module+" "+m.Version, path("modules", m.Module, "versions", m.Version)))
	}
	for _, alias := range slices.Sorted(maps.Keys(op.Pins.Connections)) {
		pin := op.Pins.Connections[alias]
		facts = append(facts, "Alias "+alias, fmt.Sprintf("%s, version %d", pin.Name, pin.Version))
	}
	facts = append(facts, "Run", runLink(op.Run))
	if r.plan != nil {
		facts = append(facts, "Fingerprint", shortDigest(r.plan.Fingerprint), "Not compared", r.plan.Context.VolatileData)
	}
	evidence := withQuery(path("deployments", op.Deployment, "evidence"), "operation", fmt.Sprint(op.Number))
	bundle := evidenceDownloadURL("bundle", audit.Chain{Deployment: op.Deployment}, "operation", fmt.Sprint(op.Number))
	return ui.Card("What ran", nil, ui.Facts(append(facts, "Ended", op.EndedAt)...), ui.Row(
		ui.Button(ui.Small, "Evidence", evidence),
		ui.If(!op.GrantedAt.IsZero() && op.Status.Ended(), ui.Button(ui.Small, "Signed bundle", bundle)),
	))
}
