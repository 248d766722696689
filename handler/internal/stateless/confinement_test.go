package stateless

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/octopustest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// assertGone waits until no provider that called is running, and its directory is deleted.
func assertGone(t *testing.T, processes []octopustest.Process) {
	t.Helper()
	require.NotEmpty(t, processes)
	for _, process := range processes {
		gone := func() bool { return !running(process.PID) && !exists(process.Dir) }
		assert.Eventually(t, gone, waitTimeout, 10*time.Millisecond)
	}
}

// running reports whether a process is alive. A zombie counts as ended.
func running(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return syscall.Kill(pid, 0) == nil
}

func TestTheEngineGetsAPrivateDirectoryAndNoneOfTheServicesEnvironment(t *testing.T) {
	t.Setenv("AzureWebJobsStorage", "the account's key")
	t.Setenv("TMPDIR", t.TempDir()) // This path is longer than a socket's may be.
	w := newWorld(t, env{"AzureWebJobsStorage": "the account's key", "TF_LOG": "trace", "SSL_CERT_DIR": "passed"})
	arrived, release := w.hold("partialName")
	planned := inBackground(func() reply { return w.with("Authorization", "Bearer "+octopustest.Token).plan(oneLookup) })
	receive(t, arrived)

	process := w.octopus.Processes()[0]
	info, err := os.Stat(process.Dir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	assert.Subset(t, process.Env, []string{
		"OCTOPUS_URL=" + w.octopus.URL, "OCTOPUS_ACCESS_TOKEN=" + octopustest.Token, "OCTOPUS_API_KEY=",
		"SSL_CERT_DIR=passed",
	})
	for _, name := range []string{"AzureWebJobsStorage", "TF_LOG=", "SPACEBUILDER_", "HOME=" + os.Getenv("HOME") + "\n"} {
		assert.NotContains(t, strings.Join(process.Env, "\n")+"\n", name)
	}
	release()
	receive(t, planned).created()
	assertGone(t, w.octopus.Processes())
}

func TestTheProviderFollowsARedirectOnlyToAListedHost(t *testing.T) {
	t.Parallel()
	w, elsewhere := newWorld(t, nil), octopustest.NewServer(t)
	w.octopus.Intercept(func(response http.ResponseWriter, r *http.Request, _ string) bool {
		if r.URL.Query().Has("partialName") {
			// Go knows only "localhost" as loopback, so this spelling stands for a host on the network.
			target := strings.Replace(elsewhere.URL, "127.0.0.1", "LocalHost", 1)
			http.Redirect(response, r, target+"/api/Spaces-1/projectgroups", http.StatusTemporaryRedirect)
		}
		return r.URL.Query().Has("partialName")
	})
	w.plan(oneLookup).refused(422, "plan_failed", "LocalHost", "not in "+envHosts)
	assert.Empty(t, elsewhere.Processes())

	w.instance(t, env{envHosts: "127.0.0.1,localhost"}).plan(oneLookup).created()
	assert.Len(t, elsewhere.Processes(), 1)
}

func TestAClientThatHangsUpEndsItsPlanAndAllItsProcesses(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	arrived, _ := w.hold("partialName")
	impatient, hangUp := w.cancellable()
	planned := inBackground(func() reply { return impatient.plan(oneLookup) })
	receive(t, arrived)
	hangUp()
	receive(t, planned)
	assertGone(t, w.octopus.Processes())
}

func TestAnApplyOutlastsItsClientAndTheServicesClosing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	arrived, release := w.hold("Checkout")
	impatient, hangUp := w.cancellable()
	applied := inBackground(func() reply { return impatient.autoApply(project(t)) })
	receive(t, arrived)
	hangUp()
	receive(t, applied)

	closed := make(chan error)
	go func() { closed <- w.service.Close() }()
	require.Eventually(t, func() bool { return w.plan("{").Code == "shutting_down" }, waitTimeout, time.Millisecond)
	release()
	require.NoError(t, receive(t, closed))
	assert.Len(t, w.octopus.Names(), 4)
	assert.NoDirExists(t, filepath.Dir(w.octopus.Processes()[0].Dir))
}

