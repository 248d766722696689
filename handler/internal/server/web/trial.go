package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/workflow/backtest"
)

// maxFindingsShown bounds the page of a pasted plan.
const maxFindingsShown = 200

func (v *visit) backtest(name string, settings guardrail.Settings) (any, error) {
	result, err := v.Backtests.Run(v.ctx, v.caller, name, settings, store.Paging{Cursor: v.posted("cursor")})
	link := func(e backtest.Effect) any {
		return ui.A(fmt.Sprintf("%s #%d", e.Deployment, e.Operation),
			path("deployments", e.Deployment, "operations", e.Operation))
	}
	rows := ui.Each(slices.Concat(result.NewlyBlocked, result.Freed, result.Other), func(e backtest.Effect) []any {
		var why string
		if len(e.Findings) > 0 {
			why = e.Findings[0].Message
		}
		return []any{link(e), ui.Status(e.Before), ui.Status(e.After), why}
	})
	unsure := ui.Each(result.CannotTell, func(e backtest.Effect) []any {
		return []any{link(e), ui.Titled(e.CannotTell[0].Message, e.CannotTell[0].Address)}
	})
	unchanged := "No verdict would change."
	if len(unsure) > 0 {
		unchanged = "No verdict would change, as far as the stored plans show."
	}
	return ui.Card("Back-test of "+ui.Count(result.Judged, "plan"),
		ui.If(result.NextCursor != "", form.Again("Next deployments", "cursor", result.NextCursor)),
		ui.Table([]string{"Plan", "Now", "With these settings", "First finding"}, rows, unchanged),
		ui.If(len(unsure) > 0, ui.Table([]string{"Plan whose verdict may differ", "Why"}, unsure, ""))), err
}

// shapePlan describes a pasted plan. It is typed as a secret, since it may have some in it.
func shapePlan(s *form.Schema) {
	s.At("plan").Code = true
	s.At("plan").Help = "The output of show -json. Its secrets are neither stored nor shown."
}

func findingsTable(findings []rules.Finding) any {
	rows := ui.Each(findings[:min(len(findings), maxFindingsShown)], func(f rules.Finding) []any {
		return []any{
			ui.Titled(ui.Capital(plan.WithoutDigests(f.Message)), f.Address), f.Guardrail,
			ui.Row(ui.Status(f.Level), ui.If(f.Waiver != nil, "Waived")),
		}
	})
	return []any{
		ui.Table([]string{"Finding", "Guardrail", "Level"}, rows, "No findings."),
		ui.If(len(findings) > len(rows), ui.Text(fmt.Sprint("And ", len(findings)-len(rows), " more."))),
	}
}

func tryGuardrail(v *visit, g guardrail.Guardrail) error {
	type request struct {
		Version int          `json:"version,omitempty" minimum:"1"`
		Plan    secret.Value `json:"plan"`
	}
	return ask(v, dialog[request]{
		Title: "Try on a plan", Submit: "Try it", Crumbs: guardrailCrumbs(g.Name), Value: request{Version: g.Latest},
		Intro: "Judges a plan as if this guardrail were on everywhere. Nothing is stored.",
		Shape: func(s *form.Schema) {
			shapePlan(s)
			if g.Builtin {
				s.Omit("version")
			}
		},
		Try: func(r request) (any, error) {
			trial, err := v.Guardrails.Try(v.ctx, v.caller, g.Name,
				guardrail.Settings{Level: g.Level, Version: r.Version, Parameters: g.Parameters})
			if err != nil {
				return nil, err
			}
			var c guardrail.Case
			if err := c.ReadPlan(v.ctx, strings.NewReader(r.Plan.Reveal())); err != nil {
				return nil, err
			}
			outcome, err := trial.Run(v.ctx, c)
			return ui.Card("What "+g.Name+" finds first", nil, findingsTable(outcome.Findings)), err
		},
	})
}

func checkPlan(v *visit) error {
	type request struct {
		Environment string       `json:"environment,omitempty" doc:"Judge as for this environment."`
		Deployment  string       `json:"deployment,omitempty" doc:"Or as for this deployment, with its waivers."`
		Plan        secret.Value `json:"plan"`
	}
	return ask(v, dialog[request]{
		Title: "Check a plan", Submit: "Check it", Crumbs: []ui.Link{guardrailsLink},
		Intro: "Judges a plan from anywhere by this tenant's guardrails.",
		Shape: func(s *form.Schema) {
			shapePlan(s)
			s.At("environment").Options = v.environmentNames()
		},
		Try: func(r request) (any, error) {
			judged, err := v.Guardrails.Submit(v.ctx, v.caller,
				guardrail.Audience{Environment: r.Environment, Deployment: r.Deployment}, strings.NewReader(r.Plan.Reveal()))
			return reportCard(judged.Report, ui.Text(ui.A("Link to this report", path("reports", judged.ID)))), err
		},
	})
}

func reportCard(r report.Report, more any) ui.View {
	notes := slices.Concat(first(r.Dangers), first(r.FailedChecks), first(r.Provisioners), first(r.ReadsAtApply))
	return ui.Card("", nil, verdictLine(r, r.Counts()),
		ui.Each(notes, func(n report.Note) any { return ui.Text(ui.Sentence(n.Message)) }),
		findingsTable(r.Findings), warningNotices(r.Warnings), more)
}

// showReport shows the judgement of a plan that was submitted from anywhere.
func showReport(v *visit) error {
	judged, err := v.Guardrails.Submission(v.ctx, v.caller, v.name())
	if err != nil {
		return err
	}
	return v.show(ui.Page{
		Title: "Report", Crumbs: []ui.Link{guardrailsLink}, Body: []any{reportCard(judged.Report, nil)},
		Intro: []any{"On a plan from ", judged.SubmittedBy.Name, ". It expires ", judged.ExpiresAt, "."},
	})
}
