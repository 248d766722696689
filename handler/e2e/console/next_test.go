package console_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

var actionButton = regexp.MustCompile(
	`>(Approve|Release the plan|Apply this plan|Apply when every gate is open|Break glass…|Plan again)</(?:button|a)>`)

// offered returns the labels of the buttons on a page that would move its operation on.
func offered(page answer) (labels []string) {
	for _, button := range actionButton.FindAllStringSubmatch(page.body, -1) {
		labels = append(labels, button[1])
	}
	return labels
}

func grantRole(w *devtest.World, identity, role string) {
	w.As("admin").Must("POST /grants", devtest.Object{
		"principal": "user:" + identity, "role": role, "scope": devtest.Object{"kind": "tenant"},
	})
}

func TestNothingIsOfferedForAPlanWhoseModuleVersionHasBeenRevoked(t *testing.T) {
	t.Parallel()
	w := deployed(t, nil)
	grantRole(w, "deployer", "break-glass")
	w.PlayPlan("app", devtest.Creating("x"))
	deployer, approver := signIn(w, "deployer"), signIn(w, "approver")
	assert.Equal(t, []string{"Apply when every gate is open", "Break glass…"}, offered(deployer.get(planPage)))
	assert.Equal(t, []string{"Approve"}, offered(approver.get(planPage)))

	w.As("admin").Must("POST /modules/app/versions/1.0.0/revoke", devtest.Object{"reason": "It opens port 22"})
	for _, person := range []visitor{deployer, approver} {
		page := person.get(planPage)
		assert.Empty(t, offered(page))
		assert.Contains(t, textOf(page.body), "1.0.0 is revoked")
	}
	assert.Regexp(t, "Plan #1 cannot be applied now .*1.0.0 is revoked", textOf(deployer.get(appPage).body))
}

// connected returns a world in which the deployment "connected" has an approved plan that uses the connection "cloud".
func connected(t *testing.T) (w *devtest.World, page string) {
	t.Helper()
	w = deployed(t, nil)
	w.As("admin").Must("POST /connections", devtest.Object{
		"name": "cloud", "kind": "env", "usable_by": []string{"user:deployer"},
		"secrets": devtest.Object{"CLOUD_TOKEN": "a long secret"},
	})
	definition := devtest.Definition("test")
	definition["connections"] = devtest.Object{"main": devtest.Object{"connection": "cloud"}}
	w.As("deployer").Deploy("connected", definition, devtest.Resource("app", "app", nil))
	return w, "/ui" + devtest.At(w.As("approver").Approve(w.PlayPlan("connected", devtest.Creating("x"))))
}

func TestNoApplyIsOfferedWhileAConnectionIsDisabled(t *testing.T) {
	t.Parallel()
	w, page := connected(t)
	deployer, admin := signIn(w, "deployer"), signIn(w, "admin")
	assert.Equal(t, []string{"Apply this plan"}, offered(deployer.get(page)))

	admin.submit("/ui/settings/connections/cloud/edit", "f.disabled", "true")
	held := deployer.get(page)
	assert.Empty(t, offered(held))
	assert.Regexp(t, `"cloud" (is|has been) disabled`, textOf(held.body))

	admin.submit("/ui/settings/connections/cloud/edit", "f.disabled", "false")
	assert.Equal(t, []string{"Apply this plan"}, offered(deployer.get(page)))
}

func TestADeployerWhoMayNotUseAConnectionIsToldWhyTheyCannotApply(t *testing.T) {
	t.Parallel()
	w, page := connected(t)
	grantRole(w, "viewer", "deployer")
	shown := signIn(w, "viewer").get(page)
	assert.Empty(t, offered(shown))
	assert.Regexp(t, `You cannot apply this plan.*"cloud"`, textOf(shown.body))
}

func TestAnAuthorWhoIsAnApproverIsToldWhyTheyCannotReleaseOrApprove(t *testing.T) {
	t.Parallel()
	w := deployed(t, nil)
	grantRole(w, "deployer", "approver")
	signIn(w, "admin").submit("/ui/settings/environments/test/edit", "f.gates.plan_gate", "true")
	author, approver := signIn(w, "deployer"), signIn(w, "approver")
	w.As("deployer").Start("app", operation.Request{Kind: protocol.Plan})
	page := author.get(planPage)
	assert.Empty(t, offered(page))
	assert.Regexp(t, "You cannot release this plan.*author", textOf(page.body))
	assert.Equal(t, []string{"Release the plan"}, offered(approver.get(planPage)))

	approver.post(planPage + "/release")
	w.NextRunner().Claimed().Submit(devtest.Creating("x"))
	page = author.get(planPage)
	assert.Equal(t, []string{"Apply when every gate is open"}, offered(page))
	assert.Regexp(t, "You cannot approve this plan.*author.*Reject", textOf(page.body))
}

func TestBreakingGlassIsNotOfferedDuringAFreeze(t *testing.T) {
	t.Parallel()
	w := deployed(t, nil)
	grantRole(w, "deployer", "break-glass")
	w.PlayPlan("app", devtest.Creating("x"))
	w.As("admin").Must("PUT /tenant/freeze", devtest.Object{"reason": "Year end"})
	assert.Equal(t, []string{"Apply when every gate is open"}, offered(signIn(w, "deployer").get(planPage)))
}
