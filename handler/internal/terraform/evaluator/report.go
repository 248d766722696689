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

// Request is a plan, and everything else that decides its verdict.
type Request struct {
	// Plan is the unredacted plan, if the caller has it. The report shows none of its secrets.
	Plan *plan.Plan
	// Redacted is the plan as [plan.Plan.Redacted] returns it. If it is nil, the plan is redacted without a key.
	Redacted   *plan.Plan
	Context    plan.Context
	Subject    Subject
	Guardrails []Guardrail
	// Waivers holds the waivers that are in force. Their addresses are patterns, as for [plan.MatchAddress].
	Waivers []rules.Waiver
	// EvaluatedElsewhere holds the findings of guardrails that were evaluated elsewhere, such as on a runner.
	EvaluatedElsewhere report.Judgement
}

// Report evaluates the guardrails and describes the plan. It cannot fail, because a guardrail that fails to run becomes
// a finding that blocks the plan.
func Report(ctx context.Context, request Request) report.Report {
	redacted := sync.OnceValue(func() *plan.Plan {
		if request.Redacted != nil {
			return request.Redacted
		}
		p, _ := request.Plan.Redacted(plan.Redaction{})
		return p
	})
	var described report.Report
	var describing sync.WaitGroup
	describing.Go(func() { described = report.Describe(redacted(), request.Context) })
	outcome := Evaluate(ctx, request.Plan, redacted, request.Subject, request.Guardrails)
	describing.Wait()

	all := report.Judgement{Guardrails: []report.Evaluated{}, Findings: []rules.Finding{}, Warnings: []string{}}
	all.Add(NewJudgement(request.Guardrails, outcome))
	all.Add(request.EvaluatedElsewhere)
	if slices.ContainsFunc(request.Guardrails, func(g Guardrail) bool {
		return g.Program != nil && g.Program.NeedsRealValues(request.Plan)
	}) {
		all.Warnings = append(all.Warnings, "this plan was redacted before, so guardrails cannot see all that they read. "+
			"Evaluate the output of show -json instead.")
	}
	described.Guardrails, described.Findings, described.Warnings = all.Guardrails, all.Findings, all.Warnings
	slices.SortFunc(described.Findings, rules.CompareFindings)
	report.Waive(described.Findings, request.Waivers)
	described.Verdict = report.VerdictOf(described.Findings)
	return described
}

// NewJudgement records which guardrails were evaluated, together with their outcome.
func NewJudgement(guardrails []Guardrail, outcome Outcome) report.Judgement {
	judgement := report.Judgement{Findings: outcome.Findings, Warnings: outcome.Warnings}
	for _, g := range guardrails {
		judgement.Guardrails = append(judgement.Guardrails, g.Evaluated())
	}
	return judgement
}

// Evaluated returns how a report records the guardrail.
func (g Guardrail) Evaluated() report.Evaluated {
	e := report.Evaluated{Name: g.Name, Version: g.Version, Level: g.Level}
	if json.Valid(g.Parameters) {
		e.Parameters = g.Parameters
	}
	return e
}
