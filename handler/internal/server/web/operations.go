package web

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

func (c *Console) mountOperations() {
	const one = "/deployments/{name}/operations/{n}"
	c.private("POST /deployments/{name}/operations", startOperation)
	c.form("/deployments/{name}/replace", withDeployment(planReplacement))
	c.form("/deployments/{name}/fresh-apply", withDeployment(startFreshApply))
	c.private("GET "+one, func(req *pageRequest) error { return req.showOperation(nil) })
	c.private("POST "+one+"/vote", vote)
	c.private("POST "+one+"/withdraw", onOperation(c.Approvals.Withdraw))
	c.private("POST "+one+"/release", onOperation(c.Approvals.Release))
	c.private("POST "+one+"/cancel", onOperation(c.Scheduler.Cancel))
	c.form(one+"/lift", withOperation(lift))
	c.form(one+"/break-glass", withOperation(breakGlass))
	c.form(one+"/break-glass-review", withOperation(reviewBreakGlass))
	c.form(one+"/violation-review", withOperation(reviewViolation))
	c.form(one+"/unlock", withOperation(unlockState))
}

func operationPath(op operation.Operation) string {
	return path("deployments", op.Deployment, "operations", op.Number)
}

func operationTitle(op operation.Operation) string {
	return fmt.Sprintf("%s #%d", operationKind(op), op.Number)
}

func operationKind(op operation.Operation) string {
	switch {
	case op.Fresh && op.Destroy:
		return "Fresh destroy apply"
	case op.Fresh:
		return "Fresh apply"
	case op.Destroy:
		return "Destroy " + string(op.Kind)
	case op.Kind == operation.Drift:
		return "Drift check"
	case op.Preview && op.Kind == protocol.Plan:
		return "Preview"
	default:
		return ui.Words(op.Kind)
	}
}

// operationBadge shows an operation's status in the tone of what it means.
func operationBadge(op operation.Operation) ui.View {
	switch {
	case op.Drift.Found():
		return ui.Status("drifted")
	case op.Drift != nil:
		return ui.Badge(ui.Good, "No drift")
	case op.Status == operation.Applied && op.BreakGlass != nil:
		return ui.Badge(ui.Warn, "Applied by break-glass")
	case op.Status == operation.Applied && op.Violation != nil:
		return ui.Badge(ui.Warn, "Applied with a violation")
	default:
		return ui.Status(op.Status)
	}
}

func operationCrumbs(op operation.Operation) []ui.Link {
	return append(deploymentCrumbs(op.Deployment), ui.Link{Label: operationTitle(op), URL: operationPath(op)})
}

func planSummary(p *operation.Plan) string {
	if p == nil {
		return ""
	}
	return ui.Capital(cmp.Or(report.Report{Summary: p.Summary}.Counts(), "no changes"))
}

func revisionOf(op operation.Operation) string {
	revision := fmt.Sprint("Revision ", op.Revision)
	switch {
	case op.Upgrade:
		return revision + ", with upgrade"
	case op.Origin.Promotion:
		return revision + ", promoted"
	case op.Origin.Rollback:
		return revision + ", at a chosen commit"
	case op.Origin.Upstream:
		return revision + ", after an output changed"
	case op.Origin.Expiry:
		return revision + ", at its end date"
	default:
		return revision
	}
}

// changesOf sums up an operation's plan for a list.
func changesOf(op operation.Operation) any {
	if op.Plan == nil {
		return nil
	}
	var notes []string
	if op.Plan.CountsAsApplied {
		notes = append(notes, "counts as applied")
	}
	if len(op.Resolution.Changes) > 0 {
		notes = append(notes, "providers or modules move")
	}
	return ui.Titled(planSummary(op.Plan), ui.Capital(strings.Join(notes, ", ")))
}

// refusal shows why a service refused.
func (req *pageRequest) refusal(err error, actions ...any) ui.View {
	return ui.Notice(ui.Bad, "That did not go through", problem.Shown(req.ctx, err).Detail, actions...)
}

func (req *pageRequest) start(request operation.Request) error {
	op, err := req.Scheduler.Start(req.ctx, req.caller, req.name(), request, req.posted("key"))
	return req.redirectOnSuccess(operationPath(op.Operation), err)
}

