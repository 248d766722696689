package existing

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// requireSteps creates steps, and has the deployments of "test" run them.
func (s *scene) requireSteps(steps ...object) {
	s.T.Helper()
	var names []any
	for _, step := range steps {
		s.admin.Must("POST /steps", step)
		names = append(names, step["name"])
	}
	s.admin.Must("PUT /environments/test", object{"preset": "test", "steps": names})
}

func runLog(t *testing.T, op operation.Detail) string {
	t.Helper()
	text, err := os.ReadFile(strings.TrimPrefix(op.Run.URL, "file://"))
	require.NoError(t, err)
	return string(text)
}

const openToTheWorld = `
variable "plangate_tags" { type = map(string) }
provider "azurerm" {
  features {}
  resource_provider_registrations = "none"
}
#trivy:ignore:*
resource "azurerm_network_security_group" "ssh" {
  name                = "ssh"
  resource_group_name = "rg"
  location            = "westeurope"
  tags                = var.plangate_tags
  security_rule {
    name                       = "ssh"
    priority                   = 100
    direction                  = "Inbound"
    access                     = "Allow"
    protocol                   = "Tcp"
    source_port_range          = "*"
    destination_port_range     = "22"
    source_address_prefix      = "*"
    destination_address_prefix = "*"
  }
}
`

// scanWithTrivy is the guide's script, with the flags that keep trivy offline.
const scanWithTrivy = `
"$TRIVY" config --skip-check-update --skip-version-check --disable-telemetry \
  --format sarif --output trivy.sarif plan.json 2> log || { cat log; exit 1; }
if grep 'Error parsing file' log; then exit 1; fi
`

func TestTrivyBlocksAPlanWhateverTheRepositorySaysUntilItsRuleIsWaived(t *testing.T) {
	t.Parallel()
	a := onAzure(t, testenv.Engines(t)[0])
	a.admin.Must("PUT /guardrails/open-ingress", object{"disabled": true})
	a.repo.Commit(files{
		"main.tf": openToTheWorld, ".trivyignore": "AZU-0047\n", "trivy.yaml": "severity: [UNKNOWN]\n",
	})
	a.requireSteps(object{
		"name": "trivy", "when": "after_plan", "env": object{"TRIVY": testenv.Tool(t, "trivy")},
		"script": scanWithTrivy,
	})
	a.deployer.Deploy("app", a.definition(nil, object{
		"state": object{"container": "state"}, "connections": object{"main": object{"connection": "main"}},
	}))

	var fired []string
	for _, finding := range a.admin.Read(a.run(aPlan, operation.Blocked)).Unwaived(rules.Block) {
		require.Equal(t, "step:trivy", finding.Guardrail, finding.Message)
		require.False(t, finding.Failed, finding.Message)
		fired = append(fired, finding.Rule)
	}
	require.Equal(t, []string{"AZU-0047"}, fired)

	waiver := devtest.Answer[guardrail.Waiver](a.deployer, "POST /waivers", object{
		"guardrail": "step:trivy", "rule": fired[0], "address": "*", "deployment": "app", "reason": "A bastion",
		"expires_at": a.Clock.Now().Add(time.Hour),
	})
	a.admin.Must("POST /waivers/"+waiver.Name+"/grant", nil)
	waived := a.admin.Read(a.run(aPlan, operation.Planned))
	assert.Equal(t, report.Accepted, waived.Verdict)
	assert.Equal(t, "A bastion", waived.Findings[0].Waiver.Reason)

	// With this value in the plan, trivy finds nothing at all, and exits with 0.
	a.repo.Commit(files{"boot.tf": `resource "terraform_data" "boot" { input = "cat <<EOF\nhi\nEOF\nreboot now\n" }`})
	unscanned := a.admin.Read(a.run(aPlan, operation.Blocked)).Unwaived(rules.Block)
	require.Len(t, unscanned, 1)
	assert.Contains(t, unscanned[0].Message, "Error parsing file")
}

const callsAFetchedModule = `
variable "size" {}
module "fetched" { source = "./vendor/word" }
resource "terraform_data" "signs_in" {
  input = var.size
  provisioner "local-exec" { command = "test \"$(cat $TOKEN_FILE)\" = \"$API_TOKEN\" && echo $API_TOKEN" }
}
output "word" { value = module.fetched.word }
`

const fetchAndSignIn = `
git clone --quiet "$UPSTREAM" vendor/word
echo 'size = 3' > generated.tfvars
token="$VAULT_KEY-$$-$(date +%s)"
echo "signed in with $token to $PLANGATE_DEPLOYMENT"
printf %s "$token" > "$PLANGATE_CREDENTIALS/token"
printf 'API_TOKEN=%s\nTOKEN_FILE=%s\n' "$token" "$PLANGATE_CREDENTIALS/token" > "$PLANGATE_CREDENTIALS/env"
test -z "${CLOUD_KEY:-}"
`

