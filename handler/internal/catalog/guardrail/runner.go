package guardrail

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// ForRunner lists the guardrails that the runner must evaluate for a subject.
func (s *Service) ForRunner(
	ctx context.Context, tenant string, subject evaluator.Subject,
) (protocol.Guardrails, error) {
	all, err := s.all(ctx, tenant)
	if err != nil {
		return protocol.Guardrails{}, err
	}
	listed := protocol.Guardrails{Deployment: subject.Deployment, Environment: subject.Environment, Author: subject.Author}
	for _, g := range inForce(all, subject) {
		entry := protocol.Guardrail{Name: g.Name, Version: g.Version, Parameters: g.Parameters}
		if !g.Builtin {
			version, err := s.version(ctx, tenant, g.Name, g.Version)
			if err != nil {
				return protocol.Guardrails{}, err
			}
			entry.Bundle = version.Digest
		}
		listed.InForce = append(listed.InForce, entry)
	}
	return listed, nil
}

// Bundle returns, as JSON, the bundle that has the given digest. The caller must check that the runner may have it.
func (s *Service) Bundle(ctx context.Context, tenant, digest string) ([]byte, error) {
	files, err := store.LoadBlob[evaluator.Bundle](ctx, s.blobs, bundleBlob(tenant, digest))
	if err != nil {
		return nil, err
	}
	return json.Marshal(files)
}

// Violations returns the findings that appeared only after an apply, from the guardrails that evaluated its plan. It
// leaves out findings that are waived, undecided or only advice.
func (s *Service) Violations(
	ctx context.Context, tenant string, c Case, planned report.Report, applied report.Judgement,
) ([]rules.Finding, error) {
	waivers, err := s.waiversInForce(ctx, tenant, c)
	if err != nil {
		return nil, err
	}
	reviewed := map[string]bool{}
	for _, f := range planned.Findings {
		reviewed[f.ID] = true
	}
	var findings []rules.Finding
	for _, g := range planned.Guardrails {
		findings = append(findings, applied.FindingsOf(g)...)
	}
	for i, f := range findings {
		if cause, failed := strings.CutPrefix(f.Message, rules.FailurePrefix); failed && f.Failed {
			findings[i].Message = "What was applied could not be judged: " + cause
		}
	}
	report.Waive(findings, waivers)
	slices.SortFunc(findings, rules.CompareFindings)
	return slices.DeleteFunc(findings, func(f rules.Finding) bool {
		return reviewed[f.ID] || f.Waiver != nil || f.Undecided || f.Level == rules.Advise
	}), nil
}
