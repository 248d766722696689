package rootmodule

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const manyProviders = `
terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm", configuration_aliases = [azurerm.peer] }
    random  = { source = "acme/random" }
    other   = { source = "hashicorp/random" }
  }
}
data "azurerm_client_config" "default" {}
data "azurerm_client_config" "peer" { provider = azurerm.peer }
resource "random_pet" "fork" {}
resource "random_pet" "original" { provider = other }`

// Validating checks the configuration against the providers' schemas without configuring them, so nothing calls Azure.
func TestTheEnginesAcceptNestedSettingsCredentialsAndProvidersOfTheSameName(t *testing.T) {
	for _, engine := range testenv.Engines(t) {
		t.Run(engine.Name, func(t *testing.T) {
			t.Parallel()
			mirrored := func(namespace, name string) Provider {
				return Provider{
					Source: engine.Registry + "/" + namespace + "/" + name, Version: testenv.Version(t, name),
					Hashes: regexp.MustCompile(`h1:[^"]+`).FindAllString(engine.LockFile(t, name), -1),
				}
			}
			azure, original, fork := mirrored("hashicorp", "azurerm"), mirrored("hashicorp", "random"),
				mirrored("acme", "random")
			root, err := Render(Spec{
				Providers: []Provider{azure, original, fork},
				Aliases: []Alias{{
					Name: "hub-1", Source: azure.Source, Credentials: []string{"client_secret"},
					Settings: values(t, `{"auxiliary_tenant_ids": ["a"], "resource_providers_to_register": [], "features": {
						"key_vault": {"purge_soft_delete_on_destroy": false}, "virtual_machine": [{}], "storage": null}}`),
				}},
				Calls: []Call{{Key: "a", Archive: digest, Providers: []Binding{
					{Name: "azurerm", Source: azure.Source}, {Name: "azurerm.peer", Source: azure.Source, Alias: "hub-1"},
					{Name: "random", Source: fork.Source}, {Name: "other", Source: original.Source},
				}}},
			}, Target{
				Engine: engine.Name, EngineVersion: engine.Version, Backend: "local",
				Credentials: map[string]map[string]string{"hub-1": {"client_secret": "made up"}},
			})
			require.NoError(t, err)

			dir, forks := t.TempDir(), t.TempDir()
			mirror := filepath.Join(testenv.Root(t), ".tools", "providers")
			require.NoError(t, os.CopyFS(filepath.Join(forks, fork.Source), os.DirFS(filepath.Join(mirror, original.Source))))
			require.NoError(t, os.MkdirAll(filepath.Join(dir, "modules", "a"), 0o700))
			root.Files["modules/a/main.tf"] = []byte(manyProviders)
			for name, content := range root.Files {
				require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
			}
			for _, args := range [][]string{
				{"init", "-no-color", "-lockfile=readonly", "-plugin-dir=" + mirror, "-plugin-dir=" + forks},
				{"validate", "-no-color"},
			} {
				cmd := exec.CommandContext(t.Context(), engine.Path, args...)
				cmd.Dir, cmd.Env = dir, testenv.EngineEnv(t)
				out, err := cmd.CombinedOutput()
				require.NoError(t, err, "%s", out)
				require.NotContains(t, string(out), "Warning")
			}
		})
	}
}
