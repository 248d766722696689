package stateless

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/stateless/octopustest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// targetRatio is the longest that a plan and its apply may take, as a fraction of SpaceBuilder's time.
const targetRatio = 0.75

// reference runs the engine as SpaceBuilder does.
type reference struct {
	t   testing.TB
	env []string
}

func newReference(t testing.TB, octopus *octopustest.Server) reference {
	t.Helper()
	return reference{t: t, env: []string{
		"TF_CLI_CONFIG_FILE=" + writeFile(t, filepath.Join(t.TempDir(), "cli.tfrc"), cliConfig(t), 0o600),
		"HOME=" + t.TempDir(), "CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TF_VAR_octopus_apikey=", "TF_VAR_octopus_server=",
		"OCTOPUS_URL=" + octopus.URL, "OCTOPUS_API_KEY=" + octopustest.APIKey,
	}}
}

func (r reference) initialise(configuration string) string {
	r.t.Helper()
	dir := r.t.TempDir()
	writeFile(r.t, filepath.Join(dir, "main.tf"), configuration, 0o600)
	writeFile(r.t, filepath.Join(dir, "override.tf"), `terraform {
		backend "local" {}
		required_providers { octopusdeploy = { source = "OctopusDeploy/octopusdeploy", version = "1.18.2" } }
	}`, 0o600)
	r.run(dir, "init")
	return dir
}

func (r reference) run(dir, command string, args ...string) string {
	r.t.Helper()
	var stderr strings.Builder
	args = append([]string{command, "-no-color"}, args...)
	cmd := exec.CommandContext(r.t.Context(), testenv.Tool(r.t, "tofu"), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, r.env, &stderr
	out, err := cmd.Output()
	require.NoError(r.t, err, stderr.String())
	return string(out)
}

// planAndApply leaves out SpaceBuilder's `opa exec`, token checks and storage, so the comparison favours SpaceBuilder.
func (r reference) planAndApply(configuration, space string) {
	r.t.Helper()
	planned := r.initialise(configuration)
	r.run(planned, "plan", "-out=tfplan", "-var=octopus_space_id="+space)
	r.run(planned, "show", "-json", "tfplan")
	r.run(planned, "show", "tfplan")
	require.Contains(r.t, r.run(r.initialise(configuration), "apply", filepath.Join(planned, "tfplan")), "4 added")
}

// BenchmarkPlanAndApply alternates between Plangate and SpaceBuilder's commands, so that a busy machine slows both
// equally.
func BenchmarkPlanAndApply(b *testing.B) {
	const rounds = 15
	w, configuration, spaces := newWorld(b, nil), project(b), 0
	reference := newReference(b, w.octopus)
	timed := func(run func(space string)) time.Duration {
		spaces++
		began := time.Now()
		run(fmt.Sprint("Spaces-", spaces))
		return time.Since(began)
	}
	plangate := func(space string) {
		id := w.post(PathPlan, typePlan, env{"configuration": configuration, "space_id": space}).created().ID
		require.Contains(b, w.apply(id).text("apply_text"), "4 added")
	}
	first := timed(plangate)

	var ours, theirs []time.Duration
	for b.Loop() {
		for range rounds {
			theirs = append(theirs, timed(func(space string) { reference.planAndApply(configuration, space) }))
			ours = append(ours, timed(plangate))
		}
	}
	ratio := median(ours) / median(theirs)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.Seconds(), "first-s")
	b.ReportMetric(median(ours), "plangate-s")
	b.ReportMetric(median(theirs), "spacebuilder-s")
	b.ReportMetric(ratio, "ratio")
	if ratio > targetRatio {
		b.Errorf("plan and apply take %.2f of the time of SpaceBuilder's commands; the target is %.2f", ratio, targetRatio)
	}
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}
