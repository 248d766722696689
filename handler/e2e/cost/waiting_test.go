package cost

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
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

func TestAnApplyThatWasWokenHasOneTask(t *testing.T) {
	for name, wake := range map[string]func(*world){
		"by its own task": func(w *world) { w.Pass(3 * time.Minute) },
		"a little earlier": func(w *world) {
			w.admin.Must("DELETE /tenant/freeze", nil)
			w.Pass(time.Minute)
			w.Pass(2 * time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			planned := w.approver.Approve(w.planned("app"))
			w.admin.Must("PUT /tenant/freeze", object{"reason": "Incident", "until": w.Clock.Now().Add(5 * time.Minute)})
			apply := w.startWaiting(planned)
			// A clock that stood still would give two tasks the same key.
			w.setFailing(func(store.Call) bool {
				w.Clock.Advance(2 * time.Millisecond)
				return false
			})
			wake(w)
			require.Equal(t, operation.Queued, w.status(apply))

			due, err := store.LoadAll[tasks.Task](t.Context(), w.Store.Table, "due", store.Range{})
			require.NoError(t, err)
			checks := slices.DeleteFunc(due, func(task tasks.Task) bool {
				return task.Kind != scheduler.CheckTask || !strings.HasSuffix(task.Subject, ".2")
			})
			assert.Len(t, checks, 1)
		})
	}
}

// finish plays the run of an apply that has been dispatched, and returns how the apply ends.
func (w *world) finish(apply operation.Detail) operation.Status {
	require.Equal(w.T, operation.Queued, w.status(apply))
	if runner := w.NextRunner().Claimed(); runner.Submit(creation) {
		runner.Finish(success)
	}
	return w.status(apply)
}
