package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
)

func (c *Console) mountAudit() {
	c.private("GET /audit", showAudit)
	c.private("GET /audit/export", exportEvidence)
	c.private("GET /audit/keys", func(req *pageRequest) error {
		keys, err := req.Audit.Keys(req.ctx, req.caller)
		return req.download("evidence-keys.json", keys, err)
	})
	c.form("/audit/rotate", rotateEvidenceKey)
	c.private("GET /deployments/{name}/evidence", withDeployment(func(req *pageRequest, d deployment.Deployment) error {
		card, err := req.evidenceCard(audit.Chain{Deployment: d.Name})
		if err != nil {
			return err
		}
		return req.show(req.deploymentPage(d, card))
	}))
	c.private("GET /upgrades/{name}/evidence", func(req *pageRequest) error {
		card, err := req.evidenceCard(audit.Chain{Upgrade: req.name()})
		if err != nil {
			return err
		}
		return req.show(ui.Page{Title: "Evidence", Crumbs: upgradeCrumbs(req.name()), Body: []any{card}})
	})
	c.private("GET /audit/bundle", func(req *pageRequest) error {
		chain, number := req.chain(), parseNumber(req.query("operation"))
		bundle, err := req.Audit.Bundle(req.ctx, req.caller, chain, number)
		return req.download(fmt.Sprintf("%s%s-%d.json", chain.Deployment, chain.DeploymentID, number), bundle, err)
	})
}

// chain returns the chain of evidence that the URL's query names.
func (req *pageRequest) chain() audit.Chain {
	return audit.Chain{
		Deployment: req.query("deployment"), DeploymentID: req.query("deployment_id"), Upgrade: req.query("upgrade"),
	}
}

// evidenceDownloadURL returns the URL that downloads an export or a bundle from a chain of evidence.
func evidenceDownloadURL(what string, chain audit.Chain, pairs ...string) string {
	return withQuery(path("audit", what), append(pairs,
		"deployment", chain.Deployment, "deployment_id", chain.DeploymentID, "upgrade", chain.Upgrade)...)
}

func (req *pageRequest) evidenceQuery(chain audit.Chain) (audit.Query, error) {
	var faults problem.Fields
	day := func(name string, plus int) time.Time {
		if req.query(name) == "" {
			return time.Time{}
		}
		t, err := time.Parse(time.DateOnly, req.query(name))
		if err != nil {
			faults.Add(name, "give a date, such as 2030-01-31")
		}
		return t.AddDate(0, 0, plus)
	}
	filter := evidence.Filter{
		Action: req.query("action"), Actor: req.query("actor"), Subject: req.query("subject"),
		Operation: parseNumber(strings.TrimPrefix(req.query("operation"), "#")), Since: day("since", 0),
		Until: day("until", 1),
	}
	if filter.Operation == 0 && req.query("operation") != "" {
		faults.Add("operation", "give its number, such as 42")
	}
	return audit.Query{Chain: chain, Filter: filter}, faults.Err()
}

// evidenceCard lists a chain's evidence. If a filter is invalid, the card still shows the filters, so that the user can
// fix it.
func (req *pageRequest) evidenceCard(chain audit.Chain) (ui.View, error) {
	filters := []ui.Filter{req.filter("action", "Action"), req.filter("actor", "Who")}
	switch {
	case req.name() == "" && chain.DeploymentID == "":
		filters = append(filters, req.filter("subject", "Subject"), req.filter("deployment", "Deployment"))
	case chain.Upgrade != "":
		filters = append(filters, req.filter("subject", "Subject"))
	default:
		filters = append(filters, req.filter("operation", "Operation number"), req.filter("deployment_id", ""))
	}
	filters = append(filters, ui.Filter{Name: "since", Label: "From", Value: req.query("since"), Date: true},
		ui.Filter{Name: "until", Label: "To", Value: req.query("until"), Date: true})
	var (
		found store.Page[evidence.Entry]
		asked []string
	)
	for _, f := range filters {
		asked = append(asked, f.Name, f.Value)
	}
	q, err := req.evidenceQuery(chain)
	if err == nil {
		found, err = req.Audit.Latest(req.ctx, req.caller, q, req.paging())
	}
	chainIsFromFilter := req.name() == ""
	chainIsUnreadable := problem.Is(err, problem.NotFound) || problem.Is(err, problem.Forbidden)
	if problem.Is(err, problem.Invalid) || chainIsFromFilter && chainIsUnreadable {
		return ui.Card("Evidence", nil, ui.Filters(req.r.URL.Path, filters...), req.refusal(err)), nil
	}
	rows := ui.Each(found.Items, func(e evidence.Entry) []any {
		return []any{
			ui.Titled(ui.Code(e.Action), e.Subject), e.Actor.Name, e.At.UTC().Format(time.DateTime),
			[]any{ui.Fold(fmt.Sprint("Entry ", e.Sequence), ui.Pre(ui.JSON(e))), relatedEvidenceLink(chain, e)},
		}
	})
	return ui.Card("Evidence", ui.Button(ui.Small, "Export, signed", evidenceDownloadURL("export", chain, asked...)),
		ui.Filters(req.r.URL.Path, filters...),
		ui.Table([]string{"What", "Who", "When (UTC)", "Detail"}, rows,
			emptyPageText(found.NextCursor, "No entry matches.")),
		req.nextPageLink(found.NextCursor)), err
}