func startOperation(req *pageRequest) error {
	return req.start(operation.Request{
		Kind: protocol.Kind(req.posted("kind")), Destroy: req.posted("destroy") == "true",
		Plan:    parseNumber(req.posted("plan")),
		Replace: strings.FieldsFunc(req.posted("replace"), func(r rune) bool { return r == '\r' || r == '\n' }),
		Wait:    req.posted("wait") == "true", Upgrade: req.posted("upgrade") == "true",
		Promote: req.posted("promote") == "true", Commit: req.posted("commit"),
	})
}

func planReplacement(req *pageRequest, d deployment.Deployment) error {
	type request struct {
		Replace []string `json:"replace" minItems:"1" maxItems:"100" doc:"The addresses of the objects, as a plan shows them."`
	}
	return serveDialog(req, dialog[request]{
		Title: "Replace objects", Submit: "Plan", Crumbs: deploymentCrumbs(d.Name), Value: request{[]string{""}},
		Intro: "Makes a plan that replaces objects although their configuration has not changed.",
		Shape: func(s *form.Schema) { s.At("replace").Label = "Addresses" },
		Do:    func(r request) error { return req.start(operation.Request{Kind: protocol.Plan, Replace: r.Replace}) },
	})
}

// returnToOperation goes back to an operation's page after an action. If the action was refused, the page says why.
func (req *pageRequest) returnToOperation(err error) error {
	if err != nil {
		return req.showOperation(err)
	}
	return req.redirect(path("deployments", req.name(), "operations", req.number()))
}

func onOperation(do func(context.Context, access.Caller, string, int) (operation.Detail, error)) handler {
	return func(req *pageRequest) error {
		return req.returnToOperation(errorOf(do(req.ctx, req.caller, req.name(), req.number())))
	}
}

func vote(req *pageRequest) error {
	op, err := req.Approvals.Vote(req.ctx, req.caller, req.name(), req.number(), operation.Ballot{
		Decision: gate.Decision(req.posted("decision")), Comment: strings.TrimSpace(req.posted("comment")),
		Fingerprint: req.posted("fingerprint"),
		Acknowledge: strings.Fields(strings.Join(req.r.PostForm["acknowledge"], " ")),
	})
	if err != nil {
		return req.showOperation(err)
	}
	return req.redirect(afterVote(operationPath(op.Operation)))
}

// afterVote returns the address of a page's part that confirms a vote. The query is new each time, because a browser
// does not load a page again if only the fragment of its address changes.
func afterVote(page string) string { return withQuery(page, "voted", store.NewID()[:8]) + "#decision" }

func withOperation(h func(*pageRequest, operation.Operation) error) handler {
	return func(req *pageRequest) error {
		op, err := req.Operations.Get(req.ctx, req.caller, req.name(), req.number())
		if err != nil {
			return err
		}
		return h(req, op.Operation)
	}
}

func breakGlass(req *pageRequest, op operation.Operation) error {
	type request struct {
		Reason string `json:"reason" maxLength:"1000"`
	}
	return serveDialog(req, dialog[request]{
		Title: "Break glass", Submit: "Apply now", Danger: true, Crumbs: operationCrumbs(op),
		Intro: "Applies this plan without its promotion, approvals or window. " +
			"It stays flagged until someone else reviews it.",
		Do: func(r request) error {
			return req.start(operation.Request{Kind: protocol.Apply, Plan: op.Number, Destroy: op.Destroy,
				BreakGlass: r.Reason})
		},
	})
}

func reviewBreakGlass(req *pageRequest, op operation.Operation) error {
	return serveDialog(req, dialog[operation.AfterReview]{
		Title: "Review the break-glass apply", Submit: "Mark as reviewed", Crumbs: operationCrumbs(op),
		Do: func(r operation.AfterReview) error {
			return req.redirectOnSuccess(operationPath(op),
				errorOf(req.Approvals.ReviewBreakGlass(req.ctx, req.caller, op.Deployment, op.Number, r)))
		},
	})
}

func unlockState(req *pageRequest, op operation.Operation) error {
	return serveDialog(req, confirmation{
		Title: "Unlock the state", Danger: true, Crumbs: operationCrumbs(op),
		Intro: []any{"Removes the lock ", ui.Code(op.StateLock), ". First make sure that whatever took it has stopped."},
		Do: func(struct{}) error {
			return req.start(operation.Request{Kind: protocol.Unlock, StateLock: op.StateLock})
		},
	})
}
