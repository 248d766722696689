package sandbox

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDiagnosticsLoseQuotedLinesAndWrapping(t *testing.T) {
	printed := `
Error: Invalid function argument

  on main.tf line 9, in output "a":
   9:   value = tonumber(
  10:     "hunter2")
    ├────────────────
    │ local.a is "hunter2"

Get "https://octopus.invalid": dial tcp: connect: network is
unreachable
`
	failure := Failure{Diagnostics: diagnostics(printed, nil)}
	assert.Equal(t, `Error: Invalid function argument

  on main.tf line 9, in output "a":

Get "https://octopus.invalid": dial tcp: connect: network is unreachable`, failure.Diagnostics)
	assert.True(t, failure.IsNetworkError())
	assert.Contains(t, diagnostics("", errors.New("signal: killed")), "signal: killed")
}

func TestProgressTellsWhatWasDoneFromWhatWasOnlyBegun(t *testing.T) {
	finished, unfinished := progress(`a.b["x: y"]: Creating...
a.c: Importing... [id=C-1]
a.c: Import complete [id=C-1]
a.c: Modifying... [id=C-1]
data.a.d: Reading...
a.b["x: y"]: Still creating... [10s elapsed]
a.b["x: y"]: Creation complete after 1m2s [id=B-1]
a.e: Creating...
a.e: Creation complete after 0s
`)
	assert.Equal(t, []string{
		"a.c: Import complete [id=C-1]", `a.b["x: y"]: Creation complete [id=B-1]`, "a.e: Creation complete",
	}, finished)
	assert.Equal(t, []string{"a.c"}, unfinished)
}
