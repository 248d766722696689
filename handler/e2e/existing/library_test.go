package existing

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

// unpinned is a typical published module: it has no lock file, uses a version range, and reads a file outside its
// directory.
var unpinned = files{
	"conf/a.yaml": "a", "conf/b.yaml": "b",
	"modules/site/main.tf": call("word", "acme/word/any", "~> 1.0") + `
variable "tags" {
  type    = map(string)
  default = {}
}
variable "name" { default = "unnamed" }
variable "up" { default = "../.." }
resource "random_id" "this" { byte_length = 4 }
resource "terraform_data" "this" { input = var.name }
output "word" { value = module.word.word }
output "found" { value = sort(fileset("${path.module}/${var.up}/conf", "*.yaml")) }
output "given" { value = { name = var.name, tags = var.tags, parts = { "p\"e" = [{ id = "deep" }] } } }
`,
}

func TestAModuleWithoutALockIsResolvedApprovedAndRunAsItWasSeen(t *testing.T) {
	onEitherEngine(t, func(t *testing.T, s *scene) {
		word := moduleWithWord("first")
		word["run.tf"] = "resource \"terraform_data\" \"run\" {\n  provisioner \"local-exec\" { command = \"true\" }\n}\n"
		s.registry.Publish("acme/word/any", "1.0.0", word)
		v := s.publish("site", s.repository(unpinned), "modules/site")
		require.Equal(t, module.Resolved, v.Resolution.Status, v.Resolution.Message)
		assert.Equal(t, s.engine.Registry+"/hashicorp/random", v.Resolution.Providers[0].Source)
		assert.NotEmpty(t, v.Resolution.Providers[0].Hashes)
		assert.Equal(t, "1.0.0", v.Resolution.Modules[0].Version)
		assert.Contains(t, v.Review.RunsCode,
			module.Code{Kind: "provisioner", Name: "local-exec in terraform_data.run", At: "module word, run.tf:2"})
		assert.Contains(t, marshal(t, v.Review.ReadsOutside), "a computed path, at modules/site/main.tf:")

		s.registry.Publish("acme/word/any", "1.1.0", moduleWithWord("second"))
		s.registry.CopyProvider("random", "3.99.0")
		s.deployer.Deploy("app", devtest.Definition("test"),
			devtest.Resource("one", "site", object{"tags": object{"Owner": "alice", "iac-source": "mine"}}),
			devtest.Resource("two", "site", object{"name": object{"$output": `one.given.parts["p\"e"][0].id`}}))
		assert.Equal(t, testenv.Version(t, "random"), s.Ship("app").Resolution.Providers[0].Version)

		one := s.outputs("one")
		assert.Equal(t, []any{"first", []any{"a.yaml", "b.yaml"}}, []any{one["word"], one["found"]})
		tags := marshal(t, one["given"])
		assert.Contains(t, tags, `"Owner":"alice","environment":"test","iac-source":"mine","project":"tests"`)
		assert.NotContains(t, tags, "platform")
		assert.NotContains(t, tags, "IaC Source")
		assert.Contains(t, marshal(t, s.outputs("two")["given"]), `"name":"deep"`)
	})
}

func TestAFailedResolutionSaysWhyAndCanBeTriedAgain(t *testing.T) {
	s := onTofu(t)
	v := s.addVersion("site", "1.0.0", s.repository(unpinned), "modules/site")
	assert.Equal(t, module.ResolutionFailed, v.Resolution.Status)
	refusal := s.admin.Refused("version_blocked", "POST /modules/site/versions/1.0.0/approve", nil)
	assert.Contains(t, refusal.Detail, "The module word could not be installed")

	s.registry.Publish("acme/word/any", "1.0.0", moduleWithWord("first"))
	s.admin.Must("POST /modules/site/versions/1.0.0/resolutions", nil)
	assert.Empty(t, s.awaitResolution("site", "1.0.0").Blockers)
	assert.Empty(t, devtest.Answer[store.Page[deployment.Summary]](s.admin, "GET /deployments", nil).Items)
}

