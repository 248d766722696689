package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const wholeTenant = `environments:
  live:
    description: Customers use it
    gates: {approvals: 1, time_zone: Europe/Oslo, windows: [{days: [tue], start: 22:00, end: 02:00}]}
variable_sets:
  shared:
    variables: {region: north, big: 12345678901234567890, text: "007", lines: " a\nb\n"}
    usable_by: [everyone]
modules:
  network: {repository: {url: REPO}, path: ./modules/network/}
guardrails:
  naming:
    scope: {environments: [live]}
    parameters: {prefix: shop}
    files:
      main.rego: |
        package main
        deny contains "no" if false
deployments:
  site:
    <<: &usual {environment: live, runner: local, owner: 2024, project: web}
    source: {repository: {url: REPO}, branch: main, path: ., workspace: default}
    variable_sets: [shared]
    variables: {name: site, zones: [a, b]}
  notes:
    <<: *usual
    resources:
      - {name: first, module: note, version: 1.0.0}
grants:
  - {principal: "group:web", role: deployer, scope: {kind: deployment, name: site}}
`

// syncing is a tenant with the module "note", and a repository with a root module.
type syncing struct {
	*devtest.World
	code *testenv.Repo
}

func newSyncing(t *testing.T) syncing {
	t.Parallel()
	w := syncing{devtest.New(t, devtest.Options{}), testenv.NewRepo(t)}
	w.code.Commit(map[string]string{"main.tf": rootModule})
	w.As("admin").Publish("note", map[string]string{"main.tf": noteModule})
	return w
}

func (w syncing) fill(text string) string { return strings.ReplaceAll(text, "REPO", w.code.Dir) }

// sync runs the command as a person, on a file with a text.
func (w syncing) sync(t *testing.T, identity string, code int, flags, text string) result {
	t.Helper()
	s := shellOf(t, w.World, identity)
	write(t, s.home, "tenant.yaml", w.fill(text))
	return s.exits(code, "sync --file tenant.yaml "+flags)
}

func (w syncing) deployment(name string) deployment.Deployment {
	return devtest.Answer[deployment.Deployment](w.As("admin"), "GET /deployments/"+name, nil)
}

// site returns the entry of a repository deployment, with further fields.
func site(name, environment, more string) string {
	return "  " + name + ": {environment: " + environment + ", runner: local, owner: shop, project: web, " +
		"source: {repository: {url: REPO}, branch: main}, " + more + "}\n"
}

func TestSyncShowsTheDifferenceMakesItOnceAndExportsTheSameTenant(t *testing.T) {
	w := newSyncing(t)
	w.Unchanged(func() {
		shown := w.sync(t, "admin", 3, "--dry-run --allow-controls", wholeTenant).out
		assert.Contains(t, shown, "create environment live\n  + description: \"Customers use it\"\n")
		assert.Contains(t, shown, "7 to create, 0 to update, 0 to delete.")
	})
	assert.Equal(t, "plan --new", w.sync(t, "admin", 0, "--allow-controls", wholeTenant).next(t))
	assert.Equal(t, "2024", w.deployment("site").Owner)

	exported := shellOf(t, w.World, "admin").run("sync export").out
	assert.Contains(t, exported, "big: 12345678901234567890\n")
	assert.NotContains(t, exported, w.deployment("site").ID, "the state key that Plangate chose")
	require.NoError(t, w.As("viewer").Try("GET /me", nil, nil))
	w.Unchanged(func() {
		assert.Equal(t, "Nothing to change.\n", w.sync(t, "admin", 0, "", wholeTenant).out)
		assert.Equal(t, "Nothing to change.\n", w.sync(t, "admin", 0, "--delete --allow-controls", exported).out)
		assert.Equal(t, "Nothing to change.\n", w.sync(t, "viewer", 0, "--dry-run", wholeTenant).out)
	})

	changed := strings.NewReplacer("region: north", "region: south", `"no" if`, `"never" if`, "approvals: 1",
		"approvals: 2", "    scope: {environments: [live]}\n", "", "    parameters: {prefix: shop}\n", "",
		"name: first", "name: second", "network/}", "network/, description: Nets}").Replace(wholeTenant)
	updated := w.sync(t, "admin", 0, "--allow-controls", changed)
	assert.Contains(t, updated.out, "update environment live\n  ~ gates.approvals: 1 → 2\n")
	assert.Contains(t, updated.out, `+deny contains "never" if false`)
	assert.Contains(t, updated.out, "0 to create, 5 to update, 0 to delete.")
	assert.Len(t, w.deployment("notes").Resources, 2, "a Resource goes only with --delete")
	assert.Equal(t, "Nothing to change.\n", w.sync(t, "admin", 0, "", changed).out)
	w.sync(t, "admin", 0, "--delete", changed[strings.Index(changed, "deployments:"):strings.Index(changed, "grants:")])
	assert.Len(t, w.deployment("notes").Resources, 1)
}

