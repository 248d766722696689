package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

type object = devtest.Object

const (
	noteModule = `
variable "text" { default = "" }
resource "terraform_data" "note" { input = var.text }
`
	denyNothing = "package main\n\ndeny contains \"never\" if false\n"
	azureID     = "00000000-0000-4000-8000-000000000001"
)

// acceptingTransport answers every notification with success, without using the network.
type acceptingTransport struct{}

func (acceptingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	return httptest.NewRecorder().Result(), nil
}

// tenant has a record of every kind. Each has "ours" in its name or its text, so that a leak shows.
type tenant struct {
	*devtest.World
	admin devtest.Person
	// values holds what the service chose, such as ids, by the placeholder that stands for each in a request.
	values map[string]string
}

// ourEnvironments hold all the deployments.
var ourEnvironments = []string{"ours", "ours-gated"}

func newTenant(t *testing.T, s store.Store) tenant {
	w := devtest.New(t, devtest.Options{Store: s, Transport: acceptingTransport{}, Settings: map[string]string{
		"PLANGATE_NOTIFY_HOSTS": "hooks.example", "PLANGATE_RATE_LIMIT": "0",
	}})
	x := tenant{World: w, admin: w.As("admin"), values: map[string]string{
		"$EXPIRY": w.Clock.Now().Add(24 * time.Hour).Format(time.RFC3339), "$PLAN": string(devtest.Creating("x")),
		"$AZURE_ID": azureID, "$REGO": strings.Trim(marshal(t, denyNothing), `"`),
	}}
	x.addSettings()
	x.addLibrary()
	x.addDeployments()
	x.addUpgrades()
	x.addAccess()
	return x
}

// remember makes a call, and keeps a field of its answer.
func (x tenant) remember(placeholder, field, call string, body any) {
	x.values[placeholder] = fmt.Sprint(devtest.Answer[object](x.admin, call, body)[field])
}

func (x tenant) grant(user, role, environment string) string {
	scope := object{"kind": "tenant"}
	if environment != "" {
		scope = object{"kind": "environment", "name": environment}
	}
	grant := object{"principal": "user:" + user, "role": role, "scope": scope}
	return fmt.Sprint(devtest.Answer[object](x.admin, "POST /grants", grant)["id"])
}

func (x tenant) addSettings() {
	everyone, freeze := []string{"everyone"}, object{"reason": "ours"}
	x.admin.Must("POST /environments", object{"name": "ours", "preset": "test"})
	x.admin.Must("POST /environments", object{"name": "ours-gated", "gates": object{"approvals": 1, "plan_gate": true}})
	x.admin.Must("POST /environments", object{"name": "ours-spare", "preset": "dev"})
	x.admin.Must("PUT /environments/ours-gated/freeze", freeze)
	x.admin.Must("POST /runners", object{"name": "ours", "kind": "local", "usable_by": everyone})
	x.admin.Must("POST /connections", object{"name": "ours", "kind": "env", "secrets": object{"A_TOKEN": "s3cret-value"}})
	// It is disabled, so a test of the container ends before anything signs in to Azure.
	x.admin.Must("POST /connections", object{
		"name": "ours-azure", "kind": "azure", "usable_by": everyone, "disabled": true,
		"settings": object{"tenant_id": azureID, "client_id": azureID, "subscription_id": azureID},
	})
	x.admin.Must("POST /state-containers", object{
		"name": "ours", "subscription_id": azureID, "resource_group": "state", "storage_account": "state",
		"container": "state", "usable_by": everyone,
	})
	x.admin.Must("POST /variable-sets",
		object{"name": "ours", "variables": object{"size": 1}, "secret_variables": object{"token": "s3cret-value"}})
	x.admin.Must("POST /steps", object{"name": "ours", "when": "after_plan", "script": "true"})
	x.admin.Must("POST /channels",
		object{"name": "ours", "kind": "slack", "events": []string{"drifted"}, "url": "https://hooks.example/in"})
	x.admin.Must("POST /webhooks", object{"name": "ours", "kind": "github", "repository": "https://git.example/team"})
}

func (x tenant) addLibrary() {
	repo := x.admin.Publish("ours", map[string]string{"main.tf": noteModule})
	x.admin.Release("ours", "1.1.0", repo.Commit(map[string]string{"README.md": "More."}))
	x.admin.Must("POST /modules/ours/versions/1.1.0/resolutions", nil)
	x.values["$REPOSITORY"], x.values["$COMMIT"] = repo.Dir, repo.Commit(map[string]string{"README.md": "Yet more."})
	x.admin.Must("POST /modules/ours/versions", object{"version": "1.2.0", "ref": x.values["$COMMIT"]})
	x.admin.Must("POST /modules", object{"name": "ours-spare", "repository": object{"url": repo.Dir}, "path": "spare"})
	x.admin.Must("POST /guardrails", object{"name": "ours", "files": object{"main.rego": denyNothing}})
	x.remember("$REPORT", "id", "POST /plans", x.values["$PLAN"])
}

