package evaluator

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

func TestOnlyASafeScanIsRewrittenAndItsResultIsTheSame(t *testing.T) {
	const source = `package main
list := [{"type": "b"}, {"type": "a", "n": 2}, {"n": 3}, {"type": 4}, {"type": "a", "n": 0}, {"type": "a", "n": 2}]
set contains r if some r in list
keyed[i] := r if some i, r in list
mixed := [{"type"}, "a", {"type": "type"}]
found := [r | %s]
deny contains json.marshal([found, other]) if other := found with input.list as [{"type": "a", "n": 9}]`
	document := map[string]any{"list": []any{map[string]any{"type": "a"}, map[string]any{"type": "b"}}}
	run := func(body string) (message string, narrowed bool) {
		program, err := Compile(t.Context(), Bundle{"main.rego": fmt.Sprintf(source, body)})
		require.NoError(t, err, body)
		findings := EvaluateUnredacted(t.Context(), document, Subject{},
			[]Guardrail{{Level: rules.Block, Program: program}}).Findings
		require.Len(t, findings, 1)
		require.False(t, findings[0].Failed, findings[0].Message)
		return findings[0].Message, strings.Contains(program.compiler.Modules["main.rego"].String(), narrow.Decl.Name)
	}
	for body, want := range map[string]bool{
		`some r in list; r.type == "a"`:                         true,
		`some r in set; r.type = "a"`:                           true,
		`some r in keyed; r.type == "a"`:                        true,
		`some r in mixed; r.type == "type"`:                     true,
		`some r in input.list; r.type == "a"`:                   true,
		`some r in input.absent; r.type == "a"`:                 true,
		`r := list[_]; r.type == "a"`:                           true,
		`r := set[_]; r["type"] == "z"`:                         true,
		`r := input.plan.list[_]; r.type == "a"`:                true,
		`some r, x in list; x.type == "a"`:                      false,
		`x := list[r]; x.type == "a"`:                           false,
		`some r in list; not r.type == "a"`:                     false,
		`some r in list; r.type != "a"`:                         false,
		`some r in list; r.type == 4`:                           false,
		`some x in list; some r in set; x.type == "b"`:          false,
		`some r in input.list with input as {}; r.type == "a"`:  false,
		`r := [1]; every x in list { x.type == "a"; x.n != 7 }`: false,
	} {
		got, narrowed := run(body)
		assert.Equal(t, want, narrowed, body)
		plain, narrowed := run(strings.ReplaceAll(body, "; ", "; 1 < 2; "))
		require.False(t, narrowed)
		assert.Equal(t, plain, got, body)
	}
}
