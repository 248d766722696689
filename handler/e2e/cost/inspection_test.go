package cost

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

// Azure is seldom asked about a state container. These tests show that an old or failed answer still does no harm.

func TestAPassingRefusalByAzureOnlyDelaysAWaitingApply(t *testing.T) {
	w := newWorld(t)
	planned := w.planned("app")
	apply := w.startWaiting(planned)

	w.account.Refuse(http.StatusForbidden)
	w.approver.Approve(planned)
	held := w.deployer.Reread(apply)
	require.Equal(t, operation.Waiting, held.Status)
	assert.True(t, held.Holds.Only(gate.CodeStateUnchecked), held.Holds)

	w.account.Refuse(0)
	pause := w.measure(func() {
		for range 4 {
			w.admin.Must("PUT /environments/live", object{"gates": object{"approvals": 1}})
			w.Pass(time.Minute)
		}
	})
	assert.Zero(t, pause.azure)
	w.Pass(time.Minute)
	assert.Equal(t, operation.Applied, w.finish(apply))
}

func TestAPlanOffersNoApplyWhileItsStateIsUnprotected(t *testing.T) {
	w := newWorld(t)
	w.deploy("app")
	w.account.Set(arm.Versioning, false)
	planned := w.approver.Approve(w.PlayPlan("app", creation))
	assert.Equal(t, operation.ActionClearHolds, planned.Next.Action)
	assert.True(t, planned.Holds.Only("state_unprotected"), planned.Holds)
	w.deployer.Refused("state_unprotected", "POST /deployments/app/operations", devtest.ApplyOf(planned))

	w.account.Set(arm.Versioning, true)
	w.Clock.Advance(time.Minute)
	assert.Equal(t, operation.Next{Action: operation.ActionApply, Operation: 1}, w.deployer.Reread(planned).Next)
	assert.Zero(t, w.measure(func() { w.deployer.Reread(planned) }).azure)
}

func TestAPassingRefusalByAzureOnlyDelaysAGrant(t *testing.T) {
	w := newWorld(t)
	apply := w.deployer.Start("app", devtest.ApplyOf(w.approver.Approve(w.planned("app"))))
	runner := w.NextRunner().Claimed()

	w.account.Refuse(http.StatusForbidden)
	_, err := runner.Plan(t.Context(), runner.Nonce, protocol.PlanReport{Plan: creation, SavedPlan: devtest.SavedPlan})
	require.Equal(t, gate.CodeStateUnchecked, problem.Code(err))
	assert.False(t, problem.IsRefusal(err), "a runner does not repeat a call that was refused")

	w.account.Refuse(0)
	require.True(t, runner.Submit(creation))
	runner.Finish(success)
	assert.Equal(t, operation.Applied, w.status(apply))
}

func TestAPassingRefusalByAzureOnlyDelaysARollout(t *testing.T) {
	w := newWorld(t)
	w.approver.Approve(w.planUpgrade())
	progress := func() upgrade.Upgrade { return devtest.Answer[upgrade.Upgrade](w.deployer, "GET /upgrades/next", nil) }
	w.account.Refuse(http.StatusForbidden)
	w.deployer.Must("POST /upgrades/next/rollout", object{"groups": []string{progress().Groups[0].ID}})

	w.account.Refuse(0)
	pause := w.measure(func() {
		for range 4 {
			w.Pass(time.Minute)
		}
	})
	assert.Zero(t, pause.azure)
	w.Pass(2 * time.Minute)
	assert.Equal(t, 1, progress().Counts[upgrade.MemberApplying])
}

func TestAnApplyThatIsOfferedWhileAzureRefusesIsAcceptedOnce(t *testing.T) {
	w := newWorld(t)
	w.deploy("app")
	w.account.Refuse(http.StatusForbidden)
	planned := w.deployer.Reread(w.approver.Approve(w.PlayPlan("app", creation)))
	require.Equal(t, operation.Next{Action: operation.ActionApplyWhenOpen, Operation: 1}, planned.Next)

	w.startWaiting(planned)
	assert.Contains(t, w.deployer.Reread(planned).Review.Refusals.Apply, "#2 already waits")
}

func TestThePlanOfAnUpgradeOffersNoApply(t *testing.T) {
	w := newWorld(t)
	refusals := w.planUpgrade().Review.Refusals
	assert.Contains(t, refusals.Apply, "roll the upgrade out")
	assert.Contains(t, refusals.BreakGlass, "roll the upgrade out")
}

func TestAPlanStopsOfferingAnApplyOnceItsStateHasLostItsProtection(t *testing.T) {
	w := newWorld(t)
	planned := w.approver.Approve(w.planned("app"))
	w.account.Set(arm.Versioning, false)
	w.Pass(10 * time.Minute)
	assert.Equal(t, operation.ActionClearHolds, w.deployer.Reread(planned).Next.Action)
}

// planUpgrade applies a deployment, starts the upgrade "next" of its module, and returns the upgrade's plan.
func (w *world) planUpgrade() operation.Detail {
	repo := w.admin.Publish("other", map[string]string{"main.tf": `variable "text" { default = "" }`})
	w.deployer.Deploy("app", liveDefinition(), devtest.Resource("first", "other", nil))
	w.PlayApply(w.approver.Approve(w.PlayPlan("app", creation)), creation)
	w.admin.Release("other", "2.0.0", repo.Commit(map[string]string{"main.tf": `variable "text" { default = "b" }`}))
	w.deployer.Must("POST /upgrades", object{"name": "next", "modules": object{"other": "2.0.0"}})
	w.NextRunner().Claimed().Submit(creation)
	return devtest.Answer[operation.Detail](w.deployer, "GET /deployments/app/operations/3", nil)
}
