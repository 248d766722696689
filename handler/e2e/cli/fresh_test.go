package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func TestAStoppedApplyOffersAFreshOneThatAppliesWhatItsApproverSaw(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{Engine: protocol.OpenTofu})
	admin, deployer, approver := shellOf(t, w, "admin"), shellOf(t, w, "deployer"), shellOf(t, w, "approver")
	moving := filepath.Join(t.TempDir(), "address")
	move := func(value string) { require.NoError(t, os.WriteFile(moving, []byte(value), 0o600)) }
	w.As("admin").Publish("rule", map[string]string{"main.tf": `
variable "path" { type = string }
resource "terraform_data" "rule" { input = file(var.path) }
`})
	w.As("admin").Deploy("shop", devtest.Definition("test"), devtest.Resource("rule", "rule", object{"path": moving}))
	admin.run("environment update test --fresh-apply-minutes 20")

	move("first")
	approver.run(deployer.run("plan shop").next(t) + " --yes")
	move("second")
	stopped := deployer.exits(3, "apply shop 1")
	assert.Contains(t, stopped.out, `was "first" and is now "second"`)
	assert.Contains(t, stopped.err, "If every plan differs like this: plangate apply shop --fresh\n")

	move("third")
	applying := deployer.start("apply shop --fresh")
	applying.await("An approver runs: plangate approve shop 3\n")
	assert.Contains(t, applying.out.String(), `input: "third"`)
	assert.Contains(t, applying.out.String(), "Its runner holds the plan for 20 minutes, until ")
	assert.Contains(t, deployer.exits(3, "apply shop --yes").err, "is a fresh apply")
	approving := approver.onTerminal("approve shop")
	approving.answer("Approve shop #3?", "yes\n")
	approving.exits(0)
	assert.Contains(t, applying.exits(0).out, "shop #3: applied.")
}

func TestAFreshApplyCanBeReleasedRejectedCanceledAndLeftToRunOut(t *testing.T) {
	w := newShop(t)
	deployer, approver := shellOf(t, w, "deployer"), shellOf(t, w, "approver")
	plan := devtest.Creating("a")
	hold := func() *devtest.Runner {
		run := w.NextRunner().Claimed()
		require.False(t, run.Submit(plan))
		return run
	}
	deployer.exits(2, "apply shop 1 --fresh")
	deployer.exits(2, "apply shop --upgrade")

	shellOf(t, w, "admin").run("environment update test --plan-gate")
	applying := deployer.start("apply shop --fresh --upgrade --output json")
	applying.await("An approver runs: plangate release shop 1\n")
	assert.Contains(t, approver.exits(1, "approve shop").err, "plangate release shop 1")
	approver.run("release shop 1")
	run := hold()
	applying.await("An approver runs: plangate approve shop 1\n")
	approver.run(`reject shop 1 --comment "Not today"`)
	require.False(t, run.Submit(plan))
	rejected := applying.exits(3)
	var got struct{ Status, Message string }
	require.NoError(t, json.Unmarshal([]byte(rejected.out), &got))
	assert.Contains(t, got.Message, "Not today")
	assert.Contains(t, rejected.err, `input: "a"`)
	assert.Equal(t, "apply shop --fresh --upgrade", deployer.run("review shop 1").next(t))

	shellOf(t, w, "admin").run("environment update test --plan-gate=false --fresh-apply-minutes 1")
	plan = devtest.Creating("b")
	following := deployer.start(deployer.run("apply shop --fresh --detach").next(t))
	run = hold()
	following.await("An approver runs")
	assert.NotContains(t, deployer.run("cancel shop 2").err, "approve")
	run.Finish(protocol.Result{Outcome: protocol.Canceled, Untouched: true})
	following.exits(1)

	applying = deployer.start("apply shop --fresh")
	run = hold()
	w.Clock.Advance(time.Minute)
	require.False(t, run.Submit(plan))
	assert.Contains(t, applying.exits(3).out, "its time for review ran out")
}
