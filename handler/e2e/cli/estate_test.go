package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func usingOutputOf(other string) string {
	return "variables: {name: {$output: id, deployment: " + other + "}}"
}

func TestSyncCreatesDeploymentsInTheOrderOfTheirNeeds(t *testing.T) {
	w := newSyncing(t)
	file := "deployments:\n" +
		site("app-prod", "prod", "promote_from: app-test, "+usingOutputOf("network")) +
		site("app-test", "test", "expires_at: 2090-03-31T17:00:00+02:00, "+usingOutputOf("network")) +
		site("network", "prod", "share_outputs_with: [app-test, app-prod]")
	w.Unchanged(func() {
		misspelt := strings.Replace(file, "[app-test, ", "[app-tset, ", 1)
		assert.Contains(t, w.sync(t, "deployer", 2, "", misspelt).err,
			`tenant.yaml:4: deployments.network: there is no deployment "app-tset"`)
		cyclic := strings.Replace(file, "share_outputs_with", usingOutputOf("app-test")+", share_outputs_with", 1)
		assert.Contains(t, w.sync(t, "deployer", 2, "", cyclic).err, "app-test → network → app-test")
	})
	assert.Regexp(t, `(?s)create deployment network.*create deployment app-test.*create deployment app-prod.*`+
		`update deployment network\n  \+ share_outputs_with`, w.sync(t, "deployer", 0, "", file).out)
	assert.Equal(t, []string{"app-test", "app-prod"}, w.deployment("network").Definition.ShareOutputsWith)

	exported := shellOf(t, w.World, "admin").run("sync export").out
	unpromoted := strings.Replace(file, "promote_from: app-test, ", "", 1)
	w.Unchanged(func() {
		for _, same := range []string{file, exported, regexp.MustCompile(`expires_at: \S+ `).ReplaceAllString(file, "")} {
			assert.Equal(t, "Nothing to change.\n", w.sync(t, "admin", 0, "", same).out)
		}
		assert.Contains(t, w.sync(t, "admin", 3, "", unpromoted).out, "update deployment app-prod (held)")
	})
	w.sync(t, "admin", 0, "--delete", "deployments: {}\n")
	assert.Empty(t, devtest.Answer[struct{ Items []any }](w.As("admin"), "GET /deployments", nil).Items)
}

func TestTheCommandsOfAnEstate(t *testing.T) {
	const id = "/subscriptions/" + azureID + "/resourceGroups/Shop"
	w := newSyncing(t)
	s := shellOf(t, w.World, "deployer")
	create := "deployment create %s --environment dev --runner local --owner a --project b --repository " + w.code.Dir +
		" --branch main %s"
	s.run(fmt.Sprintf(create, "network", ""))
	assert.Contains(t, s.exits(2, fmt.Sprintf(create, "app", "--ref name=id")).err, "name=DEPLOYMENT/OUTPUT")
	s.run(fmt.Sprintf(create, "app", `--ref 'name=network/ids["a/b"]' --promote-from network --expires 2090-03-31`))
	s.run("deployment update network --share-outputs-with app")

	w.As("deployer").Start("network", devtest.ApplyOf(w.PlayPlan("network", devtest.Creating("a"))))
	run := w.NextRunner().Claimed()
	require.True(t, run.Submit(devtest.Creating("a")))
	run.Finish(protocol.Result{
		Outcome:   protocol.Succeeded,
		Outputs:   map[string]map[string]protocol.Output{"": {"ids": {Value: []byte(`{"a/b": "subnet-1"}`)}}},
		Inventory: &protocol.Inventory{Objects: []protocol.Object{{Address: "a.b", Type: "a", ID: id, Name: "shop"}}},
	})
	promoting := s.start("promote app")
	w.NextRunner().Claimed().Submit(devtest.Creating("b"))
	review := promoting.exits(0).out
	assert.Contains(t, review, "The same 1 change as in network.")
	assert.Contains(t, review, `network/ids["a/b"] = "subnet-1", from network #2`)

	for command, want := range map[string]string{
		"deployment dependencies network":    `app in dev: ids\["a/b"\]`,
		"deployment dependencies app":        `"subnet-1", from network #2 \(pending\)`,
		"promotion list":                     `(?s)network +dev +- +applied +commit \w{12}.*app +dev +network +new +none`,
		"object list network":                `a\.b +shop +- +` + id,
		"object search SHOP":                 `network +a\.b`,
		"object find " + strings.ToLower(id): `(?s)deployment +network\n.*source +.* at commit `,
		"deployment list --search app":       `it ends at 2090-03-31`,
	} {
		assert.Regexp(t, want, s.run(command).out, command)
	}
	assert.Contains(t, s.run("deployment extend app --expires 2091-01-01").out, "2091-01-01")
	assert.Contains(t, s.exits(2, "deployment extend app --expires 7d").err, "app ends at 2091-01-01")
	s.run("deployment update app --expires 7d")
	assert.WithinDuration(t, time.Now().AddDate(0, 0, 7), w.deployment("app").ExpiresAt, 2*time.Hour)
	assert.Contains(t, s.exits(2, "deployment update app --expires=").err, "plangate deployment keep app")
	s.run("deployment keep app")
	assert.True(t, w.deployment("app").ExpiresAt.IsZero())
}
