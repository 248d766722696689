package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func TestAReviewSaysWhyEachIsAnAuthorAndAnAdminLiftsOne(t *testing.T) {
	t.Parallel()
	w := deployed(t, nil)
	w.As("admin").Must("POST /grants", devtest.Object{
		"principal": "user:approver", "role": "admin", "scope": devtest.Object{"kind": "tenant"},
	})
	planned := w.PlayPlan("app", devtest.Creating("a"))
	assert.NotContains(t, signIn(w, "admin").get(planPage).body, "Lift…", "nobody lifts their own")
	v := signIn(w, "approver")
	page := v.get(planPage)
	assert.Contains(t, textOf(page.body), `admin Added and approved module "app" 1.0.0`)
	lifted := v.submit(planPage+"/lift?what=authorship&user=user:admin", "f.reason", "We are two")
	assert.Contains(t, textOf(lifted.body), "Lifted by approver: We are two")
	assert.Equal(t, 1, w.As("admin").Approve(planned).Review.Counted)
}

func TestAnActThatLeavesTooFewApproversAsksFirst(t *testing.T) {
	t.Parallel()
	w := deployed(t, nil)
	v := signIn(w, "admin")
	w.As("admin").Must("PUT /environments/test", devtest.Object{"gates": devtest.Object{"approvals": 2}})
	stopped := v.post("/ui/settings/users/approver/disable")
	require.Equal(t, http.StatusConflict, stopped.status, textOf(stopped.body))
	assert.Regexp(t, "too few approvers.*submit again", textOf(stopped.body))
	assert.Equal(t, http.StatusOK, v.post("/ui/settings/users/approver/disable", "anyway", "true").status)
	w.As("approver").Refused("user_disabled", "GET /me", nil)
}

func TestAViolationMarksItsDeploymentUntilAnApproverHasReviewedIt(t *testing.T) {
	t.Parallel()
	w := deployed(t, nil)
	plan := devtest.Creating("a")
	w.As("deployer").Start("app", devtest.ApplyOf(w.As("approver").Approve(w.PlayPlan("app", plan))))
	r := w.NextRunner().Claimed()
	require.True(t, r.Submit(plan))
	r.Finish(protocol.Result{Outcome: protocol.Succeeded, Landed: []byte(
		`{"findings": [{"guardrail": "open-ingress", "level": "block", "address": "a.b", "message": "Port 22."}]}`)})
	v, applied := signIn(w, "approver"), appPage+"/operations/2"
	assert.Contains(t, v.get(applied).body, "Port 22.")
	for _, page := range []string{"/ui/deployments", "/ui/approvals", appPage} {
		assert.Regexp(t, "(?i)violation", textOf(v.get(page).body), page)
	}
	assert.Contains(t, v.submit(applied+"/violation-review", "f.comment", "It is closed again").body, "It is closed again")
	assert.NotRegexp(t, "(?i)violation", textOf(v.get("/ui/deployments").body))
}
