package module

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// largeModule has over 25 kB of variables in the manner of Azure Verified Modules, and inputs for each.
func largeModule() (archive.Files, map[string]any) {
	var text strings.Builder
	values := map[string]any{}
	for i := range 50 {
		fmt.Fprintf(&text, `variable "subnets_%d" {
  type = map(object({
    prefixes = set(string)
    size     = optional(number, 24)
    lock     = optional(object({ kind = optional(string, "None"), name = optional(string, null) }), {})
    extra    = optional(any)
  }))
  default     = {}
  nullable    = false
  description = <<DESCRIPTION
A map of subnets. The key is arbitrary.
DESCRIPTION
  validation {
    condition     = alltrue([for s in var.subnets_%[1]d : contains(["None", "ReadOnly"], s.lock.kind)])
    error_message = "The lock's kind is None or ReadOnly."
  }
}
`, i)
		values[fmt.Sprint("subnets_", i)] = map[string]any{
			"a": map[string]any{"prefixes": []any{"10.0.0.0/24"}},
			"b": map[string]any{"prefixes": []any{}, "size": json.Number("8")},
		}
	}
	return archive.Files{"variables.tf": {Data: []byte(text.String())}}, values
}

func TestALargeModuleChecksInputsTheSameAfterItWasStored(t *testing.T) {
	files, values := largeModule()
	c, _, err := inspect(source.Tree{Files: files}, "")
	require.NoError(t, err)
	stored, err := json.Marshal(c)
	require.NoError(t, err)
	var v Version
	require.NoError(t, json.Unmarshal(stored, &v))

	require.Empty(t, v.CheckInputs(values))
	values["subnets_7"] = map[string]any{"a": map[string]any{"prefixes": nil, "lock": map[string]any{"kind": "Hard"}}}
	faults := v.CheckInputs(values)
	require.EqualError(t, faults.Err(), "subnets_7: The lock's kind is None or ReadOnly.")
}

func BenchmarkInspect(b *testing.B) {
	files, _ := largeModule()
	for b.Loop() {
		_, _, err := inspect(source.Tree{Files: files}, "")
		require.NoError(b, err)
	}
}

func BenchmarkCheckInputs(b *testing.B) {
	files, values := largeModule()
	c, _, err := inspect(source.Tree{Files: files}, "")
	require.NoError(b, err)
	for b.Loop() {
		require.Empty(b, Version{Interface: c.Interface}.CheckInputs(values))
	}
}
