package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/cmd/demo/scenario"
	"github.com/plangate/plangate/handler/internal/adapter/store/azure/azuretest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func onEitherEngine(t *testing.T, test func(t *testing.T, engine string)) {
	t.Parallel()
	for _, engine := range testenv.EitherEngine(t) {
		t.Run(engine.Name, func(t *testing.T) {
			t.Parallel()
			test(t, engine.Name)
		})
	}
}

// An engine never meets the service's store, so each engine gets one store unless every pair is asked for.
func TestTheMainJobHoldsOnBothStoresAndBothEngines(t *testing.T) {
	t.Parallel()
	onAzure := func(t testing.TB) store.Store { return azuretest.New(t, testenv.Azurite(t)) }
	for _, pair := range []struct {
		engine, store string
		open          func(testing.TB) store.Store
		always        bool
	}{
		{protocol.OpenTofu, "azure", onAzure, true},
		{protocol.OpenTofu, "embedded", storetest.New, false},
		{protocol.Terraform, "azure", onAzure, false},
		{protocol.Terraform, "embedded", storetest.New, true},
	} {
		if !pair.always && !testenv.Long() {
			continue
		}
		t.Run(pair.engine+"/"+pair.store, func(t *testing.T) {
			t.Parallel()
			w := devtest.New(t, devtest.Options{Engine: pair.engine, Store: pair.open(t)})
			var told strings.Builder
			walk := scenario.Scenario{As: w.Client, Dir: t.TempDir(), Out: &told}
			require.NoError(t, walk.Run(t.Context()), told.String())

			assert.Contains(t, told.String(), "mode 0666 lets anyone write the file")
			assert.Contains(t, told.String(), "You are an author of this change")
			assert.Regexp(t, `greeting.txt holds "Hello, [a-z]+-[a-z]+! Open as usual."`, told.String())
			assert.Contains(t, told.String(), "data.local_file.banner now gives a different result")
		})
	}
}

func fileModule(t *testing.T) map[string]string {
	return map[string]string{".terraform.lock.hcl": testenv.LockFile(t, "local"), "main.tf": `
variable "path" { type = string }
variable "text" { type = any }
variable "number" {
  type    = number
  default = 0
}
resource "local_file" "this" {
  filename = var.path
  content  = jsonencode({ text = var.text, number = var.number })
}
output "path" { value = local_file.this.filename }
`}
}

func TestInputsArriveAsTypedAndResourcesCanBeRenamedDestroyedAndForgotten(t *testing.T) {
	onEitherEngine(t, func(t *testing.T, engine string) {
		w := devtest.New(t, devtest.Options{Engine: engine})
		deployer, dir := w.As("deployer"), t.TempDir()
		first, second := filepath.Join(dir, "first"), filepath.Join(dir, "second")
		w.As("admin").Publish("file", fileModule(t))
		const template = `${file("/etc/hostname")}`
		one := devtest.Resource("one", "file",
			object{"path": first, "text": template, "number": json.Number("9007199254740993")})
		two := devtest.Resource("two", "file",
			object{"path": second, "text": object{template: []any{object{"$output": "one.path"}}}})
		withAlias := with(devtest.Definition("test"), "connections", object{"disk": object{"provider": "local"}})
		deployer.Deploy("app", withAlias, two, one)
		w.Ship("app")

		//nolint:testifylint // JSONEq would round the number.
		assert.Equal(t, `{"number":9007199254740993,"text":"${file(\"/etc/hostname\")}"}`, read(t, first))
		assert.Equal(t, `{"number":0,"text":{"${file(\"/etc/hostname\")}":["`+first+`"]}}`, read(t, second))
		outputs := devtest.Answer[operation.Outputs](deployer, "GET /deployments/app/outputs", nil)
		assert.JSONEq(t, `"`+first+`"`, string(outputs.Resources["one"]["path"].Value))

		deployer.Must("PUT /deployments/app/resources/one", with(one, "name", "renamed"))
		assert.False(t, deployer.Plan("app").Plan.HasChanges, "a rename plans nothing")

		// Both go, so the provider and its alias lose their last user, and the alias is unlinked as well.
		deployer.Must("DELETE /deployments/app/resources/two?mode=destroy", nil)
		deployer.Must("DELETE /deployments/app/resources/renamed?mode=forget", nil)
		deployer.Must("PUT /deployments/app", devtest.Definition("test"))
		deployer.Refused("forget_pending", operations, aDestroy)
		assert.Equal(t, plan.Summary{Delete: 1, Forget: 1}, w.Ship("app").Summary)
		assert.FileExists(t, first)
		assert.NoFileExists(t, second)

		assert.False(t, deployer.Plan("app").Plan.HasChanges, "nothing is left over")
		assert.False(t, devtest.Answer[deployment.Deployment](deployer, "GET /deployments/app", nil).HasInfrastructure)
		deployer.Must("DELETE /deployments/app", nil)
	})
}

