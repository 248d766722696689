package estate

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

func (e *estate) setGates(environment string, gates object) {
	e.T.Helper()
	e.admin.Must("PUT /environments/"+environment, object{"gates": gates})
}

// in returns an end date some time from now.
func (e *estate) in(d time.Duration) object {
	return object{"expires_at": e.Clock.Now().Add(d).Truncate(time.Second)}
}

func (e *estate) exists(name string) bool {
	return e.admin.Try("GET /deployments/"+name, nil, nil) == nil
}

// after lets time pass, and returns the runs that the service then starts.
func (e *estate) after(d time.Duration) []string {
	e.T.Helper()
	e.Pass(d)
	return e.settle()
}

func TestAnExpiryWarnsPlansADestroyWaitsForTheGatesAndThenDeletes(t *testing.T) {
	e := newEstate(t)
	e.create("trial", "free", e.in(10*day))
	e.create("lasting", "free", nil)
	e.ship("trial", "lasting")
	assert.Empty(t, e.after(6*day))
	assert.Empty(t, e.notifications())
	assert.Empty(t, e.after(day))
	assert.Regexp(t, `^\[trial expires on [^]]* UTC\]$`, fmt.Sprint(e.notifications()))

	e.deployer.Must("PUT /deployments/trial/expiry", e.in(5*day))
	assert.Equal(t, 1, e.get("trial").Revision.Number)
	assert.Empty(t, e.after(4*day))
	assert.Len(t, e.notifications(), 1, "the new date has its own warning")

	assert.Equal(t, []string{"plan trial"}, e.after(day))
	assert.Empty(t, e.after(time.Hour), "somebody must acknowledge the destruction")
	e.approver.Approve(e.underReview("trial"))
	assert.True(t, e.exists("trial"))
	assert.Equal(t, []string{"apply trial"}, e.settle())
	assert.False(t, e.exists("trial"))
	assert.Equal(t, []string{"trial has expired, and is deleted"}, e.notifications())
	assert.True(t, e.get("lasting").ExpiresAt.IsZero())
}

func TestExtendingStopsADestroyThatHasBeenApproved(t *testing.T) {
	e := newEstate(t)
	e.create("trial", "free", e.in(day))
	e.ship("trial")
	require.Equal(t, []string{"plan trial"}, e.after(day))
	e.approver.Approve(e.underReview("trial"))
	claimed := e.NextRunner().Claimed()
	e.deployer.Must("PUT /deployments/trial/expiry", e.in(30*day))
	e.play(claimed)
	assert.Equal(t, operation.Stopped, e.latest("trial").Status)
	assert.NotEmpty(t, e.states["trial"].Code)
	assert.Zero(t, e.get("trial").UnderReview)
}

func TestAnUnattendedExpiryAcknowledgesItsOwnDestructionAfterTheWholeNotice(t *testing.T) {
	e := newEstate(t)
	e.admin.Refused("invalid_input", "PUT /environments/free", object{"gates": object{"expiry_notice_hours": 1}})
	e.setGates("free", object{"approvals": 0, "unattended_expiry": true, "expiry_notice_hours": 24})
	e.create("trial", "free", nil)
	e.ship("trial")
	destroy := e.run("trial", aDestroy)
	e.deployer.Must("PUT /deployments/trial/expiry", e.in(time.Minute))
	assert.Empty(t, e.after(23*time.Hour))
	e.deployer.Refused("approval_required", "POST /deployments/trial/operations", devtest.ApplyOf(destroy))
	assert.Equal(t, []string{"plan trial", "apply trial"}, e.after(time.Hour))
	assert.False(t, e.exists("trial"))
}

func TestAnUnattendedExpiryAcknowledgesNoOtherFinding(t *testing.T) {
	e := newEstate(t)
	e.setGates("free", object{"approvals": 0, "unattended_expiry": true})
	e.connect("free")
	e.deployer.Must("PUT /deployments/network/expiry", e.in(3*day))
	assert.Equal(t, []string{"plan network"}, e.after(3*day))
	assert.Empty(t, e.after(time.Hour))
	assert.Equal(t, "needs an approver to acknowledge its findings", e.latest("network").WaitingFor)
}

func TestWhoeverSetsOrShortensTheDateCannotApproveTheDestroy(t *testing.T) {
	e := newEstate(t)
	e.setGates("live", object{"approvals": 1, "unattended_expiry": true})
	e.create("shop", "live", e.in(100*day))
	e.ship("shop")
	e.grant("approver", "deployer", "live")
	e.approver.Must("PUT /deployments/shop/expiry", e.in(time.Hour))
	e.deployer.Must("PUT /deployments/shop/expiry", e.in(2*time.Hour))
	assert.Equal(t, []string{"plan shop"}, e.after(3*day))
	waiting := e.underReview("shop")
	assert.Equal(t, "needs 1 approval", e.latest("shop").WaitingFor)
	assert.Equal(t, []string{"approver", "deployer"}, authors(waiting))
	e.second.Approve(waiting)
	assert.Equal(t, []string{"apply shop"}, e.settle())
}

