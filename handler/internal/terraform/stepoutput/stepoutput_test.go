package stepoutput_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/terraform/stepoutput"
)

func logOf(results string) string {
	return `{"version": "2.1.0", "runs": [{"results": [` + results + `], "tool": {"driver": {"rules": [
		{"id": "R0", "shortDescription": {"text": "The rule's words"}, "defaultConfiguration": {"level": "error"}}]}}}]}`
}

func TestASARIFResultBecomesAFindingWithALevel(t *testing.T) {
	for result, want := range map[string][]rules.Finding{
		`{"ruleId": "A", "level": "error", "message": {"text": "two\n lines"}}`: {
			{Rule: "A", Level: rules.Block, Message: "A: two lines"},
		},
		`{"rule": {"id": "A"}, "message": {"text": "m"}}`: {{Rule: "A", Level: rules.Review, Message: "A: m"}},
		`{"level": "note", "message": {"text": "m"}}`:     {{Level: rules.Advise, Message: "m"}},
		`{"level": "fatal", "message": {"text": "m"}}`:    {{Level: rules.Block, Message: "m"}},
		`{"ruleIndex": 0}, {"ruleId": "R0"}`: {
			{Rule: "R0", Level: rules.Block, Message: "R0: The rule's words"},
		},
		`{"ruleId": "R0", "kind": "pass"}`:                                       nil,
		`{"level": "error", "suppressions": [{"kind": "external"}]}`:             {{Level: rules.Advise}},
		`{"level": "error", "suppressions": [{"status": "rejected"}]}`:           {{Level: rules.Block}},
		`{"locations": [{"logicalLocations": [{"fullyQualifiedName": "a.b"}]}]}`: {{Level: rules.Review, Address: "a.b"}},
	} {
		output := stepoutput.New(stepoutput.PlanFile{})
		require.NoError(t, output.Add("any-name.json", []byte("\ufeff"+logOf(result))), result)
		stored := stepoutput.Scrub(protocol.StepReport{Findings: output.Findings}, plan.NewScrubber().Scrub)
		assert.Equal(t, want, stored.Findings, result)
		assert.Empty(t, output.Data, result)
	}
}

func TestOutputThatCouldHideAFindingIsAnError(t *testing.T) {
	var many []string
	for i := range stepoutput.MaxFindings + 1 {
		many = append(many, fmt.Sprintf(`{"ruleId": "R%d"}`, i))
	}
	for content, want := range map[string]string{
		"":                                 "r.sarif: ",
		logOf(`{"ruleId": "A"}`)[:60]:      "r.sarif: ",
		`{"version": "1.0.0", "runs": []}`: "not a SARIF 2.1.0 log",
		logOf(strings.Join(many, ",")):     "the limit is 1000",

		`{"version": "2.1.0", "runs": [{"tool": {}}]}`: "no list of results",

		`{"version": "2.1.0", "runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}`: "not finish",
		`{"version": "2.1.0", "runs": [{"results": [], "invocations": [
			{"executionSuccessful": true, "toolExecutionNotifications": [{"level": "error"}]}]}]}`: "not finish",
	} {
		assert.ErrorContains(t, stepoutput.New(stepoutput.PlanFile{}).Add("r.sarif", []byte(content)), want)
	}
	noRuns := []byte(`{"$schema": "https://example.com/sarif-2.1.0.json", "version": "2.1.0", "runs": null}`)
	assert.ErrorContains(t, stepoutput.New(stepoutput.PlanFile{}).Add("r.json", noRuns), "log with a run")
	large := fmt.Appendf(nil, "%q", strings.Repeat("x", stepoutput.MaxDataSize))
	assert.ErrorContains(t, stepoutput.New(stepoutput.PlanFile{}).Add("cost.json", large), "1 MiB of JSON")
}

func TestALineOfThePlanNamesItsResourceAndNeverAUsersValue(t *testing.T) {
	file, err := stepoutput.NewPlanFile([]byte(`{"planned_values": {"root_module": {
		"child_modules": [{"address": "module.m", "resources": [{"address": "module.m.a.inner", "values": {"n": "MARK"}}]}],
		"resources": [{"address": "a.first", "values": {"address": "10.0.0.1", "resources": [{"address": "x", "n": "MARK"}]}},
			{"action_reason": "MARK", "address": "a.second[\"k\"]"}]}}, "variables": {"v": "MARK"}}`))
	require.NoError(t, err)
	var addresses []string
	for i, line := range strings.Split(string(file.Text), "\n") {
		if strings.Contains(line, "MARK") {
			output := stepoutput.New(file)
			require.NoError(t, output.Add("r.sarif", []byte(logOf(fmt.Sprintf(`{"locations": [{"physicalLocation":
				{"artifactLocation": {"uri": "/scan/plan.json"}, "region": {"startLine": %d}}}]}`, i+1)))))
			addresses = append(addresses, output.Findings[0].Address)
		}
	}
	assert.Equal(t, []string{"module.m.a.inner", "a.first", `a.second["k"]`, ""}, addresses)
}

func TestPrintedSARIFIsReadOrRefusedButNeverPassedOver(t *testing.T) {
	log := logOf(`{"ruleId": "R0"}`)
	output := stepoutput.New(stepoutput.PlanFile{})
	isDocument, err := output.AddPrinted([]byte("\ufeff" + log + "\r\n"))
	require.NoError(t, err)
	assert.True(t, isDocument)
	assert.Len(t, output.Findings, 1)

	for _, printed := range []string{"Scanning.\n" + log, log + "\nDone.", log + log, log[:60]} {
		_, err := output.AddPrinted([]byte(printed))
		assert.ErrorContains(t, err, "write a .sarif file", printed)
	}
	isDocument, err = output.AddPrinted([]byte("{3 runs} caf\xe9 noir"))
	require.NoError(t, err)
	assert.False(t, isDocument)
}

func TestASecretIsScrubbedFromFindingsAndDataWhoseNumbersKeepTheirDigits(t *testing.T) {
	output := stepoutput.New(stepoutput.PlanFile{})
	require.NoError(t, output.Add("r.sarif", []byte(logOf(`{"message": {"text": "got\n two  spaces"}}`))))
	require.NoError(t, output.Add("cost.json", []byte(`{"id": 12345678901234567890, "two  spaces": [987654321]}`)))
	scrubbed := stepoutput.Scrub(protocol.StepReport{Findings: output.Findings, Data: output.Data},
		plan.NewScrubber("two  spaces", "987654321").Scrub)
	assert.Equal(t, "got [redacted]", scrubbed.Findings[0].Message)
	assert.Contains(t, string(scrubbed.Data["cost"]), `"[redacted]":["[redacted]"]`)
	assert.Contains(t, string(scrubbed.Data["cost"]), `"id":12345678901234567890`)
}

func TestThePlanHasNoCharacterThatAReaderOfYAMLRefusesOrTakesForALineEnd(t *testing.T) {
	file, err := stepoutput.NewPlanFile([]byte("\"a\x7f\u0085\u2028\uffff é😀\""))
	require.NoError(t, err)
	assert.Equal(t, `"a\u007f\u0085\u2028\uffff é😀"`, string(file.Text))
}
