package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
)

// assertNoApplyIsOffered checks every command that gives advice about the approved plan shop #1.
func assertNoApplyIsOffered(t *testing.T, w *devtest.World, reason string) {
	t.Helper()
	deployer := shellOf(t, w, "deployer")
	for line, code := range map[string]int{
		"review shop": 0, "operation follow shop 1": 0, "apply shop": 1, "apply shop 1": 1, "apply shop 1 --wait": 1,
	} {
		got := deployer.exits(code, line)
		assert.Contains(t, got.out+got.err, reason, line)
		assert.NotRegexp(t, `plangate apply shop|--wait|Apply shop`, got.out+got.err, line)
	}
}

func TestNoApplyIsSuggestedAfterAModuleVersionIsRevoked(t *testing.T) {
	w := newShop(t)
	w.As("approver").Approve(w.PlayPlan("shop", devtest.Creating("a")))
	require.Equal(t, "apply shop 1", shellOf(t, w, "deployer").run("review shop").next(t))

	shellOf(t, w, "admin").run(`module version revoke note 1.0.0 --reason "It leaks"`)
	assertNoApplyIsOffered(t, w, "note 1.0.0 is revoked")
}

func TestNoApplyIsSuggestedWhileAConnectionIsDisabled(t *testing.T) {
	w := newShop(t)
	admin, deployer := shellOf(t, w, "admin"), shellOf(t, w, "deployer")
	admin.piping("a-long-secret").run("connection create dns --kind env --secret DNS_TOKEN --usable-by everyone")
	admin.run("deployment update shop --link main=dns")
	w.As("approver").Approve(w.PlayPlan("shop", devtest.Creating("a")))

	admin.run("connection update dns --disabled")
	assertNoApplyIsOffered(t, w, "disabled")
	check := deployer.run("review shop").next(t)

	admin.run("connection update dns --disabled=false")
	assert.Equal(t, "apply shop 1", deployer.run(check).next(t))
}

func TestTheSuggestionFollowsAPlanFromApprovalThroughAFreezeToItsWaitingApply(t *testing.T) {
	w := newShop(t)
	deployer, approver := shellOf(t, w, "deployer"), shellOf(t, w, "approver")
	w.PlayPlan("shop", devtest.Creating("a"))
	assert.Contains(t, deployer.exits(3, "apply shop 1").err, "Next: an approver runs: plangate approve shop 1\n")
	assert.Contains(t, deployer.run("review shop").err, "You cannot do that yourself.")
	assert.NotContains(t, approver.run("review shop").err, "You cannot")

	assert.Contains(t, approver.run("approve shop 1 --yes").err,
		"Next: someone who may apply the plan runs: plangate apply shop 1\nYou cannot do that yourself.")
	shellOf(t, w, "admin").run("environment freeze test --reason Audit")
	waiting := deployer.run("review shop").next(t)
	require.Equal(t, "apply shop 1 --wait", waiting)
	assert.Equal(t, "operation follow shop 2", deployer.run(waiting+" --detach").next(t))
	assert.Equal(t, "operation follow shop 2", deployer.run("review shop").next(t))
}
