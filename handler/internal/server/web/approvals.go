package web

import (
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/query"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const approvalsPerPage = 50

func listApprovals(req *pageRequest) error {
	filter := deployment.Filter{Environment: req.query("environment"), Search: req.query("search")}
	found, err := req.Operations.ListAwaiting(req.ctx, req.caller, filter,
		store.Paging{Cursor: req.query("cursor"), Limit: approvalsPerPage})
	if err != nil {
		return err
	}
	rows := ui.Each(found.Items, func(item query.Awaiting) []any { return approvalRow(item.Deployment, item.Operation) })
	return req.show(ui.Page{
		Title: "Approvals",
		Intro: "Plans that are waiting for a person, break-glass applies, and applies that violated a guardrail.",
		Body: []any{ui.Card("", nil,
			ui.Filters(path("approvals"), req.filter("search", "Search by name, owner or project"),
				req.filter("environment", "Environment", req.environmentNames()...)),
			ui.Table([]string{"Operation", "Environment", "Changes", "Waiting for", ""}, rows,
				emptyPageText(found.NextCursor, "Nothing is waiting.")),
			req.nextPageLink(found.NextCursor),
		)},
	})
}

func approvalRow(d deployment.Summary, op operation.Detail) []any {
	waiting := ui.Titled(ui.Capital(op.WaitingFor), ui.If(op.Fresh, "A fresh apply"))
	switch {
	case slices.Contains(d.BreakGlass, op.Number):
		waiting = ui.Titled("A review of the break-glass apply", nil)
	case d.HasViolation(op.Number):
		waiting = ui.Titled("A fix or a review of its violation", nil)
	case op.Status == operation.InReview:
		waiting = ui.Titled(ui.Capital(op.WaitingFor), "A fresh apply, held until "+heldUntil(op))
	}
	return []any{
		ui.Titled(ui.A(fmt.Sprintf("%s #%d", d.Name, op.Number), operationPath(op.Operation)),
			[]any{op.RequestedBy.Name, ", ", op.CreatedAt}),
		ui.Badge(ui.Plain, d.Environment), changesOf(op.Operation), waiting,
		ui.Button(ui.Small, "Review", operationPath(op.Operation)),
	}
}
