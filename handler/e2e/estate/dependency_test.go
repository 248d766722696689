package estate

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// connect creates "network" with the outputs a and b, and "app", which uses the first. It applies only "network".
func (e *estate) connect(environment string) {
	e.T.Helper()
	e.create("network", "free", variables(object{"a": "10.0.0.0/24", "b": "other"}))
	e.create("app", environment, variables(object{"a": outputOf("network", "a")}))
	e.update("network", sharedWith("app"))
	e.ship("network")
}

// set changes a deployment's variables, and applies it.
func (e *estate) set(name string, values object) {
	e.T.Helper()
	e.update(name, variables(values))
	e.ship(name)
}

func (e *estate) dependencies(name string) dependency.Overview {
	e.T.Helper()
	return devtest.Answer[dependency.Overview](e.admin, "GET /deployments/"+name+"/dependencies", nil)
}

func TestAPlanPinsTheValueOfAnotherDeploymentsOutput(t *testing.T) {
	e := newEstate(t)
	e.create("network", "free", variables(object{"a": object{"subnets": []any{"front", 12345678901234567}}}))
	e.create("app", "free", variables(object{"a": []any{outputOf("network", "a.subnets[1]"), "own"}}))
	e.deployer.Refused("output_not_shared", "POST /deployments/app/operations", aPlan)
	e.update("network", sharedWith("app"))
	assert.Equal(t, 1, e.get("network").Revision.Number, "sharing makes no revision")
	e.deployer.Refused("output_missing", "POST /deployments/app/operations", aPlan)

	e.ship("network")
	planned := e.run("app", aPlan)
	require.Len(t, planned.Pins.Outputs, 1)
	assert.Equal(t, "network/a.subnets[1] = 12345678901234567, from network #2", planned.Pins.Outputs[0].Origin())
	assert.Equal(t, "pending", e.dependencies("app").Uses[0].Status)
	e.apply(planned)
	assert.JSONEq(t, `[12345678901234567, "own"]`, string(e.states["app"].Variables["a"]))
	assert.Equal(t, "applied", e.dependencies("app").Uses[0].Status)
	assert.Equal(t, []dependency.Dependent{{Deployment: "app", Environment: "free", Outputs: []string{"a.subnets[1]"}}},
		e.dependencies("network").UsedBy)
}

func TestAValueThatLooksLikeAReferenceStaysAValue(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	value := object{"$output": "b", "text": "${file(\"/etc/passwd\")}"}
	e.set("network", object{"a": value})
	e.ship("app")
	assert.JSONEq(t, e.marshal(value), string(e.states["app"].Variables["a"]))
}

func TestSharingBindsToADeploymentAndNotToItsName(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.deployer.Must("DELETE /deployments/app", nil)
	e.create("app", "free", variables(object{"a": outputOf("network", "a")}))
	e.update("network", object{"description": "An edit that keeps the name in the list."})
	refusal := e.deployer.Refused("output_not_shared", "POST /deployments/app/operations", aPlan)
	assert.Contains(t, refusal.Detail, "an earlier deployment of that name")

	e.update("network", sharedWith())
	e.update("network", sharedWith("app"))
	planned := e.run("app", aPlan)
	devtest.Refusal(t, "admin_required", e.tryUpdate(e.deployer, "network", sharedWith()))
	require.NoError(t, e.tryUpdate(e.admin, "network", sharedWith()))
	e.deployer.Refused("output_not_shared", "POST /deployments/app/operations", devtest.ApplyOf(planned))
}

func TestDeploymentsCannotUseEachOthersOutputs(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.create("cache", "free", variables(object{"a": outputOf("app", "a")}))
	err := e.tryUpdate(e.deployer, "network", variables(object{"b": outputOf("cache", "a")}))
	assert.Regexp(t, `network → cache → app|app → network → cache|cache → app → network`,
		devtest.Refusal(t, "dependency_cycle", err).Detail)
	devtest.Refusal(t, "invalid_input", e.tryUpdate(e.deployer, "app", variables(object{"a": outputOf("app", "b")})))
	devtest.Refusal(t, "invalid_input", e.tryUpdate(e.deployer, "app", variables(object{"a": outputOf("nowhere", "b")})))
}