func TestTheTimeLimitEndsAnApplyAndSaysWhatItLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.plan(project(t)).created().ID
	arrived, _ := w.hold("Checkout")
	caller, err := w.service.settings.callers.Identify(t.Context(), w.header)
	require.NoError(t, err)

	// The limit is triggered by hand. On a busy machine, a real limit short enough for a test could expire too early.
	ctx, reachLimit := context.WithCancelCause(t.Context())
	defer reachLimit(nil)
	go func() {
		<-arrived
		reachLimit(timeLimit(time.Minute))
	}()
	plan, err := w.service.planStore.get(ctx, planID(uuid.MustParse(id)), caller)
	require.NoError(t, err)
	workspace, err := w.service.openWorkspace(ctx, caller, plan.SpaceID)
	require.NoError(t, err)
	_, err = workspace.Apply(ctx, plan.Saved)
	workspace.Close()

	err = w.service.begin(caller, "apply", &counter{}).explainApply(err)
	assert.Equal(t, "time_limit", problem.Code(err))
	assert.ErrorContains(t, err, "octopusdeploy_project_group.shop[0]: Creation complete [id=projectgroups-")
	assert.ErrorContains(t, err, "check them in Octopus:\n  octopusdeploy_project.checkout")
	assertGone(t, w.octopus.Processes())
}

func TestARequestIsAnsweredAtItsTimeLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.plan(oneGroup).created().ID
	hurried := w.instance(t, env{"PLANGATE_STATELESS_TIMEOUT_SECONDS": "2"})
	w.hold("Alpha")
	applied := inBackground(func() reply { return hurried.apply(id) })
	hurried.plan(oneLookup).refused(422, "time_limit", "2s")
	receive(t, applied).refused(422, "time_limit", "2s")
}

func TestTheEngineIsStoppedPastItsMemoryAndOutputLimits(t *testing.T) {
	t.Parallel()
	small := newWorld(t, env{"PLANGATE_STATELESS_MEMORY_MIB": "128"})
	small.plan(`output "a" { value = length(indent(600000000, "a\nb")) }`).refused(422, "memory_limit", "128 MiB")
	small.plan(oneGroup).created()

	// Many lines of one character, which the engine prints indented.
	newWorld(t, nil).plan(`output "a" { value = [[[[[[[[[[replace(format("%300000s", ""), " ", "x\n")]]]]]]]]]] }`).
		refused(422, "output_limit", "8 MiB")
}

func TestPastTheQueueARequestIsToldWhenToRetryAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, env{"PLANGATE_STATELESS_CONCURRENCY": "1", "PLANGATE_STATELESS_QUEUE": "1"})
	id := w.plan(oneGroup).created().ID
	arrived, release := w.hold("partialName")
	first := inBackground(func() reply { return w.plan(oneLookup) })
	receive(t, arrived)
	waiting := inBackground(func() reply { return w.plan("{") })
	require.Eventually(t, func() bool { return len(w.service.queue.accepted) == 2 }, waitTimeout, time.Millisecond)

	turnedAway := w.apply(id)
	turnedAway.refused(429, "busy")
	assert.Equal(t, "5", turnedAway.header.Get("Retry-After"))
	assert.Empty(t, waiting, "it waits its turn")

	release()
	receive(t, first).created()
	receive(t, waiting).refused(422, "invalid_configuration")
	w.apply(id).created()
}

func TestProgramsThatLostTheirExecutableBitRunAsCopies(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	provider, err := os.ReadFile(filepath.Join(octopustest.Mirror(t), octopustest.ProviderPath()))
	require.NoError(t, err)
	settings := env{
		envEngine: writeFile(t, filepath.Join(dir, "tofu"), "#!/bin/sh\nexec "+testenv.Tool(t, "tofu")+` "$@"`, 0o444),
		envMirror: filepath.Join(dir, `a ${mirror} [1]`),
	}
	w := newWorld(t, settings)
	w.plan(oneGroup).refused(503, "engine_unavailable", "OctopusDeploy/octopusdeploy 1.18.2")

	inMirror := writeFile(t, filepath.Join(settings[envMirror], octopustest.ProviderPath()), string(provider), 0o444)
	w.plan(oneGroup).created()
	info, err := os.Stat(inMirror)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o444), info.Mode().Perm())

	settings["DISABLE_BINARIES_EXECUTABLE"] = "true"
	w.instance(t, settings).plan(oneGroup).refused(503, "engine_unavailable")
}

func TestThePlanTextIsWhatShowPrints(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	reference := newReference(t, w.octopus)
	// The engine warns of a quoted reference before it plans, and of the attribute legacy afterwards.
	warned := strings.Replace(project(t), "[sensitive_value]", `["sensitive_value"]`, 1)
	require.NotEqual(t, project(t), warned)
	for _, configuration := range []string{project(t), warned, "variable \"octopus_space_id\" {}\n" + oneLookup} {
		dir := reference.initialise(configuration)
		reference.run(dir, "plan", "-out=tfplan", "-var=octopus_space_id=Spaces-7")
		assert.Equal(t, reference.run(dir, "show", "tfplan"), w.plan(configuration).text("plan_text"))
	}
}
