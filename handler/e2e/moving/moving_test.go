// Package moving tests a move into Plangate with the real program, engine and azurerm backend, on the offline Azure.
package moving

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/adapter/arm/armtest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/testing/cloudtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const account, container = "acmestate", "tfstate"

func TestADiscoveredRepositoryIsSyncedAndPlansNoChanges(t *testing.T) {
	teams := 1
	if testenv.Long() {
		teams = 20
	}
	engine, cloud := testenv.Engines(t)[1], cloudtest.New(t)
	w := devtest.New(t, devtest.Options{Engine: engine.Name, Transport: cloud.Transport(), RunnerEnv: cloud.Env()})
	w.LinkCommitter("admin")
	principal := connect(w, cloud)

	generated, repo := generate(teams), testenv.NewRepo(t)
	repo.Commit(generated.files)
	applyAsBefore(t, engine, repo, generated.runs, slices.Concat(testenv.EngineEnv(t), cloud.Env(), []string{
		"ARM_TENANT_ID=" + cloudtest.TenantID, "ARM_SUBSCRIPTION_ID=" + principal.SubscriptionID,
		"ARM_CLIENT_ID=" + principal.ClientID, "ARM_CLIENT_SECRET=" + principal.Secret,
	}))

	home := t.TempDir()
	plangate := func(args ...string) (out, notes string) {
		out, notes, err := run(t, home, []string{
			"HOME=" + home, "XDG_CONFIG_HOME=" + home, "PLANGATE_URL=" + w.URL,
			"PLANGATE_TOKEN=" + w.Client("admin").Token.Reveal(),
		}, testenv.Binary(t), args...)
		require.NoError(t, err)
		return out, notes
	}
	_, report := plangate("discover", repo.Dir, "--file", "plangate.yaml", "--repository", repo.Dir,
		"--environment", "dev", "--environment", "prod=prod", "--runner", "local", "--owner", "platform",
		"--project", "core", "--cloud-connection", "azure", "--state-container", account+"/"+container+"=state",
		"--engine", engine.Name+"="+engine.Version)
	require.Contains(t, report, fmt.Sprintf("Found %d root modules and 1 child module. %d deployments: %[2]d ready",
		4*teams, 6*teams))

	plangate("sync", "--file", "plangate.yaml")
	table, _ := plangate("plan", "--new")
	var want, got []string
	for _, old := range generated.runs {
		want = append(want, old.deployment+" 1 no changes -")
	}
	for _, row := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		got = append(got, strings.Join(strings.Fields(row), " "))
	}
	assert.ElementsMatch(t, want, got)

	again, _ := plangate("sync", "--file", "plangate.yaml", "--dry-run")
	assert.Equal(t, "Nothing to change.\n", again)
	assert.Empty(t, cloud.Refused(), "hosts that were asked for")
}

// connect registers a connection and a protected container, and returns the identity that may use it.
func connect(w *devtest.World, cloud *cloudtest.Cloud) cloudtest.Principal {
	principal := cloud.AddPrincipal(cloudtest.Principal{Secret: "the-secret-of-azure"})
	at := arm.Container{SubscriptionID: principal.SubscriptionID, ResourceGroup: "rg", Account: account, Name: container}
	cloud.MountResource(at.AccountID(), armtest.New(at))
	cloud.AddContainer(at.SubscriptionID, account, container)
	w.As("admin").Must("POST /connections", devtest.Object{
		"name": "azure", "kind": "azure", "settings": principal.Settings(),
		"secrets": devtest.Object{"client_secret": principal.Secret},
	})
	w.As("admin").Must("POST /state-containers", devtest.Object{
		"name": "state", "subscription_id": at.SubscriptionID, "resource_group": at.ResourceGroup,
		"storage_account": account, "container": container,
	})
	return principal
}

// applyAsBefore makes the existing states with the bare engine, so the backend alone decides which blob each is in.
func applyAsBefore(t *testing.T, engine testenv.Engine, repo *testenv.Repo, runs []oldRun, env []string) {
	t.Helper()
	clone := t.TempDir()
	repo.Git("clone", "--quiet", repo.Dir, clone)
	byRoot := map[string][]oldRun{}
	for _, old := range runs {
		byRoot[old.dir] = append(byRoot[old.dir], old)
	}
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for dir, runs := range byRoot {
		env := append([]string{"HOME=" + t.TempDir()}, env...)
		group.Go(func() error {
			for _, args := range commands(runs) {
				if _, _, err := run(t, filepath.Join(clone, dir), env, engine.Path, args...); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
}

func commands(runs []oldRun) (all [][]string) {
	for _, old := range runs {
		all = append(all, append([]string{"init", "-reconfigure"}, old.init...))
		if old.workspace != "" {
			all = append(all, []string{"workspace", "new", old.workspace})
		}
		all = append(all, append([]string{"apply", "-auto-approve"}, old.apply...))
	}
	return all
}

func run(t *testing.T, dir string, env []string, program string, args ...string) (out, notes string, err error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	if err := cmd.Run(); err != nil {
		return "", "", fmt.Errorf("%s %q in %s: %w\n%s%s", program, args, dir, err, &stdout, &stderr)
	}
	return stdout.String(), stderr.String(), nil
}
