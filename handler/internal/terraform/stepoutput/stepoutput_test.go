package stepoutput_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
		assert.Equal(t, want, output.Findings, result)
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
	} {
		assert.ErrorContains(t, stepoutput.New(stepoutput.PlanFile{}).Add("r.sarif", []byte(content)), want)
	}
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
				{"artifactLocation": {"uri": "/work/plan.json"}, "region": {"startLine": %d}}}]}`, i+1)))))
			addresses = append(addresses, output.Findings[0].Address)
		}
	}
	assert.Equal(t, []string{"module.m.a.inner", "a.first", `a.second["k"]`, ""}, addresses)
}
