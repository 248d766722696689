package estate

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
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
	assert.NotContains(t, e.deployer.Refused("in_use", "DELETE /deployments/app-test", nil).Detail, "app-prod")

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

// withSource changes one field of a stage's source.
func (e *estate) withSource(variableFile, field string, value any) object {
	source := e.source(variableFile)
	source[field] = value
	return object{"source": source}
}

func (e *estate) requireUnpromoted(planned operation.Detail) {
	e.T.Helper()
	require.True(e.T, planned.HeldBy(gate.CodeNotPromoted), planned.WaitingFor)
}

func (e *estate) prodDiffers() bool {
	e.T.Helper()
	return devtest.Answer[store.Page[promotion.Chain]](e.admin, "GET /promotions", nil).Items[0].Stages[1].Differs
}

func TestOnlyAnAdminOfTheLaterEnvironmentPointsEitherStageAtAnotherRootModule(t *testing.T) {
	e := newEstate(t)
	e.repo.Commit(map[string]string{"other/main.tf": layer, "other/test.tfvars": "", "other/prod.tfvars": ""})
	e.stages(nil)
	e.grant("deployer", "admin", "free")
	for name, file := range map[string]string{"app-test": "test.tfvars", "app-prod": "prod.tfvars"} {
		elsewhere := e.withSource(file, "path", "other")
		devtest.Refusal(t, "admin_required", e.tryUpdate(e.deployer, name, elsewhere))
		require.NoError(t, e.tryUpdate(e.admin, name, elsewhere))
		assert.Equal(t, []string{`{"source.path":{"after":"other","before":"layer"}}`},
			e.evidence(name, "deployment.loosened"))
	}
}

func TestACommitIsComparedWithTheFilesThatTheEarlierDeploymentApplied(t *testing.T) {
	e := newEstate(t)
	e.stages(object{"source": e.source("test.tfvars", "prod.tfvars")})
	untested := e.repo.Commit(map[string]string{"layer/test.tfvars": "b = 1\n"})
	e.update("app-test", e.withSource("", "variable_files", []string{}))
	e.requireUnpromoted(e.run("app-prod", atCommit(untested)))
}

func TestAChangeToItsOwnFilesNeedsNoPromotionAfterOneToTheEarlierDeployments(t *testing.T) {
	e := newEstate(t)
	e.stages(nil)
	e.repo.Commit(map[string]string{"layer/test.tfvars": "b = 1\n"})
	e.ship("app-test")
	own := e.repo.Commit(map[string]string{"layer/prod.tfvars": "b = 2\n"})
	planned := e.run("app-prod", aPlan)
	assert.Equal(t, own, planned.Commit)
	assert.Equal(t, operation.Applied, e.apply(planned).Status)
	assert.False(t, e.prodDiffers())

	e.repo.Commit(map[string]string{"layer/prod.tfvars": "b = 3\n"})
	assert.Nil(t, e.run("app-prod", aPlan).Plan.Comparison, "it takes nothing from the earlier deployment")
}

func TestASquashMergeOfTheAppliedCommitIsPromoted(t *testing.T) {
	e := newEstate(t)
	e.repo.Git("branch", "release")
	e.stages(e.withSource("prod.tfvars", "branch", "release"))
	e.change("second")
	e.ship("app-test")
	e.deployer.Refused("not_on_branch", "POST /deployments/app-prod/operations", aPromotion)

	e.repo.Git("switch", "release")
	squashed := e.repo.Commit(map[string]string{"layer/main.tf": layer + "# second\n", "README.md": "Released."})
	planned := e.run("app-prod", aPromotion)
	assert.Equal(t, squashed, planned.Commit)
	assert.Equal(t, operation.Applied, e.apply(planned).Status)
}

