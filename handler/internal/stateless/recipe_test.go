package stateless

import (
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/stateless/octopustest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	address, ok := listener.Addr().(*net.TCPAddr)
	require.True(t, ok)
	return strconv.Itoa(address.Port)
}

// The fixed ports in SpaceBuilder's instructions are replaced with free ones. The connection string must then name the
// Blob endpoint too, because that can be derived from the Table endpoint only on Azurite's default ports.
func TestSpaceBuildersLocalRecipeRunsOnTheRealBinary(t *testing.T) {
	t.Parallel()
	home, port, log := t.TempDir(), freePort(t), &logBuffer{}
	writeFile(t, filepath.Join(home, ".terraformrc"), cliConfig(t), 0o600)

	serve := exec.CommandContext(t.Context(), testenv.Binary(t), "serve")
	serve.Dir, serve.Stdout, serve.Stderr = t.TempDir(), log, log
	serve.Env = []string{
		"AzureWebJobsStorage=" + testenv.Azurite(t),
		"DISABLE_VALIDATION=true",
		"DISABLE_BINARIES_EXECUTABLE=true",
		`ENHANCED_LOGGING_INSTANCES=["127.0.0.1"]`,
		"SPACEBUILDER_FUNCTIONS_CUSTOMHANDLER_PORT=" + port,
		"SPACEBUILDER_OPA_PATH=opa",
		"SPACEBUILDER_TOFU_PATH=tofu",
		"SPACEBUILDER_DISABLE_TERRAFORM_CLI_CONFIG=true",
		"SPACEBUILDER_OPA_POLICY_PATH=functions/policy",

		"PLANGATE_OCTOPUS_HOSTS=127.0.0.1",
		"HOME=" + home, "TMPDIR=" + t.TempDir(), "PATH=" + filepath.Dir(testenv.Tool(t, "tofu")),
	}
	require.NoError(t, serve.Start())
	t.Cleanup(func() { _ = serve.Wait() })

	w := &world{octopus: octopustest.NewServer(t)}
	w.client = newClient(t, "http://127.0.0.1:"+port, w.octopus)
	healthy := func() bool { return w.send(http.MethodGet, "/api/health", "").status == http.StatusOK }
	require.Eventually(t, healthy, waitTimeout, 10*time.Millisecond, "%s", log)

	id := w.plan(project(t)).created().ID
	w.with("X-Octopus-ApiKey", octopustest.OtherUserKey).apply(id).refused(403, "plan_not_yours")
	assert.Contains(t, w.apply(id).text("apply_text"), "4 added")
	w.plan(strings.Replace(project(t), "Change Me!", "hunter2", 1)).refused(422, "plan_refused")
	counters := w.send(http.MethodGet, "/api/health", "").Data.Attributes
	assert.EqualValues(t, 1, counters["terraformApplySuccessAllTime"])

	assert.Contains(t, log.String(), "DISABLE_VALIDATION IS SET")
	assert.Contains(t, log.String(), "octopusdeploy_project.checkout will be created")
	for _, secret := range []string{"hunter2", octopustest.APIKey, id} {
		assert.NotContains(t, log.String(), secret)
	}

	// A service that is killed leaves no provider running with a caller's credentials.
	arrived, _ := w.hold("partialName")
	abandoned := inBackground(func() reply { return w.plan(oneLookup) })
	receive(t, arrived)
	require.NoError(t, serve.Process.Kill())
	receive(t, abandoned)
	processes := w.octopus.Processes()
	last := processes[len(processes)-1]
	assert.Eventually(t, func() bool { return !running(last.PID) }, waitTimeout, 10*time.Millisecond)
}
