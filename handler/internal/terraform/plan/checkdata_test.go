package plan_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func onEachEngineAndTheOldest(t *testing.T, test func(t *testing.T, w workspace)) {
	t.Helper()
	onEachEngine(t, test)
	t.Run("oldest", func(t *testing.T) {
		t.Parallel()
		test(t, workspace{t: t, engine: testenv.OldestTerraform(t), dir: t.TempDir()})
	})
}

const checkBlock = `
check "health" {
  data "local_file" "probe" { filename = "probe.txt" }
  assert {
    condition     = data.local_file.probe.content == "up"
    error_message = "It is down."
  }
}
`

func TestACheckBlocksDataSourceIsNotCovered(t *testing.T) {
	onEachEngineAndTheOldest(t, func(t *testing.T, w workspace) {
		require.NoError(t, os.Mkdir(w.path("nested"), 0o750))
		w.write("nested/main.tf", checkBlock)
		w.write("main.tf", checkBlock+`
			module "nested" {
			  source   = "./nested"
			  for_each = toset(["a.b"])
			}
			data "local_file" "ordinary" { filename = "ordinary.txt" }
			resource "terraform_data" "it" {}`)
		w.write(".terraform.lock.hcl", w.engine.LockFile(t, "local"))
		w.run(0, "init")

		expectOnlyTheOrdinaryCovered := func(how plan.Redaction, args ...string) *plan.Plan {
			again := func() *plan.Plan { return w.planRedacted(how, args...) }
			w.write("ordinary.txt", "one")
			w.write("probe.txt", "up")
			approved := again()
			requireStable(t, approved, keyed)
			w.write("probe.txt", "down")
			assert.Empty(t, compare(t, approved, noContext, again(), noContext), "the check fails")
			require.NoError(t, os.Remove(w.path("probe.txt")))
			w.write("ordinary.txt", "two")
			assert.Equal(t, []string{"the data source data.local_file.ordinary now gives a different result"},
				messages(compare(t, approved, noContext, again(), noContext)), "the check's read fails")
			return approved
		}
		assert.True(t, expectOnlyTheOrdinaryCovered(keyed).HasChanges())
		w.run(0, "apply", "-auto-approve")
		assert.False(t, expectOnlyTheOrdinaryCovered(keyed).HasChanges())

		told := keyed
		told.CheckData = []string{"module.nested.data.local_file.probe", "data.local_file.probe"}
		assert.True(t, expectOnlyTheOrdinaryCovered(told, "-destroy").HasChanges())
	})
}

func TestACheckBlocksPostponedReadIsNotCovered(t *testing.T) {
	onEachEngineAndTheOldest(t, func(t *testing.T, w workspace) {
		w.write("main.tf", `
			variable "name" {}
			resource "terraform_data" "it" {}
			check "health" {
			  data "local_file" "probe" {
			    filename   = var.name
			    depends_on = [terraform_data.it]
			  }
			  assert {
			    condition     = data.local_file.probe.content == "up"
			    error_message = "It is down."
			  }
			}`)
		w.write(".terraform.lock.hcl", w.engine.LockFile(t, "local"))
		w.run(0, "init")
		// A secret that is part of the address must not keep it from matching.
		told := plan.Redaction{Key: keyed.Key, Secrets: []string{"probe"}, CheckData: []string{"data.local_file.probe"}}
		approved := w.planRedacted(told, "-var=name=a")
		requireStable(t, approved, told)
		assert.Empty(t, compare(t, approved, noContext, w.planRedacted(told, "-var=name=b"), noContext))
	})
}