func TestWhatAStepWritesBeforeInitIsReviewedCodeAndItsCredentialsAreNot(t *testing.T) {
	s := onTofu(t)
	upstream := s.repository(moduleWithWord("first"))
	s.repo.Commit(files{"main.tf": callsAFetchedModule})
	for name, variable := range map[string]string{"vault": "VAULT_KEY", "cloud": "CLOUD_KEY"} {
		s.admin.Must("POST /connections", object{
			"name": name, "kind": "env", "usable_by": []string{"everyone"}, "secrets": object{variable: "key-of-" + name},
		})
	}
	s.deployer.Deploy("app", s.definition(object{"variable_files": []string{"generated.tfvars"}},
		object{"connections": object{"main": object{"connection": "cloud"}}}))
	s.deployer.Refused("source_refused", "POST /deployments/app/operations", aPlan)
	s.requireSteps(object{
		"name": "fetch", "when": "before_init", "connection": "vault", "env": object{"UPSTREAM": upstream.Dir},
		"script": strings.ReplaceAll(fetchAndSignIn, "\n", "\r\n"),
	})

	validated := s.run(operation.Request{Kind: protocol.Validate}, operation.Validated)
	assert.Contains(t, marshal(t, validated.Findings), "Only the format was checked")
	assert.NotContains(t, runLog(t, validated), "signed in")

	planned := s.run(aPlan, operation.Planned)
	assert.Equal(t, []string{"fetch wrote generated.tfvars", "fetch wrote vendor/word/main.tf"}, planned.Plan.StepFiles)
	assert.Equal(t, []string{"admin", "deployer"}, authorsOf(planned), "the step's author wrote a part of the code")

	// A comment changes no planned value, so only the digest of the step's files can tell.
	upstream.Commit(files{"notes.tf": "# Added since the review."})
	s.approver.Approve(planned)
	stopped := s.deployer.Apply(planned, operation.Stopped)
	assert.Contains(t, stopped.Message, "files of the step fetch")

	applied := s.approveAndApply(stopped)
	assert.Equal(t, "first", s.outputs("")["word"])
	log := runLog(t, applied)
	assert.Contains(t, log, "signed in with ")
	assert.Contains(t, log, " to app")
	assert.NotRegexp(t, `key-of-|-\d+-\d{10}`, log)
}

const budget = `package main
deny contains sprintf("costs %v for %v", [estimate.monthly, estimate.note]) if {
	estimate := input.plangate.steps.cost.estimate
	estimate.monthly > 100
	input.resource_changes
}
`

func TestStepsAfterThePlanSeeOnlyTheRedactedPlanAndFeedGuardrails(t *testing.T) {
	s := onTofu(t)
	s.repo.Commit(files{"main.tf": `
variable "password" { sensitive = true }
resource "terraform_data" "this" { input = var.password }
`, ".checkov.yaml": "skip-check: ['*']"})
	s.admin.Must("POST /connections", object{"name": "prices", "kind": "env", "secrets": object{"KEY": "key-of-prices"}})
	s.admin.Must("POST /guardrails", object{"name": "budget", "level": "review", "files": files{"main.rego": budget}})
	const scan = `line=$(grep -n '"terraform_data.this"' plan.json | tail -1 | cut -d: -f1)
echo '{"version": "2.1.0", "runs": [{"tool": {"driver": {}}, "results": [{"ruleId": "X1", "level": "error",
"message": {"text": "Too plain"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "plan.json"},
"region": {"startLine": '$line'}}}]}]}]}'`
	s.requireSteps(
		object{"name": "cost", "when": "after_plan", "connection": "prices", "script": `
test "$(ls -A . "$HOME" | grep -c yaml)" = 0 && test "$(ls -A)" = plan.json
if grep -q the-password plan.json; then exit 3; fi
echo "{\"monthly\": 2500000, \"note\": \"$KEY\"}" > estimate.json`},
		object{"name": "scan", "when": "after_plan", "level": "review", "script": scan},
		object{"name": "loud", "when": "after_plan", "script": "head -c 67108865 /dev/zero || true"},
		object{"name": "slow", "when": "after_plan", "timeout_seconds": 1, "script": "echo thinking; sleep 600"},
	)
	s.deployer.Deploy("app", s.definition(nil, object{"secret_variables": object{"password": "the-password"}}))

	blocked := s.run(aPlan, operation.Blocked)
	var found []string
	for _, f := range s.admin.Read(blocked).Findings {
		found = append(found, fmt.Sprintf("%s %s %s: %s", f.Level, f.Guardrail, f.Address, f.Message))
	}
	assert.Equal(t, []string{
		"block step:loud : The step failed, so the plan is blocked: it printed more than 64 MiB",
		"block step:slow : The step failed, so the plan is blocked: it took longer than its limit of 1s: thinking",
		"review budget : costs 2500000 for " + plan.Marker,
		"review step:scan terraform_data.this: X1: Too plain",
	}, found)
}