func TestAnApplyThatFailsHalfWayIsListedAndTheNextPlanPicksUp(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{Engine: protocol.OpenTofu})
	deployer, ready := w.As("deployer"), filepath.Join(t.TempDir(), "ready")
	w.As("admin").Publish("chain", map[string]string{"main.tf": `
variable "ready" { type = string }
resource "terraform_data" "a" {}
resource "terraform_data" "b" {
  input = terraform_data.a.id
  provisioner "local-exec" { command = "test -e ${var.ready}" }
}
resource "terraform_data" "c" { input = terraform_data.b.id }
`})
	d := deployer.Deploy("app", devtest.Definition("dev"), devtest.Resource("r", "chain", object{"ready": ready}))
	at := d.Resources[0].Address

	failed := deployer.Apply(deployer.Plan("app"), operation.Failed)
	progress := map[string]protocol.Progress{}
	for _, change := range failed.Changes {
		progress[strings.TrimPrefix(change.Address, at+".terraform_data.")] = change.Progress
	}
	assert.Equal(t, map[string]protocol.Progress{"a": protocol.Finished, "b": protocol.Errored, "c": protocol.NotStarted},
		progress)
	assert.Contains(t, failed.Message, "local-exec")
	deployer.Refused("has_infrastructure", "DELETE /deployments/app", nil)

	require.NoError(t, os.WriteFile(ready, nil, 0o600))
	assert.Equal(t, plan.Summary{Replace: 1, Create: 1}, w.Ship("app").Summary, "a is left alone")
}

func TestAnApprovalDoesNotSurviveNewCodeBehindAnUnknownValue(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{Engine: protocol.OpenTofu})
	deployer, admin := w.As("deployer"), w.As("admin")
	code := func(suffix string) map[string]string {
		return map[string]string{"main.tf": `
resource "terraform_data" "seed" {}
resource "terraform_data" "use" { input = "${terraform_data.seed.id}-` + suffix + `" }
`}
	}
	repo := admin.Publish("hidden", code("reader"))
	admin.Release("hidden", "1.0.1", repo.Commit(code("owner")))
	deployer.Deploy("app", devtest.Definition("test"), devtest.Resource("r", "hidden", nil))
	reviewed := deployer.Plan("app")
	w.As("approver").Approve(reviewed)

	deployer.Must("PUT /deployments/app/resources/r", with(devtest.Resource("r", "hidden", nil), "version", "1.0.1"))
	w.Unchanged(func() { deployer.Refused("plan_superseded", operations, devtest.ApplyOf(reviewed)) })

	fresh := deployer.Plan("app")
	assert.Equal(t, deployer.Read(reviewed).Changes, deployer.Read(fresh).Changes, "both plans look the same")
	assert.NotEqual(t, reviewed.Plan.Fingerprint, fresh.Plan.Fingerprint)
	assert.Contains(t, deployer.Read(fresh).Context.Facts["code of hidden 1.0.1"], fresh.Pins.Modules[0].Digest)
	w.Unchanged(func() {
		deployer.Refused("approval_required", operations, devtest.ApplyOf(fresh))
		w.As("second-approver").Refused("plan_superseded", "POST "+devtest.At(reviewed, "approvals"), nil)
	})
}

func TestACancelStopsARealApplyAndFreesTheState(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{Engine: protocol.OpenTofu})
	deployer, started := w.As("deployer"), filepath.Join(t.TempDir(), "started")
	w.As("admin").Publish("slow", map[string]string{"main.tf": `
variable "started" { type = string }
resource "terraform_data" "this" {
  provisioner "local-exec" { command = "touch ${var.started}; exec sleep 120" }
}
`})
	deployer.Deploy("app", devtest.Definition("dev"), devtest.Resource("r", "slow", object{"started": started}))
	apply := deployer.Start("app", devtest.ApplyOf(deployer.Plan("app")))
	awaitFile(t, started)

	deployer.Must("POST "+devtest.At(apply, "cancel"), nil)
	deployer.Await(apply, operation.Canceled)
	assert.True(t, deployer.Plan("app").Plan.HasChanges)
}

func TestAnEngineOfAnotherVersionIsRefused(t *testing.T) {
	t.Parallel()
	byDefault := map[string]string{"PLANGATE_TERRAFORM_VERSION": settings.DefaultTerraform}
	s := setScene(devtest.New(t, devtest.Options{Engine: protocol.Terraform, Settings: byDefault}), "dev")
	failed := s.deployer.Await(s.deployer.Start("app", aPlan), operation.Failed)
	assert.Contains(t, failed.Message, "1.15.8")
	assert.Contains(t, failed.Message, testenv.Version(t, "terraform"))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}