func (x tenant) deploy(name string) string {
	return x.admin.Deploy(name, devtest.Definition("ours"), devtest.Resource("note", "ours", nil)).ID
}

func (x tenant) addDeployments() {
	plan := devtest.Creating("one")
	x.values["$DEPLOYMENT_ID"] = x.deploy("ours")
	planned := x.PlayPlan("ours", plan)
	x.As("approver").Approve(planned)
	require.Equal(x.T, operation.Applied, x.PlayApply(planned, plan).Status)

	// The newcomer, who will hold each role in turn, has a vote on #3 to withdraw.
	grant := x.grant("newcomer", "approver", "")
	x.As("newcomer").Approve(x.PlayPlan("ours", devtest.Creating("two")))
	x.admin.Must("DELETE /grants/"+grant, nil)

	x.deploy("ours-glass")
	x.grant("deployer", "break-glass", "ours")
	emergency := devtest.ApplyOf(x.PlayPlan("ours-glass", plan))
	emergency.BreakGlass = "An outage."
	x.As("deployer").Start("ours-glass", emergency)
	run := x.NextRunner().Claimed()
	require.True(x.T, run.Submit(plan))
	run.Finish(protocol.Result{
		Outcome: protocol.Succeeded, Landed: []byte(`{"findings": [{"guardrail": "ours", "level": "block"}]}`),
		Inventory: &protocol.Inventory{Objects: []protocol.Object{{Address: "terraform_data.this", Name: "ours"}}},
	})

	x.As("deployer").Deploy("ours-gated", devtest.Definition("ours-gated"), devtest.Resource("note", "ours", nil))
	x.As("deployer").Start("ours-gated", operation.Request{Kind: protocol.Plan})
	x.deploy("ours-spare")
	later := devtest.Definition("ours")
	later["promote_from"] = "ours-glass"
	x.admin.Deploy("ours-later", later)
	x.remember("$WAIVER", "name", "POST /waivers", object{
		"guardrail": "ours", "deployment": "ours", "address": "*", "reason": "ours", "expires_at": x.values["$EXPIRY"],
	})
}

func (x tenant) finish(plan []byte, outcome protocol.Outcome) {
	run := x.NextRunner().Claimed()
	require.True(x.T, run.Submit(plan))
	run.Finish(protocol.Result{Outcome: outcome})
}

func (x tenant) addUpgrades() {
	plan := []byte(strings.NewReplacer(`"create"`, `"update"`, `"before":null`,
		`"before":{"input":"x","backup":"daily"}`).
		Replace(string(devtest.Creating("new"))))
	planned := func(name string, members ...string) upgrade.Group {
		for _, member := range members {
			x.deploy(member)
		}
		x.admin.Must("POST /upgrades",
			object{"name": name, "modules": object{"ours": "1.1.0"}, "deployments": members, "at_once": 1})
		for range members {
			x.NextRunner().Claimed().Submit(plan)
		}
		return devtest.Answer[upgrade.Upgrade](x.admin, "GET /upgrades/"+name, nil).Groups[0]
	}
	group := planned("ours", "ours-member")
	x.values["$GROUP"], x.values["$FINGERPRINT"] = group.ID, group.Fingerprint

	group = planned("ours-halted", "ours-first", "ours-second")
	x.As("approver").Must("POST /upgrades/ours-halted/groups/"+group.ID+"/approvals",
		object{"fingerprint": group.Fingerprint})
	x.admin.Must("POST /upgrades/ours-halted/rollout", object{"groups": []string{group.ID}})
	x.finish(plan, protocol.Failed)
}

func (x tenant) addAccess() {
	x.As("viewer").Must("GET /me", nil)
	x.As("other-admin").Must("GET /me", nil)
	x.values["$GRANT"] = x.grant("viewer", "deployer", "ours")
	x.admin.Must("POST /service-identities", object{"name": "ours"})
	x.remember("$TOKEN", "name", "POST /tokens", object{"description": "ours"})
	x.remember("$LINK", "name", "POST /git-accounts", object{"account": "git:ours.example/1", "user": "user:viewer"})
	x.admin.Must("GET /evidence/keys", nil)
}

// fill replaces each placeholder, such as $GROUP, with its value.
func (x tenant) fill(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		require.Contains(x.T, x.values, name)
		return x.values[name]
	})
}

var placeholder = regexp.MustCompile(`\$[A-Z_]+`)

func marshal(t testing.TB, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}