func TestACommitThatCountedAsAppliedStaysSoHoweverFarTheEarlierDeploymentMovesOn(t *testing.T) {
	e := newEstate(t)
	e.stages(nil)
	released := e.repo.Commit(map[string]string{"layer/prod.tfvars": "b = 1\n"})
	e.ship("app-prod")
	e.grant("second-approver", "deployer", "free")
	require.NoError(t, e.tryUpdate(e.second, "app-test", variables(object{"a": "medium"})))
	for i := range 6 {
		e.change(fmt.Sprint(i))
		e.ship("app-test")
	}
	planned := e.run("app-prod", aPromotion)
	assert.Contains(t, authors(planned), "second-approver", "an author of the first of the six versions")
	assert.Len(t, planned.Plan.Comparison.Operations, 6)
	e.apply(planned)

	planned = e.run("app-prod", atCommit(released))
	assert.Nil(t, planned.Plan.Comparison, "the earlier deployment has never gone back")
	assert.Equal(t, operation.Applied, e.apply(planned).Status)
}

func TestARollbackStandsAlthoughTheVersionThatItLeavesWasNeverPromoted(t *testing.T) {
	e := newEstate(t)
	first := e.repo.Git("rev-parse", "HEAD")
	e.stages(nil)
	second := e.change("second")
	e.ship("app-test")
	e.apply(e.run("app-prod", atCommit(second)))
	e.update("app-prod", object{"auto_promote": true})
	e.apply(e.run("app-prod", atCommit(first)))
	e.set("app-test", object{"a": "tiny"})
	assert.Empty(t, e.settle())
}

// creating returns a plan that creates some subnets, and one object of each other type.
func (e *estate) creating(subnets int, kinds ...string) json.RawMessage {
	var changes []object
	for i, kind := range append(slices.Repeat([]string{"azurerm_subnet"}, subnets), kinds...) {
		changes = append(changes, object{
			"address": fmt.Sprintf("%s.this[%d]", kind, i), "mode": "managed", "type": kind, "name": "this", "index": i,
			"change": object{"actions": []string{"create"}, "before": nil, "after": object{"name": i}},
		})
	}
	return json.RawMessage(e.marshal(object{
		"format_version": "1.2", "terraform_version": "1.11.5", "planned_values": object{}, "resource_changes": changes,
	}))
}

func TestTheReviewOfAPromotionComparesTheTwoPlans(t *testing.T) {
	e := newEstate(t)
	e.stages(nil)
	e.change("second")
	whole, rest := e.creating(3, "random_pet"), e.creating(1)
	e.deployer.Start("app-test", devtest.ApplyOf(e.PlayPlan("app-test", whole)))
	r := e.NextRunner().Claimed()
	require.True(t, r.Submit(whole))
	r.Finish(protocol.Result{Outcome: protocol.Failed, Error: "the cloud refused the last subnet"})
	e.PlayApply(e.PlayPlan("app-test", rest), rest)

	for want, plan := range map[string]json.RawMessage{
		"The same 4 changes as in app-test.": whole,
		"The same 4 changes as in app-test, and 1 that app-test did not have: adds 1 random_id.": e.creating(3,
			"random_pet", "random_id"),
		"The same 3 changes as in app-test. It lacks 1 change that app-test had.": e.creating(3),
	} {
		planned := e.deployer.Start("app-prod", aPromotion)
		e.NextRunner().Claimed().Submit(plan)
		assert.Equal(t, want, e.deployer.Reread(planned).Plan.Comparison.Sentence)
	}
}

// notes applies a deployment in each of some environments, with one Resource at version 1.0.0 of a module that has
// 1.1.0 too.
func (e *estate) notes(environments ...string) (names []string) {
	e.T.Helper()
	library := e.admin.Publish("note", map[string]string{"main.tf": "# 1.0.0"})
	e.admin.Release("note", "1.1.0", library.Commit(map[string]string{"main.tf": "# 1.1.0"}))
	for i, environment := range environments {
		// The names sort against the order of the chain.
		names = append(names, fmt.Sprint("app-", len(environments)-i))
		e.deployer.Deploy(names[i], devtest.Definition(environment), devtest.Resource("first", "note", nil))
		e.ship(names[i])
	}
	return names
}

