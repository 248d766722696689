package evaluator

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Request is a plan and all that decides its verdict.
type Request struct {
	// Plan holds the real values, if the caller has them. Nothing of the report shows a secret of it.
	Plan *plan.Plan
	// Redacted is the plan as [plan.Plan.Redacted] returns it. If it is nil, the plan is redacted without a key.
	Redacted   *plan.Plan
	Context    plan.Context
	Subject    Subject
	Guardrails []Guardrail
	// Waivers holds only those in force. Their addresses are patterns, as for [plan.MatchAddress].
	Waivers []rules.Waiver
	// Judged holds what other guardrails have found elsewhere.
	Judged report.Judgement
}

// Report evaluates the guardrails and describes the plan. It cannot fail: a guardrail that does blocks the plan.
func Report(ctx context.Context, request Request) report.Report {
	redacted := sync.OnceValue(func() *plan.Plan {
		if request.Redacted != nil {
			return request.Redacted
		}
		p, _ := request.Plan.Redacted(plan.Redaction{})
		return p
	})
	var r report.Report
	var describing sync.WaitGroup
	describing.Go(func() { r = report.Describe(redacted(), request.Context) })
	outcome := Judge(ctx, request.Plan, redacted, request.Subject, request.Guardrails)
	describing.Wait()

	all := report.Judgement{Guardrails: []report.Evaluated{}, Findings: []rules.Finding{}, Warnings: []string{}}
	all.Add(NewJudgement(request.Guardrails, outcome))
	all.Add(request.Judged)
	if slices.ContainsFunc(request.Guardrails, func(g Guardrail) bool {
		return g.Program != nil && g.Program.NeedsRealValues(request.Plan)
	}) {
		all.Warnings = append(all.Warnings, "this plan was redacted before, so guardrails cannot see all that they read. "+
			"Judge the output of show -json instead.")
	}
	r.Guardrails, r.Findings, r.Warnings = all.Guardrails, all.Findings, all.Warnings
	slices.SortFunc(r.Findings, rules.CompareFindings)
	report.Waive(r.Findings, request.Waivers)
	r.Verdict = report.VerdictOf(r.Findings)
	return r
}

// NewJudgement records the outcome of guardrails.
func NewJudgement(guardrails []Guardrail, outcome Outcome) report.Judgement {
	j := report.Judgement{Findings: outcome.Findings, Warnings: outcome.Warnings}
	for _, g := range guardrails {
		j.Guardrails = append(j.Guardrails, g.Evaluated())
	}
	return j
}

// Evaluated returns how a report records the guardrail.
func (g Guardrail) Evaluated() report.Evaluated {
	e := report.Evaluated{Name: g.Name, Version: g.Version, Level: g.Level}
	if json.Valid(g.Parameters) {
		e.Parameters = g.Parameters
	}
	return e
}
