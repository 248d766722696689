package library

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/server/registry"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func moduleCall(address, version string) string {
	return fmt.Sprintf("module \"it\" {\n  source = %q\n  version = %q\n}\n", address, version)
}

// install runs init on a root module. The service is the only registry, and no provider is available.
func (s scene) install(engine testenv.Engine, token, root string) (dir, output string, err error) {
	dir = s.T.TempDir()
	config := fmt.Sprintf(`
host %[1]q {
  services = { "modules.v1" = %[2]q }
}
credentials %[1]q { token = %[3]q }
provider_installation {
  filesystem_mirror { path = %[4]q }
}`, registry.Host(s.URL), s.URL+"/api/registry/modules/", token, s.T.TempDir())
	require.NoError(s.T, os.WriteFile(filepath.Join(dir, "cli.tfrc"), []byte(config), 0o600))
	require.NoError(s.T, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(root), 0o600))
	cmd := exec.CommandContext(s.T.Context(), engine.Path, "init", "-no-color")
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir, "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "cli.tfrc")}
	printed, err := cmd.CombinedOutput()
	return dir, string(printed), err
}

func TestBothEnginesInstallAnApprovedVersionFromTheRunningService(t *testing.T) {
	s := newScene(t, devtest.Options{})
	repo := s.admin.Publish("network", files{"main.tf": "# approved"})
	s.admin.Must("POST /modules/network/versions",
		object{"version": "1.1.0", "ref": repo.Commit(files{"main.tf": "# pending"})})
	viewer := s.As("viewer")
	address := devtest.Answer[module.Version](viewer, "GET /modules/network/versions/1.0.0", nil).Address
	assert.Equal(t, address,
		devtest.Answer[store.Page[module.Release]](viewer, "GET /modules/network/versions", nil).Items[0].Address)

	for _, engine := range testenv.Engines(t) {
		dir, output, err := s.install(engine, viewer.Token.Reveal(), moduleCall(address, "~> 1.0"))
		require.NoError(t, err, output)
		installed, err := os.ReadFile(filepath.Join(dir, ".terraform", "modules", "it", "main.tf"))
		require.NoError(t, err)
		assert.Equal(t, "# approved", string(installed), engine.Name)

		_, output, err = s.install(engine, "not-a-token", moduleCall(address, "1.0.0"))
		require.Error(t, err)
		assert.Contains(t, output, "401", engine.Name)
	}
}

func TestAModuleThatCallsAnotherOfTheLibraryRunsOnlyWhileThatIsApproved(t *testing.T) {
	s := newScene(t, devtest.Options{Engine: protocol.OpenTofu})
	const code = `resource "terraform_data" "this" {}`
	network := s.admin.Publish("network", files{
		"main.tf": `resource "random_id" "this" { byte_length = 1 }`, ".terraform.lock.hcl": testenv.LockFile(t, "random"),
	})
	s.admin.Must("POST /modules/network/versions",
		object{"version": "1.1.0", "ref": network.Commit(files{"main.tf": code})})
	repo := s.admin.Publish("site", files{"main.tf": code})
	add := func(version, called string) string {
		s.admin.Must("POST /modules/site/versions", object{"version": version, "ref": repo.Commit(files{
			"main.tf":       `module "inner" { source = "./inner" }`,
			"inner/main.tf": moduleCall(registry.Address(s.URL, "network"), called),
		})})
		return "POST /modules/site/versions/" + version + "/approve"
	}
	unlocked := add("1.1.0", "1.0.0")
	require.Eventually(t, func() bool { return s.admin.Try(unlocked, nil, nil) == nil }, time.Minute, 100*time.Millisecond)
	locks := devtest.Answer[module.Version](s.admin, "GET /modules/site/versions/1.1.0", nil).Locks
	assert.Equal(t, "registry.opentofu.org/hashicorp/random", locks[0].Source, "the called version's provider is resolved")
	approval := add("1.2.0", "1.1.0")
	assert.Contains(t, s.admin.Refused("version_blocked", approval, nil).Detail,
		`inner/main.tf:1: the module calls "network" 1.1.0 of this library, which is pending.`)
	s.admin.Must("POST /modules/network/versions/1.1.0/approve", nil)
	s.admin.Must(approval, nil)
	assert.Equal(t, []module.Pin{{Module: "site", Version: "1.2.0"}},
		devtest.Answer[module.Version](s.admin, "GET /modules/network/versions/1.1.0", nil).CalledBy)

	s.deployer.Deploy("app", devtest.Definition("dev"), with(devtest.Resource("first", "site", nil), "version", "1.2.0"))
	planned := s.deployer.Plan("app")
	assert.Equal(t, 1, planned.Plan.Summary.Create)
	s.admin.Must("POST /modules/network/versions/1.1.0/revoke", nil)
	refusal := s.deployer.Refused("version_not_approved", "POST /deployments/app/operations", devtest.ApplyOf(planned))
	assert.Contains(t, refusal.Detail, "network 1.1.0 is revoked")
}
