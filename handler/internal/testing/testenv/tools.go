// Package testenv gives tests the real programs that `make tools` puts in .tools.
//
// A missing tool fails the test. Nothing here reaches beyond loopback.
package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// The directory that the test started in, because a test may move to another.
var startDir, errStartDir = os.Getwd()

var findRoot = sync.OnceValues(func() (string, error) {
	if errStartDir != nil {
		return "", errStartDir
	}
	for dir := startDir; ; dir = filepath.Dir(dir) {
		_, err := os.Stat(filepath.Join(dir, "go.mod"))
		if err == nil || dir == filepath.Dir(dir) {
			return dir, err
		}
	}
})

// Root returns the repository's root.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	require.NoError(t, err, "tests run inside the repository")
	return root
}

// Slow leaves a test out of `make quick`, which sets -short, because it needs something that takes long to run.
func Slow(t testing.TB, needs string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs " + needs + "; run `make test`")
	}
}

// Tool returns the path of a pinned program, such as "tofu", "terraform" or "conftest".
func Tool(t testing.TB, name string) string {
	t.Helper()
	if isProgram := filepath.Ext(name) == ""; isProgram {
		Slow(t, name)
	}
	return installed(t, "bin", name)
}

func installed(t testing.TB, parts ...string) string {
	t.Helper()
	path := filepath.Join(Root(t), ".tools", filepath.Join(parts...))
	_, err := os.Stat(path)
	require.NoError(t, err, "run `make tools`, which installs what scripts/tools/pins.go lists")
	return path
}

func readInstalled(t testing.TB, parts ...string) string {
	t.Helper()
	text, err := os.ReadFile(installed(t, parts...))
	require.NoError(t, err)
	return string(text)
}

// Version returns the version of a pinned program or provider.
func Version(t testing.TB, name string) string {
	t.Helper()
	version, _, _ := strings.Cut(readInstalled(t, "receipts", name), "\n")
	return version
}

// Engine is OpenTofu or Terraform.
type Engine struct {
	// Name is "opentofu" or "terraform".
	Name    string
	Version string
	// Path runs the engine, and may be a script. [Tool] gives the program's own file.
	Path string
	// Registry is the host that the engine assumes for a provider whose source names none.
	Registry string
}

// Engines returns OpenTofu, then Terraform.
func Engines(t testing.TB) []Engine {
	t.Helper()
	return []Engine{
		{Name: "opentofu", Version: Version(t, "tofu"), Path: launcher(t, "tofu"), Registry: "registry.opentofu.org"},
		{
			Name: "terraform", Version: Version(t, "terraform"), Path: launcher(t, "terraform"),
			Registry: "registry.terraform.io",
		},
	}
}

// OldestTerraform returns the oldest Terraform that a repository deployment may use.
func OldestTerraform(t testing.TB) Engine {
	t.Helper()
	const name = "terraform-oldest"
	return Engine{Name: "terraform", Version: Version(t, name), Path: Tool(t, name), Registry: "registry.terraform.io"}
}

// EngineEnv returns the KEY=value settings that keep an engine offline: providers come from the mirror alone.
func EngineEnv(t testing.TB) []string {
	t.Helper()
	Slow(t, "an engine")
	return engineEnv(installed(t, "terraformrc"))
}

func engineEnv(cliConfig string) []string {
	return []string{"TF_CLI_CONFIG_FILE=" + cliConfig, "CHECKPOINT_DISABLE=1"}
}

// LockFile returns a module's .terraform.lock.hcl that locks providers, such as "random", under both engines'
// registries. An engine wants to drop the other's entries, so for `init -lockfile=readonly` use [Engine.LockFile].
func LockFile(t testing.TB, providers ...string) string {
	t.Helper()
	var files []string
	for _, engine := range Engines(t) {
		files = append(files, engine.LockFile(t, providers...))
	}
	return strings.Join(files, "\n")
}

// LockFile returns the .terraform.lock.hcl that this engine would write for the providers in the mirror.
func (e Engine) LockFile(t testing.TB, providers ...string) string {
	t.Helper()
	var blocks []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(providers))) {
		blocks = append(blocks, readInstalled(t, "locks", e.Registry, name+".hcl"))
	}
	return strings.Join(blocks, "\n")
}
