package estate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// stages creates "app-test" and "app-prod", each with a variable file of its own, and applies their first commit.
func (e *estate) stages(fields object) {
	e.T.Helper()
	e.create("app-test", "free", object{"source": e.source("test.tfvars"), "variables": object{"a": "small"}})
	later := object{"source": e.source("prod.tfvars"), "variables": object{"a": "large"}, "promote_from": "app-test"}
	e.create("app-prod", "live", later)
	e.ship("app-test", "app-prod")
	e.update("app-prod", fields)
}

// change commits a change to the code that both stages share.
func (e *estate) change(comment string) string {
	return e.repo.Commit(map[string]string{"layer/main.tf": layer + "# " + comment + "\n"})
}

func (e *estate) versions() (commits []string) {
	e.T.Helper()
	chains := devtest.Answer[store.Page[promotion.Chain]](e.admin, "GET /promotions", nil).Items
	require.Len(e.T, chains, 1)
	for _, stage := range chains[0].Stages {
		commits = append(commits, stage.Version.Commit)
	}
	return commits
}

func atCommit(ref string) operation.Request {
	return operation.Request{Kind: protocol.Plan, Commit: ref}
}

func TestAPromotionTakesWhatWasAppliedAndKeepsItsOwnInputs(t *testing.T) {
	e := newEstate(t)
	first := e.repo.Git("rev-parse", "HEAD")
	e.stages(nil)
	tested := e.change("second")
	e.ship("app-test")
	e.change("third, which has been applied nowhere")
	assert.Equal(t, []string{tested, first}, e.versions())
	assert.Equal(t, first, e.run("app-prod", aPlan).Commit, "a plan does not move it")

	planned := e.run("app-prod", aPromotion)
	assert.Equal(t, tested, planned.Commit)
	assert.Equal(t, "The same 1 change as in app-test.", planned.Plan.Comparison.Sentence)
	e.apply(planned)
	assert.Equal(t, []string{tested, tested}, e.versions())
	assert.JSONEq(t, `"large"`, string(e.states["app-prod"].Variables["a"]))
}

func TestOnlyBreakGlassAppliesWhatTheEarlierDeploymentHasNot(t *testing.T) {
	e := newEstate(t)
	e.stages(nil)
	untested := e.change("second")
	e.failing["app-test"] = true
	require.Equal(t, operation.Failed, e.apply(e.run("app-test", aPlan)).Status)

	planned := e.approver.Approve(e.run("app-prod", atCommit(untested)))
	refusal := e.deployer.Refused("not_promoted", "POST /deployments/app-prod/operations", devtest.ApplyOf(planned))
	assert.Contains(t, refusal.Detail, "app-test, which has not applied commit "+untested[:12])
	assert.Equal(t, operation.Stopped, e.run("app-prod", operation.Request{Kind: protocol.Apply, Fresh: true}).Status)

	e.grant("deployer", "break-glass", "live")
	emergency := devtest.ApplyOf(e.run("app-prod", aPlan))
	emergency.BreakGlass = "The site is down."
	assert.Equal(t, operation.Applied, e.run("app-prod", emergency).Status)
}

func TestNothingIsPromotedFromADeploymentThatHasNotBeenApplied(t *testing.T) {
	e := newEstate(t)
	e.create("app-test", "free", nil)
	e.create("app-prod", "free", object{"promote_from": "app-test"})
	e.deployer.Refused("nothing_to_promote", "POST /deployments/app-test/operations", aPromotion)
	e.deployer.Refused("nothing_to_promote", "POST /deployments/app-prod/operations", aPromotion)
	planned := e.run("app-prod", aPlan)
	e.deployer.Refused("not_promoted", "POST /deployments/app-prod/operations", devtest.ApplyOf(planned))
	e.ship("app-test")
	assert.Equal(t, operation.Applied, e.apply(planned).Status)
}

func TestACommitThatDoesNotAffectTheEarlierDeploymentCountsAsAppliedThere(t *testing.T) {
	e := newEstate(t)
	e.stages(nil)
	own := e.repo.Commit(map[string]string{"layer/prod.tfvars": "b = 1\n"})
	planned := e.run("app-prod", aPlan)
	assert.Equal(t, own, planned.Commit)
	assert.Equal(t, operation.Applied, e.apply(planned).Status)

	e.change("second")
	e.ship("app-test")
	own = e.repo.Commit(map[string]string{"layer/prod.tfvars": "b = 2\n"})
	planned = e.run("app-prod", aPromotion)
	assert.Equal(t, own, planned.Commit)
	assert.Equal(t, operation.Applied, e.apply(planned).Status)
}

