package evaluator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
)

func TestAnUnusableBundleIsRefusedWithItsCause(t *testing.T) {
	readsData := "package main\ndeny contains data.x"
	crowded := evaluator.Bundle{}
	for i := range evaluator.MaxFiles + 1 {
		crowded[fmt.Sprintf("%d.rego", i)] = ""
	}
	for want, bundle := range map[string]evaluator.Bundle{
		"no .rego file":                     {"data.json": "{}"},
		"main.rego:1: empty module":         {"main.rego": ""},
		"no deny, violation or warn rule":   inMain("allow := true\ndeny_ports := {1}\ndeny(x) := x\ndenied contains 1"),
		"main.rego:4: unexpected } token":   inMain("deny contains 1 if true\nx if {\n1 + }"),
		"main.rego:5: unexpected } token":   inMain("deny[m] { m := 1 }\n\nx {\n1 + }"),
		"main.rego:3: var y is unsafe":      inMain("\ndeny contains y if true"),
		"main.rego:2: undefined function f": inMain("deny contains f(1)"),
		"not a path inside the bundle":      {"../main.rego": ""},
		"neither Rego nor data":             {"main.rego.txt": ""},
		"may hold 2000 files":               crowded,
		"and 16 MiB":                        {"main.rego": strings.Repeat("#", evaluator.MaxBytes+1)},
		"a.json: line 2":                    {"main.rego": readsData, "a.json": "{\n\"x\": 1,}"},
		"b.yaml sets data.x":                {"main.rego": readsData, "a.json": `{"x": 1}`, "b.yaml": "x: 2"},
	} {
		_, err := evaluator.Compile(t.Context(), bundle)
		assert.ErrorContains(t, err, want)
		assert.NotEmpty(t, problem.Code(err), want)
	}
}

func TestFunctionsThatReachOutsideThePlanDoNotCompile(t *testing.T) {
	for _, call := range []string{
		`http.send({})`, `net.lookup_ip_addr("")`, `opa.runtime()`, `json.match_schema({}, {})`,
		`json.verify_schema({})`, `parse_combined_config_files([])`,
	} {
		name, _, _ := strings.Cut(call, "(")
		bundle := inMain("deny contains " + call)
		_, err := evaluator.Compile(t.Context(), bundle)
		assert.ErrorContains(t, err, "main.rego:2: "+name+" is not available")
		_, err = evaluator.RunTests(t.Context(), bundle, time.Minute)
		assert.ErrorContains(t, err, "main.rego:2: "+name+" is not available")

		_, err = evaluator.Compile(t.Context(), inMain("f(x) := x\ndeny contains y if y := f({}) with f as "+name))
		assert.ErrorContains(t, err, "main.rego:3", "as a replacement")
	}
}

func TestReadingWhatIsNeverSuppliedEarnsAWarning(t *testing.T) {
	bundle := inMain(`deny contains input.tfrun.workspace
deny contains input.plan.prior_state.x
deny contains data.limits.max
deny contains input.plangate.author if input.tfplan.resource_drift
deny contains [data.main.nested.a.b, data.main.misspelt]
nested[k].b := 1 if k := "a"`)
	bundle["main_test.rego"] = "package main\ntest_x if deny with input as input.mock with data.mock as 1"
	warnings := guardrail(t, bundle).Program.Warnings()
	require.Len(t, warnings, 3)
	assert.Contains(t, warnings[0], `main.rego:2 reads "tfrun"`)
	assert.Contains(t, warnings[1], "main.rego:4 reads data.limits.max")
	assert.Contains(t, warnings[2], "main.rego:6 reads data.main.misspelt")
}

func TestAMissingRootIsNoticedBehindAnotherNameOrObjectGet(t *testing.T) {
	bundle := inMain(`tfplan := input.plan
whole := input
changes := input.resource_changes
deny contains tfplan.next_state.x
deny contains whole.resource_changs[_]
deny contains object.get(input, ["run", "workspace"], "")
deny contains object.get(input.plan, "state", "")
deny contains [tfplan.resource_drift, whole.plan.timestamp, whole.plangate.author, changes.anything]`)
	warnings := guardrail(t, bundle).Program.Warnings()
	require.Len(t, warnings, 4)
	for i, root := range []string{"next_state", "resource_changs", "run", "state"} {
		assert.Contains(t, warnings[i], fmt.Sprintf("main.rego:%d reads %q", 5+i, root))
	}
}

func TestObjectGetFindsThePlanByAnyKey(t *testing.T) {
	for _, expression := range []string{
		`object.get(input, ["format_version"], "")`,
		`object.get(input, ["plan", "format_version"], "")`,
		`object.get(input.tfplan, "format_version", "")`,
		`object.get(input, [], {}).plan.format_version`,
		`object.get(input, ["plan", lower("FORMAT_VERSION")], "")`,
		`object.get(input, split("plan.format_version", "."), "")`,
		`object.get(input, "absent", input.format_version)`,
	} {
		assert.Equal(t, []string{"1.2"}, messages(evaluate(t, guardrail(t, inMain("deny contains "+expression)))), expression)
	}
}

