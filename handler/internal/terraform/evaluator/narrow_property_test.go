package evaluator

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/util"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// The compiler rewrites the scans in a user's policy (see narrow.go). This test generates policies that are full of
// scans, both those that may be rewritten and near misses that must not be, and requires the results of plain OPA.
func TestARewrittenPolicyGivesTheResultsOfPlainOPA(t *testing.T) {
	const policies, rulesPerPolicy, inputsPerPolicy = 40, 12, 4
	rewritten, withResults := 0, 0
	for seed := range uint64(policies) {
		generator := policyGenerator{rand.New(rand.NewPCG(seed, 0))}
		policy := generator.policy(rulesPerPolicy)
		program, err := Compile(t.Context(), Bundle{"main.rego": policy})
		require.NoError(t, err, "seed %d:\n%s", seed, policy)
		rewritten += strings.Count(program.compiler.Modules["main.rego"].String(), narrow.Decl.Name)
		plain, err := rego.New(rego.Query("data.main.deny"), rego.Module("main.rego", policy)).PrepareForEval(t.Context())
		require.NoError(t, err, "seed %d:\n%s", seed, policy)

		for range inputsPerPolicy {
			input := generator.input()
			var document map[string]any
			require.NoError(t, util.UnmarshalJSON([]byte(input), &document))
			want, err := plain.Eval(t.Context(), rego.EvalInput(document))
			require.NoError(t, err)
			var got []string
			guardrails := []Guardrail{{Level: rules.Block, Program: program}}
			for _, finding := range EvaluateUnredacted(t.Context(), document, Subject{}, guardrails).Findings {
				got = append(got, finding.Message)
				if strings.Contains(finding.Message, `"id"`) {
					withResults++
				}
			}
			require.ElementsMatch(t, want[0].Expressions[0].Value, got, "seed %d:\n%s\n%s", seed, policy, input)
		}
	}
	// Without these, a generator that only made empty or untouched scans would pass.
	assert.Greater(t, rewritten, policies*rulesPerPolicy/3, "scans that were rewritten")
	assert.Greater(t, withResults, policies*rulesPerPolicy*inputsPerPolicy/4, "scans that found an element")
}

// generatedHelpers defines every kind of rule that a generated scan can range over.
const generatedHelpers = `package main

import input.first as imported

copied := input.first
filtered := [r | some r in input.second; r.id != 1]
members contains r if some r in input.first
members contains r if some r in input.second
keyed[i] := r if some i, r in input.second
nested.members contains r if some r in input.second
with_set := array.concat(input.first, [{"type"}])
default optional := []
optional := input.second if count(input.first) > 3
`

type policyGenerator struct{ *rand.Rand }

func (g policyGenerator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

// policy returns rules that each report what one scan finds. They share collections, and therefore indexes.
func (g policyGenerator) policy(ruleCount int) string {
	var policy strings.Builder
	policy.WriteString(generatedHelpers)
	for i := range ruleCount {
		// NAME stands for the rule's name and BODY for its scan, which binds r to an element and k to a key.
		definition := g.oneOf(
			"NAME := [[k, r] | BODY]",
			"NAME := [[k, r] | BODY]",
			"NAME contains [k, r] if { BODY }",
			"NAME := [[k, r, other] | some other in members; other.kind == \"a\"; BODY]",
			"NAME_with(_) := [[k, r] | BODY]\nNAME := NAME_with(1)",
			"NAME if { BODY; k != null } else := false",
		)
		name := fmt.Sprintf("rule_%d", i)
		policy.WriteString(strings.NewReplacer("NAME", name, "BODY", g.scan()).Replace(definition))
		fmt.Fprintf(&policy, "\ndeny contains json.marshal([%q, %[1]s, replaced]) if replaced := %[1]s with %s\n",
			name, g.oneOf("input.first as input.second", "input.second as []", "data.main.members as input.second"))
	}
	return policy.String()
}

func (g policyGenerator) scan() string {
	source := g.oneOf("input.first", "input.second", "input.object", "input.absent", "imported",
		"copied", "filtered", "members", "members", "keyed", "nested.members", "optional", "with_set")
	// KEY and VALUE stand for what is compared. Half of the comparisons are of the form that can be rewritten.
	comparison := g.oneOf(`r.KEY == VALUE`, `r.KEY = VALUE`, `r["KEY"] == VALUE`)
	if g.IntN(2) == 0 {
		comparison = g.oneOf(`not r.KEY == VALUE`, `r.KEY != VALUE`, `r.KEY >= VALUE`, `VALUE == r.KEY`, `r.KEY == 4`,
			`r.KEY.type == VALUE`, `input.second[0].KEY == VALUE`, `r.KEY == r.type`, `startswith(r.KEY, VALUE)`)
	}
	scan := g.oneOf("k := 0; some r in SOURCE", "k := 0; r := SOURCE[_]")
	if g.IntN(4) == 0 {
		scan = g.oneOf("some k, r in SOURCE", "some k; r := SOURCE[k]", "some k in SOURCE; some r in input.first",
			"some r in SOURCE; some k in input.first", "k := 0; some r in SOURCE with input.first as input.second")
	}
	return strings.NewReplacer("SOURCE", source, "KEY", g.oneOf("type", "kind"), "VALUE", g.oneOf(`"a"`, `"type"`)).
		Replace(scan + "; " + comparison)
}

func (g policyGenerator) input() string {
	return fmt.Sprintf(`{"first": %s, "second": %s, "object": {"x": %s, "y": %s}}`,
		g.list(), g.list(), g.element(), g.element())
}

func (g policyGenerator) list() string {
	elements := make([]string, g.IntN(8))
	for i := range elements {
		elements[i] = g.element()
	}
	return "[" + strings.Join(elements, ", ") + "]"
}

// element is usually an object. Its ids are few, so that a list often has equal elements.
func (g policyGenerator) element() string {
	if g.IntN(20) == 0 {
		return g.oneOf(`"a"`, `null`, `["a"]`, `4`)
	}
	members := []string{fmt.Sprintf(`"id": %d`, g.IntN(3))}
	for _, key := range []string{"type", "kind"} {
		if g.IntN(8) > 0 {
			members = append(members, fmt.Sprintf("%q: %s", key,
				g.oneOf(`"a"`, `"a"`, `"a"`, `"type"`, `"type"`, `"ab"`, `"A"`, `4`, `{"type": "a"}`)))
		}
	}
	return "{" + strings.Join(members, ", ") + "}"
}
