package check_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
)

func TestTheExitCodeTellsABlockedPlanFromAnUnusableOne(t *testing.T) {
	dir := t.TempDir()
	blocked := writeFile(t, dir, "blocked.json", plantest.JSON(t, plantest.Create, plantest.OpenTofu))
	review := writeFile(t, dir, "review.json", plantest.JSON(t, plantest.Drift, plantest.OpenTofu))
	slow := policyDir(t, `deny if { n := numbers.range(1, 9999); n[a]; n[b]; n[c]; a + b + c < 0 }`)
	for _, c := range []struct {
		code   int
		stderr string
		args   []string
	}{
		{0, "", []string{review}},
		{0, "warning: team: main.rego:2 reads \"tfrun\"", []string{"-p", policyDir(t, "deny if input.tfrun"), blocked}},
		{1, "the plan is blocked", []string{blocked}},
		{1, "the plan is blocked", []string{"-p", slow, "--timeout", "10ms", review}},
		{1, "the plan needs review", []string{"--fail-on-review", review}},
		{2, "one plan file", nil},
		{2, "unknown flag", []string{"--polcy", dir, review}},
		{2, "text, json, markdown or sarif", []string{"-o", "xml", review}},
		{2, "absent.json", []string{"absent.json"}},
		{2, "standard input: ", []string{"-"}},
		{2, "cannot read absent", []string{"-p", "absent", review}},
		{2, "holds nothing to load", []string{"-p", slow, "-p", t.TempDir(), review}},
		{2, "team: main.rego:2: ", []string{"-p", policyDir(t, "deny contains }"), review}},
		{2, "would accept every plan", []string{"-p", policyDir(t, "allow := true"), "--builtin", review}},
		{2, "--data is for the rules of --policy", []string{"-d", dir, review}},
		{2, "They are: required-tags, ", []string{"--disable", "tags", review}},
		{2, "until you set regions", []string{"--enable", "allowed-regions", review}},
		{2, "should look like", []string{"--set", "tags=a", review}},
		{2, "open-ingress.allowed_ports: must be", []string{"--set", "open-ingress.allowed_ports=http", review}},
		{2, "every guardrail is turned off", []string{
			"--disable", "required-tags,destructive-change,tag-removal,open-ingress,wide-role-assignment", review,
		}},
	} {
		r := run(t, nil, c.args...)
		assert.Equal(t, c.code, r.code, c.args)
		assert.Contains(t, r.stderr, c.stderr)
		assert.Equal(t, c.code == 2, r.stdout == "", "a report is written unless something is unusable: %v", c.args)
	}
}

func TestBuiltinsRunBesideAPolicyOnlyOnRequest(t *testing.T) {
	planJSON, policy := plantest.JSON(t, plantest.NoChange, plantest.OpenTofu), policyDir(t, "deny if false")
	assert.Len(t, evaluate(t, planJSON).Guardrails, 5)
	assert.Len(t, evaluate(t, planJSON, "--policy", policy).Guardrails, 1)
	assert.Len(t, evaluate(t, planJSON, "--policy", policy, "--builtin", "--disable", "tag-removal").Guardrails, 5)
}

func TestSettingsReachTheGuardrailAndTheReport(t *testing.T) {
	r := evaluate(t, plantest.JSON(t, plantest.NoChange, plantest.OpenTofu),
		"--policy", policyDir(t, "warn contains json.marshal(input.plangate)"),
		"--deployment", "billing", "--environment", "prod", "--author", "ops", "--set", "team.limit=3",
		"--set", "open-ingress.allowed_ports=22, 8080", "--set", "open-ingress.unchanged_resources=ignore")
	require.Len(t, r.Findings, 1)
	assert.JSONEq(t, `{"deployment": "billing", "environment": "prod", "author": "ops", "parameters": {"limit": 3}}`,
		r.Findings[0].Message)
	require.Len(t, r.Guardrails, 2)
	assert.JSONEq(t, `{"allowed_ports": [22, 8080], "unchanged_resources": "ignore"}`, string(r.Guardrails[1].Parameters))
}

func TestDirectoriesMayRepeatAFileName(t *testing.T) {
	r := evaluate(t, plantest.JSON(t, plantest.NoChange, plantest.OpenTofu),
		"-p", policyDir(t, `deny contains "first"`), "-p", policyDir(t, `deny contains "second"`))
	assert.Equal(t, []string{"block team : first", "block team : second"}, findings(r))
}
