package gates

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/registry"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func moduleCall(source, version string) map[string]string {
	return map[string]string{"infra/call.tf": fmt.Sprintf("module \"m\" {\n  source = %q\n  %s\n}\n", source, version)}
}

// authors returns the ids of a plan's authors, except the committer, who is the deployer.
func authors(op operation.Detail) []string {
	return slices.DeleteFunc(mapSlice(op.Review.Authors, func(a evidence.Actor) string { return a.ID }),
		func(id string) bool { return id == devtest.Committer })
}

func TestOnlyAPushThatChangesWhatTheRootModuleUsesStartsAnything(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	s.push(pusher, map[string]string{"README.md": "Words."})
	s.commitToPull(rootModule("elsewhere"))
	require.Equal(t, "done", s.deliver(s.host.push(s.webhook.Secret, pusher, "refs/heads/change")))
	assert.Equal(t, []int{0, 1}, []int{s.app().Operations, s.app().Revision.Number})

	commit := s.push(pusher, map[string]string{"infra/live.tfvars": "size = \"small\"\n"})
	assert.Equal(t, commit, s.op(1).Commit)
}

func TestValidationGetsNoCredentialsAndAPipelineMayStopThere(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 0})
	s.withCloud("validate")
	commit := s.push(pusher, rootModule("second"))
	r := s.NextRunner().Claimed()
	assert.Equal(t, protocol.Validate, r.Job.Kind)
	assert.Empty(t, r.Credentials.Env)
	r.Finish(success)
	assert.Equal(t, "success plangate/app: The validation #1 succeeded.", s.status(commit))

	s.withCloud("plan")
	commit = s.push(pusher, rootModule("third"))
	s.NextRunner().Claimed().Finish(success)
	r = s.NextRunner().Claimed()
	assert.Equal(t, cloudSecret, r.Credentials.Env["CLOUD_TOKEN"])
	r.Submit(creation)
	assert.Equal(t, "success plangate/app: The plan #3 succeeded.", s.status(commit))
	s.PlayApply(s.op(3), creation)
	assert.Equal(t, "success plangate/app: The apply #4 succeeded.", s.status(commit))
}

const cloudSecret = "hunter2-hunter2-hunter2"

// withCloud gives "app" a connection that holds cloudSecret, and sets the last stage of its pipeline.
func (s repoScene) withCloud(until string) {
	s.T.Helper()
	if s.admin.Try("GET /connections/cloud", nil, nil) != nil {
		s.admin.Must("POST /connections", object{
			"name":      "cloud",
			"kind":      "env",
			"secrets":   object{"CLOUD_TOKEN": cloudSecret},
			"usable_by": []string{"user:deployer"},
		})
	}
	s.deployer.Must("PUT /deployments/app",
		with(s.definition("live", until), "connections", object{"cloud": object{"connection": "cloud"}}))
}

func TestAnUnlinkedPusherHoldsUpApprovalUntilLinked(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	s.push(pusher, rootModule("second"))
	planned := s.approver.Approve(s.validateAndPlan())
	assert.Contains(t, s.latest().WaitingFor,
		"needs an admin to link the pusher pusher on github.com (git:github.com/4711) to a user who has signed in")

	s.approver.Refused("forbidden", "POST /git-accounts", object{"account": s.host.pusher, "user": "user:viewer"})
	s.linkPusher("approver")
	assert.Equal(t, "needs 1 approval", s.latest().WaitingFor, "the approver turns out to be the author")
	s.second.Approve(planned)
	assert.True(t, s.play(creation))
}

func TestEveryPusherIsAnAuthorInWhateverOrderTheirPushesAreHeardOf(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	s.git.Commit(rootModule("second"))
	late := s.pushDelivery(pusher)
	head := s.push(colleague, rootModule("third"))
	require.Equal(t, "done", s.deliver(late))
	planned := s.validateAndPlan()
	assert.Equal(t, head, planned.Commit)
	assert.ElementsMatch(t, []string{"deployer", "git:github.com/4711", "git:github.com/4712"}, authors(planned))
}

