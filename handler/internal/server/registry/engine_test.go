package registry_test

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/server/registry"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// publishNested publishes "network" from a directory of a repository, beside a module that it calls.
func (f fixture) publishNested() {
	const dir = "my modules/réseau"
	repo, ctx := testenv.NewRepo(f.t), f.t.Context()
	repo.Commit(files{
		dir + "/main.tf": "module \"common\" { source = \"../../common\" }\nmodule \"sub\" { source = \"./sub\" }\n" +
			`output "said" { value = "${module.common.said}+${module.sub.said}" }`,
		dir + "/sub/main.tf": `output "said" { value = "sub" }`,
		"other/prod.tfvars":  "size = 1",
		"common/main.tf":     `output "said" { value = "common" }`,
	})
	origin := module.Origin{Repository: source.Repository{URL: repo.Dir}, Path: dir}
	_, err := f.modules.Register(ctx, owner, module.New{Name: "network", Origin: origin})
	require.NoError(f.t, err)
	_, err = f.modules.AddVersion(ctx, owner, "network", module.NewVersion{Version: "1.0.0", Ref: "main"})
	require.NoError(f.t, err)
	_, err = f.modules.Approve(ctx, owner, "network", "1.0.0", module.Verdict{})
	require.NoError(f.t, err)
}

// apply initialises and applies a root module under a CLI configuration, and returns its output "said".
func apply(t *testing.T, engine testenv.Engine, root, cliConfig string, env ...string) string {
	dir := t.TempDir()
	// The mirror is empty, so that the engine can ask no host for a provider.
	cliConfig += fmt.Sprintf("\nprovider_installation {\nfilesystem_mirror { path = %q }\n}\n", t.TempDir())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(root), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "cli.tfrc"), []byte(cliConfig), 0o600))
	env = append(env, "HOME="+dir, "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+filepath.Join(dir, "cli.tfrc"))
	var out []byte
	for _, command := range []string{"init -no-color", "apply -auto-approve -no-color", "output -raw said"} {
		cmd := exec.CommandContext(t.Context(), engine.Path, strings.Fields(command)...)
		cmd.Dir, cmd.Env = dir, env
		var err error
		out, err = cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	return string(out)
}

func call(name, address, version string) string {
	return fmt.Sprintf("module %q {\nsource = %q\nversion = %q\n}\n", name, address, version)
}

func TestTheEnginesDiscoverTheRegistryAndInstallFromIt(t *testing.T) {
	f := newFixture(t, httptest.NewTLSServer)
	f.publishNested()
	f.Publish("flat", "1.0.0", files{"main.tf": `output "said" { value = "approved" }`})
	f.Add("flat", "1.1.0", files{"main.tf": `output "said" { value = "pending" }`})
	authority := filepath.Join(t.TempDir(), "authority.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.server.Certificate().Raw})
	require.NoError(t, os.WriteFile(authority, certificate, 0o600))

	host, network := registry.Host(f.server.URL), registry.Address(f.server.URL, "network")
	root := call("a", network, "1.0.0") + call("b", network+"//sub", "1.0.0") +
		call("c", host+"/acme/Flat/azurerm", "~> 1.0") +
		`output "said" { value = "${module.a.said} ${module.b.said} ${module.c.said}" }`
	credentials := fmt.Sprintf(`credentials %q { token = "member" }`, host)
	for _, engine := range testenv.Engines(t) {
		said := apply(t, engine, root, credentials, "SSL_CERT_FILE="+authority)
		assert.Equal(t, "common+sub sub approved", said, engine.Name)
	}
}

func TestTheEnginesInstallOverPlainHTTPWithAHostBlock(t *testing.T) {
	f := newFixture(t, httptest.NewServer)
	f.publishNested()
	host := registry.Host(f.server.URL)
	root := call("a", registry.Address(f.server.URL, "network"), "1.0.0") + `output "said" { value = module.a.said }`
	services := fmt.Sprintf("host %q {\nservices = { \"modules.v1\" = %q }\n}", host,
		f.server.URL+"/api/registry/modules/")
	token := "TF_TOKEN_" + strings.ReplaceAll(host, ".", "_") + "=member"
	for _, engine := range testenv.Engines(t) {
		assert.Equal(t, "common+sub", apply(t, engine, root, services, token), engine.Name)
	}
}
