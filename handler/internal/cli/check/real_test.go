package check_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const withheld = "Its message depends on a secret, so it is not shown."

func encode(t require.TestingT, doc object) []byte {
	data, err := json.Marshal(doc)
	require.NoError(t, err)
	return data
}

func creation(address string, after, marks any) object {
	return object{
		"address": address, "mode": "managed", "type": "a", "name": "b",
		"change": object{"actions": []string{"create"}, "after": after, "after_sensitive": marks},
	}
}

func planOf(changes ...any) object {
	return object{"format_version": "1.2", "resource_changes": changes}
}

func evaluateCase(t *testing.T, name string, args ...string) report.Report {
	t.Helper()
	dir := filepath.Join("testdata", "real", name)
	if _, err := os.Stat(filepath.Join(dir, "policy")); err == nil {
		args = append(args, "--policy", filepath.Join(dir, "policy"))
	}
	planJSON, err := os.ReadFile(filepath.Join(dir, "plan.json"))
	require.NoError(t, err)
	return evaluate(t, planJSON, args...)
}

func TestTheVerdictComesFromTheRealValues(t *testing.T) {
	for name, want := range map[string][]string{
		"secret-twin-passes":      {"terraform_data.database main.deny (p.rego:3) objects. " + withheld},
		"prior-state-passes":      {" data.local_file.unapproved reads a file on the runner"},
		"marked-map-false-block":  nil,
		"marked-block-blanks-tag": nil,
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, finding := range evaluateCase(t, name).Findings {
				assert.EqualValues(t, "block", finding.Level)
				got = append(got, finding.Address+" "+finding.Message)
			}
			assert.Equal(t, want, got)
		})
	}
}

// comparedRules each compare a value somewhere in the plan with one of the words.
var (
	words         = []string{"LRS", "Enabled", "eastus", "westeurope"}
	comparedRules = []string{
		`some r in input.resource_changes; r.change.after.plain == %q`,
		`some r in input.resource_changes; r.change.after.settings.kind == %q`,
		`some r in input.resource_changes; r.change.after.list[_] == %q`,
		`some r in input.resource_changes; r.change.after.settings[%q]`,
		`r := input.resource_changes[0]; not r.change.after.settings.kind == %q`,
		`r := input.resource_changes[0]; count(r.change.after.plain) == count(%q)`,
		`r := input.resource_changes[0]; contains(r.address, %q)`,
		`some r in input.prior_state.values.root_module.resources; r.values.read == %q`,
		`r := input.resource_changes[0]; input.variables.v.value == %q`,
		`r := input.resource_changes[0]; input.output_changes.o.after == %q`,
	}
)

func planWithMarkedWords(t *rapid.T) []byte {
	word := func() string { return rapid.SampledFrom(words).Draw(t, "word") }
	marked := func() bool { return rapid.Bool().Draw(t, "marked") }
	var changes []any
	for i := range rapid.IntRange(1, 3).Draw(t, "resources") {
		changes = append(changes, creation(fmt.Sprintf("a.b%d[%q]", i, word()),
			object{"plain": word(), "settings": object{"kind": word(), word(): true}, "list": []any{word(), word()}},
			object{
				"plain": marked(), "list": []any{marked(), false},
				"settings": rapid.SampledFrom([]any{true, false, object{"kind": true}}).Draw(t, "marks"),
			}))
	}
	doc := planOf(changes...)
	doc["variables"] = object{"v": object{"value": word()}}
	doc["configuration"] = object{"root_module": object{"variables": object{"v": object{"sensitive": marked()}}}}
	doc["output_changes"] = object{
		"o": object{"actions": []string{"create"}, "after": word(), "after_sensitive": marked()},
	}
	doc["prior_state"] = object{"values": object{"root_module": object{"resources": []any{object{
		"address": "data.a.b", "mode": "data", "values": object{"read": word()}, "sensitive_values": object{"read": marked()},
	}}}}}
	return encode(t, doc)
}