func TestWhoeverPlansACommitThatNoWebhookCoversIsItsAuthor(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	s.admin.Must("PUT /webhooks/pushes", object{"repository": s.host.organization + "/another"})
	commit := s.git.Commit(rootModule("second"))
	assert.Equal(t, commit, s.admin.Start("app", aPlan).Commit)
	s.play(creation)
	assert.ElementsMatch(t, []string{"admin", "deployer"}, authors(s.op(1)))
}

func TestANewerCommitSupersedesWhatWaits(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	s.linkPusher("viewer")
	older := s.push(pusher, rootModule("second"))
	planned := s.validateAndPlan()
	s.setGates(object{"approvals": 1, "plan_gate": true})
	newer := s.push(pusher, rootModule("third"))
	assert.Contains(t, s.status(older), "failure plangate/app: The apply #3 is stopped.")
	s.approver.Refused("plan_superseded", "POST "+approvalsPath(planned), nil)

	s.NextRunner().Claimed().Finish(success)
	assert.Equal(t, "pending plangate/app: The plan #5 waits: needs an approver to release the plan.", s.status(newer))
	s.push(pusher, rootModule("fourth"))
	assert.Equal(t, operation.Stopped, s.op(5).Status)
	assert.Empty(t, s.app().Gated)
}

func TestAPlanThatWaitsForTheLockMeetsAGatePutUpMeanwhile(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	s.deployer.Start("app", aPlan)
	running := s.NextRunner().Claimed()
	s.push(pusher, rootModule("second"))
	s.NextRunner().Claimed().Finish(success)
	assert.Equal(t, "needs the deployment's lock, which #1 holds", s.op(3).WaitingFor)

	s.setGates(object{"approvals": 1, "plan_gate": true})
	running.Submit(creation)
	assert.Equal(t, []int{3}, s.app().Gated)
	assert.Zero(t, s.app().UnderReview, "the plan of the older commit")
	s.setGates(object{"approvals": 1})
	s.Pass(time.Minute)
	assert.Empty(t, s.app().Gated)
	assert.Equal(t, operation.Queued, s.op(3).Status)
}

func TestACommitWithAFaultIsValidatedAndNotPlanned(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 0})
	commit := s.push(pusher, moduleCall("./missing", ""))
	s.NextRunner().Claimed().Finish(success)
	validation := s.latest()
	require.Equal(t, operation.Failed, validation.Status)
	assert.Contains(t,
		mapSlice(validation.Findings, func(f protocol.Finding) string { return fmt.Sprint(f.File, ":", f.Line) }),
		"infra/call.tf:1")
	assert.Contains(t, s.status(commit), "failure")
	assert.Contains(t, s.deployer.Refused("source_refused", operations, aPlan).Detail, "infra/call.tf:1")
}

func TestAnEnvironmentMayAllowOnlyTheLibraryAndARevokedVersionBlocks(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 0, "library_modules_only": true})
	s.admin.Publish("note", map[string]string{"main.tf": noteModule})
	commit := s.push(pusher, moduleCall("example/network/azurerm", `version = "1.0.0"`))
	s.NextRunner().Claimed().Finish(success)
	assert.Contains(t, s.status(commit), "live allows only modules of the library")

	s.push(pusher, moduleCall(registry.Host(s.URL)+"/library/note/any", `version = "1.0.0"`))
	s.NextRunner().Claimed().Finish(success)
	r := s.NextRunner().Claimed()
	supplied, err := r.Module(t.Context(),
		protocol.ModuleRequest{Source: registry.Address(s.URL, "note"), Constraint: "1.0.0"})
	require.NoError(t, err)
	assert.Equal(t, "note", supplied.Module.Library)
	r.Submit(creation)
	r = s.NextRunner().Claimed()
	s.admin.Must("POST /modules/note/versions/1.0.0/revoke", object{"reason": "unsafe"})
	assert.False(t, r.Submit(creation))
	s.deployer.Refused("version_not_approved", operations, aPlan)
}