func TestARuleThatLooksLikeAVerdictButIsNeverRunEarnsAWarning(t *testing.T) {
	bundle := inMain(`deny contains m if some m in violations
violations contains "read by deny" if false
allow if count(deny) == 0
denied_ports := [22]
denyDelete contains "a" if input.errored
denyDelete contains "b" if input.errored
checks.warn contains "nested" if input.errored`)
	bundle["hcp.rego"] = "package terraform.tags\nrule[outcome] { outcome := input.plan.errored }"
	bundle["main_test.rego"] = "package main\ntest_x if count(denyDelete) == 0"
	warnings := guardrail(t, bundle).Program.Warnings()
	require.Len(t, warnings, 3)
	assert.Contains(t, warnings[0], "hcp.rego:2 defines terraform.tags.rule, which is never run")
	assert.Contains(t, warnings[1], "main.rego:6 defines main.denyDelete,")
	assert.Contains(t, warnings[2], "main.rego:8 defines main.checks.warn,")
}

func TestWarningsAreBounded(t *testing.T) {
	var source strings.Builder
	for i := range 25 {
		fmt.Fprintf(&source, "deny contains input.root%d\n", i)
	}
	warnings := guardrail(t, inMain(source.String())).Program.Warnings()
	require.Len(t, warnings, 21)
	assert.Equal(t, "There are 5 more warnings.", warnings[20])
}

func TestDataFilesThatNoRuleReadsCannotConflict(t *testing.T) {
	bundle := inMain(`deny contains data.teams.a.name
deny contains data.greeting`)
	bundle["teams/a/data.yaml"] = "name: billing"
	bundle["first.json"] = `{"greeting": "hello", "format_version": "1.1"}`
	bundle["second.json"] = `{"format_version": "1.2"}`
	bundle["samples/broken.json"] = `{`
	for _, name := range []string{"a_test", "b.test"} {
		bundle[name+".rego"] = "package main\ntest_it if deny with input as data.mock.plan"
		bundle[name+".json"] = `{"mock": {"plan": 1}}`
	}
	assert.Equal(t, []string{"billing", "hello"}, messages(evaluate(t, guardrail(t, bundle))))
}

func TestABundlesOwnTestsRunWithItsData(t *testing.T) {
	bundle := inMain(`deny contains "big" if input.plan.size > data.limit`)
	bundle["data.json"] = `{"limit": 3}`
	bundle["samples/big.yaml"] = "plan: {size: 4}"
	bundle["main_test.rego"] = `package main
test_big { deny["big"] with input as parse_config_file("samples/big.yaml") }
test_small { count(deny) == 0 with input as parse_config("json", "{\"plan\": {\"size\": 3}}") }
todo_test_later { false }`
	passed, err := evaluator.RunTests(t.Context(), bundle, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, 2, passed)

	bundle["main_test.rego"] += "\ntest_big { false }\ntest_hcl { parse_config(\"hcl2\", \"\") }"
	_, err = evaluator.RunTests(t.Context(), bundle, time.Minute)
	assert.Equal(t, "policy_tests_failed", problem.Code(err))
	assert.ErrorContains(t, err, "main_test.rego:5: main.test_big")
	assert.ErrorContains(t, err, `the format "hcl2" is not available`)
}

func TestADirectoryLoadsAsPeopleSaveIt(t *testing.T) {
	dir, library := t.TempDir(), t.TempDir()
	utf16 := []byte{0xff, 0xfe}
	for _, c := range []byte("package lib\r\nword := `a\r\nb`\r\n") {
		utf16 = append(utf16, c, 0)
	}
	for name, text := range map[string]string{
		filepath.Join(dir, "main.rego"):    "\ufeffpackage main\r\ndeny contains data.lib.word\r\n",
		filepath.Join(dir, "._main.rego"):  "\x00\x05",
		filepath.Join(dir, "README.md"):    "Our rules.",
		filepath.Join(library, "LIB.REGO"): string(utf16),
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	require.NoError(t, os.Symlink(library, filepath.Join(dir, "lib")))
	require.NoError(t, os.Symlink(dir, filepath.Join(library, "loop")))

	bundle, err := evaluator.LoadDir(dir)
	require.NoError(t, err)
	assert.Len(t, bundle, 2)
	assert.Equal(t, []string{"a\nb"}, messages(evaluate(t, guardrail(t, bundle))))

	_, err = evaluator.LoadDir(filepath.Join(dir, "absent"))
	assert.ErrorContains(t, err, "absent: no such file or directory")
}
