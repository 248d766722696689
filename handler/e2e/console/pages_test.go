package console_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// seedRecords adds one of each record that the sample tenant lacks, through the console's own forms.
func seedRecords(t *testing.T, v visitor, now time.Time) {
	t.Helper()
	const guid = "00000000-0000-4000-8000-000000000001"
	repo := testenv.NewRepo(t)
	repo.Commit(map[string]string{"main.tf": rootModule})
	for _, form := range [][]string{
		{"connection?kind=azure", "f.name", "main", "f.kind", "azure", "f.settings.tenant_id", guid,
			"f.settings.client_id", guid, "f.settings.subscription_id", guid, "f.secrets.client_secret", "never-shown-again"},
		{"state-container", "f.name", "main", "f.subscription_id", guid, "f.resource_group", "state",
			"f.storage_account", "examplestate", "f.container", "tfstate"},
		{"guardrail", "f.name", "sizes", "f.level", "advise", "f.files:row", "0", "f.files.0:key", "policy.rego",
			"f.files.0", "package main\ndeny contains \"too big\" if count(input.resource_changes) > 90"},
		{"waiver", "f.guardrail", "open-ingress", "f.address", "*.ssh", "f.reason", "A bastion is on its way",
			"f.expires_at", now.AddDate(0, 1, 0).Format("2006-01-02T15:04")},
		{"variable-set", "f.name", "shared", "f.variables:row", "0", "f.variables.0:key", "region", "f.variables.0", "west",
			"f.secret_variables:row", "0", "f.secret_variables.0:key", "token", "f.secret_variables.0", "never-shown-again"},
		{"deployment", "f.name", "infra", "f.environment", "dev", "f.runner", "simulated", "f.owner", "platform",
			"f.project", "infra", "f.source.repository.url", repo.Dir, "f.source.branch", "main"},
		{"step", "f.name", "scan", "f.when", "after_plan", "f.script", "checkov -f plan.json"},
		{"token", "f.description", "My laptop"},
		{"service-identity", "f.name", "nightly"},
		{"grant", "f.principal", "group:auditors", "f.role", "viewer", "f.scope.kind", "tenant"},
		{"git-account", "f.account", "git:github.com/1", "f.user", "user:explorer"},
		{"webhook", "f.name", "main", "f.kind", "github", "f.repository", "https://github.com/example"},
		{"channel", "f.name", "ops", "f.kind", "slack", "f.url", "https://hooks.slack.com/services/T/B/X",
			"f.events:row", "0", "f.events.0", "break_glass"},
	} {
		got := v.post("/ui/new/"+form[0], form[1:]...)
		require.Equal(t, http.StatusOK, got.status, "%s: %s", form[0], textOf(got.body))
	}
	v.submit("/ui/deployments/infra/variables", "f.variables.password", "never-shown-again")
	require.Equal(t, http.StatusOK, v.post("/ui/modules/database/versions/1.1.0/approve").status)
	got := v.post("/ui/new/upgrade", "f.name", "database", "f.modules:row", "0", "f.modules.0:key", "database",
		"f.modules.0", "1.1.0", "f.environments:row", "0", "f.environments.0", "test")
	require.Equal(t, http.StatusOK, got.status, textOf(got.body))
}

var tags = regexp.MustCompile(`(<[^>]*>|\s)+`)

// textOf returns what a page says.
func textOf(page string) string { return html.UnescapeString(tags.ReplaceAllString(page, " ")) }

// checkSample checks that the sample tenant's main pages show what they should.
func checkSample(t *testing.T, v visitor) {
	t.Helper()
	for query, want := range map[string]string{
		"search=reports": "reports-dev", "environment=test": "billing-test", "status=pending": "billing-prod",
		"drift=drifted": "",
	} {
		found := regexp.MustCompile(`(billing|reports)-(prod|test|dev)\b`).
			FindAllString(textOf(v.get("/ui/deployments?"+query).body), -1)
		assert.Equal(t, want, strings.Join(found, " "), query)
	}
	for page, want := range map[string]string{
		"deployments": "Provisioning Deployments Module registry Policy guardrails .*Approvals Audit Settings",
		"deployments/billing-prod/operations/3": "Needs review.*Replaces module.database.*because name changes.*" +
			"1 to replace.*" +
			`Changes database .*destructive-change.*"billing-prod" "billing-prod-weu" .*administrator_password Secret Secret` +
			".*billing-lead approved.*Needs 1 more approval",
		"deployments/billing-prod/revisions/1": `database 1.0.0 .*name "billing-prod" .*administrator_password Secret`,
		"modules/database/versions/1.1.0":      "Changes since 1.0.0",
		"modules/database/users":               "Upgrade them to 1.1.0 .*billing-prod",
	} {
		assert.Regexp(t, want, textOf(v.get("/ui/"+page).body), page)
	}
}

