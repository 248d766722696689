package builtin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
)

// BenchmarkCompile measures what each built-in guardrail adds to a command's start.
func BenchmarkCompile(b *testing.B) {
	for _, builtin := range Builtins() {
		b.Run(builtin.Name, func(b *testing.B) {
			for b.Loop() {
				_, err := evaluator.Compile(b.Context(), builtin.Bundle)
				require.NoError(b, err)
			}
		})
	}
}