func TestAnOutputThatHasBecomeSecretIsRefusedAtTheNextPlan(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.ship("app")
	e.secret["network"] = true
	e.set("network", object{"a": "a-value-nobody-may-see"})
	assert.Empty(t, e.settle())
	failed := e.latest("app")
	assert.Equal(t, operation.Failed, failed.Status)
	assert.Contains(t, failed.Message, "Plangate passes on no secret")
	e.deployer.Refused("output_secret", "POST /deployments/app/operations", aPlan)
	assert.Equal(t, "unusable", e.dependencies("app").Uses[0].Status)

	assert.Equal(t, operation.Applied, e.apply(e.run("app", aDestroy)).Status, "a destroy keeps the applied value")
}

func TestAnOutputThatHoldsASecretsTextIsRefused(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.update("network", object{
		"variables":        object{"a": object{"host": "db", "url": "https://me:a-long-password@db"}},
		"secret_variables": object{"b": "a-long-password"},
	})
	e.ship("network")
	e.update("app", variables(object{"a": outputOf("network", "a.host")}))
	e.deployer.Refused("output_secret", "POST /deployments/app/operations", aPlan)
}

func TestANewValueClosesTheReviewOfTheOldOneAndBringsItsAuthors(t *testing.T) {
	e := newEstate(t)
	e.connect("live")
	e.ship("app")
	e.update("app", variables(object{"a": outputOf("network", "a"), "b": "an edit"}))
	old := e.approver.Approve(e.run("app", aPlan))

	e.set("network", object{"a": "10.0.0.0/24", "b": "changed, and unused"})
	assert.Empty(t, e.settle())
	assert.Equal(t, old.Number, e.get("app").UnderReview)

	e.grant("second-approver", "deployer", "free")
	require.NoError(t, e.tryUpdate(e.second, "network", variables(object{"a": "10.1.0.0/24"})))
	e.ship("network")
	e.deployer.Refused("plan_closed", "POST /deployments/app/operations", devtest.ApplyOf(old))
	assert.Equal(t, operation.Superseded, e.deployer.Reread(old).Review.Standing)
	assert.Equal(t, []string{"plan app"}, e.settle(), "nobody has asked for the apply of the edit")
	planned := e.latest("app")
	assert.True(t, planned.Origin.Upstream)
	assert.Empty(t, planned.Review.Votes)
	assert.Equal(t, []string{"deployer", "second-approver"}, authors(planned))
	e.second.Refused("own_change", "POST "+devtest.At(planned, "approvals"), nil)
}

func TestASecondChangeReplacesTheApplyThatWaitsWithTheFirst(t *testing.T) {
	e := newEstate(t)
	e.connect("live")
	e.ship("app")
	for _, value := range []string{"10.1.0.0/24", "10.2.0.0/24"} {
		e.set("network", object{"a": value})
		assert.Equal(t, []string{"plan app"}, e.settle())
		assert.Equal(t, operation.Waiting, e.latest("app").Status)
	}
	assert.Equal(t, operation.Stopped, e.operation("app", 4).Status)
	e.approver.Approve(e.underReview("app"))
	assert.Equal(t, []string{"apply app"}, e.settle())
	assert.JSONEq(t, `"10.2.0.0/24"`, string(e.states["app"].Variables["a"]))
}

func TestAnOldValueIsNotAppliedEvenBeforeTheChangeHasSpread(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.deployer.Start("app", devtest.ApplyOf(e.run("app", aPlan)))
	claimed := e.NextRunner().Claimed()
	e.DropFollowUps.Store(true)
	e.set("network", object{"a": "10.1.0.0/24"})
	e.play(claimed)
	assert.NotContains(t, e.states, "app")
	assert.Contains(t, e.latest("app").Message, "network/a has changed since the plan was made")
}

func TestTheUpstreamReviewSaysWhoIsAffected(t *testing.T) {
	e := newEstate(t)
	e.connect("live")
	e.create("cache", "free", variables(object{"a": outputOf("network", "a"), "b": outputOf("network", "b")}))
	e.update("network", sharedWith("app", "cache"))

	e.update("network", variables(object{"a": "10.1.0.0/24"}))
	assert.ElementsMatch(t, []string{
		"advise: This plan changes `a`, which 2 deployments use (1 in free, 1 in live): app, cache.",
		"review: This plan removes `b`, which 1 deployment uses (1 in free): cache.",
	}, findings(e.deployer, e.run("network", aPlan), "dependents"))

	assert.Contains(t, e.deployer.Refused("in_use", "DELETE /deployments/network?abandon=true", nil).Detail, "app, cache")
	destroy := e.run("network", aDestroy)
	assert.Equal(t, []string{
		"review: This plan destroys a deployment whose outputs 2 deployments use (1 in free, 1 in live): app, cache.",
	}, findings(e.deployer, destroy, "dependents"))
	e.deployer.Refused("approval_required", "POST /deployments/network/operations", devtest.ApplyOf(destroy))
}