// TestEveryPageIsAccessible follows links from the first page, and audits the first page that each route gives.
func TestEveryPageIsAccessible(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{Settings: map[string]string{"PLANGATE_NOTIFY_HOSTS": "hooks.slack.com"}})
	v := newVisitor(t, w.URL)
	first := v.post("/ui/signin", "sample", "true")
	require.Equal(t, "/ui/deployments", first.path, textOf(first.body))
	seedRecords(t, v, w.Clock.Now())
	checkSample(t, v)

	b := openTab(t, w.URL)
	b.press("Explore the sample")
	b.see("billing-prod")
	for _, page := range []string{"billing-prod/operations/3", "reports-dev/operations/1"} {
		b.show("/ui/deployments/"+page, v.get("/ui/deployments/"+page).body)
		b.audit(true)
	}
	b.show("/ui/deployments/infra", v.get("/ui/deployments/infra").body)
	b.audit(false)
	require.NoError(t, b.Open(w.URL+"/ui/upgrades/database"))
	b.see("Roll out")

	// No link leads to these in the sample.
	const plan = "/ui/deployments/billing-prod/operations/3/"
	checked := v.post("/ui/new/check", "f.plan", string(devtest.Deleting("1")))
	queue := []string{
		"/ui/", plan + "break-glass", plan + "break-glass-review", plan + "unlock", "/ui/guardrails/sizes",
		plan + "violation-review", plan + "lift?what=authorship&user=user:explorer",
		"/ui/modules/network/versions/1.0.0/approve", "/ui/deployments/billing-prod/operations/2",
		"/ui/deployments/billing-prod/revisions/1/restore", v.follow(checked, "Link to this report").path,
		"/ui/settings/tenant/unfreeze", "/ui/settings/environments/prod/unfreeze", "/ui/modules/network/delete",
		"/ui/deployments/infra/roll-back",
		"/ui/deployments/infra/variables", "/ui/modules/network/versions/1.0.0/resolutions/1/approve",
	}
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		_, route := w.Service.Mux.Handler(httptest.NewRequestWithContext(t.Context(), http.MethodGet, queue[0], nil))
		if seen[route] {
			continue
		}
		seen[route] = true
		got := v.get(queue[0])
		assert.Equal(t, http.StatusOK, got.status, "%s: %s", queue[0], textOf(got.body))
		assert.NotContains(t, got.body, "never-shown-again")
		if got.header.Get("Content-Disposition") != "" {
			continue
		}
		assert.Contains(t, got.body, "Its plans and applies are simulated", queue[0])
		b.show(got.path, got.body)
		b.audit(false)
		queue = append(queue, evaluate[[]string](b,
			`[...document.querySelectorAll("a[href^='/ui/']")].map(a => a.pathname + a.search)`)...)
	}
	assert.Empty(t, slices.DeleteFunc(slices.Clone(w.Service.Console.Routes()), func(route string) bool {
		return seen[route] || strings.HasPrefix(route, http.MethodPost)
	}), "pages that were not reached")

	bundle := v.follow(v.get("/ui/deployments/billing-prod/operations/2"), "Signed bundle")
	assert.Contains(t, bundle.body, `"run":{"id":"simulated-`)

	repo := testenv.NewRepo(t)
	v.submit("/ui/new/module", "f.name", "real", "f.repository.url", repo.Dir)
	v.submit("/ui/modules/real/add", "f.version", "1.0.0", "f.ref", repo.Commit(map[string]string{"main.tf": simple}))
	v.submit("/ui/modules/real/versions/1.0.0/approve")
	planning := v.submit("/ui/deployments/reports-dev/add?module=real&version=1.0.0").path
	for body := ""; !strings.Contains(body, "only makes up plans"); body = v.get(planning).body {
		require.True(t, body == "" || strings.Contains(body, "hx-get"), "a real module was simulated: %s", textOf(body))
	}
}
