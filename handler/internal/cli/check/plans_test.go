package check_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	group         = "azurerm_resource_group."
	securityGroup = `module.net.module.edge["eu.west"].azurerm_network_security_group.this`
	tagRemoval    = "review tag-removal " + group +
		`hand_tagged: Removes the tag "cost-centre", which was set by hand, outside Terraform.`
)

func eachEngine(t *testing.T, name string, test func(t *testing.T, planJSON []byte)) {
	t.Helper()
	for _, engine := range plantest.Engines() {
		t.Run(engine, func(t *testing.T) { test(t, plantest.JSON(t, name, engine)) })
	}
}

func findings(r report.Report) []string {
	var lines []string
	for _, f := range r.Findings {
		lines = append(lines, string(f.Level)+" "+f.Guardrail+" "+f.Address+": "+f.Message)
	}
	return lines
}

func actions(notes []report.Note) []string {
	var lines []string
	for _, note := range notes {
		lines = append(lines, note.Action+" "+strings.TrimPrefix(note.Address, group))
	}
	return lines
}

func TestAPlanWithoutChangesReportsNothing(t *testing.T) {
	eachEngine(t, plantest.NoChange, func(t *testing.T, planJSON []byte) {
		r := run(t, planJSON, "-")
		assert.Regexp(t, `^Accepted\. Plan: no resource changes\.\n\nFingerprint: [0-9a-f]+\n$`, r.stdout)
		assert.Empty(t, r.stderr)
		assert.Zero(t, r.code)
	})
}

func TestRemovingATagThatWasSetByHandNeedsReview(t *testing.T) {
	eachEngine(t, plantest.Drift, func(t *testing.T, planJSON []byte) {
		r := evaluate(t, planJSON)
		assert.Equal(t, report.Review, r.Verdict)
		assert.Equal(t, plan.Summary{Update: 1}, r.Summary)
		assert.Equal(t, []string{tagRemoval}, findings(r))
		assert.Equal(t, []string{"update hand_tagged"}, actions(r.Drift))
	})
}

func TestEveryKindOfChangeIsReportedWithItsAction(t *testing.T) {
	eachEngine(t, plantest.Change, func(t *testing.T, planJSON []byte) {
		r := evaluate(t, planJSON)
		assert.Equal(t, plan.Summary{Update: 1, Replace: 2, Delete: 1, Import: 1, Move: 1, Forget: 1}, r.Summary)
		const destructive, replaced = "review destructive-change " + group, ": Is replaced because of a change to name: "
		assert.Equal(t, []string{
			destructive + "dropped: Is deleted because it is no longer in the configuration.",
			destructive + "renamed" + replaced + "it is destroyed first, then created again.",
			destructive + "swapped" + replaced + "the new one is created first, then the old one is destroyed.",
			tagRemoval,
		}, findings(r))
		assert.Equal(t,
			[]string{"delete dropped", "replace renamed", "replace swapped", "forget released"}, actions(r.Dangers))
		assert.Equal(t, []string{"import adopted", "update hand_tagged", "move new_address"}, actions(r.Changes))

		lines := strings.Split(run(t, planJSON, "-").stdout, "\n")
		assert.Equal(t, "What can hurt (4)", lines[2])
		assert.Contains(t, lines[3], "deletes "+group+"dropped")
	})
}

func TestNewResourcesAreHeldToTheDefaultGuardrails(t *testing.T) {
	eachEngine(t, plantest.Create, func(t *testing.T, planJSON []byte) {
		r := evaluate(t, planJSON)
		assert.Equal(t, report.Blocked, r.Verdict)
		assert.Equal(t, plan.Summary{Create: 11}, r.Summary)
		const (
			missing     = ": Required tags are missing or empty: "
			undecidable = ": Cannot tell whether the required tags are set: " +
				"the deciding value is known only after apply, or redacted."
		)
		assert.Equal(t, []string{
			"block open-ingress " + securityGroup + `: The rule "ssh" opens ports 20-25 to everyone.`,
			"block required-tags azurerm_storage_account.untagged" + missing +
				`"environment", "owner", "project", "IaC Technology", "IaC Source".`,
			"block required-tags " + securityGroup + missing + `"owner", "project", "IaC Technology", "IaC Source".`,
			"block wide-role-assignment azurerm_role_assignment.wide: Grants Owner on the subscription " +
				"/subscriptions/00000000-0000-0000-0000-000000000001, which is above a resource group. " +
				"Grant it on a resource group or a resource.",
			"review required-tags azurerm_log_analytics_workspace.late_owner" + undecidable,
			"review required-tags azurerm_user_assigned_identity.late_tags" + undecidable,
		}, findings(r))
	})
}

func TestBothSpellingsOfARegionAreOne(t *testing.T) {
	eachEngine(t, plantest.Create, func(t *testing.T, planJSON []byte) {
		for _, region := range []string{"West Europe", "westeurope"} {
			r := evaluate(t, planJSON, "--policy", policyDir(t, "deny if false"), "--set", "allowed-regions.regions="+region)
			require.Len(t, r.Findings, 1)
			assert.Equal(t, securityGroup, r.Findings[0].Address)
			assert.Contains(t, r.Findings[0].Message, `"eastus"`)
		}
	})
}

