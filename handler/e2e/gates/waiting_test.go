package gates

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

func TestAnApplyWaitsForApprovalsAndTheWindowWithNobodyAwake(t *testing.T) {
	s := newScene(t, object{"approvals": 2})
	gates, opens := windowFrom(t, 2, s.Clock.Now().Add(5*time.Hour))
	s.setGates(gates)
	planned := s.approver.Approve(s.PlayPlan("app", creation))
	apply := s.applyAndWait(planned)
	assert.Equal(t, "needs 1 more approval; the window opens "+opens.Format("Mon 15:04")+" (Asia/Kolkata)",
		apply.WaitingFor)

	s.second.Approve(planned)
	s.deployer.Refused("window_closed", operations, devtest.ApplyOf(planned))
	s.Pass(opens.Sub(s.Clock.Now()) - time.Minute)
	require.Equal(t, operation.Waiting, s.deployer.Reread(apply).Status)
	s.Pass(time.Minute)
	assert.True(t, s.play(creation))
}

func TestTheLastApprovalStartsTheOneApplyThatWaits(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	planned := s.PlayPlan("app", creation)
	first := s.applyAndWait(planned)
	s.deployer.Refused("already_scheduled", operations, object{"kind": "apply", "plan": 1, "wait": true})
	s.deployer.Must("POST "+devtest.At(first, "cancel"), nil)
	assert.Zero(t, s.op(1).Review.Scheduled)

	second := s.applyAndWait(planned)
	assert.Equal(t, "#3 to end", s.approver.Approve(planned).WaitingFor)
	require.Equal(t, operation.Queued, s.deployer.Reread(second).Status)
	assert.True(t, s.play(creation))
}

func TestAWaitingApplyNamesTheLockAndStartsWhenItIsFree(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	planned := s.PlayPlan("app", creation)
	apply := s.applyAndWait(planned)
	s.deployer.Start("app", aPlan)
	s.approver.Approve(planned)
	assert.Equal(t, "needs the deployment's lock, which #3 holds", s.deployer.Reread(apply).WaitingFor)
	s.deployer.Refused("deployment_busy", operations, devtest.ApplyOf(planned))

	s.play(creation)
	require.Equal(t, operation.Queued, s.deployer.Reread(apply).Status)
	assert.True(t, s.play(creation))
}

func TestAWaitingApplySurvivesEditsThatCancelOutButNoOthers(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	s.edit(s.deployer, "one")
	s.applyAndWait(s.PlayPlan("app", creation))
	s.edit(s.deployer, "two")
	s.edit(s.deployer, "one")
	s.approver.Approve(s.PlayPlan("app", creation))
	require.True(t, s.play(creation))
	assert.Equal(t, deployment.StatusApplied, s.app().Status)

	apply := s.applyAndWait(s.PlayPlan("app", creation))
	s.edit(s.deployer, "two")
	s.Pass(time.Minute)
	assert.Equal(t, operation.Stopped, s.deployer.Reread(apply).Status)
}

func TestAFreezeHoldsAnApplyUntilItEnds(t *testing.T) {
	s := newScene(t, object{"approvals": 0})
	until := s.Clock.Now().Add(time.Hour).UTC()
	freeze := object{"reason": "Year end.", "until": until}
	s.deployer.Refused("forbidden", "PUT /tenant/freeze", freeze)
	s.admin.Must("PUT /tenant/freeze", freeze)
	s.admin.Must("PUT /environments/live/freeze", object{"reason": "Audit."})
	apply := s.applyAndWait(s.PlayPlan("app", creation))
	assert.Equal(t, "the tenant is frozen until "+until.Format("2 Jan 15:04")+" UTC: Year end; live is frozen: Audit",
		apply.WaitingFor)
	s.deployer.Refused("laxer_environment", "PUT /deployments/app", devtest.Definition("prod"))

	s.Pass(time.Hour)
	assert.Equal(t, "live is frozen: Audit", s.deployer.Reread(apply).WaitingFor)
	s.admin.Must("DELETE /environments/live/freeze", nil)
	s.Pass(time.Minute)
	assert.True(t, s.play(creation))
}

func TestAPlanWaitsAtItsGateForSomeoneElsesRelease(t *testing.T) {
	s := newScene(t, object{"approvals": 1, "plan_gate": true})
	s.edit(s.admin, "mine")
	op := s.deployer.Start("app", aPlan)
	assert.Equal(t, "needs an approver to release the plan", op.WaitingFor)
	assert.Empty(t, op.Run.ID)
	assert.Equal(t, []int{1}, s.app().Gated)

	release := "POST " + devtest.At(op, "release")
	s.deployer.Refused("forbidden", release, nil)
	s.admin.Refused("own_change", release, nil)
	s.approver.Must(release, nil)
	assert.Empty(t, s.app().Gated)
	s.play(creation)
	assert.Equal(t, "needs 1 approval", s.op(1).WaitingFor, "a release is no approval")

	s.deployer.Start("app", aPlan)
	s.Pass(7 * day)
	assert.Equal(t, operation.Stopped, s.latest().Status)
	assert.Empty(t, s.app().Gated)
}

func TestAPlanExpiresByItsEnvironmentAsThatIsNow(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	planned := s.approver.Approve(s.PlayPlan("app", creation))
	s.Pass(time.Minute)
	require.Equal(t, 1, s.app().UnderReview)
	gates, _ := windowFrom(t, 1, s.Clock.Now().Add(5*time.Hour))
	s.setGates(with(gates, "plan_minutes", 30))
	refusal := s.deployer.Refused("window_closed", operations, object{"kind": "apply", "plan": 1, "wait": true})
	assert.Contains(t, refusal.Detail, "after this plan expires")

	s.Clock.Advance(30 * time.Minute)
	s.deployer.Refused("plan_expired", operations, devtest.ApplyOf(planned))
	s.Pass(30 * time.Minute)
	assert.Zero(t, s.app().UnderReview)
	assert.Empty(t, s.PlayPlan("app", creation).Review.Votes)
}

func TestAnIdempotencyKeyIsForgottenAWeekAfterItsOperation(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	keyed := s.deployer.With("Idempotency-Key", "once")
	keyed.Start("app", aPlan)
	s.play(creation)
	s.Pass(6 * day)
	assert.Equal(t, 1, keyed.Start("app", aPlan).Number)

	s.Pass(day)
	rows, err := s.Store.Table.List(t.Context(), deployment.Partition("dev", s.app().ID),
		store.Range{Prefix: store.Prefix("idempotency")})
	require.NoError(t, err)
	assert.Empty(t, rows)
}
