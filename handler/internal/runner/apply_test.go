package runner

import (
	"archive/zip"
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

const (
	vaultModule = `
terraform {
  required_providers { random = { source = "hashicorp/random" } }
}
variable "password" { type = string }
variable "fleeting" { ephemeral = true }
variable "seen" { type = string }
resource "random_password" "made" {
  length = 12
  special = false
}
resource "terraform_data" "uses" {
  input = var.password
  provisioner "local-exec" {
    command     = "echo \"$FLEETING $API_KEY $PLANGATE_NONCE$ACTIONS_ID_TOKEN_REQUEST_TOKEN\" > \"$SEEN\""
    environment = { FLEETING = var.fleeting.token, SEEN = var.seen }
  }
}
output "name" { value = "the-vault" }
output "parts" { value = { subnets = { "$${x} \"y\"" = { ids = ["first", "second"] } } } }
output "url" { value = "db://${var.password}:${random_password.made.result}@host" }
output "key" {
  value     = "declared sensitive"
  sensitive = true
}`
	echoModule = `
variable "text" { type = string }
variable "number" { type = number }
variable "nested" { type = any }
resource "terraform_data" "echo" { input = [var.text, var.number, var.nested] }
output "got" { value = terraform_data.echo.output }`
)

func TestInputsArriveAsTypedSecretsStayInAndARemovedResourceIsForgotten(t *testing.T) {
	onEachEngine(t, func(t *testing.T, d *deployment) {
		const typed = `"${file(\"/etc/hostname\")}"`
		random := d.provider("random")
		d.credentials = protocol.Credentials{
			Env: map[string]string{"API_KEY": marker + "-connection"}, Secrets: []string{marker + "-connection"},
		}
		vault := d.call("vault", vaultModule, `{"seen": `+compactJSON(d.path("seen"))+`}`)
		vault.Providers = []rootmodule.Binding{{Name: "random", Source: random.Source, Alias: "prod"}}
		vault.Outputs = []rootmodule.Output{{Name: "name"}, {Name: "url"}, {Name: "key", Sensitive: true}}
		vault.Secrets = map[string]rootmodule.SecretInput{
			"password": {Value: json.RawMessage(`"` + marker + `-input"`)},
			"fleeting": {Value: json.RawMessage(`{"token": "${` + marker + `-fleeting}"}`), Ephemeral: true},
		}
		echo := d.call("my-echo", echoModule, `{"text": `+typed+`, "number": 9007199254740993,
			"nested": {`+typed+`: [9007199254740993, null, `+typed+`], "none": null, "part": null}}`)
		echo.Outputs = []rootmodule.Output{{Name: "got"}}
		echo.References = []rootmodule.Reference{
			{Path: []string{"nested", `${file("/etc/hostname")}`, "1"}, Key: "vault", Output: "name"},
			{Path: []string{"nested", "part"}, Key: "vault", Output: `parts.subnets["$${x} \"y\""].ids[1]`},
		}
		root := rootmodule.Spec{
			Calls: []rootmodule.Call{vault, echo}, Providers: []rootmodule.Provider{random},
			Aliases: []rootmodule.Alias{{Name: "prod", Source: random.Source}},
		}

		create := d.operation(protocol.Apply, root)
		create.loseAnswers = true
		create.answerPlan = func(*protocol.PlanAnswer) int {
			saved := unzipped(t, create.savedPlan())
			assert.Contains(t, saved, marker+"-input", "the search can find a secret")
			assert.NotRegexp(t, marker+"-(connection|fleeting)", saved)
			return http.StatusOK
		}
		require.NoError(t, create.run(t.Context()))
		assert.Equal(t, protocol.Succeeded, create.result.Outcome)
		assert.Equal(t, new(3), create.result.Managed)
		//nolint:testifylint // JSONEq would round the number.
		assert.Equal(t, `{"my-echo":{"got":{"value":[`+typed+`,9007199254740993,`+
			`{`+typed+`:[9007199254740993,"the-vault",`+typed+`],"none":null,"part":"second"}]}},`+
			`"vault":{"key":{"sensitive":true},"name":{"value":"the-vault"},`+
			`"url":{"sensitive":true}}}`, compactJSON(create.result.Outputs))
		assert.Equal(t, "${"+marker+"-fleeting} "+marker+"-connection \n", content(t, d.path("seen")))
		assert.NotRegexp(t, marker+"-(connection|fleeting)", content(t, d.path("state")))
		assert.Contains(t, create.log, "The plan creates module.vault.random_password.made\n")
		assert.Contains(t, create.log, "    + length = 12\n")
		assert.Contains(t, create.log, "module.vault.random_password.made: create finished")

		root.Calls, root.Forget = nil, []string{"vault", "long_gone"}
		destroy := d.operation(protocol.Plan, root)
		destroy.job.Destroy = true
		require.Error(t, destroy.run(t.Context()))
		assert.Contains(t, destroy.result.Error, "removed to be forgotten")

		remove := d.operation(protocol.Apply, root)
		require.NoError(t, remove.run(t.Context()))
		assert.Equal(t, map[string]string{
			"vault.random_password.made":  "forget finished",
			"vault.terraform_data.uses":   "forget finished",
			"my-echo.terraform_data.echo": "delete finished",
		}, remove.outcomes())
		assert.Equal(t, new(0), remove.result.Managed)
		assert.Contains(t, remove.log, `"the-vault"`, "a removed Resource's plain output is no secret")
	})
}

const (
	fragileModule = `
variable "run" { type = string }
resource "terraform_data" "first" { triggers_replace = var.run }
resource "terraform_data" "runs" {
  triggers_replace = terraform_data.first.id
  provisioner "local-exec" { command = var.run }
}
resource "terraform_data" "after" { triggers_replace = terraform_data.runs.id }`
	plainModule = `resource "terraform_data" "plain" {}`
)

func (d *deployment) fragile(command string) rootmodule.Spec {
	return rootmodule.Spec{Calls: []rootmodule.Call{d.call("a", fragileModule, `{"run": `+compactJSON(command)+`}`)}}
}

func TestAHalfFailedApplyIsListedAndTheNextPicksUp(t *testing.T) {
	onEachEngine(t, func(t *testing.T, d *deployment) {
		const secret = marker + "-line-one\n" + marker + "-line-two"
		d.credentials = protocol.Credentials{Env: map[string]string{"API_KEY": secret}, Secrets: []string{secret}}
		root := d.fragile(`echo "rejected $API_KEY"; exit 1`)
		root.Calls = append(root.Calls, d.call("old", plainModule, "{}"))
		root.Imports = []rootmodule.Import{{To: "module.old.terraform_data.plain", ID: "${adopted}"}}

		broken := d.operation(protocol.Apply, root)
		require.Error(t, broken.run(t.Context()))
		assert.Equal(t, protocol.Failed, broken.result.Outcome)
		assert.False(t, broken.result.Untouched)
		assert.Contains(t, broken.result.Error, "rejected [redacted]")
		assert.Equal(t, map[string]string{
			"a.terraform_data.first":   "create finished",
			"a.terraform_data.runs":    "create failed",
			"a.terraform_data.after":   "create not_started",
			"old.terraform_data.plain": "import finished",
		}, broken.outcomes())
		assert.Contains(t, content(t, d.path("state")), `"${adopted}"`)

		root.Calls[1].Key, root.Imports = "new", nil
		root.Moves = []rootmodule.Move{{From: "module.old", To: "module.new"}}
		again := d.operation(protocol.Apply, root)
		again.job.Replace = []string{"module.a.terraform_data.first"}
		require.Error(t, again.run(t.Context()))
		assert.Equal(t, map[string]string{
			"a.terraform_data.first":   "replace finished",
			"a.terraform_data.runs":    "replace failed",
			"a.terraform_data.after":   "create not_started",
			"new.terraform_data.plain": "move finished",
		}, again.outcomes())

		destroy := d.operation(protocol.Apply, root)
		destroy.job.Destroy = true
		require.NoError(t, destroy.run(t.Context()))
		assert.Len(t, destroy.outcomes(), 3)
		assert.Equal(t, new(0), destroy.result.Managed)
	})
}

func TestACancelOrAnInterruptStopsAnApplyAndUnlocksTheState(t *testing.T) {
	onEachEngine(t, func(t *testing.T, d *deployment) {
		for _, how := range []string{"cancel", "interrupt"} {
			d.dir = t.TempDir()
			ctx, interrupt := context.WithCancel(t.Context())
			op := d.operation(protocol.Apply, d.fragile("touch "+d.path("started")+"; exec sleep 120"))
			op.answerHeartbeat = func() (int, bool) {
				_, err := os.Stat(d.path("started"))
				if err == nil && how == "interrupt" {
					interrupt()
				}
				return http.StatusOK, err == nil && how == "cancel"
			}
			require.ErrorIs(t, op.run(ctx), errCanceled)
			interrupt()
			assert.Equal(t, protocol.Canceled, op.result.Outcome)
			assert.Equal(t, "create finished", op.outcomes()["a.terraform_data.first"])
			assert.Equal(t, "create not_started", op.outcomes()["a.terraform_data.after"])
			assert.NoFileExists(t, d.path(".state.lock.info"))
		}
	})
}

func TestRefusedHeartbeatsDoNotCutAGrantedApplyShort(t *testing.T) {
	d := anyDeployment(t)
	op := d.operation(protocol.Apply, d.fragile("until test -e "+d.path("refused")+"; do sleep 0.1; done"))
	var granted atomic.Bool
	var refusals atomic.Int32
	op.answerPlan = func(*protocol.PlanAnswer) int {
		granted.Store(true)
		return http.StatusOK
	}
	op.answerHeartbeat = func() (int, bool) {
		if !granted.Load() {
			return http.StatusOK, false
		}
		if refusals.Add(1) == 2 {
			assert.NoError(t, os.WriteFile(d.path("refused"), nil, 0o600))
		}
		return http.StatusGone, false
	}
	require.NoError(t, op.run(t.Context()))
	assert.Equal(t, new(3), op.result.Managed)
}

func content(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func unzipped(t *testing.T, path string) (text string) {
	saved, err := zip.OpenReader(path)
	if !assert.NoError(t, err) {
		return ""
	}
	defer saved.Close()
	for _, file := range saved.File {
		data, err := fs.ReadFile(saved, file.Name)
		assert.NoError(t, err)
		text += string(data)
	}
	return text
}
