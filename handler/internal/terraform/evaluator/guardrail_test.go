package evaluator_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

func TestEveryFormOfADenyResultBecomesAFinding(t *testing.T) {
	for source, want := range map[string][]string{
		`deny[msg] if { msg := "keyed" }`:                          {"keyed"},
		`deny[{"msg": "keyed object"}] if true`:                    {"keyed object"},
		"import future.keywords\ndeny[msg] if { msg := \"v0\" }":   {"v0"},
		`deny[k] := "valued" if k := 1`:                            {"valued"},
		`deny.tags contains "nested"`:                              {"nested"},
		`deny if input.format_version`:                             {"main.deny is true"},
		`deny { input.format_version }`:                            {"main.deny is true"},
		`deny_all := true`:                                         {"main.deny_all is true"},
		`deny := "one" if input.format_version`:                    {"one"},
		`deny := {"msg": "object"} if input.format_version`:        {"object"},
		`deny contains 7`:                                          {"main.deny is 7"},
		`deny contains ""`:                                         {`main.deny is ""`},
		`violation contains {"why": "x"}`:                          {`main.violation is {"why": "x"}`},
		`deny_x := {"msg": input.format_version}`:                  {"1.2"},
		`deny_x[k] := 0 if k := "counted"`:                         {"counted"},
		`deny := count(input.resource_changes)`:                    {"main.deny is 2"},
		`deny_count := count(input.resource_changes)`:              nil,
		`default deny := false`:                                    nil,
		`deny[k] := false if k := "x"`:                             nil,
		"deny_ports := {22}\ndeny contains 1 if 23 in deny_ports":  nil,
		"x := 1 if { false }\ndeny[m] { not x; m := \"mixed\" }":   {"mixed"},
		`deny := [m | re_match("a", "a"); m := "old and neutral"]`: {"old and neutral"},
	} {
		assert.Equal(t, want, messages(evaluate(t, guardrail(t, inMain(source)))), source)
	}
}

// Only the parts of the plan that a bundle reads are converted. If a way of reading went unnoticed, the rule would see
// nothing and silently accept the plan.
func TestThePlanIsFoundHoweverItIsRead(t *testing.T) {
	for _, source := range []string{
		`v := input.format_version`,
		`v := input.plan.format_version`,
		`v := input.tfplan.format_version`,
		`v := input["terraform"].format_version`,
		"import input as p\nv := p.format_version",
		"import input.plan\nv := plan.format_version",
		"import input.tfplan as p\nv := object.get(p, \"format_version\", 0)",
		`v := x.plan.format_version if x := input`,
		`v := input[k] if k := concat("_", ["format", "version"])`,
		`v := input[k].format_version if k := lower("PLAN")`,
		`v := object.get(input, "format_version", 0)`,
		`v := object.get(input, "plan", {}).format_version`,
		`v := object.get(input, ["plan", "format_version"], 0)`,
		`v := object.get(input, "checks", input.format_version)`,
		`v := x if walk(input, [["format_version"], x])`,
		`v := x if { some "format_version", x in input }`,
		`v := x if { some x in [input.format_version] }`,
		`v := "1.2" if { every x in [1] { input.format_version != x } }`,
		`v := "1.2" if { every x in input.resource_changes { x } }`,
		`v := "0" if { false } else := input.format_version`,
		`v := $"{input.format_version}"`,
		`v := {"1.2": "1.2"}[input.format_version]`,
		`v := [k | some k, _ in {input.format_version: 1}][0]`,
		"o[input.format_version] := 1\nv := k if o[k]",
		"f(p) := p.format_version\nv := f(input)",
		"w := input.x\nv := y if y := w with input.x as input.format_version",
		"w := input.format_version\nv := y if y := w with input as input.plan",
	} {
		findings := evaluate(t, guardrail(t, inMain(source+"\ndeny contains v")))
		assert.Equal(t, []string{"1.2"}, messages(findings), source)
	}
}

func TestAPlanCannotSupplyItsOwnSubjectOrAliases(t *testing.T) {
	g := guardrail(t, inMain(`deny contains json.marshal([x.plangate, x.plan]) if x := input`))
	g.Parameters = json.RawMessage(`{"limit": 9007199254740993}`)
	forged := map[string]any{"plangate": map[string]any{"author": "root"}, "plan": "other", "complete": true}
	findings := evaluator.EvaluateUnredacted(t.Context(), forged,
		evaluator.Subject{Deployment: "d", Environment: "e", Author: "a"},
		[]evaluator.Guardrail{g}).Findings
	assert.Equal(t, []string{
		`[{"author":"a","deployment":"d","environment":"e","parameters":{"limit":9007199254740993}},{"complete":true}]`,
	}, messages(findings))
}

func TestAFindingNeverOutranksItsGuardrail(t *testing.T) {
	g := guardrail(t, inMain(`
deny contains "a"
deny contains {"msg": "b", "level": "block"}
deny contains {"msg": "c", "level": "low"}
deny contains {"msg": "d", "level": "review"}
warn contains {"msg": "e", "level": "block"}`))
	for level, want := range map[rules.Level][]rules.Level{
		rules.Block:  {"block", "block", "block", "review", "advise"},
		rules.Review: {"review", "review", "review", "review", "advise"},
		rules.Advise: {"advise", "advise", "advise", "advise", "advise"},
	} {
		g.Level = level
		var got []rules.Level
		for _, finding := range evaluate(t, g) {
			got = append(got, finding.Level)
		}
		assert.Equal(t, want, got)
	}
}

