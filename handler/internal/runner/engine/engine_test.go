package engine

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/process"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const waitTimeout = 2 * time.Minute

// waiting creates one object, then stays in the creation of another until it is interrupted.
const waiting = `
resource "terraform_data" "first" {}
resource "terraform_data" "waits" {
  input = terraform_data.first.id
  provisioner "local-exec" { command = "touch started; exec sleep 120" }
}`

func eachEngine(t *testing.T, test func(*testing.T, testenv.Engine)) {
	t.Parallel()
	for _, installed := range testenv.Engines(t) {
		t.Run(installed.Name, func(t *testing.T) {
			t.Parallel()
			test(t, installed)
		})
	}
}

func open(t *testing.T, installed testenv.Engine, dir string) *Engine {
	t.Helper()
	runnerEnv := append(testenv.EngineEnv(t), "PATH="+os.Getenv("PATH"))
	program := Program{Engine: protocol.Engine{Name: installed.Name, Version: installed.Version}, Path: installed.Path}
	driver, err := New(program, Config{Dir: dir, Home: dir, RunnerEnv: runnerEnv, Progress: func(string) {}})
	require.NoError(t, err)
	return driver
}

func rootWith(t *testing.T, configuration, lock string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{"main.tf": configuration, rootmodule.LockFile: lock} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func initAndPlan(ctx context.Context, driver *Engine) error {
	if err := driver.InitWithoutBackend(ctx); err != nil {
		return err
	}
	return driver.Plan(ctx, PlanOptions{Out: "saved"})
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// TestMain lets the test binary act as a runner that a test can kill.
func TestMain(m *testing.M) {
	if path := os.Getenv("APPLY_WITH"); path != "" {
		apply := process.Command{Path: path, Args: []string{"apply", "-json", "saved"}, Env: os.Environ()}
		_ = apply.RunGracefully(context.Background(), stopTimeout, func([]byte) {})
		return
	}
	m.Run()
}

func TestAKilledRunnersEngineSavesAndUnlocksTheState(t *testing.T) {
	eachEngine(t, func(t *testing.T, installed testenv.Engine) {
		const lockInfo = ".terraform.tfstate.lock.info"
		dir := rootWith(t, waiting, "")
		driver := open(t, installed, dir)
		require.NoError(t, initAndPlan(t.Context(), driver))
		self, err := os.Executable()
		require.NoError(t, err)
		runner := exec.CommandContext(t.Context(), self)
		runner.Dir, runner.Env = dir, append([]string{"APPLY_WITH=" + installed.Path}, driver.env...)
		require.NoError(t, runner.Start())
		require.Eventually(t, func() bool { return exists(dir, "started") }, waitTimeout, 20*time.Millisecond)

		var failure *Failure
		require.ErrorAs(t, driver.Plan(t.Context(), PlanOptions{Out: "other"}), &failure)
		holder, err := os.ReadFile(filepath.Join(dir, lockInfo))
		require.NoError(t, err)
		assert.Contains(t, string(holder), `"ID":"`+failure.StateLock+`"`, "a lock in the way is reported by its id")

		require.NoError(t, runner.Process.Kill())
		require.Error(t, runner.Wait())
		require.Eventually(t, func() bool { return !exists(dir, lockInfo) }, waitTimeout/4, 20*time.Millisecond)
		state, err := driver.State(t.Context())
		require.NoError(t, err)
		assert.True(t, state.Has("terraform_data.first"))
	})
}

func TestALockOfAnotherPlatformFailsWithTheCommandToRun(t *testing.T) {
	eachEngine(t, func(t *testing.T, installed testenv.Engine) {
		foreign := "h1:" + strings.Repeat("A", 43) + `=", "zh:` + strings.Repeat("0", 64)
		lock := regexp.MustCompile(`h1:[^"]+`).ReplaceAllString(installed.LockFile(t, "random"), foreign)
		dir := rootWith(t, `resource "random_pet" "a" {}`, lock)
		assert.ErrorContains(t, initAndPlan(t.Context(), open(t, installed, dir)),
			filepath.Base(installed.Path)+" providers lock -platform="+runtime.GOOS+"_"+runtime.GOARCH)
	})
}

func TestAPlansPriorStateKeepsEveryDigitOfANumber(t *testing.T) {
	eachEngine(t, func(t *testing.T, installed testenv.Engine) {
		driver := open(t, installed, rootWith(t, `output "id" { value = 12345678901234567890 }`, ""))
		require.NoError(t, initAndPlan(t.Context(), driver))
		_, err := driver.Apply(t.Context(), "saved")
		require.NoError(t, err)
		require.NoError(t, driver.Plan(t.Context(), PlanOptions{Out: "saved"}))
		saved, err := driver.Show(t.Context(), "saved")
		require.NoError(t, err)
		assert.Equal(t, json.Number("12345678901234567890"), saved.Prior.Outputs["id"])
	})
}

func TestInitDownloadsNoModule(t *testing.T) {
	eachEngine(t, func(t *testing.T, installed testenv.Engine) {
		repo := testenv.NewRepo(t)
		repo.Commit(map[string]string{"main.tf": ""})
		driver := open(t, installed, rootWith(t, `module "a" { source = "git::file://`+repo.Dir+`" }`, ""))
		require.ErrorContains(t, driver.InitWithoutBackend(t.Context()), "Module not installed")
		require.NoError(t, driver.GetModules(t.Context()))
		assert.NoError(t, driver.InitWithoutBackend(t.Context()))
	})
}

func TestTheEngineGetsNothingOfTheRunnersOwnEnvironment(t *testing.T) {
	config := Config{
		Home: "/private", Credentials: map[string]string{"ARM_CLIENT_ID": "id"},
		Variables: map[string]string{"TF_VAR_a": "b"},
		RunnerEnv: []string{
			"PATH=/bin", "HTTPS_PROXY=proxy", "TF_CLI_CONFIG_FILE=/rc", "HOME=/home/ci", "PLANGATE_NONCE=n",
			"ACTIONS_ID_TOKEN_REQUEST_TOKEN=t", "TF_LOG=trace", "TF_CLI_ARGS=-lock=false", "AWS_PROFILE=admin",
		},
	}
	env, err := environment(config)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"PATH": "/bin", "HTTPS_PROXY": "proxy", "TF_CLI_CONFIG_FILE": "/rc", "HOME": "/private",
		"CHECKPOINT_DISABLE": "1", "TF_IN_AUTOMATION": "1", "GIT_TERMINAL_PROMPT": "0",
		"ARM_CLIENT_ID": "id", "TF_VAR_a": "b",
	}, env)

	config.Credentials["TF_LOG"] = "trace"
	_, err = environment(config)
	assert.ErrorContains(t, err, "TF_LOG")
}

func TestADeposedObjectIsNotReportedDeletedBecauseAnotherAtItsAddressWas(t *testing.T) {
	transcript := newTranscript(func(string) {})
	for _, kind := range []string{"apply_start", "apply_start", "apply_complete", "apply_errored"} {
		transcript.read([]byte(`{"type": "` + kind + `", "hook": {"resource": {"addr": "a.b"}, "action": "delete"}}`))
	}
	deletion := Change{Address: "a.b", Action: "delete", steps: []string{"delete"}}
	failed := protocol.ChangeResult{Address: "a.b", Action: "delete", Progress: protocol.Errored}
	assert.Equal(t, []protocol.ChangeResult{failed, failed}, transcript.Outcomes([]Change{deletion, deletion}, nil))
}
