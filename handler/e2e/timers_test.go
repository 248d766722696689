package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const day = 24 * time.Hour

func TestAnOperationWhoseRunnerNeverComesFails(t *testing.T) {
	s := newScene(t, "test")
	op := s.deployer.Start("app", aPlan)
	r := s.NextRunner()
	s.Pass(29 * time.Minute)
	assert.Equal(t, `the runner "local" to start`, s.deployer.Reread(op).WaitingFor)

	s.Pass(time.Minute)
	assert.Contains(t, s.deployer.Reread(op).Message, "No runner claimed it within 30m")
	devtest.Refusal(t, "wrong_status", errorOf(r.Claim(t.Context(), r.Nonce, devtest.Key().Public())))
	s.deployer.Start("app", aPlan)
}

func TestARunThatDiesBeforeItsClaimIsNoticed(t *testing.T) {
	s := newScene(t, "test")
	op := s.deployer.Start("app", aPlan)
	s.NextRunner().Crash()
	require.Eventually(t, func() bool {
		s.Pass(time.Minute)
		return s.deployer.Reread(op).Status == operation.Failed
	}, time.Minute, 100*time.Millisecond)
	assert.Contains(t, s.deployer.Reread(op).Message, "Its run ended (failure)")
}

func TestASilentPlanFailsAndIsNeverGranted(t *testing.T) {
	s := newScene(t, "test")
	op := s.deployer.Start("app", devtest.ApplyOf(s.approved()))
	r := s.NextRunner().Claimed()
	s.Pass(5 * time.Minute)
	assert.Equal(t, operation.Failed, s.deployer.Reread(op).Status)
	devtest.Refusal(t, "wrong_status", errorOf(r.Plan(t.Context(), r.Nonce, submission())))
}

func TestHeartbeatsKeepALongApplyAlive(t *testing.T) {
	s := newScene(t, "test")
	op, r := s.applying()
	for range 40 {
		s.Pass(4 * time.Minute)
		require.NoError(t, errorOf(r.Heartbeat(t.Context())))
	}
	assert.Equal(t, operation.Applying, s.deployer.Reread(op).Status)
}

func TestARunnerLostAfterTheGrantLeavesUnknownUntilItsLateResult(t *testing.T) {
	s := newScene(t, "test")
	op, r := s.applying()
	s.Pass(5 * time.Minute)
	s.Pass(time.Hour)
	assert.Equal(t, operation.Unknown, s.deployer.Reread(op).Status)
	assert.Equal(t, deployment.StatusUnknown, s.app().Status)
	assert.Equal(t, op.Number, s.app().Operations, "it is never retried")
	s.deployer.Refused("plan_closed", operations, devtest.ApplyOf(op))
	s.deployer.Refused("has_infrastructure", "DELETE /deployments/app", nil)

	r.Finish(success)
	assert.Equal(t, operation.Applied, s.deployer.Reread(op).Status)
	assert.Equal(t, deployment.StatusApplied, s.app().Status)
}

func TestAStalePlanExpiresWithItsApprovalsAndIsDeletedAfterItsRetention(t *testing.T) {
	s := newScene(t, "test")
	planned := s.approved()
	s.Pass(7*day - time.Second)
	require.Equal(t, operation.Open, s.deployer.Reread(planned).Review.Standing)

	s.Clock.Advance(time.Second)
	s.deployer.Refused("plan_expired", operations, devtest.ApplyOf(planned))
	s.Pass(time.Minute)
	assert.Equal(t, operation.Expired, s.deployer.Reread(planned).Plan.Closed)
	assert.Contains(t, actions(s.deployer, devtest.At(planned, "evidence")), "operation.plan_expired")
	assert.Empty(t, s.PlayPlan("app", devtest.Creating("a")).Review.Votes)

	s.Pass(82 * day)
	s.deployer.Read(planned)
	s.Pass(day)
	s.deployer.Refused("plan_purged", "GET "+devtest.At(planned, "plan"), nil)
	assert.Equal(t, planned.Plan.Fingerprint, s.deployer.Reread(planned).Plan.Fingerprint)

	s.Pass(30 * day)
	tasks, err := s.Store.Table.List(t.Context(), "due", store.Range{})
	require.NoError(t, err)
	assert.Empty(t, tasks, "no task outlives its work")
}
