package report_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator/builtin"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

func request(t *testing.T, name string, waivers ...rules.Waiver) evaluator.Request {
	t.Helper()
	p, err := plan.Read(bytes.NewReader(plantest.JSON(t, name, plantest.OpenTofu)))
	require.NoError(t, err)
	p.Redact(plan.Redaction{Key: []byte("a deployment's key")})
	request := evaluator.Request{Plan: p, Waivers: waivers}
	for _, b := range builtin.Builtins() {
		if b.OnByDefault {
			guardrail, err := b.Guardrail(nil)
			require.NoError(t, err)
			request.Guardrails = append(request.Guardrails, guardrail)
		}
	}
	return request
}

func waiver(guardrail, address string) rules.Waiver {
	return rules.Waiver{
		ID: "w1", Guardrail: guardrail, Address: address, Reason: "migration",
		ExpiresAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
	}
}

func write(t *testing.T, format report.Format, r report.Report, options report.Options) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, report.Write(&out, format, r, options))
	return out.String()
}

func saying(message string) report.Report {
	return report.Report{
		Verdict:  report.Blocked,
		Findings: []rules.Finding{{Guardrail: "team", Level: rules.Block, Message: message}},
	}
}

func TestAWaivedFindingStaysButDoesNotCount(t *testing.T) {
	waivers := []rules.Waiver{waiver("destructive-change", "*"), waiver("tag-removal", "*.steady")}
	r := evaluator.Report(t.Context(), request(t, plantest.Change, waivers...))
	assert.Equal(t, report.Review, r.Verdict)
	assert.Len(t, r.Findings, 4)
	require.Len(t, r.Unwaived(rules.Review), 1)
	assert.Equal(t, "tag-removal", r.Unwaived(rules.Review)[0].Guardrail)

	r = evaluator.Report(t.Context(), request(t, plantest.Change, append(waivers, waiver("tag-removal", "*.hand_*"))...))
	assert.Equal(t, report.Accepted, r.Verdict)
	text := write(t, report.Text, r, report.Options{})
	assert.Contains(t, text, "Waived (4)")
	assert.Contains(t, text, "Waived until 2030-01-02T03:04:05Z: migration")
}

func TestAFailedGuardrailCannotBeWaived(t *testing.T) {
	broken := request(t, plantest.NoChange, waiver("broken", "*"))
	broken.Guardrails = []evaluator.Guardrail{{Name: "broken", Level: rules.Advise, Parameters: json.RawMessage("{")}}
	r := evaluator.Report(t.Context(), broken)
	assert.Equal(t, report.Blocked, r.Verdict)
	assert.Contains(t, write(t, report.JSON, r, report.Options{}), `"failed": true`)
}

func TestAReportCoversItsContextAndHasNoNulls(t *testing.T) {
	quiet := request(t, plantest.NoChange)
	quiet.Guardrails, quiet.Context = nil, plan.Context{Facts: map[string]string{"commit": "abc"}}
	assert.JSONEq(t, fmt.Sprintf(`{
		"verdict": "accepted",
		"summary": {"create": 0, "update": 0, "replace": 0, "delete": 0, "import": 0, "move": 0, "forget": 0},
		"findings": [], "fingerprint": %q, "dangers": [], "drift": [], "changes": [], "guardrails": [], "warnings": [],
		"failed_checks": [], "reads_at_apply": [], "provisioners": []
	}`, quiet.Plan.Fingerprint(quiet.Context)),
		write(t, report.JSON, evaluator.Report(t.Context(), quiet), report.Options{}))
}

func TestAMessageShowsNoDigestOfASecret(t *testing.T) {
	program, err := evaluator.Compile(t.Context(), evaluator.Bundle{
		"main.rego": "package main\ndeny contains input.resource_changes[_].change.after.administrator_password",
	})
	require.NoError(t, err)
	nosy := request(t, plantest.Create)
	nosy.Guardrails = []evaluator.Guardrail{{Name: "nosy", Level: rules.Block, Program: program}}
	assert.Equal(t, plan.Marker, evaluator.Report(t.Context(), nosy).Findings[0].Message)
}

func TestTextCannotDriveATerminalOrAPipeline(t *testing.T) {
	text := write(t, report.Text, saying("a\x1b[2J\r\n::error::b\u202e\u009bé ##vso[x]"), report.Options{})
	assert.Contains(t, text, `  - team: a\x1b[2J\r\n::error::b\u202e\u009bé ##vso [x]`+"\n")
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	for message, want := range map[string]string{
		`Removes the tag "cost-centre", sadly.`: `Removes the tag "cost-centre", sadly.`,
		"ask @team about #12 (www.example.com)": "ask `@team` about `#12` (`www.example.com`)",
		"<img src=x> [a](b) **c** :tada:":       "`<img` `src=x>` `[a](b`) `**c**` `:tada`:",
		"a\n# b":                                "`a\\n#` b",
		"`name` a``b `":                         "`name` ``` a``b ``` `` ` ``",
		`module.a["x"].b_c.d: bad`:              "`module.a[\"x\"].b_c.d`: bad",
	} {
		assert.Contains(t, write(t, report.Markdown, saying(message), report.Options{}), "\n- team: "+want+"\n")
	}
}

func TestShortenedMarkdownKeepsSomeOfEveryList(t *testing.T) {
	r := saying("the one that matters " + strings.Repeat("é", 9000))
	for i := range 3000 {
		r.Dangers = append(r.Dangers, report.Note{Message: fmt.Sprint("deletes disk ", i)})
	}
	for _, limit := range []int{1000, 4000, 20_000} {
		text := write(t, report.Markdown, r, report.Options{MaxBytes: limit})
		assert.LessOrEqual(t, len(text), limit)
		assert.Contains(t, text, "### Blocked by 1 finding")
		assert.Contains(t, text, "What can hurt (3000)")
		assert.Contains(t, text, "not shown")
		if limit > 1000 {
			assert.Contains(t, text, "the one that matters")
			assert.Greater(t, len(text), limit-100)
		}
	}
}

func TestSARIFLocatesEachFindingAndSuppressesWaivedOnes(t *testing.T) {
	r := evaluator.Report(t.Context(), request(t, plantest.Drift, waiver("tag-removal", "*")))
	var log struct {
		Version string
		Runs    []struct{ Results json.RawMessage }
	}
	text := write(t, report.SARIF, r, report.Options{Source: "./my plans/a.json"})
	require.NoError(t, json.Unmarshal([]byte(text), &log))
	assert.Equal(t, "2.1.0", log.Version)
	require.Len(t, log.Runs, 1)
	finding := r.Findings[0]
	assert.JSONEq(t, fmt.Sprintf(`[{
		"ruleId": "tag-removal", "level": "warning", "message": {"text": %q},
		"locations": [{
			"physicalLocation": {"artifactLocation": {"uri": "my%%20plans/a.json"}, "region": {"startLine": 1}},
			"logicalLocations": [{"fullyQualifiedName": %q, "kind": "resource"}]
		}],
		"partialFingerprints": {"primaryLocationLineHash": %q},
		"suppressions": [{"kind": "external", "status": "accepted", "justification": "migration"}]
	}]`, finding.Address+": "+finding.Message, finding.Address, finding.ID), string(log.Runs[0].Results))
}