// diamond applies "top", then "left" and "right", which use it, and then "bottom", which uses all three.
func (e *estate) diamond() {
	e.T.Helper()
	e.create("top", "free", variables(object{"a": 1}))
	e.create("left", "free", variables(object{"a": outputOf("top", "a")}))
	e.create("right", "free", variables(object{"a": outputOf("top", "a")}))
	e.create("bottom", "free",
		variables(object{"a": []any{outputOf("top", "a"), outputOf("left", "a"), outputOf("right", "a")}}))
	e.update("top", sharedWith("bottom", "left", "right"))
	e.update("left", sharedWith("bottom"))
	e.update("right", sharedWith("bottom"))
	e.ship("top", "left", "right", "bottom")
	require.Empty(e.T, e.settle())
}

func TestADiamondsLastMemberIsPlannedOnceAndLast(t *testing.T) {
	e := newEstate(t)
	e.diamond()
	e.set("top", object{"a": 2})
	assert.Equal(t, []string{"left", "right"}, e.dependencies("bottom").WaitsFor)
	runs := e.settle()
	require.Len(t, runs, 6)
	assert.ElementsMatch(t, []string{"plan left", "plan right", "apply left", "apply right"}, runs[:4])
	assert.Equal(t, []string{"plan bottom", "apply bottom"}, runs[4:])
	assert.JSONEq(t, `[2, 2, 2]`, string(e.states["bottom"].Variables["a"]))
}

func TestAChangeStopsAtAFailureAndGoesOnOnceThatIsMended(t *testing.T) {
	e := newEstate(t)
	e.diamond()
	e.failing["left"] = true
	e.set("top", object{"a": 2})
	assert.NotContains(t, e.settle(), "plan bottom")
	e.Pass(time.Hour)
	assert.Empty(t, e.settle())
	assert.Equal(t, []string{"left"}, e.dependencies("bottom").WaitsFor)

	e.failing["left"] = false
	e.ship("left")
	assert.Equal(t, []string{"plan bottom", "apply bottom"}, e.settle())
}

func TestAChangeSpreadsThoughEveryInstanceDiesAfterItsAnswer(t *testing.T) {
	e := newEstate(t)
	e.diamond()
	e.DropFollowUps.Store(true)
	e.set("top", object{"a": 2})
	var runs []string
	for range 10 {
		e.Pass(2 * time.Minute)
		runs = append(runs, e.settle()...)
	}
	require.Len(t, runs, 6)
	assert.JSONEq(t, `[2, 2, 2]`, string(e.states["bottom"].Variables["a"]))
}

// fanOut applies "network", and creates deployments that use it.
func (e *estate) fanOut(count int) (apps []string) {
	e.T.Helper()
	e.create("network", "free", variables(object{"a": 1}))
	for i := range count {
		apps = append(apps, fmt.Sprint("app-", i))
		e.create(apps[i], "free", variables(object{"a": outputOf("network", "a")}))
	}
	e.update("network", sharedWith(apps...))
	e.ship("network")
	return apps
}

func TestAChangeStartsTenPlansAMinute(t *testing.T) {
	e := newEstate(t)
	apps := e.fanOut(12)
	for _, name := range apps {
		e.run(name, aPlan)
	}
	e.set("network", object{"a": 2})
	assert.Len(t, e.settle(), 10)
	assert.Zero(t, e.get("app-11").UnderReview, "its review closes at once")
	e.Pass(59 * time.Second)
	assert.Empty(t, e.settle())
	e.Pass(61 * time.Second)
	assert.ElementsMatch(t, []string{"plan app-10", "plan app-11"}, e.settle())
}

