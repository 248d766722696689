package evaluator_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// twoBuckets returns the smallest document that looks like a plan.
func twoBuckets() map[string]any {
	return map[string]any{
		"format_version": "1.2",
		"resource_changes": []any{
			map[string]any{"address": "aws_s3_bucket.logs", "type": "aws_s3_bucket"},
			map[string]any{"address": `module.a["x. y"].aws_s3_bucket.site[0]`, "type": "aws_s3_bucket"},
		},
	}
}

func inMain(source string) evaluator.Bundle {
	return evaluator.Bundle{"main.rego": "package main\n" + source}
}

func guardrail(t *testing.T, bundle evaluator.Bundle) evaluator.Guardrail {
	t.Helper()
	program, err := evaluator.Compile(t.Context(), bundle)
	require.NoError(t, err)
	return evaluator.Guardrail{Name: "team", Level: rules.Block, Program: program}
}

func evaluate(t *testing.T, guardrails ...evaluator.Guardrail) []rules.Finding {
	t.Helper()
	subject := evaluator.Subject{Deployment: "billing", Environment: "prod", Author: "ops"}
	return evaluator.EvaluateUnredacted(t.Context(), twoBuckets(), subject, guardrails).Findings
}

func messages(findings []rules.Finding) []string {
	var texts []string
	for _, finding := range findings {
		texts = append(texts, finding.Message)
	}
	return texts
}
