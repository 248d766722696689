package rules_test

import (
	"testing"

	"github.com/stretchr/testify/require"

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

func inMain(source string) rules.Bundle {
	return rules.Bundle{"main.rego": "package main\n" + source}
}

func guardrail(t *testing.T, bundle rules.Bundle) rules.Guardrail {
	t.Helper()
	program, err := rules.Compile(t.Context(), bundle)
	require.NoError(t, err)
	return rules.Guardrail{Name: "team", Level: rules.Block, Program: program}
}

func evaluate(t *testing.T, guardrails ...rules.Guardrail) []rules.Finding {
	t.Helper()
	subject := rules.Subject{Deployment: "billing", Environment: "prod", Author: "ops"}
	return rules.Run(t.Context(), twoBuckets(), subject, guardrails).Findings
}

func messages(findings []rules.Finding) []string {
	var texts []string
	for _, finding := range findings {
		texts = append(texts, finding.Message)
	}
	return texts
}