func TestAMissingOutputsRefusalSaysWhyItIsMissing(t *testing.T) {
	e := newEstate(t)
	e.create("network", "free", variables(object{"a": 1, "id": 2}))
	e.create("app", "free", variables(object{"a": outputOf("network", "b")}))
	e.update("network", sharedWith("app"))
	why := func() string {
		return e.deployer.Refused("output_missing", "POST /deployments/app/operations", aPlan).Detail
	}
	assert.Contains(t, why(), "network has not been applied")
	e.ship("network")
	assert.Contains(t, why(), "has left only these outputs: a, id")
	e.apply(e.run("network", aDestroy))
	assert.Contains(t, why(), "network has been destroyed")
}

func TestAVariablesReferenceIsNeverTakenForData(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	devtest.Refusal(t, "invalid_input", e.tryUpdate(e.deployer, "app", variables(object{"a": outputOf("network", "")})))

	e.repo.Commit(map[string]string{"layer/main.tf": `variable "a" { type = list(any) }`})
	e.create("typed", "free", variables(object{"a": `[{"$output": "a", "deployment": "network"}]`}))
	e.update("network", sharedWith("app", "typed"))
	e.ship("typed")
	assert.JSONEq(t, `["10.0.0.0/24"]`, string(e.states["typed"].Variables["a"]))
}

func TestACopyFollowsAResourceThatHasBeenRenamed(t *testing.T) {
	e := newEstate(t)
	e.admin.Publish("note", map[string]string{"main.tf": `output "id" { value = 1 }`})
	e.deployer.Deploy("network", devtest.Definition("free"), devtest.Resource("vnet", "note", nil))
	e.create("app", "free", variables(object{"a": outputOf("network", "vnet.id")}))
	e.update("network", sharedWith("app"))
	e.deployer.Must("PUT /deployments/network/resources/vnet", devtest.Resource("hub", "note", nil))
	e.deployer.Must("POST /deployments/network/resources", devtest.Resource("vnet", "note", nil))

	e.deployer.Must("POST /deployments/app/clone", object{"name": "copy"})
	assert.Equal(t, "hub.id", e.dependencies("copy").Uses[0].Output)

	for output, advice := range map[string]string{"hub": "RESOURCE.OUTPUT", "hub.id[": "not an output or a part of one"} {
		err := e.tryUpdate(e.deployer, "app", variables(object{"a": outputOf("network", output)}))
		assert.ErrorContains(t, err, advice)
	}
}

func TestARestoredReferenceMeansTheResourceThatItMeant(t *testing.T) {
	e := newEstate(t)
	e.admin.Publish("note", map[string]string{
		"variables.tf": `variable "in" { default = 1 }`, "outputs.tf": `output "id" { value = 1 }`,
	})
	e.deployer.Deploy("network", devtest.Definition("free"), devtest.Resource("vnet", "note", nil))
	e.deployer.Deploy("app", devtest.Definition("free"),
		devtest.Resource("db", "note", object{"in": outputOf("network", "vnet.id")}))
	e.deployer.Must("PUT /deployments/app/resources/db", devtest.Resource("db", "note", nil))
	e.deployer.Must("PUT /deployments/network/resources/vnet", devtest.Resource("hub", "note", nil))

	e.deployer.Must("POST /deployments/app/revisions/1/restore", nil)
	assert.Equal(t, e.get("app").Revision.Digest,
		devtest.Answer[deployment.Snapshot](e.admin, "GET /deployments/app/revisions/1", nil).Revision.Digest)
}

func TestWritingAReferenceAnewHidesNoUpstreamAuthor(t *testing.T) {
	e := newEstate(t)
	e.connect("live")
	e.ship("app")
	e.grant("second-approver", "deployer", "free")
	require.NoError(t, e.tryUpdate(e.second, "network", variables(object{"a": []any{"10.1.0.0/24"}})))
	e.ship("network")
	e.settle()
	e.update("app", variables(object{"a": outputOf("network", "a[0]")}))
	assert.Contains(t, authors(e.run("app", aPlan)), "second-approver")
}

func TestWhoeverBuildsANamesakeOfAnUpstreamIsAnAuthorDownstream(t *testing.T) {
	e := newEstate(t)
	e.connect("live")
	e.ship("app")
	e.apply(e.run("network", aDestroy))
	e.deployer.Must("DELETE /deployments/network", nil)
	e.grant("second-approver", "deployer", "free")
	definition := devtest.Definition("free")
	maps.Copy(definition, object{"source": e.source(), "variables": object{"a": 2}, "share_outputs_with": []any{"app"}})
	e.second.Deploy("network", definition)
	e.ship("network")

	e.deployer.Refused("output_missing", "POST /deployments/app/operations", aPlan)
	e.update("app", object{"description": "Any edit binds the reference to the new deployment."})
	assert.Contains(t, authors(e.run("app", aPlan)), "second-approver")
}

