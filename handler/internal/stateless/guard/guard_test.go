package guard

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/profile"
	"github.com/plangate/plangate/handler/internal/stateless/screen"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	policy "github.com/plangate/plangate/policy/stateless"
)

func TestEachGuardrailPassesItsRegoTests(t *testing.T) {
	programs, err := builtIn()
	require.NoError(t, err)
	require.Len(t, programs, 2)
	for name, program := range programs {
		assert.Empty(t, program.Warnings())
		bundle := evaluator.Bundle{}
		for _, file := range []string{"policy.rego", "policy_test.rego"} {
			text, err := fs.ReadFile(policy.Files, path.Join(name, file))
			require.NoError(t, err)
			bundle[file] = string(text)
		}
		passed, err := evaluator.RunTests(t.Context(), bundle, time.Minute)
		assert.NoError(t, err, name)
		assert.Positive(t, passed)
	}
}

func custom(t *testing.T, rego string) (*Guard, error) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "policy.rego"), []byte(rego), 0o600))
	return New(t.Context(), profile.Octopus(), dir)
}

func TestAPolicyWithoutTheDecisionStopsStartUp(t *testing.T) {
	_, err := custom(t, "package main\nallow := true")
	assert.ErrorContains(t, err, "does not define data.terraform.analysis.allow")
}

func TestAPolicyThatDoesNotAnswerTrueRefusesThePlan(t *testing.T) {
	for rule, code := range map[string]string{
		`allow if input.missing`:                                                       "plan_refused",
		`allow := input.resource_changes[0].change.after.pass`:                         "policy_failed",
		"allow := true\nallow := false if input.resource_changes[0].change.after.pass": "policy_failed",
	} {
		g, err := custom(t, "package terraform.analysis\n"+rule)
		require.NoError(t, err)
		p, err := plan.Read(strings.NewReader(`{"format_version": "1.2", "terraform_version": "1.11.5",
			"planned_values": {}, "resource_changes": [{"address": "a.b", "mode": "managed", "type": "a", "name": "b",
			"change": {"actions": ["create"], "after": {"pass": "hunter2"}, "after_sensitive": {"pass": true}}}]}`))
		require.NoError(t, err)

		secrets, err := g.Evaluate(t.Context(), p, screen.Config{})
		assert.Equal(t, code, problem.Code(err), rule)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Contains(t, secrets.Values(), "hunter2")
	}
}
