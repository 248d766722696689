package module_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/module/moduletest"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func fromWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(fromWindows(text))) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return string(data)
}

// monorepo returns a repository with the module "modules/app", in files as Windows saves them, and with other files
// that the module does not need.
func monorepo(t *testing.T) *testenv.Repo {
	t.Helper()
	repo := testenv.NewRepo(t)
	repo.Commit(files{
		"modules/app/main.tf": fromWindows(`module "common" { source = "../common" }
			resource "random_pet" "a" { provider = random.hub }
			resource "terraform_data" "b" {}
			locals { text = "${file("${path.module}/../../texts/${var.name}.txt")} ${module.common.word}" }`),
		"modules/app/variables.tf":    inUTF16("variable \"name\" {\ndescription = <<-EOT\n  Größe\n  too\n  EOT\n}\n"),
		"modules/app/outputs.tf.json": fromWindows(`{"output": {"text": {"value": "${local.text}"}}}`),
		"modules/app/" + lockFile:     inUTF16(testenv.LockFile(t, "random", "local", "null")),
		"modules/common/main.tf": `data "local_file" "word" { filename = "${path.module}/word.txt" }
			output "word" { value = data.local_file.word.content }`,
		"modules/common/word.txt": "world",
		"common/versions.tf":      "terraform {\nrequired_providers { random = { configuration_aliases = [random.hub] } }\n}",
		"texts/en.txt":            "hello",
		"modules/other/main.tf":   "not even HCL {",
		"services/large.bin":      "x",
	})
	require.NoError(t, os.Symlink("../../common/versions.tf", filepath.Join(repo.Dir, "modules/app/versions.tf")))
	require.NoError(t, os.Symlink("../../outside", filepath.Join(repo.Dir, "services/link")))
	repo.Commit(nil)
	return repo
}

func TestBothEnginesRunWhatIsArchivedFromAMonorepo(t *testing.T) {
	f := newFixture(t, moduletest.Engines(t)...)
	f.register("app", monorepo(t), "modules/app")
	f.add("app", module.NewVersion{Version: "1.0.0", Ref: "main"})
	v, err := f.Approve(t.Context(), second, "app", "1.0.0", module.Verdict{})
	require.NoError(t, err)
	assert.Equal(t, "Größe\ntoo", v.Variables[0].Description)

	data, err := f.Archive(t.Context(), acme, v.Digest)
	require.NoError(t, err)
	archived, err := archive.Read(data)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"modules/app/" + lockFile, "modules/app/main.tf", "modules/app/outputs.tf.json", "modules/app/variables.tf",
		"modules/app/versions.tf", "modules/common/main.tf", "modules/common/word.txt", "texts/en.txt",
	}, archived.Names())

	assert.Equal(t, []string{
		"/modules/common", "/modules/common/word.txt", "/texts", "a computed path, at modules/app/main.tf:4",
	}, v.Review.ReadsOutside)

	for _, program := range testenv.Engines(t) {
		engine := protocol.Engine{Name: program.Name, Version: program.Version}
		local, random := program.Registry+"/hashicorp/local", program.Registry+"/hashicorp/random"
		require.Equal(t, []rootmodule.Binding{
			{Name: "local", Source: local}, {Name: "random", Source: random}, {Name: "random.hub", Source: random},
		}, v.Bindings(engine))

		dir := t.TempDir()
		require.NoError(t, archived.Write(filepath.Join(dir, "archive")))
		writeRoot(t, dir, engine, v)
		var out []byte
		for _, args := range [][]string{{"init", "-lockfile=readonly"}, {"plan", "-no-color"}} {
			cmd := exec.CommandContext(t.Context(), program.Path, args...)
			cmd.Dir, cmd.Env = dir, testenv.EngineEnv(t)
			out, err = cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
		}
		assert.Contains(t, string(out), `text = "hello world"`)
	}
}

func writeRoot(t *testing.T, dir string, engine protocol.Engine, v module.Version) {
	t.Helper()
	providers, err := module.SelectProviders(engine, []module.Version{v})
	require.NoError(t, err)
	var locks, passed string
	for _, p := range providers {
		locks += fmt.Sprintf("provider %q {\nversion = %q\nhashes = [\"%s\"]\n}\n",
			p.Source, p.Version, strings.Join(p.Hashes, `", "`))
	}
	for _, b := range v.Bindings(engine) {
		passed += fmt.Sprintf("%s = %s\n", b.Name, filepath.Base(b.Source))
	}
	root := fmt.Sprintf(`provider "local" {}
		provider "random" {}
		output "text" { value = module.m.text }
		module "m" {
			source    = "./archive/%s"
			name      = "en"
			providers = { %s }
		}`, v.Path, passed)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(root), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, lockFile), []byte(locks), 0o600))
}

func TestAModuleWithALinkOutOfItsRepositoryIsRefused(t *testing.T) {
	f, repo := newFixture(t), testenv.NewRepo(t)
	require.NoError(t, os.Symlink("../outside", filepath.Join(repo.Dir, "data")))
	repo.Commit(files{"main.tf": ""})
	f.register("net", repo, "")
	_, err := f.AddVersion(t.Context(), owner, "net", module.NewVersion{Version: "1.0.0", Ref: "main"})
	assert.Equal(t, "unsafe_archive", problem.Code(err))
}

func TestAProviderThatOnlyANestedModuleNamesIsLockedButNotBound(t *testing.T) {
	const azapi = "registry.opentofu.org/azure/azapi"
	v := newFixture(t).Publish("net", "1.0.0", files{
		"main.tf":   call("./a", ""),
		"a/main.tf": "terraform {\nrequired_providers { azapi = { source = \"Azure/azapi\" } }\n}",
		lockFile:    "provider \"" + azapi + "\" {\nversion = \"2.0.0\"\nhashes = [\"h1:a\", \"h1:b\"]\n}",
	})
	providers, err := module.SelectProviders(tofu, []module.Version{v})
	require.NoError(t, err)
	assert.Equal(t, azapi, providers[0].Source)
	assert.Empty(t, v.Bindings(tofu))
	assert.Contains(t, v.Review.Warnings[0], "add it to this module's required_providers")
}