func TestADirectoryOfALibraryVersionMayFetchNothingThatTheVersionDoesNot(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 0, "library_modules_only": true})
	from := func(source, version string) string { return moduleCall(source, version)["infra/call.tf"] }
	s.admin.Publish("note", map[string]string{
		"main.tf": noteModule, "plain/main.tf": from("../", ""),
		"loose/main.tf":  from("example/naming/azurerm", `version = "~> 0.3"`),
		"pinned/main.tf": from("example/naming/azurerm", `version = "0.3.0"`),
	})
	address := registry.Address(s.URL, "note") + "//"
	for dir, why := range map[string]string{
		"loose": "loose/main.tf:1 calls example/naming/azurerm", "pinned": "calls example/naming/azurerm",
	} {
		s.git.Commit(moduleCall(address+dir, `version = "1.0.0"`))
		assert.Contains(t, s.deployer.Refused("part_not_approved", operations, aPlan).Detail, why)
	}
	s.git.Commit(moduleCall(address+"plain", `version = "1.0.0"`))
	assert.Equal(t, operation.Planned, s.PlayPlan("app", creation).Status)

	site := s.admin.Publish("site", map[string]string{"main.tf": noteModule})
	s.admin.Must("POST /modules/site/versions", object{
		"version": "1.1.0", "ref": site.Commit(map[string]string{"call.tf": from(address+"loose", `version = "1.0.0"`)}),
	})
	assert.Contains(t, s.admin.Refused("version_blocked", "POST /modules/site/versions/1.1.0/approve", nil).Detail,
		`call.tf:1: The approval of module "note" 1.0.0 does not cover its directory "loose"`)
}

func TestAStateKeyIsAdoptedByOneDeploymentOnly(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 0})
	adopting := with(s.definition("live", "plan"), "state", object{"key": "legacy/network.tfstate"})
	s.admin.Deploy("first", adopting)
	s.admin.Refused("state_key_taken", "POST /deployments", with(adopting, "name", "second"))
}

func TestACloneOfARepositoryDeploymentTakesItsOwnVariableFiles(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 0})
	s.git.Commit(map[string]string{"infra/spare.tfvars": "size = \"small\"\n"})
	s.deployer.Must("POST /deployments/app/clone", object{"name": "spare", "variable_files": []string{"spare.tfvars"}})
	s.deployer.Start("spare", aPlan)
	assert.Equal(t, []string{"spare.tfvars"}, s.NextRunner().Claimed().Job.Source.VariableFiles)

	s.deployer.Deploy("plain", devtest.Definition("live"))
	refusal := s.deployer.Refused("invalid_input", "POST /deployments/plain/clone",
		object{"name": "other", "variable_files": []string{"spare.tfvars"}})
	assert.Equal(t, "variable_files", refusal.Fields[0].Name)
}

func TestAResourceGetsTheTagsOnTopOfItsModulesDefaults(t *testing.T) {
	s := newScene(t, object{"approvals": 0})
	s.deployer.Start("app", aPlan)
	var tags map[string]string
	require.NoError(t, json.Unmarshal(s.NextRunner().Claimed().Job.Root.Calls[0].Inputs["tags"], &tags))
	assert.True(t, strings.HasPrefix(tags["IaC Source"], "/"), "the module's local repository")
	delete(tags, "IaC Source")
	assert.Equal(t, map[string]string{
		"tier": "default", "environment": "live", "owner": "platform", "project": "tests", "IaC Technology": "OpenTofu",
	}, tags)
}

func TestAPipelineThatIsCutShortLeavesNoCommitPending(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	older := s.push(pusher, rootModule("second"))
	validating := s.NextRunner().Claimed()
	newer := s.push(pusher, rootModule("third"))
	validating.Finish(success)
	assert.Contains(t, s.status(older), "failure plangate/app: The pipeline ended after #1")

	s.NextRunner().Claimed().Finish(success)
	planning := s.NextRunner().Claimed()
	s.deployer.Must("PUT /deployments/app", with(s.definition("live", "apply"), "owner", "network"))
	planning.Submit(creation)
	assert.Contains(t, s.status(newer), "failure plangate/app: The pipeline ended after #3")
}