func TestOnlyAnAdminLoosensPromotion(t *testing.T) {
	e := newEstate(t)
	e.stages(nil)
	e.create("mine", "free", nil)
	for _, from := range []string{"", "mine"} {
		devtest.Refusal(t, "admin_required", e.tryUpdate(e.deployer, "app-prod", object{"promote_from": from}))
	}
	devtest.Refusal(t, "invalid_input", e.tryUpdate(e.admin, "app-test", object{"promote_from": "app-prod"}))
	e.apply(e.run("app-test", aDestroy))
	e.deployer.Refused("in_use", "DELETE /deployments/app-test", nil)

	require.NoError(t, e.tryUpdate(e.admin, "app-prod", object{"promote_from": ""}))
	assert.Equal(t, []string{`{"promote_from":{"after":"","before":"app-test"}}`},
		e.evidence("app-prod", "deployment.loosened"))
}

func TestARollbackPlansAnEarlierCommitOfTheBranch(t *testing.T) {
	e := newEstate(t)
	first := e.repo.Git("rev-parse", "HEAD")
	e.repo.Git("tag", "v1")
	e.create("app", "live", nil)
	e.ship("app")
	second := e.change("second")
	e.ship("app")
	e.repo.Git("switch", "--create", "unreviewed")
	e.change("third")
	e.repo.Git("switch", "main")
	e.deployer.Refused("not_on_branch", "POST /deployments/app/operations", atCommit("unreviewed"))
	e.deployer.Refused("unknown_ref", "POST /deployments/app/operations", atCommit("v9"))

	e.grant("second-approver", "deployer", "live")
	planned := e.second.Start("app", atCommit("v1"))
	e.play(e.NextRunner().Claimed())
	planned = e.second.Reread(planned)
	assert.Equal(t, first, planned.Commit)
	assert.Equal(t, []string{"second-approver"}, authors(planned))
	e.apply(planned)
	e.Pass(day)
	assert.Empty(t, e.settle(), "nothing undoes it by itself")
	assert.Equal(t, second, e.run("app", aPlan).Commit)
}

func TestAPromotionCanFollowTheEarlierApplyByItself(t *testing.T) {
	e := newEstate(t)
	first := e.repo.Git("rev-parse", "HEAD")
	e.stages(object{"auto_promote": true})
	e.run("app-prod", aPlan)
	tested := e.change("second")
	e.grant("second-approver", "deployer", "free")
	require.NoError(t, e.tryUpdate(e.second, "app-test", variables(object{"a": "medium"})))
	e.ship("app-test")
	assert.Equal(t, []string{"plan app-prod"}, e.settle())
	assert.Equal(t, operation.Waiting, e.latest("app-prod").Status)
	waiting := e.underReview("app-prod")
	assert.Equal(t, []string{"deployer", "second-approver"}, authors(waiting))
	e.approver.Approve(waiting)
	assert.Equal(t, []string{"apply app-prod"}, e.settle())
	assert.Equal(t, []string{tested, tested}, e.versions())

	e.apply(e.run("app-prod", atCommit(first)))
	e.set("app-test", object{"a": "tiny"})
	assert.Empty(t, e.settle(), "a rollback stands until there is another version")
}

func TestResourcesArePromotedByModuleVersion(t *testing.T) {
	e := newEstate(t)
	library := e.admin.Publish("note", map[string]string{"main.tf": `variable "text" {}`})
	for _, version := range []string{"1.1.0", "1.2.0"} {
		e.admin.Release("note", version, library.Commit(map[string]string{"version.tf": "# " + version}))
	}
	resource := func(version, text string) object {
		return object{"name": "first", "module": "note", "version": version, "inputs": object{"text": text}}
	}
	later := devtest.Definition("live")
	later["promote_from"] = "app-test"
	e.deployer.Deploy("app-test", devtest.Definition("free"), resource("1.0.0", "small"))
	e.deployer.Deploy("app-prod", later, resource("1.0.0", "large"))
	e.ship("app-test", "app-prod")

	e.deployer.Must("PUT /deployments/app-prod/resources/first", resource("1.2.0", "larger"))
	planned := e.approver.Approve(e.run("app-prod", aPlan))
	refusal := e.deployer.Refused("not_promoted", "POST /deployments/app-prod/operations", devtest.ApplyOf(planned))
	assert.Contains(t, refusal.Detail, "has not applied note 1.2.0")

	e.deployer.Must("PUT /deployments/app-test/resources/first", resource("1.1.0", "small"))
	e.ship("app-test")
	assert.Equal(t, operation.Applied, e.apply(e.run("app-prod", aPromotion)).Status)
	promoted := e.get("app-prod").Resources[0]
	assert.Equal(t, "1.1.0", promoted.Version)
	assert.JSONEq(t, `"larger"`, string(promoted.Inputs["text"]))
}
