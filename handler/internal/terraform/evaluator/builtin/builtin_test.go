package builtin

import (
	"encoding/json"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
)

func TestEachBuiltinPassesItsRegoTestsAndCompilesCleanly(t *testing.T) {
	for _, b := range Builtins() {
		t.Run(b.Name, func(t *testing.T) {
			passed, err := evaluator.RunTests(t.Context(), bundleOf(b.Name, true), 5*time.Minute)
			require.NoError(t, err)
			assert.Positive(t, passed)

			program, err := b.Program()
			require.NoError(t, err)
			assert.Empty(t, program.Warnings())
		})
	}
}

func TestEveryDirectoryOfRulesIsInTheCatalogue(t *testing.T) {
	for _, dir := range glob("builtin/*") {
		_, found := Find(path.Base(dir))
		assert.True(t, found, dir)
	}
}

func TestEveryParameterHasAKindThatAcceptsItsDefault(t *testing.T) {
	for _, b := range Builtins() {
		var defaults map[string]any
		require.NoError(t, json.Unmarshal(b.Parameters, &defaults))
		for name, value := range defaults {
			require.Contains(t, kinds, name)
			assert.True(t, kinds[name].valid(value), "%s.%s", b.Name, name)
		}
	}
}

func TestFaultyParametersAreNamed(t *testing.T) {
	for _, c := range []struct{ guardrail, parameters, field, message string }{
		{"required-tags", `{"tag": ["a"]}`, "tag", "which takes ignored_types, tags, unchanged_resources"},
		{"required-tags", `{"tags": "owner"}`, "tags", "a list of names"},
		{"required-tags", `{"tags": null}`, "tags", "a list of names"},
		{"required-tags", `{"ignored_types": ["aws_["]}`, "ignored_types", "* stands for any text"},
		{"required-tags", `{"unchanged_resources": ["enforce"]}`, "unchanged_resources", `"enforce"`},
		{"required-tags", `[]`, "parameters", "a JSON object"},
		{"open-ingress", `{"allowed_ports": [70000]}`, "allowed_ports", "port numbers"},
		{"blast-radius", `{"max_changed": 1.5}`, "max_changed", "a whole number"},
		{"blast-radius", ``, "max_changed", "until you set max_changed or max_destroyed"},
		{"allowed-regions", `{"regions": []}`, "regions", "until you set regions"},
	} {
		b, _ := Find(c.guardrail)
		faults := b.CheckParameters(json.RawMessage(c.parameters))
		if assert.Len(t, faults, 1, c.parameters) {
			assert.Equal(t, c.field, faults[0].Name)
			assert.Contains(t, faults[0].Message, c.message)
		}
		_, err := b.Guardrail(json.RawMessage(c.parameters))
		assert.ErrorContains(t, err, c.guardrail+"."+c.field)
	}
}

func TestAGuardrailRecordsItsDefaultsBesideWhatWasSet(t *testing.T) {
	b, _ := Find("blast-radius")
	guardrail, err := b.Guardrail(json.RawMessage(`{"max_destroyed": 0}`))
	require.NoError(t, err)
	assert.JSONEq(t, `{"max_changed": null, "max_destroyed": 0}`, string(guardrail.Parameters))
}
