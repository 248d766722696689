package web

import (
	"crypto/rand"
	"fmt"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func listPromotions(req *pageRequest) error {
	found, err := req.Promotions.Chains(req.ctx, req.caller, req.paging())
	if err != nil {
		return err
	}
	cards := ui.Each(found.Items, func(chain promotion.Chain) any {
		return ui.Card(chain.Stages[0].Deployment, nil,
			ui.Table([]string{"Deployment", "Environment", "Version", "Status", ""}, ui.Each(chain.Stages, req.stageRow), ""))
	})
	empty := ui.Notice(ui.Info, "No deployment is promoted from another",
		"In a deployment's settings, name the one in which each version must be applied first.")
	return req.show(ui.Page{
		Title: deploymentsLink.Label, Intro: "The version that each environment has.", Tabs: deploymentTabs,
		Body: []any{ui.If(len(cards) == 0, empty), cards, req.nextPageLink(found.NextCursor)},
	})
}

func (req *pageRequest) stageRow(s promotion.Stage) []any {
	var next any
	switch {
	case s.UnderReview != 0:
		next = ui.Button(ui.Small, fmt.Sprint("Open plan #", s.UnderReview),
			path("deployments", s.Deployment, "operations", s.UnderReview))
	case s.Differs:
		next = req.ifRole(access.Deployer, promoteButton(ui.Small, s.Deployment, s.PromoteFrom), s.Scopes...)
	}
	return []any{
		ui.Titled(ui.A(s.Deployment, path("deployments", s.Deployment)), ui.If(s.PromoteFrom != "", "From "+s.PromoteFrom)),
		ui.Badge(ui.Plain, s.Environment), ui.Code(s.Version.String()),
		ui.Row(ui.Status(s.Status), ui.If(s.Differs, ui.Badge(ui.Info, "Differs"))), next,
	}
}

// promoteButton returns nil for a deployment that is promoted from no other.
func promoteButton(style ui.Style, name, from string) any {
	return ui.If(from != "", startButton(style, "Promote from "+from, name, "kind", "plan", "promote", "true"))
}

func comparisonNotice(c *operation.Comparison) any {
	if c == nil {
		return nil
	}
	tone := ui.Good
	if c.OnlyHere+c.OnlyThere > 0 {
		tone = ui.Warn
	}
	return ui.Notice(tone, "Compared with "+c.Deployment, c.Sentence)
}

func rollBack(req *pageRequest, dep deployment.Deployment) error {
	type request struct {
		Commit string `json:"commit" doc:"The id of a commit of the deployment's branch, or a tag."`
	}
	return serveDialog(req, dialog[request]{
		Title: "Roll back", Submit: "Plan", Crumbs: deploymentCrumbs(dep.Name), Hidden: map[string]string{"key": rand.Text()},
		Intro: "Moves the deployment to that commit, and plans it. " +
			"You are an author of the plan, which passes the usual gates.",
		Do: func(r request) error { return req.start(operation.Request{Kind: protocol.Plan, Commit: r.Commit}) },
	})
}
