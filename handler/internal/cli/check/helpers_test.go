package check_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/cli/check"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

type result struct {
	stdout, stderr string
	code           int
}

func run(t *testing.T, stdin []byte, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := check.Command()
	command.SetArgs(append([]string{}, args...))
	command.SetIn(bytes.NewReader(stdin))
	command.SetOut(&stdout)
	command.SetErr(&stderr)
	code := 0
	if err := command.ExecuteContext(t.Context()); err != nil {
		var exit interface{ ExitCode() int }
		require.ErrorAs(t, err, &exit)
		code = exit.ExitCode()
	}
	return result{stdout.String(), stderr.String(), code}
}

func evaluate(t *testing.T, plan []byte, args ...string) report.Report {
	t.Helper()
	r := run(t, plan, append(args, "--output", "json", "-")...)
	require.Less(t, r.code, 2, r.stderr)
	return decode(t, []byte(r.stdout))
}

func decode(tb testing.TB, output []byte) report.Report {
	tb.Helper()
	var evaluated report.Report
	require.NoError(tb, json.Unmarshal(output, &evaluated))
	return evaluated
}

func writeFile(tb testing.TB, dir, name string, content []byte) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	require.NoError(tb, os.WriteFile(path, content, 0o600))
	return path
}

func policyDir(tb testing.TB, source string) string {
	tb.Helper()
	dir := filepath.Join(tb.TempDir(), "team")
	require.NoError(tb, os.Mkdir(dir, 0o700))
	writeFile(tb, dir, "main.rego", []byte("package main\n"+source))
	return dir
}

// ourMessages and conftestMessages return each tool's findings in one form, sorted. conftest has no undecided ones.
func ourMessages(tb testing.TB, output []byte) []string {
	tb.Helper()
	var messages []string
	for _, finding := range decode(tb, output).Findings {
		if !finding.Undecided {
			messages = append(messages, string(finding.Level)+": "+finding.Message)
		}
	}
	slices.Sort(messages)
	return messages
}

func conftestMessages(tb testing.TB, output []byte) []string {
	tb.Helper()
	var namespaces []struct{ Failures, Warnings []struct{ Msg string } }
	require.NoError(tb, json.Unmarshal(output, &namespaces), string(output))
	var messages []string
	for _, namespace := range namespaces {
		for _, failure := range namespace.Failures {
			messages = append(messages, "block: "+failure.Msg)
		}
		for _, warning := range namespace.Warnings {
			messages = append(messages, "advise: "+warning.Msg)
		}
	}
	slices.Sort(messages)
	return messages
}