// relatedEvidenceLink links an entry to its signed bundle, or to the evidence of a deleted deployment. After a
// deletion, these links are the only way to reach that evidence.
func relatedEvidenceLink(chain audit.Chain, e evidence.Entry) any {
	var retired struct{ ID string }
	switch {
	case e.Action == "operation.granted":
		return ui.A("Signed bundle", evidenceDownloadURL("bundle", chain, "operation", strconv.Itoa(e.Operation)))
	case e.Action == "deployment.retired" && json.Unmarshal(e.Detail, &retired) == nil:
		return ui.A("Its evidence", withQuery(path("audit"), "deployment_id", retired.ID))
	}
	return nil
}

func showAudit(req *pageRequest) error {
	card, err := req.evidenceCard(req.chain())
	if err != nil {
		return err
	}
	return req.show(ui.Page{
		Title: "Audit", Body: []any{card},
		Intro: "Changes to the tenant's shared records, newest first. Enter a deployment's name to see its evidence.",
		Actions: []any{ui.Menu("Signing keys", ui.A("Download the public keys", path("audit", "keys")),
			req.ifRole(access.Admin, ui.A("Rotate…", path("audit", "rotate"))))},
	})
}

// exportEvidence downloads an export directly if it fits in one signed document. For a longer export, it shows a page
// for each document.
func exportEvidence(req *pageRequest) error {
	q, err := req.evidenceQuery(req.chain())
	if err != nil {
		return err
	}
	cursor := req.query("cursor")
	document, err := req.Audit.Export(req.ctx, req.caller, q, cursor)
	isOnlyDocument := cursor == "" && document.NextCursor == ""
	if err != nil || isOnlyDocument {
		return req.download("evidence.json", document, err)
	}
	first := cmp.Or(cursor, "1")
	if req.query("download") != "" {
		return req.download("evidence-from-"+first+".json", document, nil)
	}
	var next any = ui.Text("This is the last one.")
	if document.NextCursor != "" {
		next = ui.Button(ui.Normal, "Next document", req.here("cursor", document.NextCursor))
	}
	return req.show(ui.Page{
		Title: "Export", Crumbs: []ui.Link{{Label: "Audit", URL: path("audit")}},
		Intro: "This export is several documents, each signed by itself. Download them all.",
		Body: []any{ui.Card("From entry "+first, nil, ui.Facts("Entries that match", len(document.Entries)),
			ui.Row(ui.Button(ui.Primary, "Download", req.here("download", "true")), next))},
	})
}

func rotateEvidenceKey(req *pageRequest) error {
	return serveDialog(req, confirmation{
		Title: "Rotate the signing key", Submit: "Rotate", Crumbs: []ui.Link{{Label: "Audit", URL: path("audit")}},
		Intro: "Evidence is signed with a new key from now on. Evidence signed with an old key can still be verified.",
		Do: func(struct{}) error {
			return req.redirectOnSuccess(path("audit"), errorOf(req.Audit.RotateKey(req.ctx, req.caller)))
		},
	})
}
