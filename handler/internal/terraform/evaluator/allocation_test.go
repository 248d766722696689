package evaluator_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneCallCannotAllocatePastTheMemoryLimit(t *testing.T) {
	const values = `
kilo := sprintf("%1000s", ["x"])
mega := concat("", [kilo | numbers.range(1, 1000)[_]])
many := [mega | numbers.range(1, 1200)[_]]
`
	for _, rule := range []string{
		`deny contains "x" if concat("", many) == ""`,
		`deny contains "x" if json.marshal(many) == ""`,
		`deny contains "x" if sprintf("%v", [many]) == ""`,
		`deny contains "x" if replace(kilo, " ", mega) == ""`,
		`deny contains {"values": many}`,
	} {
		g := guardrail(t, inMain(values+rule))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		findings := evaluate(t, g)
		runtime.ReadMemStats(&after)

		require.Len(t, findings, 1, rule)
		require.True(t, findings[0].Failed, rule)
		assert.Contains(t, findings[0].Message, "memory limit", rule)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<20), rule)
	}
}