func TestSyncReportsEveryBadEntryByItsLineBeforeItChangesAnything(t *testing.T) {
	w := newSyncing(t)
	w.sync(t, "admin", 0, "", "deployments:\n"+site("old", "dev", "state: {key: old.tfstate}"))
	text := "environments:\n  good: {preset: dev}\n  night: {gates: {approvals: 0, time_zone: Mars}}\n" +
		"guardrails:\n  broken: {files: {main.rego: \"package main\\ndeny if {\"}}\n" +
		"deployments:\n" + site("a", "good", "") + site("b", "good", "variables: {sise: 1}") + site("c", "nowhere", "") +
		site("d", "dev", "variables: {password: hunter2}") + site("e", "dev", "state: {key: old.tfstate}") +
		"grants:\n  - {principal: ada, role: viewer, scope: {kind: tenant}}\n"
	w.Unchanged(func() {
		refused := w.sync(t, "admin", 2, "--allow-controls", text)
		for _, want := range []string{
			"tenant.yaml:3: environments.night.gates.time_zone: ", "tenant.yaml:5: guardrails.broken.files",
			"tenant.yaml:8: deployments.b.variables.sise: the root module declares no such variable",
			`tenant.yaml:9: deployments.c.environment: there is no environment "nowhere"`,
			"tenant.yaml:10: deployments.d.variables.password: this is a secret",
			"tenant.yaml:11: deployments.e: Another deployment already has the state",
			"tenant.yaml:13: grants[0].principal: ",
		} {
			assert.Contains(t, refused.err, want)
		}
		assert.NotContains(t, refused.out+refused.err, "hunter2")
	})
}

func TestSyncHoldsControlsWithoutTheirFlagAndGoesNoFurtherThanTheCallersRoles(t *testing.T) {
	w := newSyncing(t)
	text := "environments:\n  test: {preset: dev}\n  lab: {preset: dev}\n" +
		"deployments:\n" + site("a", "test", "") + site("b", "lab", "")
	held := w.sync(t, "deployer", 3, "", text)
	assert.Regexp(t, `(?s)create environment lab \(held\).*update environment test \(held\).*`+
		`create deployment a\n.*create deployment b \(held\)`, held.out)
	assert.Contains(t, held.err, "--allow-controls")
	assert.Equal(t, "test", w.deployment("a").Environment)

	require.NoError(t, w.As("viewer").Try("GET /me", nil, nil))
	moved := "deployments:\n" + site("a", "dev", "")
	w.Unchanged(func() {
		assert.Contains(t, w.sync(t, "deployer", 4, "--allow-controls", text).err,
			"tenant.yaml:2: environments.test: You cannot update environment test. This needs the admin role")
		assert.Contains(t, w.sync(t, "deployer", 3, "", moved).out, "update deployment a (held)")
		assert.Contains(t, w.sync(t, "deployer", 4, "--allow-controls", moved).err, "only an admin of \"test\" can move")
		described := "deployments:\n" + site("a", "test", "description: New")
		assert.Contains(t, w.sync(t, "viewer", 3, "--dry-run", described).out, `+ description: "New"`)
		w.sync(t, "viewer", 4, "", described)
	})
}

func TestSyncDeletesOnlyWhenAskedAndKeepsInfrastructureAndSecrets(t *testing.T) {
	w := newSyncing(t)
	admin := w.As("admin")
	w.sync(t, "admin", 0, "--allow-controls", "environments: {lab: {preset: dev}, idle: {preset: dev}}\n"+
		"variable_sets: {shared: }\ndeployments:\n"+site("kept", "dev", "")+site("empty", "idle", "")+
		site("adopted", "lab", "state: {key: old.tfstate}"))
	s := shellOf(t, w.World, "admin").piping("hunter2")
	s.run("deployment update kept --secret token")
	s.run("variable-set update shared --secret token")
	assert.NotContains(t, s.run("sync export").out, "token")

	text := "environments: {dev: , test: , prod: }\nvariable_sets: {shared: {variables: {region: north}}}\n" +
		"deployments:\n" + site("kept", "dev", "variables: {size: 2}")
	assert.Contains(t, w.sync(t, "admin", 0, "", text).out, "2 to update, 0 to delete.")
	assert.Contains(t, w.deployment("kept").Definition.SecretVariables, "token")
	assert.Contains(t, s.json("variable-set show shared")["secret_variables"], "token")
	assert.Contains(t, w.sync(t, "admin", 2, "", "variable_sets: {shared: {variables: {token: x}}}").err, "is a secret")

	deleted := w.sync(t, "admin", 0, "--delete --allow-controls", text)
	assert.Equal(t, "delete deployment empty\ndelete environment idle\n0 to create, 0 to update, 2 to delete.\n",
		deleted.out)
	assert.Contains(t, deleted.err, "The deployment adopted is not in the files. It stays")
	admin.Refused("not_found", "GET /deployments/empty", nil)
	admin.Must("GET /deployments/adopted", nil)
	admin.Must("GET /modules/note", nil) // The file has no such section.
}

