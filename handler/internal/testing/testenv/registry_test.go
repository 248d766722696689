package testenv_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// initAndPlan returns what the engine prints for a new root module, up to the first command that fails.
type initAndPlan func(config string) (string, error)

func withEachEngine(t *testing.T, test func(*testing.T, *testenv.Registry, initAndPlan)) {
	for _, engine := range append(testenv.Engines(t), testenv.OldestTerraform(t)) {
		t.Run(engine.Name+" "+engine.Version, func(t *testing.T) {
			registry := testenv.NewRegistry(t)
			test(t, registry, func(config string) (string, error) {
				dir := t.TempDir()
				require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config), 0o600))
				var printed string
				for _, command := range []string{"init", "plan"} {
					cmd := exec.CommandContext(t.Context(), engine.Path, command, "-no-color")
					cmd.Dir, cmd.Env = dir, append(os.Environ(), registry.Env()...)
					out, err := cmd.CombinedOutput()
					printed += string(out)
					if err != nil {
						return printed, err
					}
				}
				return printed, nil
			})
		})
	}
}

func TestEnginesTakeModulesFromTheRegistry(t *testing.T) {
	const config = `
module "net" {
  source  = "Acme/net/any//modules/inner"
  version = "~> 1.0"
}
output "said" { value = module.net.said }
`
	withEachEngine(t, func(t *testing.T, registry *testenv.Registry, plan initAndPlan) {
		publish := func(version, said string) {
			registry.Publish("acme/net/any", version,
				map[string]string{"modules/inner/main.tf": `output "said" { value = "` + said + `" }`})
		}
		expect := func(said string) {
			t.Helper()
			out, err := plan(config)
			require.NoError(t, err, out)
			assert.Contains(t, out, `said = "`+said+`"`)
		}
		publish("1.1.0", "older")
		publish("1.2.0", "newer")
		publish("2.0.0", "out of range")
		assert.Zero(t, registry.Requests())
		expect("newer")
		assert.GreaterOrEqual(t, registry.Requests(), 3, "the versions, the location and the archive")

		publish("1.2.0", "replaced")
		expect("replaced")

		registry.Withdraw("acme/net/any", "1.2.0")
		expect("older")

		out, err := plan(`module "absent" { source = "acme/absent/any" }`)
		require.Error(t, err)
		assert.Contains(t, out, "Module not found")
	})
}

func TestEnginesTakeProvidersFromBothMirrors(t *testing.T) {
	withEachEngine(t, func(t *testing.T, registry *testenv.Registry, plan initAndPlan) {
		registry.CopyProvider("random", "3.99.0")
		out, err := plan("resource \"random_pet\" \"a\" {}\nresource \"null_resource\" \"b\" {}")
		require.NoError(t, err, out)
		assert.Contains(t, out, "Installed hashicorp/random v3.99.0")
		assert.Contains(t, out, "Installed hashicorp/null v"+testenv.Version(t, "null"))
		assert.Contains(t, out, "2 to add")

		registry.PublishProvider("Acme/thing", "1.0.0")
		out, err = plan(`
terraform {
  required_providers {
    thing  = { source = "Acme/thing" }
    random = { source = "hashicorp/random", version = "< 3.99.0" }
  }
}
resource "thing_one" "a" {}
`)
		assert.Error(t, err, "a placeholder cannot plan")
		assert.Contains(t, out, "Installed acme/thing v1.0.0")
		assert.Contains(t, out, "Installed hashicorp/random v"+testenv.Version(t, "random"))
		assert.Contains(t, out, "successfully initialized")
		assert.Zero(t, registry.Requests())
	})
}

func TestTheOldestTerraformIsTheVersionItClaims(t *testing.T) {
	engine := testenv.OldestTerraform(t)
	out, err := run(t, t.TempDir(), engine.Path, "version")
	require.NoError(t, err, out)
	assert.Contains(t, out, "Terraform v"+engine.Version+"\n")
}