func TestTakingAwayThePartOfAnOutputThatIsInUseNeedsReview(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.set("network", object{"a": object{"db": 1, "none": nil, "other": 1}})
	e.update("app", variables(object{"a": outputOf("network", "a.db"), "b": outputOf("network", "a.none")}))
	findingsAbout := func(fields object) []string {
		e.update("network", fields)
		return findings(e.deployer, e.run("network", aPlan), "dependents")
	}

	assert.Empty(t, findingsAbout(variables(object{"a": object{"db": 1, "none": nil, "other": 2}})))
	assert.Equal(t, []string{"review: This plan removes a part of `a`, which 1 deployment uses (1 in free): app."},
		findingsAbout(variables(object{"a": object{"none": nil}})))
	assert.Equal(t, []string{"review: This plan puts a secret in `a`, which 1 deployment uses (1 in free): app."},
		findingsAbout(object{
			"variables":        object{"a": object{"db": 1, "none": nil, "other": "a-long-password"}},
			"secret_variables": object{"b": "a-long-password"},
		}))
}

func TestAChangeReplacesNoDestroyThatIsBeingPlanned(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.ship("app")
	destroy := e.deployer.Start("app", aDestroy)
	claimed := e.NextRunner().Claimed()
	e.set("network", object{"a": 2})
	e.play(claimed)
	assert.Empty(t, e.settle())
	assert.Equal(t, destroy.Number, e.get("app").UnderReview)

	e.apply(e.underReview("app"))
	assert.Empty(t, e.after(2*time.Hour), "nor does it build again what has been destroyed")
}

func TestAChangeGoesOnOnceADestroyHasBeenGivenUp(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.ship("app")
	e.run("app", aDestroy)
	e.set("network", object{"a": 2})
	assert.Empty(t, e.after(day))
	assert.Equal(t, []string{"plan app", "apply app"}, append(e.after(7*day), e.after(time.Hour)...))
}

func TestADeploymentThatABackupHasMissedIsNoDependent(t *testing.T) {
	e := newEstate(t)
	network := deployment.Record{Tenant: "dev", Readers: []deployment.Link{{Name: "app", ID: store.NewID()}}}
	dependents, err := e.Service.Deployments.Records.Dependents(t.Context(), network)
	require.NoError(t, err)
	assert.Empty(t, dependents)
}

func TestTwoChangesLeaveOnePlanAtThePlanGate(t *testing.T) {
	e := newEstate(t)
	e.connect("live")
	e.ship("app")
	e.setGates("live", object{"approvals": 1, "plan_gate": true})
	e.set("network", object{"a": 2})
	e.set("network", object{"a": 3})
	assert.Len(t, e.get("app").Gated, 1)
}

func TestAChangeReachesAValueThatIsAppliedButWasNotInTheLatestPlan(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.ship("app")
	e.update("app", variables(object{"a": "tried without it"}))
	e.run("app", aPlan)
	e.update("app", variables(object{"a": outputOf("network", "a")}))
	e.set("network", object{"a": 2})
	assert.Equal(t, []string{"plan app"}, e.settle())
}

func TestAChangeAppliesNothingThatHasFailedItsValidation(t *testing.T) {
	e := newEstate(t)
	e.connect("free")
	e.ship("app")
	e.deployer.Start("app", operation.Request{Kind: protocol.Validate})
	e.NextRunner().Claimed().Finish(protocol.Result{Outcome: protocol.Failed, Untouched: true, Error: "not formatted"})
	e.set("network", object{"a": 2})
	assert.Equal(t, []string{"plan app"}, e.settle())
}

func TestDestroyedDeploymentsUseUpNoneOfAChangesPlans(t *testing.T) {
	e := newEstate(t)
	apps := e.fanOut(11)
	e.ship("app-10")
	for _, name := range apps[:10] {
		e.apply(e.run(name, aDestroy))
		e.run(name, aPlan)
	}
	e.set("network", object{"a": 2})
	assert.Equal(t, []string{"plan app-10", "apply app-10"}, e.settle())
	assert.Zero(t, e.get("app-0").UnderReview, "the plan to build it again had the old value")
}