// chain has each deployment follow the one before it by itself.
func (e *estate) chain(names []string) {
	e.T.Helper()
	for i, name := range names[1:] {
		e.update(name, object{"promote_from": names[i], "auto_promote": true})
	}
}

func TestAResourceThatOnlyTheLaterDeploymentHasHoldsUpNoPromotion(t *testing.T) {
	e := newEstate(t)
	names := e.notes("free", "live")
	e.admin.Publish("backup", map[string]string{"main.tf": "# Only for production."})
	e.deployer.Must("POST /deployments/app-1/resources", devtest.Resource("backup", "backup", nil))
	e.ship("app-1")
	e.chain(names)
	assert.False(t, e.prodDiffers())

	e.deployer.Must("PUT /deployments/app-2/resources/first",
		object{"name": "first", "module": "note", "version": "1.1.0"})
	e.ship("app-2")
	assert.True(t, e.prodDiffers())
	assert.Equal(t, []string{"plan app-1"}, e.settle())
	assert.Equal(t, operation.Applied, e.apply(e.underReview("app-1")).Status)

	e.admin.Publish("untested", map[string]string{"main.tf": "# Applied nowhere."})
	e.deployer.Must("POST /deployments/app-1/resources", devtest.Resource("untested", "untested", nil))
	e.requireUnpromoted(e.run("app-1", aPlan))
}

func TestAPromotionThatNeedsANewInputSaysHowToGiveIt(t *testing.T) {
	e := newEstate(t)
	library := e.admin.Publish("note", map[string]string{"main.tf": "# No inputs."})
	e.admin.Release("note", "2.0.0", library.Commit(map[string]string{"main.tf": `variable "size" {}`}))
	e.deployer.Deploy("app-prod", devtest.Definition("live"),
		object{"name": "first", "module": "note", "version": "1.0.0"})
	e.deployer.Deploy("app-test", devtest.Definition("free"),
		object{"name": "first", "module": "note", "version": "2.0.0", "inputs": object{"size": 1}})
	e.ship("app-test")
	e.update("app-prod", object{"promote_from": "app-test"})
	refusal := e.deployer.Refused("invalid_input", "POST /deployments/app-prod/operations", aPromotion)
	assert.Regexp(t, `(?s)has applied note 2\.0\.0.*new version and inputs together.*first\.inputs\.size`, refusal.Detail)
}

func TestAFleetUpgradeGoesThroughAChainInItsOrder(t *testing.T) {
	e := newEstate(t)
	names := e.notes("free", "free", "live")
	e.chain(names)
	e.deployer.Must("POST /upgrades", object{"name": "next", "modules": object{"note": "1.1.0"}})
	for range names {
		e.play(e.NextRunner().Claimed())
	}
	next := func() upgrade.Upgrade { return devtest.Answer[upgrade.Upgrade](e.deployer, "GET /upgrades/next", nil) }
	group := next().Groups[0]
	e.approver.Must("POST /upgrades/next/groups/"+group.ID+"/approvals", object{"fingerprint": group.Fingerprint})
	through := func(environments ...string) object {
		return object{"groups": []string{group.ID}, "environments": environments}
	}
	for _, wrong := range []object{through("live", "free"), through("live")} {
		refusal := e.deployer.Refused("not_promoted", "POST /upgrades/next/rollout", wrong)
		assert.Contains(t, refusal.Detail, "would halt at app-1")
	}

	e.deployer.Must("POST /upgrades/next/rollout", through("free", "live"))
	runs := e.settle()
	e.Pass(2 * time.Minute)
	assert.Equal(t, []string{"apply app-3", "apply app-2", "apply app-1"}, append(runs, e.settle()...))
	assert.Equal(t, upgrade.Done, next().Status)
}
