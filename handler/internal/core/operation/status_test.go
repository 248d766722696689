package operation

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

var (
	noon     = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	statuses = []Status{
		Waiting, Queued, Planning, InReview, Applying, Planned, Blocked, Validated, Unlocked, Resolved, Stopped, Applied,
		Failed, Canceled, Unknown,
	}
)

// changeOf returns the apply #2 in a status, with its deployment's lock as that status has it.
func changeOf(status Status) (Change, *[]string) {
	d := &deployment.Record{Summary: deployment.Summary{Name: "app", Operations: 1}}
	op := NewRecord(*d, protocol.Apply, evidence.System(), noon)
	op.Status, op.Plan = status, &Plan{Fingerprint: "f"}
	if status == Queued || status.Running() {
		d.Running = op.Number
	}
	var actions []string
	return Change{Op: op, Deployment: d, Now: noon, Record: func(events ...evidence.Event) {
		for _, event := range events {
			actions = append(actions, event.Action)
		}
	}}, &actions
}

func TestOnlyTheListedStatusesMayFollowOneAnother(t *testing.T) {
	allowed := map[Status]string{
		Waiting:  "queued stopped failed canceled",
		Queued:   "planning failed canceled",
		Planning: "in_review applying planned blocked validated unlocked resolved stopped failed canceled",
		InReview: "applying stopped failed canceled",
		Applying: "applied failed canceled unknown",
		Unknown:  "applied failed canceled",
	}
	for _, from := range statuses {
		var reached []string
		for _, to := range statuses {
			c, _ := changeOf(from)
			before := *c.Deployment
			if err := c.moveTo(to); err != nil {
				assert.Equal(t, "wrong_status", problem.Code(err))
				assert.Equal(t, from, c.Op.Status)
				assert.Equal(t, before, *c.Deployment)
				continue
			}
			reached = append(reached, string(to))
			assert.Equal(t, to == Queued || to.Running(), c.Deployment.Running == 2, "the lock from %s to %s", from, to)
			assert.Equal(t, to.Ended(), c.Op.EndedAt.Equal(noon), "the end from %s to %s", from, to)
		}
		assert.Equal(t, allowed[from], strings.Join(reached, " "), from)
	}
}

func TestNoStatusLeadsBackToItself(t *testing.T) {
	for _, status := range statuses {
		assert.False(t, status.CanReach(status), status)
		assert.Equal(t, status != Waiting, Waiting.CanReach(status), status)
	}
}

func TestAnOperationNeitherTakesNorFreesAnotherOnesLock(t *testing.T) {
	c, _ := changeOf(Waiting)
	c.Deployment.Running = 1
	assert.Equal(t, "deployment_busy", problem.Code(c.Queue()))
	assert.Equal(t, Waiting, c.Op.Status)
	require.NoError(t, c.Stop("Superseded."))
	assert.Equal(t, 1, c.Deployment.Running)

	late, _ := changeOf(Unknown)
	late.Deployment.Running = 3
	require.NoError(t, late.Finish(protocol.Result{Outcome: protocol.Succeeded}, "digest"))
	assert.Equal(t, Applied, late.Op.Status)
	assert.Equal(t, 3, late.Deployment.Running)
}

func TestPreviewsAndValidationsRunWithoutTheLock(t *testing.T) {
	for _, change := range []func(*Record){
		func(op *Record) { op.Kind, op.Preview = protocol.Plan, true },
		func(op *Record) { op.Kind = protocol.Validate },
	} {
		c, _ := changeOf(Waiting)
		change(c.Op)
		require.NoError(t, c.Queue())
		assert.Zero(t, c.Deployment.Running)
	}
}

func TestAPassThatTheGateDidNotIssueGrantsNothing(t *testing.T) {
	c, actions := changeOf(Planning)
	require.ErrorContains(t, c.Grant(gate.Pass{At: noon, Fingerprint: "f"}), "no pass")
	assert.Equal(t, Planning, c.Op.Status)
	assert.Empty(t, *actions)
	assert.Error(t, c.Finish(protocol.Result{Outcome: protocol.Succeeded}, "digest"), "only a granted apply succeeds")
}

func TestALostRunnerLeavesAnApplyUnknownOnlyAfterItsGrant(t *testing.T) {
	for from, want := range map[Status]Status{Queued: Failed, Planning: Failed, InReview: Failed, Applying: Unknown} {
		c, actions := changeOf(from)
		require.NoError(t, c.GiveUp("Silent."))
		assert.Equal(t, want, c.Op.Status)
		assert.Equal(t, []string{"operation." + string(want)}, *actions)
		assert.Zero(t, c.Deployment.Running)
	}
}

func TestACancellationEndsAnOperationOnlyIfNoRunnerHasIt(t *testing.T) {
	for from, want := range map[Status]Status{
		Waiting: Canceled, Queued: Canceled, Planning: Planning, Applying: Applying,
	} {
		c, _ := changeOf(from)
		require.NoError(t, c.Cancel(evidence.Actor{ID: "ann"}))
		assert.Equal(t, want, c.Op.Status)
		stop, err := c.Op.NoteHeartbeat(noon)
		assert.Equal(t, want.Running(), stop && err == nil)
	}
}