func TestANewerProviderIsApprovedOnceAndTakenSinglyOrByAFleetUpgrade(t *testing.T) {
	s := onTofu(t)
	s.publish("id", s.repository(files{"main.tf": `resource "random_id" "this" { byte_length = 4 }`}), "")
	for _, name := range []string{"app", "other"} {
		s.deployer.Deploy(name, devtest.Definition("test"), devtest.Resource("id", "id", nil))
		s.Ship(name)
	}
	old := testenv.Version(t, "random")
	moved := []string{"random " + old + " → 3.99.0"}
	providerOf := func(op operation.Detail) string { return s.admin.Read(op).Resolution.Providers[0].Version }

	s.registry.CopyProvider("random", "3.99.0")
	s.admin.Must("POST /modules/id/versions/1.0.0/resolutions", nil)
	proposal := s.awaitResolution("id", "1.0.0").Proposal
	assert.Equal(t, moved, proposal.Changes)
	assert.Equal(t, old, providerOf(s.run(anUpgrade, operation.Planned)), "it is not approved yet")
	s.admin.Must(fmt.Sprintf("POST /modules/id/versions/1.0.0/resolutions/%d/approve", proposal.Number), nil)

	edited := devtest.Definition("test")
	edited["description"] = "An edit moves no provider."
	s.deployer.Must("PUT /deployments/app", edited)
	assert.Equal(t, old, providerOf(s.run(aPlan, operation.Planned)))

	revision := s.app().Revision.Number
	single := s.admin.Await(s.admin.Start("app", anUpgrade), operation.Planned)
	assert.Equal(t, moved, single.Resolution.Changes)
	assert.Equal(t, revision, s.app().Revision.Number)
	s.admin.Refused("own_change", "POST "+devtest.At(single, "approvals"), nil)
	s.deployer.Refused("approval_required", "POST /deployments/app/operations", devtest.ApplyOf(single))
	s.approveAndApply(single)
	assert.Equal(t, deployment.StatusApplied, s.app().Status)
	assert.Equal(t, "3.99.0", providerOf(s.run(aPlan, operation.Planned)))

	s.deployer.Must("POST /upgrades", object{"name": "next", "modules": object{"id": "1.0.0"}})
	var members []upgrade.Member
	require.Eventually(t, func() bool {
		members = devtest.Answer[store.Page[upgrade.Member]](s.admin, "GET /upgrades/next/members", nil).Items
		return members[1].Status == upgrade.MemberPlanned
	}, time.Minute, 50*time.Millisecond)
	assert.Equal(t, upgrade.MemberSkipped, members[0].Status)
	fleet := s.admin.Reread(operation.Detail{Operation: operation.Operation{Deployment: "other", Number: members[1].Plan}})
	assert.Equal(t, moved, fleet.Resolution.Changes)
}