func TestSyncNeitherStoresNorErasesTheSecretsOfAVariableSet(t *testing.T) {
	w := newSyncing(t)
	refused := w.sync(t, "admin", 2, "", "variable_sets: {s: {variables: {password: hunter2}}}\ndeployments:\n"+
		site("a", "dev", "variable_sets: [s]")+site("b", "dev", "variable_sets: [s]"))
	assert.Equal(t, 1, strings.Count(refused.err, "tenant.yaml:1: variable_sets.s.variables.password: this is a secret"))
	assert.NotContains(t, refused.out+refused.err, "hunter2")

	w.sync(t, "admin", 0, "", "variable_sets: {plain: , keys: }")
	shellOf(t, w.World, "admin").piping("hunter2").run("variable-set update keys --secret token")

	deleted := w.sync(t, "admin", 0, "--delete", "variable_sets: {}")
	assert.Equal(t, "delete variable set plain\n0 to create, 0 to update, 1 to delete.\n", deleted.out)
	assert.Contains(t, deleted.err, "The variable set keys is not in the files. It stays")
}

func TestThoseWhoCommittedOrPushedTheFileAreAuthorsBesideTheCaller(t *testing.T) {
	w := newSyncing(t)
	origin, clone := testenv.NewRepo(t), testenv.NewRepo(t)
	clone.Git("remote", "add", "origin", origin.Dir)
	commit := func(author, more string) string {
		write(t, origin.Dir, "tenant.yaml", w.fill("deployments:\n"+site("a", "test", more)))
		origin.Git("add", "--all")
		origin.Git("commit", "--message=Edit", "--author="+author+" <"+author+"@example.test>")
		clone.Git("pull", "origin", "main")
		return origin.Git("rev-parse", "HEAD")
	}
	authors := func() (ids []string) {
		for _, author := range w.PlayPlan("a", devtest.Creating("x")).Authorship {
			ids = append(ids, author.ID)
		}
		return ids
	}
	deployer, line := shellOf(t, w.World, "deployer"), "sync --file "+clone.Dir

	commit("ada", "")
	deployer.run(line)
	commit("bob", "variables: {size: 1}")
	head := commit("cy", "variables: {size: 1}, description: Shop")
	inCI := deployer.with("GITHUB_EVENT_NAME=push", "GITHUB_SHA="+head, "GITHUB_ACTOR_ID=42", "GITHUB_ACTOR=dee")
	assert.Contains(t, inCI.run(line).out, "commit "+head[:12])
	all := []string{
		w.deployment("a").Revision.Author.ID, "git:email/ada@example.test", "git:email/bob@example.test",
		"git:email/cy@example.test", "git:/42",
	}
	assert.Subset(t, authors(), all)
	assert.Equal(t, "synced from commit "+head[:12], w.deployment("a").Revision.Change)
	assert.Contains(t, deployer.run("deployment evidence a --output json").out, head)

	clone.Commit(map[string]string{"tenant.yaml": w.fill("deployments:\n" + site("a", "test", "variables: {size: 2}"))})
	w.Unchanged(func() { assert.Contains(t, deployer.exits(2, line).err, "Push the commit") })
	write(t, clone.Dir, "tenant.yaml", w.fill("deployments:\n"+site("a", "test", "variables: {size: 3}")))
	assert.Contains(t, deployer.run(line).err, "has changes that are not committed")
	assert.Subset(t, authors(), all, "a sync without a commit removes nobody")
}

func TestANamedCommitDoesNotTakeThePlaceOfWhoeverAsksForAPlan(t *testing.T) {
	w := newSyncing(t)
	w.sync(t, "deployer", 0, "", "deployments:\n"+site("a", "dev", ""))
	w.PlayApply(w.PlayPlan("a", devtest.Creating("x")), devtest.Creating("x"))
	before := w.deployment("a")
	before.Definition.Description = "Only a description"
	w.As("admin").Must("POST /deployments/sync", deployment.MatchRequest{
		Deployment: deployment.New{Name: "a", Definition: before.Definition}, Revision: before.Revision.Number,
		Commit: &deployment.FileCommit{
			Repository: before.Definition.Source.Repository, ID: before.Checkout.Commit, Paths: []string{"main.tf"},
		},
	})
	planned := w.PlayPlan("a", devtest.Creating("y"))
	require.Len(t, planned.Authorship, 1)
	assert.Equal(t, planned.RequestedBy.ID, planned.Authorship[0].ID)
}