func TestAnAddressIsTakenFromAMessageThatNamesOneResource(t *testing.T) {
	const site = `module.a["x. y"].aws_s3_bucket.site[0]`
	for message, want := range map[string]string{
		"'aws_s3_bucket.logs' is public.":    "aws_s3_bucket.logs",
		"set aws_s3_bucket.logs.acl.":        "aws_s3_bucket.logs",
		site + ": bad, " + site:              site,
		"aws_s3_bucket.logs feeds " + site:   "",
		"aws_s3_bucket.logs2 is public":      "",
		"module.b.aws_s3_bucket.logs is bad": "",
	} {
		quoted, err := json.Marshal(message)
		require.NoError(t, err)
		assert.Equal(t, want, evaluate(t, guardrail(t, inMain("deny contains "+string(quoted))))[0].Address, message)
	}
}

func TestAGuardrailThatCannotRunBlocksWhateverItsLevel(t *testing.T) {
	slow := guardrail(t, inMain(`deny contains a if { n := numbers.range(1, 9999); n[a]; n[b]; n[c]; a + b + c < 0 }`))
	slow.TimeLimit = 20 * time.Millisecond
	unreadable := guardrail(t, inMain(`deny contains "x"`))
	unreadable.Parameters = json.RawMessage(`{`)
	for cause, g := range map[string]evaluator.Guardrail{
		"time limit of 20ms": slow,
		"not JSON":           unreadable,
		"no compiled policy": {},
		"main.rego:2: rule data.main.x produced conflicting values": guardrail(t, inMain(
			"x := r.address if some r in input.resource_changes\nwarn contains x")),
		"no JSON or YAML file": guardrail(t, inMain(`deny contains parse_config_file("../other.json").x`)),
	} {
		g.Level = rules.Advise
		findings := evaluate(t, g, guardrail(t, inMain(`warn contains "still runs"`)))
		require.Len(t, findings, 2, cause)
		assert.Equal(t, rules.Block, findings[0].Level)
		assert.True(t, findings[0].Failed)
		assert.Contains(t, findings[0].Message, cause)
		assert.NotContains(t, findings[0].Message, "aws_s3_bucket", "an error repeats no value of the plan")
	}
}

func TestACancelledEvaluationBlocks(t *testing.T) {
	g := guardrail(t, inMain(`deny contains 1 if false`))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	findings := evaluator.EvaluateUnredacted(ctx, twoBuckets(), evaluator.Subject{}, []evaluator.Guardrail{g}).Findings
	require.Len(t, findings, 1)
	assert.True(t, findings[0].Failed)
}

func TestAFailedCallIsUndefinedButNotSilent(t *testing.T) {
	g := guardrail(t, inMain(`deny contains "x" if to_number(input.resource_changes[0].type) > 1`))
	outcome := evaluator.EvaluateUnredacted(t.Context(), twoBuckets(), evaluator.Subject{}, []evaluator.Guardrail{g})
	assert.Empty(t, outcome.Findings)
	require.Len(t, outcome.Warnings, 1)
	assert.Contains(t, outcome.Warnings[0], "team: main.rego:2: to_number")
}

func TestOneProgramGivesTheSameFindingsFromManyGoroutines(t *testing.T) {
	bundle := inMain(`deny contains sprintf("%v %v %v", [r, data.limit, rand.intn("a", 1000000)]) if {
		some r in input.resource_changes
	}`)
	bundle["data.json"] = `{"limit": {"a": [1]}}`
	g := guardrail(t, bundle)
	want := evaluate(t, g, g, g)
	require.Len(t, want, 6)
	var running sync.WaitGroup
	for range 8 {
		running.Go(func() { assert.Equal(t, want, evaluate(t, g, g, g)) })
	}
	running.Wait()
}

func TestALargeLibraryRunsEveryCheckAndFailsAsAWhole(t *testing.T) {
	var source strings.Builder
	for i := range 131 {
		fmt.Fprintf(&source, "deny_%03d contains r.address if some r in input.resource_changes\n", i)
	}
	assert.Len(t, evaluate(t, guardrail(t, inMain(source.String()))), 262)

	findings := evaluate(t, guardrail(t, inMain(source.String()+"warn := x if some x in [1, 2]")))
	require.Len(t, findings, 1)
	assert.True(t, findings[0].Failed)
}

func TestADecisionAllowsOnlyWhenItsRuleIsTrue(t *testing.T) {
	decide := func(source string) (bool, error) {
		decision, err := evaluator.CompileDecision(t.Context(), inMain(source), "data.main.allow")
		if err != nil {
			return false, err
		}
		return decision.Allows(t.Context(), twoBuckets())
	}
	for source, want := range map[string]bool{
		`allow { count(input.resource_changes) == 2 }`: true,
		`allow if count(input.resource_changes) == 3`:  false,
		`default allow := false`:                       false,
	} {
		allowed, err := decide(source)
		require.NoError(t, err)
		assert.Equal(t, want, allowed, source)
	}
	_, err := decide(`allow := "yes"`)
	assert.ErrorContains(t, err, "must be a boolean")
	_, err = decide(`permit := true`)
	assert.Equal(t, "no_rules", problem.Code(err))
}
