package check_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

const (
	openGroup   = `{"ingress": [{"cidr_blocks": ["0.0.0.0/0"], "protocol": "tcp", "from_port": 22, "to_port": 22}]}`
	groupHeader = `"address": "aws_security_group.x", "mode": "managed", "type": "aws_security_group", "name": "x"`
)

func TestAPlanWhoseChangesWereRemovedIsRefused(t *testing.T) {
	resources := `{"resources": [{` + groupHeader + `, "values": ` + openGroup + `}]}`
	planned := `"format_version": "1.2", "planned_values": {"root_module": ` + resources + `}`
	for name, members := range map[string]string{
		"no list":       planned,
		"an empty list": planned + `, "resource_changes": []`,
		"another resource": planned + `, "resource_changes": [{"address": "aws_security_group.x[0]",
			"type": "aws_security_group", "name": "x", "change": {"actions": ["no-op"]}}]`,
		"only a deletion": planned + `, "resource_changes": [{` + groupHeader + `, "change": {"actions": ["delete"]}}]`,
		"in a module": `"format_version": "1.2", "planned_values": {"root_module": {"child_modules": [` +
			resources + `]}}`,
		"in a fixture": `"planned_values": {"root_module": ` + resources + `}`,
	} {
		r := run(t, []byte("{"+members+"}"), "-")
		assert.Equal(t, 2, r.code, name)
		assert.Contains(t, r.stderr, "planned_values has a resource (aws_security_group.x) that resource_changes lacks", name)
	}
}

func TestAPartialPlanFromAPolicysTestIsEvaluated(t *testing.T) {
	policy := policyDir(t, `deny contains r.type if { some r in input.resource_changes; r.change.after.ingress }`)
	for _, entry := range []string{
		groupHeader + `, "change": {"actions": ["create"], "before": null, "after": ` + openGroup + `}`,
		`"type": "aws_security_group", "name": "x", "change": {"after": ` + openGroup + `}`,
	} {
		r := evaluate(t, []byte(`{"resource_changes": [{`+entry+`}]}`), "--policy", policy, "--enable", "open-ingress")
		assert.Equal(t, report.Blocked, r.Verdict)
		assert.Equal(t, plan.Summary{Create: 1}, r.Summary)
		if assert.Len(t, r.Findings, 2) {
			assert.Equal(t, "aws_security_group.x", r.Findings[0].Address)
		}
	}
}

func TestWhatIsNoPlanIsNamedAndNotTakenForAFixture(t *testing.T) {
	for file, says := range map[string]string{
		`{"plan_format_version": "1.1", "provider_schemas": {}, "resource_changes": []}`: "HCP Terraform's redacted plan",
		`{"format_version": "1.0", "provider_schemas": {}}`:                              "`providers schema`, not",
		`{"format_version": "1.0", "function_signatures": {}}`:                           "`metadata functions`",
		`{"terraform_version": "1.9.0", "provider_selections": {}}`:                      "`version`",
		`{"plan": {"format_version": "1.2", "resource_changes": []}, "run": {}}`:         "one of its members is",
		`{"version": 4, "serial": 1, "lineage": "x", "resources": []}`:                   "a state file",
		`{"format_version": "1.0", "values": {"root_module": {}}}`:                       "this is a state",
		`{"resource_changes": null}`:                                                     "not a plan",
		`{"resource_changes": [1]}`:                                                      "resource_changes[0]",
		`{}`:                                                                             "not a plan",
	} {
		r := run(t, []byte(file), "-")
		assert.Equal(t, 2, r.code, file)
		assert.Contains(t, r.stderr, says, file)
	}
}

func TestDriftWithoutAnAddressIsRead(t *testing.T) {
	const rest = `"mode": "managed", "type": "null_resource", "name": "x",
		"change": {"actions": ["update"], "before": {"a": "1"}, "after": {"a": "2"}}`
	r := evaluate(t, []byte(`{"format_version": "0.2", "terraform_version": "1.0.0", "planned_values": {},
		"resource_drift": [{`+rest+`}, {"module_address": "module.m", "index": "k", `+rest+`}], "resource_changes": []}`))
	assert.Equal(t, []string{`update module.m.null_resource.x["k"]`, "update null_resource.x"}, actions(r.Drift))
}
