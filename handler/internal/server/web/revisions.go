package web

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

func listRevisions(v *visit, d deployment.Deployment) error {
	found, err := v.Deployments.Revisions(v.ctx, v.caller, d.Name, v.paging())
	if err != nil {
		return err
	}
	rows := ui.Each(found.Items, func(r deployment.Revision) []any {
		link := ui.A(fmt.Sprint("Revision ", r.Number), path("deployments", d.Name, "revisions", r.Number))
		return []any{link, ui.Capital(r.Change), r.Author.Name, r.At}
	})
	return v.show(v.deploymentPage(d,
		ui.Card("", nil, ui.Table([]string{"Revision", "Change", "Author", "When"}, rows, ""), v.more(found.NextCursor))))
}

func showRevision(v *visit, d deployment.Deployment) error {
	snapshot, err := v.Deployments.Revision(v.ctx, v.caller, d.Name, v.number())
	if err != nil {
		return err
	}
	r := snapshot.Revision
	restore := ui.Button(ui.Normal, "Restore its Resources…",
		path("deployments", d.Name, "revisions", r.Number, "restore"))
	restorable := r.Number != d.Revision.Number && snapshot.Definition.Source == nil
	content := inputCards(snapshot.Resources)
	if def := snapshot.Definition; def.Source != nil {
		content = []any{ui.Card("Variables", nil, ui.Table([]string{"Variable", "Value"},
			valueRows(def.Variables, def.SecretVariables), "This revision has none of its own."))}
	}
	return v.show(ui.Page{
		Title: fmt.Sprint("Revision ", r.Number), Crumbs: deploymentCrumbs(d.Name),
		Intro:   []any{ui.Capital(r.Change), " · ", r.Author.Name, ", ", r.At},
		Actions: []any{v.may(access.Deployer, ui.If(restorable, restore), d.Scopes()...)},
		Body: []any{ui.Columns(content, []any{ui.Card("Settings", nil,
			ui.Facts(definitionFacts(snapshot.Definition)...), ui.Fold("All, as JSON", ui.Pre(ui.JSON(snapshot))))})},
	})
}

// inputCards show each Resource with its inputs.
func inputCards(resources []deployment.Resource) []any {
	if len(resources) == 0 {
		return []any{ui.Card("Resources", nil, ui.Text("This revision has none."))}
	}
	return ui.Each(resources, func(r deployment.Resource) any {
		return ui.Card(r.Name, ui.A(r.Module+" "+r.Version, path("modules", r.Module, "versions", r.Version)),
			ui.Table([]string{"Input", "Value"}, valueRows(r.Inputs, r.SecretInputs), "Every input has its default."))
	})
}

// valueRows show plain values, and the names of secret ones.
func valueRows(plain, secrets map[string]json.RawMessage) (rows [][]any) {
	for _, name := range slices.Sorted(maps.Keys(plain)) {
		rows = append(rows, []any{ui.Code(name), ui.Code(valueText(plain[name]))})
	}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		rows = append(rows, []any{ui.Code(name), secretMark()})
	}
	return rows
}

func restoreRevision(v *visit, d deployment.Deployment) error {
	snapshot, err := v.Deployments.Revision(v.ctx, v.caller, d.Name, v.number())
	if err != nil {
		return err
	}
	return ask(v, confirmation{
		Title: fmt.Sprint("Restore revision ", v.number()), Submit: "Restore", Crumbs: deploymentCrumbs(d.Name),
		Intro: "Makes a new revision with these Resources and their old secrets, in place of today's. The settings stay. " +
			"Nothing changes in the cloud until the next plan is reviewed and applied.",
		Above: inputCards(snapshot.Resources), Edition: d.ETag(),
		Do: func(struct{}) error {
			_, err := v.Deployments.Restore(v.ctx, v.caller, d.Name, v.number(), v.edition())
			return v.then(path("deployments", d.Name), err)
		},
	})
}
