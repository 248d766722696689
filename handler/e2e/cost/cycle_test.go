package cost

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// cycle plans, is refused an early apply, approves and applies. Each run sends one heartbeat.
func (w *world) cycle(name string) {
	run := func(request operation.Request, want operation.Status) operation.Detail {
		op := w.deployer.With("Idempotency-Key", store.NewID()).Start(name, request)
		runner := w.NextRunner().Claimed()
		_, err := runner.Heartbeat(w.T.Context())
		require.NoError(w.T, err)
		if runner.Submit(creation) {
			runner.Finish(success)
		}
		op = w.deployer.Reread(op)
		require.Equal(w.T, want, op.Status, op.Message)
		return op
	}
	planned := run(aPlan, operation.Planned)
	w.deployer.Refused("approval_required", "POST /deployments/"+name+"/operations", devtest.ApplyOf(planned))
	w.approver.Must("POST "+devtest.At(planned, "approvals"), nil)
	run(devtest.ApplyOf(planned), operation.Applied)
}

func TestAPlanAnApprovalAndAnApplyTakeAtMost80TableCalls(t *testing.T) {
	w := newWorld(t)
	w.deploy("first")
	w.cycle("first") // A tenant's first apply also makes its signing key.
	w.deploy("app")
	for _, which := range []string{"a new deployment", "the next change"} {
		cycle := w.measure(func() { w.cycle("app") })
		t.Logf("%s: %+v", which, cycle)
		assert.LessOrEqual(t, cycle.table, 80, which)
		assert.Equal(t, 6, cycle.azure, "three reads when the apply starts and three at its grant, with no sign-in")
	}
}

func TestAFiveMinuteRunWithHeartbeatsAndACommandLineFollowingIt(t *testing.T) {
	w := newWorld(t)
	w.deploy("app")
	op := w.deployer.Start("app", aPlan)
	runner := w.NextRunner().Claimed()

	var following, timer, readings, dearestHeartbeat int
	nextReading, pause := client.PauseAfter(0), client.PauseAfter(0)
	const step = 50 * time.Millisecond
	for elapsed := step; elapsed <= 5*time.Minute; elapsed += step {
		w.Clock.Advance(step)
		if elapsed%heartbeat == 0 {
			dearestHeartbeat = max(dearestHeartbeat, w.measure(func() {
				_, err := runner.Heartbeat(t.Context())
				require.NoError(t, err)
			}).table)
		}
		if elapsed%time.Minute == 0 {
			timer += w.measure(func() { w.Pass(0) }).table
		}
		if elapsed >= nextReading {
			following += w.measure(func() { require.Equal(t, operation.Planning, w.status(op)) }).table
			readings++
			pause = client.PauseAfter(pause)
			nextReading += pause
		}
	}
	t.Logf("%d readings take %d table calls, a heartbeat %d, and the timer %d",
		readings, following, dearestHeartbeat, timer)
	assert.LessOrEqual(t, following, 150)
	assert.LessOrEqual(t, dearestHeartbeat, 3)
}

func TestTheHeartbeatOfAFreshApplyInReviewTakesAtMost3TableCalls(t *testing.T) {
	w := newWorld(t)
	w.deploy("app")
	w.deployer.Start("app", operation.Request{Kind: protocol.Apply, Fresh: true})
	runner := w.NextRunner().Claimed()
	require.False(t, runner.Submit(creation))
	w.Clock.Advance(heartbeat)
	beat := w.measure(func() {
		answer, err := runner.Heartbeat(t.Context())
		require.NoError(t, err)
		require.False(t, answer.Resubmit)
	})
	assert.Equal(t, cost{table: 3}, beat)
}