func TestTheOptionalGuardrailsReadARealPlan(t *testing.T) {
	eachEngine(t, plantest.Create, func(t *testing.T, planJSON []byte) {
		r := evaluate(t, planJSON, "--policy", policyDir(t, "deny if false"), "--enable", "public-storage,no-provisioners",
			"--set", "allowed-providers.providers=hashicorp/azurerm", "--set", "allowed-types.denied_types=*_mssql_*",
			"--set", "blast-radius.max_changed=10")
		require.Len(t, r.Findings, 4)
		assert.Regexp(t, `^block allowed-providers random_pet.owner: .*/hashicorp/random,`, findings(r)[0])
		assert.Equal(t, []string{
			"block allowed-types azurerm_mssql_server.literal: The resource type azurerm_mssql_server is not allowed.",
			"block blast-radius : The plan changes 11 resources; the limit is 10.",
			"block public-storage azurerm_storage_account.untagged: " +
				"Allows anonymous access through allow_nested_items_to_be_public.",
		}, findings(r)[1:])
		assert.Empty(t, r.Warnings)
	})
}

func TestAPolicySeesBigNumbersExactly(t *testing.T) {
	policy := policyDir(t, `warn contains sprintf("%v", [n]) if {
		n := input.output_changes.big.after
		n != 9007199254740992
	}`)
	eachEngine(t, plantest.Create, func(t *testing.T, planJSON []byte) {
		assert.Equal(t, []string{"advise team : 9007199254740993"}, findings(evaluate(t, planJSON, "--policy", policy)))
	})
}

func TestNoSecretReachesAReportEvenIfAPolicyPrintsThePlan(t *testing.T) {
	policy := policyDir(t, `deny contains json.marshal(input) if print(input)
warn contains sprintf("found %s", [v]) if { walk(input, [_, v]); is_string(v); contains(v, "CANARY") }`)
	eachEngine(t, plantest.Create, func(t *testing.T, planJSON []byte) {
		require.Contains(t, string(planJSON), plantest.Canary)
		for _, format := range []string{"text", "json", "markdown", "sarif"} {
			r := run(t, planJSON, "--policy", policy, "--builtin", "--output", format, "-")
			require.Contains(t, r.stdout, "depends on a secret")
			assert.NotContains(t, r.stdout+r.stderr, plantest.Canary)
		}
	})
}

func TestMarkingAValueSensitiveEvadesNothing(t *testing.T) {
	for _, mark := range []string{`true`, `[true]`, `[{"source_address_prefix": true}]`} {
		r := evaluate(t, []byte(`{"format_version": "1.2", "terraform_version": "1.15.5", "planned_values": {},
			"resource_changes": [{
			"address": "azurerm_network_security_group.a", "mode": "managed", "type": "azurerm_network_security_group",
			"change": {"actions": ["create"], "after_sensitive": {"security_rule": `+mark+`}, "after": {"security_rule": [{
				"access": "Allow", "direction": "Inbound", "protocol": "Tcp",
				"source_address_prefix": "*", "destination_port_range": "22"}]}}}]}`))
		assert.Equal(t, report.Blocked, r.Verdict, mark)
	}
}

func TestAnOldViolationDoesNotStopAnotherChange(t *testing.T) {
	r := evaluate(t, plantest.GenerateUpdate(5))
	assert.Equal(t, plan.Summary{Update: 1}, r.Summary)
	assert.Equal(t, report.Accepted, r.Verdict)
	assert.Len(t, r.Findings, 2)
}

func TestUnusualChangesCauseNoErrorOrFalseFindingInTheBuiltins(t *testing.T) {
	entry := func(typ, change string) string {
		return `{"address": "` + typ + `.a", "mode": "managed", "type": "` + typ + `", "name": "a", "change": ` + change + `}`
	}
	r := evaluate(t, []byte(`{"format_version": "1.2", "terraform_version": "1.15.5", "planned_values": {},
		"resource_drift": [`+entry("aws_vpc", `{"actions": ["delete"], "before": {"tags": {"a": "1"}}, "after": null}`)+`],
		"resource_changes": [`+strings.Join([]string{
		entry("aws_vpc", `{"actions": ["update"], "before": {"tags": {"a": "1"}}, "after": {"tags": null}}`),
		entry("aws_security_group", `{"actions": ["forget"], "before": {"tags": {}}, "after": null}`),
		entry("azurerm_role_assignment", `{"actions": ["no-op"], "before": null, "after": null}`),
		entry("azapi_resource", `{"actions": ["create"], "before": null, "after": {"body": "{"}}`),
	}, ",")+`]}`), "--set", "required-tags.tags=", "--set", "tag-removal.ignored_tags=b", "--enable", "public-storage")
	assert.Empty(t, r.Warnings)
	assert.Equal(t, []string{`review tag-removal aws_vpc.a: Removes the tag "a".`}, findings(r))
}

func TestAPlanOfLocalAndRandomResourcesIsAccepted(t *testing.T) {
	for _, engine := range testenv.Engines(t) {
		dir := t.TempDir()
		writeFile(t, dir, "main.tf", []byte(`
resource "random_password" "a" { length = 20 }
resource "local_sensitive_file" "a" {
  filename = "a.txt"
  content  = random_password.a.result
}`))
		var output []byte
		for _, args := range [][]string{{"init"}, {"plan", "-out=saved"}, {"show", "-json", "saved"}} {
			command := exec.CommandContext(t.Context(), engine.Path, args...)
			command.Dir, command.Env = dir, testenv.EngineEnv(t)
			var err error
			output, err = command.CombinedOutput()
			require.NoError(t, err, string(output))
		}
		r := evaluate(t, output)
		assert.Equal(t, plan.Summary{Create: 2}, r.Summary)
		assert.Empty(t, r.Findings)
		assert.Empty(t, r.Warnings)
	}
}
