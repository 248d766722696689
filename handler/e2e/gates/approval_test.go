package gates

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

func approvalsPath(op operation.Detail) string { return devtest.At(op, "approvals") }

func TestEveryoneWhoEditedSinceTheLastSuccessfulApplyIsAnAuthor(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	s.edit(s.admin, "by the admin")
	s.edit(s.deployer, "by the deployer")
	planned := s.PlayPlan("app", creation)
	s.admin.Refused("own_change", "POST "+approvalsPath(planned), nil)

	s.deployer.Start("app", devtest.ApplyOf(s.approver.Approve(planned)))
	r := s.NextRunner().Claimed()
	require.True(t, r.Submit(creation))
	r.Finish(failure("it broke"))
	s.admin.Refused("own_change", "POST "+approvalsPath(s.PlayPlan("app", creation)), nil)

	s.approveAndApply()
	s.edit(s.deployer, "later")
	assert.Equal(t, 1, s.admin.Approve(s.PlayPlan("app", creation)).Review.Counted)
}

func TestAnAuthorsVoteCountsOnlyWhileTheEnvironmentSaysSo(t *testing.T) {
	s := newScene(t, object{"approvals": 1, "authors_may_approve": true})
	s.edit(s.admin, "mine")
	planned := s.admin.Approve(s.PlayPlan("app", creation))
	assert.Equal(t, "someone to apply it", planned.WaitingFor)

	s.setGates(object{"approvals": 1})
	assert.Equal(t, "is an author of this change", s.op(1).Review.Votes[0].Discounted)
	s.deployer.Refused("approval_required", operations, devtest.ApplyOf(planned))
}

func TestOnePersonIsOneVoteWhateverTokenTheyUse(t *testing.T) {
	s := newScene(t, object{"approvals": 2})
	planned := s.approver.Approve(s.PlayPlan("app", creation))
	byToken := s.approver
	byToken.Token = secret.New(
		devtest.Answer[struct{ Token string }](s.approver, "POST /tokens", object{"description": "cli"}).Token,
	)
	assert.Equal(t, "needs 1 more approval", byToken.Approve(planned).WaitingFor)
	s.deployer.Refused("approval_required", operations, devtest.ApplyOf(planned))
}

func TestARejectionNeedsACommentAndHoldsUntilItIsWithdrawn(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	planned := s.approver.Approve(s.PlayPlan("app", creation))
	s.second.Refused("invalid_input", "POST "+approvalsPath(planned), object{"decision": "reject", "comment": " "})
	s.second.Must("POST "+approvalsPath(planned), object{"decision": "reject", "comment": "Wrong size."})
	again := s.PlayPlan("app", creation)
	assert.Equal(t, "second-approver rejected it: Wrong size", again.WaitingFor, "planning again shakes off nothing")
	s.deployer.Refused("rejected", operations, devtest.ApplyOf(again))

	s.second.Must("DELETE "+approvalsPath(again), nil)
	s.second.Refused("not_found", "DELETE "+approvalsPath(again), nil)
	s.approver.Must("DELETE "+approvalsPath(again), nil)
	s.deployer.Refused("approval_required", operations, devtest.ApplyOf(again))
	assert.Equal(t, operation.Applied, s.PlayApply(s.approver.Approve(again), creation).Status)
}

func TestEachReviewFindingMustBeAcknowledged(t *testing.T) {
	s := newScene(t, object{"approvals": 0})
	s.addGuardrail("review")
	two := planOf(t, []object{update("one", "a", "b"), update("two", "a", "b")})
	planned := s.PlayPlan("app", two)
	assert.Equal(t, "needs an approver to acknowledge its findings", planned.WaitingFor)
	findings := s.approver.Read(planned).Findings
	refusal := s.approver.Refused("unacknowledged", "POST "+approvalsPath(planned),
		object{"acknowledge": []string{findings[0].ID}})
	require.Len(t, refusal.Fields, 1)
	assert.Contains(t, refusal.Fields[0].Message, findings[1].ID)
	assert.Equal(t, operation.Applied, s.PlayApply(s.approver.Approve(planned), two).Status)
}

func TestOnlyTheNamedGroupMayApproveAndLeavingItEndsAVote(t *testing.T) {
	s := newScene(t, object{"approvals": 1, "approvers": []string{"group:network"}})
	planned := s.PlayPlan("app", creation)
	s.approver.Refused("not_an_approver", "POST "+approvalsPath(planned), nil)

	vote := func(roles []access.Role, groups ...string) error {
		caller, err := s.Service.Access.SignIn(t.Context(),
			access.Identity{Tenant: "dev", Subject: "member", Name: "member", Roles: roles, Groups: groups})
		require.NoError(t, err)
		_, err = s.Service.Approvals.Vote(t.Context(), caller, "app", planned.Number, operation.Ballot{})
		return err
	}
	devtest.Refusal(t, "forbidden", vote([]access.Role{access.Viewer}, "network"))
	require.NoError(t, vote([]access.Role{access.Approver}, "network"))
	assert.Equal(t, 1, s.op(1).Review.Counted)

	devtest.Refusal(t, "not_an_approver", vote([]access.Role{access.Approver}, "storage"))
	assert.Equal(t, 0, s.op(1).Review.Counted)
}

