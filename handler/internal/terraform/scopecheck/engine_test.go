package scopecheck_test

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/scopecheck"
	"github.com/plangate/plangate/handler/internal/testing/cloudtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// workspace is a root module on which a real engine runs.
type workspace struct {
	t      *testing.T
	engine testenv.Engine
	dir    string
	env    []string
}

func onEachEngine(t *testing.T, fixture string, providers []string, test func(*testing.T, workspace)) {
	t.Helper()
	onEngines(t, testenv.Engines(t), fixture, providers, test)
}

func onEngines(t *testing.T, engines []testenv.Engine, fixture string, providers []string,
	test func(*testing.T, workspace),
) {
	t.Helper()
	for _, engine := range engines {
		t.Run(engine.Name+" "+engine.Version, func(t *testing.T) {
			t.Parallel()
			w := workspace{t: t, engine: engine, dir: t.TempDir(), env: testenv.EngineEnv(t)}
			require.NoError(t, os.CopyFS(w.dir, os.DirFS(filepath.Join("testdata", fixture))))
			w.write(".terraform.lock.hcl", engine.LockFile(t, providers...))
			w.run("init")
			test(t, w)
		})
	}
}

func (w workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w workspace) write(name, content string) {
	require.NoError(w.t, os.WriteFile(w.path(name), []byte(content), 0o600))
}

func (w workspace) run(args ...string) []byte {
	w.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(w.t.Context(), w.engine.Path, args...)
	cmd.Dir, cmd.Stderr = w.dir, &stderr
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir}, w.env...)
	out, err := cmd.Output()
	require.NoError(w.t, err, "%v\n%s", args, &stderr)
	return out
}

func (w workspace) plan() *plan.Plan {
	w.t.Helper()
	w.run("plan", "-out=tfplan")
	return redacted(w.t, w.run("show", "-json", "tfplan"))
}

func TestAReadOnlyAliasIsFollowedThroughModules(t *testing.T) {
	limits := scopecheck.Limits{Aliases: []scopecheck.Alias{
		{Name: "reader", Provider: "hashicorp/random", ReadOnly: true},
		{Name: "writer", Provider: "random"},
		{Name: "files", Provider: "local", ReadOnly: true},
	}}
	onEachEngine(t, "aliases", []string{"local", "random"}, func(t *testing.T, w workspace) {
		want := []string{
			"random_id.reader", "module.passed.random_id.this",
			`module.outer["a.b[\"]"].random_id.misnamed`, `module.outer["a.b[\"]"].module.passed.random_id.this`,
		}
		// Only Terraform has actions.
		if w.engine.Name == "terraform" {
			require.NoError(t, os.Rename(w.path("action.terraform"), w.path("action.tf")))
			want = append(want, "action.local_command.run")
		}
		assert.ElementsMatch(t, want, slices.Collect(maps.Keys(violations(limits, w.plan()))))
	})
}

func TestADeletionOutsideTheConfigurationIsCheckedAgainstTheAliasesOfItsCall(t *testing.T) {
	onEachEngine(t, "aliases", []string{"local", "random"}, func(t *testing.T, w workspace) {
		w.run("apply", "-auto-approve", "-target=module.passed", "-target=module.inherited")
		w.write("main.tf", "provider \"random\" {\n alias = \"reader\"\n}\nprovider \"random\" {\n alias = \"writer\"\n}")
		w.run("init")
		p := w.plan()
		limits := scopecheck.Limits{Aliases: []scopecheck.Alias{
			{Name: "reader", Provider: "random", ReadOnly: true}, {Name: "writer", Provider: "random"},
		}}
		assert.Len(t, limits.Check(p), 2)
		limits.Calls = map[string][]string{"passed": {"reader"}, "inherited": nil}
		assert.Equal(t, map[string]string{"module.passed.random_id.this": "read-only"}, violations(limits, p))
	})
}

func TestAChildIsWhereItsConfigurationPutsIt(t *testing.T) {
	expectation := regexp.MustCompile(`outside|unknown`)
	onEachEngine(t, "azure", []string{"azurerm"}, func(t *testing.T, w workspace) {
		cloud := cloudtest.New(t)
		principal := cloud.AddPrincipal(cloudtest.Principal{Secret: "made-up"})
		w.env = slices.Concat(w.env, cloud.Env(), []string{
			"ARM_TENANT_ID=" + cloudtest.TenantID, "ARM_CLIENT_ID=" + principal.ClientID, "ARM_CLIENT_SECRET=made-up",
			"TF_VAR_subscription=" + principal.SubscriptionID,
		})
		p := w.plan()
		want := map[string]string{}
		for _, change := range p.Changes() {
			if word := expectation.FindString(change.Address); word != "" {
				want[change.Address] = map[string]string{"outside": "outside", "unknown": "unknown-place"}[word]
			}
		}
		require.Len(t, want, 11)
		limits := limitedTo("rg-app")
		limits.Aliases[0].Subscription = principal.SubscriptionID
		assert.Equal(t, want, violations(limits, p))

		limits.Aliases[0].Subscription = otherSubscription
		assert.Len(t, limits.Check(p), len(p.Changes())-1, "all but terraform_data are in the provider's subscription")
	})
}