func TestARootModuleCallsTheLibraryByARange(t *testing.T) {
	onEitherEngine(t, func(t *testing.T, s *scene) {
		s.registry.Publish("acme/word/any", "1.0.0", moduleWithWord("first"))
		repo := s.repository(unpinned)
		address := s.publish("site", repo, "modules/site").Address
		s.registry.Publish("acme/word/any", "1.1.0", moduleWithWord("second"))
		s.addVersion("site", "1.1.0", repo, "modules/site")
		s.repo.Commit(files{
			"main.tf": call("site", address, "~> 1.0") + output("all", "[module.site.word, module.site.found]"),
		})
		s.deployer.Deploy("app", s.definition(nil, nil))
		planned := s.run(aPlan, operation.Planned)
		s.admin.Must("POST /modules/site/versions/1.1.0/approve", nil)
		s.approveAndApply(planned)
		assert.Equal(t, []any{"first", []any{"a.yaml", "b.yaml"}}, s.outputs("")["all"])
		users := devtest.Answer[store.Page[deployment.ModuleUser]](s.admin, "GET /modules/site/users", nil).Items
		assert.Equal(t, []deployment.ModuleUse{{Version: "1.0.0", Range: "~> 1.0", Applied: true}}, users[0].Uses)

		s.admin.Must("POST /modules/site/versions/1.0.0/revoke", nil)
		assert.Contains(t, s.run(aPlan, operation.Failed).Message, "site 1.0.0 is revoked")
		upgraded := s.run(anUpgrade, operation.Planned)
		assert.Equal(t, []string{"module site: 1.0.0 → 1.1.0", "module site.word: 1.0.0 → 1.1.0"},
			upgraded.Resolution.Changes)

		s.approver.Approve(upgraded)
		s.admin.Must("POST /modules/site/versions/1.1.0/revoke", nil)
		assert.Equal(t, operation.ActionFix, s.deployer.Reread(upgraded).Next.Action)
		refusal := s.deployer.Refused(gate.CodeVersionNotApproved, "POST /deployments/app/operations",
			devtest.ApplyOf(upgraded))
		assert.Contains(t, refusal.Detail, "site 1.1.0 is revoked")
	})
}

func TestARunCanNeitherFetchNorNameAPackageThatItWasNotGiven(t *testing.T) {
	s := onTofu(t, func(o *devtest.Options) { o.Engine = "" })
	s.repo.Commit(moduleWithWord("a"))
	for _, name := range []string{"app", "other"} {
		s.deployer.Deploy(name, s.definition(nil, nil))
	}
	private := []byte("what only the other deployment has access to")
	naming := protocol.PlanReport{
		Plan: devtest.Creating("a"), SavedPlan: devtest.SavedPlan,
		Resolution: resolution.Resolution{Modules: []resolution.Module{{Call: "m", Digest: archive.Digest(private)}}},
	}
	submit := func(name string, before func(*devtest.Runner)) operation.Detail {
		op := s.deployer.Start(name, aPlan)
		r := s.NextRunner().Claimed()
		before(r)
		_, err := r.Plan(t.Context(), r.Nonce, naming)
		require.NoError(t, err)
		return s.deployer.Reread(op)
	}

	owner := submit("other", func(r *devtest.Runner) { require.NoError(t, r.Upload(t.Context(), private)) })
	assert.Equal(t, operation.Planned, owner.Status)
	stranger := submit("app", func(r *devtest.Runner) {
		_, err := r.Archive(t.Context(), archive.Digest(private))
		devtest.Refusal(t, "not_found", err)
	})
	assert.Contains(t, stranger.Message, "was never given")
}

func TestHyphenatedTagsGoToModulesWhoseTypesTakeNoSpace(t *testing.T) {
	s := onTofu(t, func(o *devtest.Options) { o.Engine = "" })
	for name, kind := range map[string]string{"zone": "azurerm_dns_zone", "group": "azurerm_resource_group"} {
		s.admin.Publish(name, files{
			"main.tf":         `variable "tags" { type = map(string) }` + fmt.Sprintf("\nresource %q \"this\" {}", kind),
			tfconfig.LockFile: testenv.LockFile(t, "azurerm"),
		})
	}
	s.deployer.Deploy("app", devtest.Definition("test"),
		devtest.Resource("zone", "zone", nil), devtest.Resource("group", "group", nil))
	s.deployer.Start("app", aPlan)
	calls := s.NextRunner().Claimed().Job.Root.Calls
	assert.Contains(t, string(calls[0].Inputs["tags"]), `"IaC-Technology":"OpenTofu"`)
	assert.NotContains(t, string(calls[0].Inputs["tags"]), "IaC ")
	assert.Contains(t, string(calls[1].Inputs["tags"]), `"IaC Technology":"OpenTofu"`)
}
