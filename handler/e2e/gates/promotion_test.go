package gates

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

var (
	aPromotion = operation.Request{Kind: protocol.Plan, Promote: true}
	thirdParty = vcs.Account{ID: "4713", Login: "third"}
)

// newPromotedScene returns a repoScene in which "app" is promoted from "earlier", and both are applied. Pushes only
// validate "earlier", which has no variable file.
func newPromotedScene(t *testing.T) repoScene {
	t.Helper()
	s := newRepoScene(t, gitHub, trusting)
	earlier := with(s.definition("live", "validate"), "variables", object{"size": "small"})
	source, _ := earlier["source"].(object)
	source["variable_files"] = []string{}
	s.deployer.Deploy("earlier", earlier)
	s.applyEarlier()
	s.deployer.Must("PUT /deployments/app", with(s.definition("live", "apply"), "promote_from", "earlier"))
	s.PlayApply(s.PlayPlan("app", creation), creation)
	return s
}

func (s repoScene) applyEarlier() {
	s.T.Helper()
	require.Equal(s.T, operation.Applied, s.PlayApply(s.PlayPlan("earlier", creation), creation).Status)
}

// pushShared pushes a change to the code of both deployments, and plays the validation of "earlier".
func (s repoScene) pushShared(by vcs.Account, text string) string {
	s.T.Helper()
	commit := s.push(by, rootModule(text))
	s.NextRunner().Claimed().Finish(success)
	return commit
}

func (s repoScene) planApp(request operation.Request) operation.Detail {
	s.T.Helper()
	planned := s.deployer.Start("app", request)
	s.play(creation)
	return s.deployer.Reread(planned)
}

// pushers returns the git accounts that are authors of a plan in a way that no admin can lift.
func pushers(planned operation.Detail) (ids []string) {
	for _, author := range planned.Authorship {
		if !author.Indirect && author.ID != "deployer" {
			ids = append(ids, author.ID)
		}
	}
	return ids
}

func TestAPushWaitsForItsPromotionAndItsPusherIsThenAnAuthor(t *testing.T) {
	s := newPromotedScene(t)
	before := s.app()
	commit := s.pushShared(pusher, "second")
	assert.Equal(t, before.Summary, s.app().Summary)
	assert.NotContains(t, s.status(commit), "plangate/app")

	s.applyEarlier()
	planned := s.planApp(aPromotion)
	assert.Equal(t, commit, planned.Commit)
	assert.Equal(t, []string{"git:github.com/4711"}, pushers(planned))
	s.PlayApply(planned, creation)
	assert.Equal(t, "success plangate/app: The apply #4 succeeded.", s.status(commit))

	own := s.push(colleague, map[string]string{"infra/live.tfvars": "size = \"huge\"\n"})
	planned = s.validateAndPlan()
	assert.Equal(t, []string{"git:github.com/4712"}, pushers(planned))
	assert.True(t, s.play(creation), "a change to its own file goes through its pipeline")
	assert.Equal(t, own, s.app().Version.Commit)
}

func TestALateDeliveryNamesTheUnknownPusherOfAPromotedDeployment(t *testing.T) {
	s := newPromotedScene(t)
	s.git.Commit(rootModule("second"))
	late := s.pushDelivery(pusher)
	s.pushShared(colleague, "third")
	require.Equal(t, "done", s.deliver(late))
	s.applyEarlier()
	assert.ElementsMatch(t, []string{"git:github.com/4711", "git:github.com/4712"}, pushers(s.planApp(aPromotion)))
}

func TestAPromotionOfAPushThatNobodyHasReportedHasAnUnknownPusher(t *testing.T) {
	s := newPromotedScene(t)
	commit := s.git.Commit(rootModule("second"))
	late := s.pushDelivery(pusher)
	s.applyEarlier()
	planned := s.planApp(aPromotion)
	assert.Equal(t, []string{"git:github.com/unknown/" + commit}, pushers(planned))
	require.Equal(t, "done", s.deliver(late))
	assert.Equal(t, []string{"git:github.com/4711"}, pushers(s.deployer.Reread(planned)))
}

func TestAPusherStaysRememberedUntilTheirOwnCommitIsTaken(t *testing.T) {
	s := newPromotedScene(t)
	second := s.git.Commit(rootModule("second"))
	late := s.pushDelivery(pusher)
	s.applyEarlier()
	s.pushShared(colleague, "third")
	require.Equal(t, "done", s.deliver(late))
	planned := s.planApp(aPromotion)
	require.Equal(t, second, planned.Commit)
	s.PlayApply(planned, creation)

	s.applyEarlier()
	assert.Contains(t, pushers(s.planApp(aPromotion)), "git:github.com/4712")
}

func TestOnlyANewPushThatChangesItsFilesEndsARollback(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 0})
	first := s.git.Git("rev-parse", "HEAD")
	s.push(pusher, rootModule("second"))
	s.validateAndPlan()
	require.True(t, s.play(creation))
	s.git.Commit(rootModule("third"))
	late := s.pushDelivery(colleague)
	s.PlayApply(s.PlayPlan("app", creation), creation)
	s.PlayApply(s.planApp(operation.Request{Kind: protocol.Plan, Commit: first}), creation)

	operations := s.app().Operations
	require.Equal(t, "done", s.deliver(late))
	s.push(pusher, map[string]string{"README.md": "Words."})
	require.Equal(t, operations, s.app().Operations)

	fixed := s.push(thirdParty, rootModule("fixed"))
	planned := s.validateAndPlan()
	assert.Equal(t, fixed, planned.Commit)
	assert.ElementsMatch(t, []string{"git:github.com/4712", "git:github.com/4713"}, pushers(planned))
}

func TestAPullRequestIsPlannedForAPromotedDeploymentOnlyIfItChangesItsFiles(t *testing.T) {
	s := newPromotedScene(t)
	s.pushShared(colleague, "second")
	operations := s.app().Operations
	words := s.pushToPull(pusher, map[string]string{"README.md": "Words."})
	assert.Contains(t, s.host.statuses(words),
		"success plangate/app: This commit changes nothing that the deployment uses.")
	require.Equal(t, operations, s.app().Operations)

	commit := s.pushToPull(pusher, map[string]string{"infra/live.tfvars": "size = \"huge\"\n"})
	require.False(t, s.NextRunner().Claimed().Submit(devtest.Creating("b")))
	assert.Contains(t, s.host.statuses(commit), "success plangate/app: The plan #3 succeeded.")
}
