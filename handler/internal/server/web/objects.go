package web

import (
	"cmp"
	"fmt"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/cloudid"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

func listObjects(req *pageRequest, dep deployment.Deployment) error {
	found, err := req.Inventory.List(req.ctx, req.caller, dep.Name, req.paging())
	if err != nil {
		return err
	}
	rows := ui.Each(found.Items, func(o inventory.Object) []any {
		return []any{
			objectCell(o), ui.Titled(o.Name, o.Location),
			ui.If(o.ChangedBy != 0,
				ui.A(fmt.Sprint("#", o.ChangedBy), path("deployments", dep.Name, "operations", o.ChangedBy))),
		}
	})
	return req.show(req.deploymentPage(dep, ui.Card("", nil,
		ui.Table([]string{"Object", "Name", "Last changed"}, rows, "None is known. Each apply and drift check lists them."),
		req.nextPageLink(found.NextCursor))))
}

// objectCell links an object's id to all that is known about it.
func objectCell(o inventory.Object) any {
	return ui.Titled(ui.Code(report.Printable(o.ShownAddress)),
		ui.If(o.ID != "", ui.A(report.Printable(o.ID), withQuery(path("objects"), "search", o.ID))))
}

// findObjects has one box, which takes an id, a link to the Azure portal, or any other text to search for.
func findObjects(req *pageRequest) error {
	text := req.query("search")
	query := inventory.Query{Search: text}
	if len(cloudid.Candidates(text)) > 0 {
		query = inventory.Query{ID: text}
	}
	found, err := req.Inventory.Find(req.ctx, req.caller, query, req.paging())
	if err != nil {
		return err
	}
	box := ui.Filters(path("objects"), req.filter("search", "A name, an id or a portal link"))
	body := []any{ui.Card("", nil, box), ui.Each(found.Items, foundCard)}
	if query.ID == "" || len(found.Items) == 0 {
		rows := ui.Each(found.Items, func(f inventory.Found) []any {
			return []any{objectCell(f.Object), ui.Titled(f.Name, f.Location), deploymentOf(f)}
		})
		body = []any{ui.Card("", nil, box, ui.Table([]string{"Object", "Name", "Deployment"}, rows,
			emptyPageText(found.NextCursor, "No deployment that you may see has reported such an object.")))}
	}
	return req.show(ui.Page{
		Title: deploymentsLink.Label, Intro: "Which deployment manages an object.", Tabs: deploymentTabs,
		Body: append(body, req.nextPageLink(found.NextCursor)),
	})
}

func deploymentOf(f inventory.Found) any {
	return ui.Titled(ui.A(f.Deployment, path("deployments", f.Deployment)), f.Environment)
}

func foundCard(f inventory.Found) any {
	facts := []any{
		"Deployment", deploymentOf(f), "Owner", f.Owner, "Address", ui.Code(report.Printable(f.ShownAddress)),
		"ID", ui.Code(report.Printable(f.ID)), "Location", f.Location, "Source", f.Source,
	}
	if change := f.LastChange; change != nil {
		names := func(people []evidence.Actor) []string {
			return ui.Each(people, func(a evidence.Actor) string { return a.Name })
		}
		facts = append(facts,
			"Last changed", ui.Titled(ui.A(fmt.Sprint("#", change.Operation),
				path("deployments", f.Deployment, "operations", change.Operation)), change.At),
			"Applied by", change.RequestedBy.Name, "Authors", names(change.Authors), "Approved by", names(change.Approvers))
	}
	return ui.Card(cmp.Or(f.Name, f.Type), nil, ui.Facts(facts...))
}