func TestCheckBlocksExactlyWhenConftestDoesOnPlansWithSecrets(t *testing.T) {
	conftest, file := testenv.Tool(t, "conftest"), filepath.Join(t.TempDir(), "plan.json")
	policy, verdicts := policyDir(t, ""), map[int]int{}
	rapid.Check(t, func(property *rapid.T) {
		source := "package main\n"
		for i, rule := range rapid.SliceOfN(rapid.SampledFrom(comparedRules), 1, 3).Draw(property, "rules") {
			condition := fmt.Sprintf(rule, rapid.SampledFrom(words).Draw(property, "compared"))
			source += fmt.Sprintf("deny_%d contains sprintf(\"%%v\", [r]) if { %s }\n", i, condition)
		}
		writeFile(t, policy, "main.rego", []byte(source))
		require.NoError(property, os.WriteFile(file, planWithMarkedWords(property), 0o600))
		args := []string{"--policy", policy, "--output", "json", file}

		peer := exec.CommandContext(t.Context(), conftest, append([]string{"test"}, args...)...)
		output, _ := peer.Output()
		var namespaces []struct {
			Failures []struct{ Metadata struct{ Query string } }
		}
		require.NoError(property, json.Unmarshal(output, &namespaces))
		var theirs, ours []string
		for _, failure := range namespaces[0].Failures {
			theirs = append(theirs, strings.TrimPrefix(failure.Metadata.Query, "data."))
		}
		r := run(t, nil, args...)
		for _, finding := range decode(t, []byte(r.stdout)).Findings {
			ours = append(ours, finding.Rule)
		}
		slices.Sort(theirs)
		slices.Sort(ours)
		require.Equal(property, slices.Compact(theirs), slices.Compact(ours), "the rules that fire")
		require.Equal(property, peer.ProcessState.ExitCode(), r.code)
		verdicts[r.code]++
	})
	assert.Greater(t, min(verdicts[0], verdicts[1]), 10, "both verdicts are tried")
}

func TestNeitherTheTextNorTheIDOfAFindingDependsOnASecret(t *testing.T) {
	policy := policyDir(t, `
deny contains "never" if false

deny contains sprintf("%s starts with %s", [r.address, substring(r.change.after.password, 0, 3)]) if {
	some r in input.resource_changes
}

deny_each contains {"msg": "a letter", "address": letter} if {
	some letter in split(input.resource_changes[0].change.after.password, "")
}

deny_whole contains sprintf("%s has the password %s", [r.address, r.change.after.password]) if {
	some r in input.resource_changes
}

deny_fixed contains sprintf("%s has a short password", [r.address]) if {
	some r in input.resource_changes
	not contains(r.change.after.password, "[")
}

warn contains "never" if to_number(input.resource_changes[0].change.after.password)
`)
	with := func(password string) report.Report {
		return evaluate(t, encode(t, planOf(
			creation(fmt.Sprintf("a.b[%q]", password), object{"password": password}, object{"password": true}),
		)), "--policy", policy)
	}

	one, other := with("his-bonus"), with("only fog, no sun")

	assert.Equal(t, one, other)
	said := map[string]string{}
	for _, f := range one.Findings {
		said[f.Rule] += fmt.Sprintf("%s | %s | %v", f.Address, f.Message, f.DependsOnSecret)
	}
	assert.Equal(t, map[string]string{
		"main.deny":       `a.b["[redacted]"] | main.deny (main.rego:5) objects. ` + withheld + " | true",
		"main.deny_each":  " | a letter | false",
		"main.deny_whole": `a.b["[redacted]"] | a.b["[redacted]"] has the password [redacted] | false`,
		"main.deny_fixed": `a.b["[redacted]"] | main.deny_fixed (main.rego:17) objects. ` + withheld + " | true",
	}, said)
	assert.Contains(t, strings.Join(one.Warnings, "\n"), "to_number failed, with a message that may quote a secret")
}