func TestEveryGateIsReadAgainJustBeforeTheGrant(t *testing.T) {
	freeze := object{"reason": "audit"}
	for want, meanwhile := range map[string]func(s scene, revokeRole string){
		"needs 1 approval":      func(s scene, revokeRole string) { s.admin.Must(revokeRole, nil) },
		"needs 1 more approval": func(s scene, _ string) { s.setGates(object{"approvals": 2}) },
		"live is frozen":        func(s scene, _ string) { s.admin.Must("PUT /environments/live/freeze", freeze) },
		"the tenant is frozen":  func(s scene, _ string) { s.admin.Must("PUT /tenant/freeze", freeze) },
		"a guardrail blocks":    func(s scene, _ string) { s.addGuardrail("block") },
		"note 1.0.0 is revoked": func(s scene, _ string) {
			s.admin.Must("POST /modules/note/versions/1.0.0/revoke", object{"reason": "unsafe"})
		},
		"the window opens": func(s scene, _ string) {
			gates, _ := windowFrom(s.T, 1, s.Clock.Now().Add(time.Hour))
			s.setGates(gates)
		},
		"has been edited": func(s scene, _ string) { s.admin.Must("PUT /deployments/app", devtest.Definition("dev")) },
	} {
		t.Run(want, func(t *testing.T) {
			s := newScene(t, object{"approvals": 1})
			revokeRole := s.assignRole("newcomer", "approver")
			apply := s.deployer.Start("app", devtest.ApplyOf(s.As("newcomer").Approve(s.PlayPlan("app", creation))))
			r := s.NextRunner().Claimed()
			meanwhile(s, revokeRole)
			require.False(t, r.Submit(creation))
			assert.Contains(t, s.deployer.Reread(apply).Message, want)
		})
	}
}

func TestLooseningOrMovingToALaxerEnvironmentTakesAnAdminAndLeavesEvidence(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	planned := s.approver.Approve(s.PlayPlan("app", creation))
	s.deployer.Refused("laxer_environment", "PUT /deployments/app", devtest.Definition("dev"))
	s.deployer.Must("PUT /deployments/app", devtest.Definition("prod"))
	s.deployer.Refused("plan_superseded", operations, devtest.ApplyOf(planned))
	assert.Empty(t, s.PlayPlan("app", creation).Review.Votes, "votes stay behind")
	s.admin.Must("PUT /deployments/app", devtest.Definition("dev"))
	moves := s.evidence("/deployments/app/evidence", "deployment.moved")
	require.Len(t, moves, 2)
	assert.JSONEq(t, `{"from": "prod", "to": "dev", "laxer": true}`, moves[1])

	s.deployer.Refused("forbidden", "PUT /environments/live", object{"preset": "dev"})
	s.setGates(object{"approvals": 2})
	assert.Empty(t, s.evidence("/evidence", "environment.loosened"))
	s.setGates(object{"approvals": 1})
	assert.Len(t, s.evidence("/evidence", "environment.loosened"), 1)
}

func TestBreakGlassSkipsApprovalsAndWindowsAndStaysFlagged(t *testing.T) {
	s := newScene(t, object{"approvals": 2})
	gates, _ := windowFrom(t, 2, s.Clock.Now().Add(time.Hour))
	s.setGates(gates)
	request := devtest.ApplyOf(s.PlayPlan("app", creation))
	request.BreakGlass = "The site is down."
	s.admin.Refused("forbidden", operations, request)
	s.assignRole("admin", "break-glass")
	s.admin.Refused("invalid_input", operations, object{"kind": "apply", "plan": 1, "break_glass": " "})
	s.admin.Must("PUT /environments/live/freeze", object{"reason": "audit"})
	s.admin.Refused("frozen", operations, request)
	s.admin.Must("DELETE /environments/live/freeze", nil)

	apply := s.admin.Start("app", request)
	require.True(t, s.play(creation))
	s.Pass(30 * day)
	assert.Equal(t, []int{apply.Number}, s.app().BreakGlass)
	assert.Contains(t, s.admin.Refused("unreviewed_break_glass", "DELETE /deployments/app?abandon=true", nil).Detail, "#2")
	review := "POST " + devtest.At(apply, "break-glass-review")
	s.admin.Refused("own_change", review, object{"comment": "Fine."})
	s.approver.Must(review, object{"comment": "It was needed."})
	assert.Empty(t, s.app().BreakGlass)

	request.Plan = s.PlayPlan("app", creation).Number
	s.admin.Start("app", request)
	s.addGuardrail("block")
	assert.False(t, s.play(creation), "a guardrail that blocks the new plan")
	s.admin.Refused("blocked", operations, request)
}
