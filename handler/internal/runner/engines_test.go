package runner

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// earlyVariables is a root module that OpenTofu cannot load without its variables.
const earlyVariables = `variable "directory" {}
variable "regions" {}
variable "passphrase" {}

terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.method }
    plan { method = method.aes_gcm.method }
  }
}

provider "null" {
  alias    = "region"
  for_each = toset(var.regions)
}

module "chosen" { source = "../${var.directory}" }

resource "null_resource" "a" { provider = null.region["west"] }

output "regions" { value = var.regions }
`

func (d *deployment) withVariables(kind protocol.Kind, root, variables string) *operation {
	d.env = []string{"PLANGATE_TFLINT_PATH=" + d.path("missing")}
	op := d.fromRepository(kind, map[string]string{"infra/main.tf": root, "common/main.tf": plainModule})
	require.NoError(d.t, json.Unmarshal([]byte(variables), &op.job.Source.Variables))
	return op
}

func TestOpenTofuGetsTheVariablesWheneverItLoadsTheConfiguration(t *testing.T) {
	d := anyDeployment(t)
	withSecret := func(kind protocol.Kind) *operation {
		op := d.withVariables(kind, earlyVariables, `{"directory": "common", "regions": ["west"]}`)
		op.job.Source.Secrets = map[string]json.RawMessage{"passphrase": []byte(`"` + marker + `-long-passphrase"`)}
		op.job.Backend.Workspace, op.job.Backend.Settings["workspace_dir"] = "prod", d.path("workspaces")
		return op
	}
	apply := withSecret(protocol.Apply)
	require.NoError(t, apply.run(t.Context()))
	assert.Equal(t, new(2), apply.result.Managed)
	assert.JSONEq(t, `{"": {"regions": {"value": ["west"]}}}`, compactJSON(apply.result.Outputs))
	assert.Contains(t, content(t, d.path("workspaces/prod/terraform.tfstate")), `"encrypted_data"`)

	adopted := withSecret(protocol.Plan)
	adopted.job.ExpectState = true
	require.NoError(t, adopted.run(t.Context()))
	assert.NotNil(t, adopted.report.Unchanged)
}

func TestAValidationNeedsNoPassphraseButNamesAVariableThatItCannotDoWithout(t *testing.T) {
	d := anyDeployment(t)
	op := d.withVariables(protocol.Validate, earlyVariables, `{"directory": "common", "regions": ["west"]}`)
	require.NoError(t, op.run(t.Context()))
	assert.Equal(t, []string{"tflint warning :0"}, op.findings())

	for variables, want := range map[string]string{
		`{"regions": ["west"]}`:   "infra/main.tf:1: var.directory has no value",
		`{"directory": "common"}`: "infra/main.tf:2: var.regions has no value",
	} {
		op := d.withVariables(protocol.Validate, earlyVariables, variables)
		require.Error(t, op.run(t.Context()))
		assert.Contains(t, op.result.Error, want)
		assert.Contains(t, op.result.Findings[0].Message, "a validation gets no secret")
	}
}

func TestTerraformGetsTheVariableInAModulesSource(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, testenv.Engines(t)[1])
	const root = "variable \"directory\" { const = true }\n\nmodule \"chosen\" { source = \"../${var.directory}\" }\n"
	require.NoError(t, d.withVariables(protocol.Validate, root, `{"directory": "common"}`).run(t.Context()))
	for _, adopted := range []bool{false, true} {
		op := d.withVariables(protocol.Apply, root, `{"directory": "common"}`)
		op.job.ExpectState = adopted
		require.NoError(t, op.run(t.Context()))
		assert.Equal(t, new(1), op.result.Managed)
	}
}

func TestTheOldestTerraformPlansAppliesAndValidates(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, testenv.OldestTerraform(t))
	const root = `variable "size" {}
variable "token" {}

module "common" { source = "../common" }

resource "null_resource" "a" { triggers = { token = var.token } }

output "size" { value = "${var.size} in ${terraform.workspace}" }
output "url" { value = "db://${var.token}" }
`
	inWorkspace := func(kind protocol.Kind, adopted bool) *operation {
		op := d.withVariables(kind, root, `{"size": "small"}`)
		op.job.Source.Secrets = map[string]json.RawMessage{"token": []byte(`"` + marker + `-token"`)}
		op.job.Backend.Workspace, op.job.Backend.Settings["workspace_dir"] = "prod", d.path("workspaces")
		op.job.ExpectState = adopted
		return op
	}
	missing := inWorkspace(protocol.Plan, true)
	require.Error(t, missing.run(t.Context()))
	assert.Contains(t, missing.result.Error, "there is no state")

	apply := inWorkspace(protocol.Apply, false)
	require.NoError(t, apply.run(t.Context()))
	assert.Equal(t, new(2), apply.result.Managed)
	assert.JSONEq(t, `{"": {"size": {"value": "small in prod"}, "url": {"sensitive": true}}}`,
		compactJSON(apply.result.Outputs))

	plan := inWorkspace(protocol.Plan, true)
	require.NoError(t, plan.run(t.Context()))
	assert.NotNil(t, plan.report.Unchanged)

	require.NoError(t, d.withVariables(protocol.Validate, root, `{"size": "small"}`).run(t.Context()))
	const unclosed = "\nlocals {\n"
	validate := d.withVariables(protocol.Validate, unclosed, "{}")
	require.Error(t, validate.run(t.Context()))
	assert.Equal(t, []string{"validate error infra/main.tf:2"}, validate.findings())

	plan = d.withVariables(protocol.Plan, unclosed, "{}")
	require.Error(t, plan.run(t.Context()))
	assert.Regexp(t, `(?s)Unclosed configuration block.*main.tf line 2`, plan.result.Error)
}
