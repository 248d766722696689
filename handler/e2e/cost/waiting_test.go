package cost

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

func TestAWaitingApplyCostsNothingUntilSomethingChanges(t *testing.T) {
	w := newWorld(t)
	planned := w.planned("app")
	apply := w.startWaiting(planned)

	w.Pass(15 * time.Minute) // The tasks that creating the deployment has left are done by then.
	const ticks = 30
	asleep := w.measure(func() {
		for range ticks {
			w.Pass(time.Minute)
		}
	})
	assert.Equal(t, cost{table: ticks}, asleep, "each tick only looks for due tasks")
	forDays := w.measure(func() {
		for range 6 {
			w.Pass(24 * time.Hour)
			require.Equal(t, operation.Waiting, w.status(apply))
		}
	})
	assert.Zero(t, forDays.azure)

	w.approver.Approve(planned)
	assert.Equal(t, operation.Queued, w.status(apply))
}

func TestASleepingApplyWakesForWhateverEndsItsHold(t *testing.T) {
	for name, c := range map[string]struct {
		// hold keeps the approved plan from being applied, and returns what ends that.
		hold func(*world) (release func())
		want operation.Status
	}{
		"a lifted freeze": {func(w *world) func() {
			w.admin.Must("PUT /tenant/freeze", object{"reason": "Incident"})
			return func() { w.admin.Must("DELETE /tenant/freeze", nil) }
		}, operation.Queued},
		"the end of a freeze": {func(w *world) func() {
			w.admin.Must("PUT /tenant/freeze", object{"reason": "Incident", "until": w.Clock.Now().Add(5 * time.Hour)})
			return func() { w.Clock.Advance(4 * time.Hour) }
		}, operation.Queued},
		"a freeze that is shortened": {func(w *world) func() {
			w.admin.Must("PUT /tenant/freeze", object{"reason": "Incident"})
			return func() {
				w.admin.Must("PUT /tenant/freeze", object{"reason": "Incident", "until": w.Clock.Now().Add(time.Hour)})
				w.Pass(time.Minute)
				w.Clock.Advance(time.Hour)
			}
		}, operation.Queued},
		"fewer approvals": {func(w *world) func() {
			w.admin.Must("PUT /environments/live", object{"gates": object{"approvals": 2}})
			return func() { w.admin.Must("PUT /environments/live", object{"gates": object{"approvals": 1}}) }
		}, operation.Queued},
		"a revoked module": {func(w *world) func() {
			w.admin.Must("PUT /tenant/freeze", object{"reason": "Incident"})
			return func() { w.admin.Must("POST /modules/note/versions/1.0.0/revoke", object{"reason": "Unsafe"}) }
		}, operation.Failed},
		"an edit": {func(w *world) func() {
			w.admin.Must("PUT /tenant/freeze", object{"reason": "Incident"})
			return func() {
				w.deployer.Must("PUT /deployments/app/resources/first",
					devtest.Resource("first", "note", object{"password": "another-password"}))
			}
		}, operation.Stopped},
		"the end of the plan's life": {func(w *world) func() {
			w.admin.Must("PUT /tenant/freeze", object{"reason": "Incident"})
			return func() { w.Clock.Advance(7 * 24 * time.Hour) }
		}, operation.Stopped},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			planned := w.approver.Approve(w.planned("app"))
			release := c.hold(w)
			apply := w.startWaiting(planned)
			w.Pass(time.Hour)
			require.Equal(t, operation.Waiting, w.status(apply))

			release()
			w.Pass(time.Minute)
			assert.Equal(t, c.want, w.status(apply))
		})
	}
}

func TestAnApplyThatWasWokenIsWatchedLikeAnyOther(t *testing.T) {
	w := newWorld(t)
	planned := w.planned("app")
	apply := w.startWaiting(planned)
	w.DropFollowUps.Store(true)
	w.approver.Approve(planned)
	require.Equal(t, operation.Waiting, w.status(apply), "the instance died after it had answered")

	w.Pass(time.Minute)
	w.NextRunner().Claimed()
	w.Pass(20 * time.Minute)
	assert.Equal(t, operation.Failed, w.status(apply), "its runner went silent")
}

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

// finish plays the run of an apply that has been dispatched, and returns how the apply ends.
func (w *world) finish(apply operation.Detail) operation.Status {
	require.Equal(w.T, operation.Queued, w.status(apply))
	if runner := w.NextRunner().Claimed(); runner.Submit(creation) {
		runner.Finish(success)
	}
	return w.status(apply)
}
