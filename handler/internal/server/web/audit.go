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
	c.private("GET /audit/keys", func(v *visit) error {
		keys, err := v.Audit.Keys(v.ctx, v.caller)
		return v.download("evidence-keys.json", keys, err)
	})
	c.form("/audit/rotate", rotateEvidenceKey)
	c.private("GET /deployments/{name}/evidence", withDeployment(func(v *visit, d deployment.Deployment) error {
		card, err := v.evidenceCard(audit.Chain{Deployment: d.Name})
		if err != nil {
			return err
		}
		return v.show(v.deploymentPage(d, card))
	}))
	c.private("GET /upgrades/{name}/evidence", func(v *visit) error {
		card, err := v.evidenceCard(audit.Chain{Upgrade: v.name()})
		if err != nil {
			return err
		}
		return v.show(ui.Page{Title: "Evidence", Crumbs: upgradeCrumbs(v.name()), Body: []any{card}})
	})
	c.private("GET /audit/bundle", func(v *visit) error {
		chain, number := v.chain(), whole(v.query("operation"))
		bundle, err := v.Audit.Bundle(v.ctx, v.caller, chain, number)
		return v.download(fmt.Sprintf("%s%s-%d.json", chain.Deployment, chain.DeploymentID, number), bundle, err)
	})
}

// chain returns the chain of evidence that the address names.
func (v *visit) chain() audit.Chain {
	return audit.Chain{
		Deployment: v.query("deployment"), DeploymentID: v.query("deployment_id"), Upgrade: v.query("upgrade"),
	}
}

// ofChain returns the address of a download from a chain.
func ofChain(what string, chain audit.Chain, pairs ...string) string {
	return with(path("audit", what), append(pairs,
		"deployment", chain.Deployment, "deployment_id", chain.DeploymentID, "upgrade", chain.Upgrade)...)
}

func (v *visit) evidenceQuery(chain audit.Chain) (audit.Query, error) {
	var faults problem.Fields
	day := func(name string, plus int) time.Time {
		if v.query(name) == "" {
			return time.Time{}
		}
		t, err := time.Parse(time.DateOnly, v.query(name))
		if err != nil {
			faults.Add(name, "give a date, such as 2030-01-31")
		}
		return t.AddDate(0, 0, plus)
	}
	filter := evidence.Filter{
		Action: v.query("action"), Actor: v.query("actor"), Subject: v.query("subject"),
		Operation: whole(strings.TrimPrefix(v.query("operation"), "#")), Since: day("since", 0), Until: day("until", 1),
	}
	if filter.Operation == 0 && v.query("operation") != "" {
		faults.Add("operation", "give its number, such as 42")
	}
	return audit.Query{Chain: chain, Filter: filter}, faults.Err()
}

// evidenceCard keeps its filters in sight when one of them is refused.
func (v *visit) evidenceCard(chain audit.Chain) (ui.View, error) {
	filters := []ui.Filter{v.filter("action", "Action"), v.filter("actor", "Who")}
	switch {
	case v.name() == "" && chain.DeploymentID == "":
		filters = append(filters, v.filter("subject", "Subject"), v.filter("deployment", "Deployment"))
	case chain.Upgrade != "":
		filters = append(filters, v.filter("subject", "Subject"))
	default:
		filters = append(filters, v.filter("operation", "Operation number"), v.filter("deployment_id", ""))
	}
	filters = append(filters, ui.Filter{Name: "since", Label: "From", Value: v.query("since"), Date: true},
		ui.Filter{Name: "until", Label: "To", Value: v.query("until"), Date: true})
	var (
		found store.Page[evidence.Entry]
		asked []string
	)
	for _, f := range filters {
		asked = append(asked, f.Name, f.Value)
	}
	q, err := v.evidenceQuery(chain)
	if err == nil {
		found, err = v.Audit.Latest(v.ctx, v.caller, q, v.paging())
	}
	if problem.Is(err, problem.Invalid) || v.name() == "" && (problem.Is(err, problem.NotFound) ||
		problem.Is(err, problem.Forbidden)) {
		return ui.Card("Evidence", nil, ui.Filters(v.r.URL.Path, filters...), v.refusal(err)), nil
	}
	rows := ui.Each(found.Items, func(e evidence.Entry) []any {
		return []any{
			ui.Titled(ui.Code(e.Action), e.Subject), e.Actor.Name, e.At.UTC().Format(time.DateTime),
			[]any{ui.Fold(fmt.Sprint("Entry ", e.Sequence), ui.Pre(ui.JSON(e))), leadFrom(chain, e)},
		}
	})
	return ui.Card("Evidence", ui.Button(ui.Small, "Export, signed", ofChain("export", chain, asked...)),
		ui.Filters(v.r.URL.Path, filters...),
		ui.Table([]string{"What", "Who", "When (UTC)", "Detail"}, rows, none(found.NextCursor, "No entry matches.")),
		v.more(found.NextCursor)), err
}

// leadFrom links an entry to the evidence that nothing else leads to once its deployment is deleted.
func leadFrom(chain audit.Chain, e evidence.Entry) any {
	var retired struct{ ID string }
	switch {
	case e.Action == "operation.granted":
		return ui.A("Signed bundle", ofChain("bundle", chain, "operation", strconv.Itoa(e.Operation)))
	case e.Action == "deployment.retired" && json.Unmarshal(e.Detail, &retired) == nil:
		return ui.A("Its evidence", with(path("audit"), "deployment_id", retired.ID))
	}
	return nil
}

func showAudit(v *visit) error {
	card, err := v.evidenceCard(v.chain())
	if err != nil {
		return err
	}
	return v.show(ui.Page{
		Title: "Audit", Body: []any{card},
		Intro: "Who changed what the tenant shares, newest first. Each deployment has a chain of its own; name it to see it.",
		Actions: []any{ui.Menu("Signing keys", ui.A("Download the public keys", path("audit", "keys")),
			v.may(access.Admin, ui.A("Rotate…", path("audit", "rotate"))))},
	})
}

// exportEvidence downloads an export that is one document. A longer one gets a page for each of its documents.
func exportEvidence(v *visit) error {
	q, err := v.evidenceQuery(v.chain())
	if err != nil {
		return err
	}
	cursor := v.query("cursor")
	document, err := v.Audit.Export(v.ctx, v.caller, q, cursor)
	if err != nil || cursor+document.NextCursor == "" {
		return v.download("evidence.json", document, err)
	}
	first := cmp.Or(cursor, "1")
	if v.query("download") != "" {
		return v.download("evidence-from-"+first+".json", document, nil)
	}
	var next any = ui.Text("This is the last one.")
	if document.NextCursor != "" {
		next = ui.Button(ui.Normal, "Next document", v.here("cursor", document.NextCursor))
	}
	return v.show(ui.Page{
		Title: "Export", Crumbs: []ui.Link{{Label: "Audit", URL: path("audit")}},
		Intro: "This export is several documents, each signed by itself. Download them all.",
		Body: []any{ui.Card("From entry "+first, nil, ui.Facts("Entries that match", len(document.Entries)),
			ui.Row(ui.Button(ui.Primary, "Download", v.here("download", "true")), next))},
	})
}

func rotateEvidenceKey(v *visit) error {
	return ask(v, confirmation{
		Title: "Rotate the signing key", Submit: "Rotate", Crumbs: []ui.Link{{Label: "Audit", URL: path("audit")}},
		Intro: "Evidence is signed with a new key from now on. What the old ones signed still verifies.",
		Do:    func(struct{}) error { return v.then(path("audit"), errorOf(v.Audit.RotateKey(v.ctx, v.caller))) },
	})
}