func TestAFailedDestroyNotifiesAndKeepsTheDeployment(t *testing.T) {
	e := newEstate(t)
	e.setGates("free", object{"approvals": 0, "unattended_expiry": true})
	e.create("trial", "free", e.in(3*day))
	e.ship("trial")
	e.failing["trial"] = true
	require.Equal(t, []string{"plan trial", "apply trial"}, e.after(3*day))
	assert.Contains(t, e.notifications(), "trial has expired, and was not destroyed")
	assert.Empty(t, e.after(2*day))
	assert.Empty(t, e.notifications())
	assert.True(t, e.exists("trial"))

	e.failing["trial"] = false
	e.apply(e.run("trial", aDestroy))
	e.Pass(time.Hour)
	assert.False(t, e.exists("trial"))
}

func TestAnEnvironmentGivesADefaultAndALongestLife(t *testing.T) {
	e := newEstate(t)
	e.create("older", "free", nil)
	e.setGates("free", object{"approvals": 0, "default_life_hours": 48, "longest_life_hours": 240})
	e.update("older", object{"description": "An edit gives it no date."})
	assert.True(t, e.get("older").ExpiresAt.IsZero())

	assert.WithinDuration(t, e.Clock.Now().Add(2*day), e.create("trial", "free", nil).ExpiresAt, time.Second)
	e.deployer.Refused("invalid_input", "PUT /deployments/trial/expiry", e.in(-time.Hour))
	e.Pass(day)
	e.deployer.Must("PUT /deployments/trial/expiry", e.in(9*day))
	e.deployer.Refused("admin_required", "PUT /deployments/trial/expiry", e.in(10*day))
	e.deployer.Refused("admin_required", "DELETE /deployments/trial/expiry", nil)
	e.As("viewer").Refused("forbidden", "PUT /deployments/trial/expiry", e.in(day))

	e.deployer.Must("POST /deployments/trial/clone", object{"name": "copy", "environment": "live"})
	assert.True(t, e.get("copy").ExpiresAt.IsZero())
	e.admin.Must("DELETE /deployments/trial/expiry", nil)
	assert.Len(t, e.evidence("trial", "deployment.loosened"), 1)
}

func TestADateThatIsSetAgainIsWarnedOfAgain(t *testing.T) {
	e := newEstate(t)
	date := e.in(2 * day)
	e.create("trial", "free", date)
	require.Len(t, e.notifications(), 1)
	e.deployer.Must("DELETE /deployments/trial/expiry", nil)
	e.Pass(day)
	e.deployer.Must("PUT /deployments/trial/expiry", date)
	assert.Len(t, e.notifications(), 1)
}

func TestAnApprovalOfAnExpiryDoesNotOutliveItsDate(t *testing.T) {
	e := newEstate(t)
	e.create("shop", "live", e.in(day))
	e.ship("shop")
	e.setGates("live", object{"approvals": 2})
	require.Equal(t, []string{"plan shop"}, e.after(day))
	e.approver.Approve(e.underReview("shop"))

	e.deployer.Must("DELETE /deployments/shop/expiry", nil)
	e.deployer.Must("PUT /deployments/shop/expiry", e.in(day))
	require.Equal(t, []string{"plan shop"}, e.after(day))
	assert.Empty(t, e.underReview("shop").Review.Votes)
}

func TestMovingTheDateLeavesAPersonsOwnDestroyUnderReview(t *testing.T) {
	e := newEstate(t)
	e.create("shop", "live", e.in(day))
	e.ship("shop")
	require.Equal(t, []string{"plan shop"}, e.after(day))
	destroy := e.run("shop", aDestroy)
	e.deployer.Must("DELETE /deployments/shop/expiry", nil)
	assert.Equal(t, destroy.Number, e.get("shop").UnderReview)
}

func TestWhoeverCommitsADateToASyncedFileCannotApproveTheDestroy(t *testing.T) {
	e := newEstate(t)
	shop := e.create("shop", "live", nil)
	e.ship("shop")
	commit := e.repo.Commit(map[string]string{"plangate.yaml": "deployments: {}"})
	shop.Definition.ExpiresAt = e.Clock.Now().Add(day)
	e.admin.Must("POST /deployments/sync", object{
		"deployment": deployment.New{Name: "shop", Definition: shop.Definition}, "revision": e.get("shop").Revision.Number,
		"commit": object{"repository": object{"url": e.repo.Dir}, "id": commit, "paths": []string{"plangate.yaml"}},
	})
	require.Equal(t, []string{"plan shop"}, e.after(day))
	assert.Equal(t, []string{"admin", "deployer"}, authors(e.underReview("shop")))
}

func TestAMoveGetsNobodyPastALongestLife(t *testing.T) {
	e := newEstate(t)
	moveTo := func(environment string, life time.Duration) object {
		fields := e.in(life)
		fields["environment"] = environment
		return fields
	}
	e.setGates("live", object{"approvals": 1, "longest_life_hours": 240})
	e.create("shop", "free", nil)
	e.grant("approver", "admin", "free")
	e.grant("approver", "deployer", "live")
	devtest.Refusal(t, "admin_required", e.tryUpdate(e.approver, "shop", moveTo("live", 11*day)))

	e.setGates("free", object{"approvals": 1, "longest_life_hours": 240})
	e.create("trial", "free", nil)
	e.Pass(9 * day)
	devtest.Refusal(t, "admin_required", e.tryUpdate(e.deployer, "trial", moveTo("live", 10*day)))
	require.NoError(t, e.tryUpdate(e.deployer, "shop", moveTo("live", 10*day)), "its life there starts now")
}