func TestPlanNewPlansEachUnplannedDeploymentInTurnAndPrintsOneTable(t *testing.T) {
	w := newSyncing(t)
	text := "environments: {gated: {gates: {approvals: 0, plan_gate: true}}}\n" +
		"guardrails:\n  strict: {scope: {deployments: [c]}, files: {main.rego: \"package main\\ndeny contains `no`\"}}\n" +
		"deployments:\n" + site("e", "gated", "")
	for _, name := range []string{"a", "b", "c", "d", "planned"} {
		text += site(name, "dev", "")
	}
	w.sync(t, "admin", 0, "--allow-controls", text)
	w.PlayPlan("planned", devtest.Creating("x"))

	s := shellOf(t, w.World, "deployer")
	planning := s.start("plan --new --parallel 1")
	first := w.NextRunner().Claimed()
	assert.Zero(t, w.deployment("b").Operations, "only one plan runs at a time")
	first.SubmitUnchanged()
	w.NextRunner().Claimed().Submit(devtest.Creating("x"))
	w.NextRunner().Claimed().Submit(devtest.Creating("x"))
	w.NextRunner().Claimed().Finish(protocol.Result{Outcome: protocol.Failed, Error: "The engine broke."})
	assert.Regexp(t, `^DEPLOYMENT +PLAN +RESULT +DETAIL\na +1 +no changes +-\nb +1 +changes +1 to create\n`+
		`c +1 +blocked +by strict\nd +1 +failed +The engine broke.\ne +1 +waiting +\w.*\n$`, planning.exits(1).out)

	again := s.start("plan --new --output json")
	w.NextRunner().Claimed().SubmitUnchanged()
	var rows struct{ Items []object }
	require.NoError(t, json.Unmarshal([]byte(again.exits(3).out), &rows))
	require.Len(t, rows.Items, 2, "the plan that failed is made again, and the one that waits is not")
	assert.Equal(t, object{"deployment": "d", "operation": 2.0, "result": "no changes"}, rows.Items[0])
	assert.Equal(t, operation.Waiting, devtest.Answer[operation.Detail](w.As("admin"),
		"GET /deployments/e/operations/1", nil).Status)
	assert.Equal(t, 1, w.deployment("e").Operations)
	s.exits(2, "plan --new --destroy")
}

func TestPlanNewStartsEightPlansAtOnceAndThenOneASecond(t *testing.T) {
	w := newSyncing(t)
	text := "environments: {gated: {gates: {approvals: 0, plan_gate: true}}}\ndeployments:\n"
	for _, name := range "abcdefghij" {
		text += site(string(name), "gated", "")
	}
	w.sync(t, "admin", 0, "--allow-controls", text)

	// A plan at the plan gate frees its place at once, so only the rate holds the others back.
	s, start := shellOf(t, w.World, "deployer"), time.Now()
	assert.Contains(t, s.exits(3, "plan --new --parallel 50").err, "10 plans cannot start")
	assert.GreaterOrEqual(t, time.Since(start), 2*time.Second)
}

func TestWhoeverCommittedAValueOfAVariableSetIsAnAuthorOfItsDeployments(t *testing.T) {
	w := newSyncing(t)
	repo := testenv.NewRepo(t)
	repo.Git("remote", "add", "origin", repo.Dir)
	repo.Commit(map[string]string{
		"sets.yaml": "variable_sets: {shared: {variables: {region: north}, usable_by: [everyone]}}",
		"a.yaml":    w.fill("deployments:\n" + site("a", "test", "variable_sets: [shared]")),
	})
	admin, line := shellOf(t, w.World, "admin"), "sync --file "+repo.Dir
	admin.run(line)
	write(t, repo.Dir, "sets.yaml", "variable_sets: {shared: {variables: {region: south}, usable_by: [everyone]}}")
	repo.Git("commit", "--all", "--message=Move", "--author=ada <ada@example.test>")
	assert.Contains(t, admin.run(line).out, "update deployment a\n  + variable_sets.shared: \"new values\"\n")
	assert.Contains(t, shellOf(t, w.World, "admin").run(line).out, "Nothing to change.")
	assert.True(t, slices.ContainsFunc(w.PlayPlan("a", devtest.Creating("x")).Authorship,
		func(a gate.Author) bool { return a.ID == "git:email/ada@example.test" }))
}