func TestAnErrorQuotesNoSecret(t *testing.T) {
	policy := policyDir(t, `deny contains "x" if parse_config(input.resource_changes[0].change.after.password, "")`)

	r := run(t, encode(t, planOf(creation("a.b", object{"password": "tiny"}, true))), "--policy", policy, "-")

	assert.Equal(t, 1, r.code)
	assert.Contains(t, r.stdout, "main.rego:2: parse_config failed")
	assert.NotContains(t, r.stdout+r.stderr, "tiny")
}

func TestWhatADataSourceReadIsNeverQuoted(t *testing.T) {
	policy := policyDir(t, `deny contains json.marshal(input.prior_state)`)
	doc := planOf(creation("a.b", object{}, false))
	doc["prior_state"] = object{"values": object{"root_module": object{"resources": []any{
		object{"address": "data.a.b", "mode": "data", "values": object{"content": "has no mark"}},
	}}}}

	r := run(t, encode(t, doc), "--policy", policy, "-")

	assert.Equal(t, 1, r.code)
	assert.NotContains(t, r.stdout+r.stderr, "has no mark")
}

func TestABundleThatTestsForTheMarkerIsWarnedOf(t *testing.T) {
	policy := policyDir(t, `deny contains "hidden" if contains(input.resource_changes[_].change.after.sku, "[redacted")`)

	r := run(t, encode(t, planOf(creation("a.b", object{"sku": "LRS"}, true))), "--policy", policy, "-")

	assert.Contains(t, r.stderr, `main.rego:2 tests for "[redacted", which never appears`)
	assert.Contains(t, r.stderr, "after_sensitive")
}

func TestAFailedCheckBlockIsInEveryReport(t *testing.T) {
	for _, format := range []string{"text", "json", "markdown", "sarif"} {
		r := run(t, nil, "--output", format, "testdata/real/failed-check-block/plan.json")

		assert.Equal(t, 0, r.code, format)
		assert.Contains(t, r.stdout, "check.cert", format)
		assert.Contains(t, r.stdout, "The certificate expires in three days.", format)
	}
}

func TestAReportNamesProvisionersAndReadsDuringTheApply(t *testing.T) {
	unchanged := object{"address": "a.kept", "change": object{"actions": []string{"no-op"}}}
	read := func(name, reason string) object {
		return object{
			"address": "data.a." + name, "mode": "data", "action_reason": reason, "change": object{"actions": []string{"read"}},
		}
	}
	doc := planOf(creation("a.b[0]", object{}, false), unchanged,
		read("late", "read_because_config_unknown"), read("health", "read_because_check_nested"))
	provisioners := []any{object{"type": "local-exec"}}
	doc["configuration"] = object{"root_module": object{"resources": []any{
		object{"address": "a.b", "provisioners": provisioners}, object{"address": "a.kept", "provisioners": provisioners},
	}}}

	r := run(t, encode(t, doc), "-")

	assert.Contains(t, r.stdout, "Provisioners (1)\n  - may run a local-exec provisioner when a.b[0] is created\n")
	assert.Contains(t, r.stdout, "Read only during the apply (1)\n"+
		"  - reads data.a.late only during the apply, because one of its arguments is not known yet\n")
}

func TestTheBuiltInsKnowWhatATypeCarriesAndWhereAScopeComesFrom(t *testing.T) {
	for name, want := range map[string][]string{
		"autoscaling-tags":        {"block required-tags"},
		"azapi-policy-assignment": nil,
		"role-on-new-group":       nil,
		// A plan alone does not show whether a dynamic block makes the rules.
		"empty-security-group": {"review open-ingress"},
	} {
		var got []string
		for _, finding := range evaluateCase(t, name).Findings {
			got = append(got, string(finding.Level)+" "+finding.Guardrail)
		}
		assert.Equal(t, want, got, name)
	}
}
