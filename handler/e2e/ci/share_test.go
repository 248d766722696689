package ci

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// BenchmarkPlangatesShareOfAnAzurermPlan times a plan from its request to its verdict, through the service and the
// shipped runner. It alternates that with the same engine commands run directly. The time excludes the CI's queue and
// its download of the runner.
func BenchmarkPlangatesShareOfAnAzurermPlan(b *testing.B) {
	const pairs, target = 9, 25
	for _, engine := range testenv.Engines(b) {
		b.Run(engine.Name, func(b *testing.B) {
			w, runner := newWorld(b, engine, onGitHub), testenv.Binary(b)
			w.deployBilling()
			w.cloud.AddContainer(w.identity.SubscriptionID, "state", containerName)
			m := w.newMachine(func(m *machine, run job) error {
				return m.command(append(run.env, "PLANGATE_URL="+w.url,
					"PLANGATE_HANDLE="+run.inputs["handle"], "PLANGATE_NONCE="+run.inputs["nonce"]), runner, "runner")
			})
			planBare := m.barePlan()
			planBare()
			var shares, totals []float64
			for b.Loop() {
				for range pairs {
					total, bare := m.timePlan().Seconds(), planBare().Seconds()
					shares, totals = append(shares, 100*(total-bare)/total), append(totals, total)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(totals), "s/plan")
			b.ReportMetric(median(shares), "%-plangate")
			assert.Less(b, median(shares), float64(target))
		})
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (m *machine) timePlan() time.Duration {
	evaluated := make(chan time.Time, 1)
	m.w.onPlan.Store(new(func() { evaluated <- time.Now() }))
	started := time.Now()
	m.runOperation(aPlan, operation.Planned)
	return (<-evaluated).Sub(started)
}

// barePlan claims a plan to get its root module, and returns a function that times the engine on that module in a new
// directory.
func (m *machine) barePlan() func() time.Duration {
	t := m.w.t
	_, run := m.w.start(aPlan)
	input := run.claim().input
	call := input.Root.Calls[0]
	module, err := run.Archive(t.Context(), call.Archive)
	require.NoError(t, err)
	files, err := archive.Read(module)
	require.NoError(t, err)
	run.submit()
	root, err := rootmodule.Render(input.Root, rootmodule.Target{
		Engine: input.Engine.Name, EngineVersion: input.Engine.Version, Backend: input.Backend.Type,
		Credentials: run.credentials.Aliases,
	})
	require.NoError(t, err)
	root.Files["inputs.auto.tfvars.json"] = root.Variables
	env := slices.Concat(pairsOf("", run.credentials.Env), pairsOf("", root.Env))

	return func() time.Duration {
		dir := t.TempDir()
		for name, text := range root.Files {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		}
		require.NoError(t, files.Write(filepath.Join(dir, call.Dir())))
		started := time.Now()
		for _, args := range [][]string{
			append([]string{"init", "-json", "-lockfile=readonly"}, pairsOf("-backend-config=", input.Backend.Settings)...),
			{"plan", "-json", "-out=saved"},
			{"show", "-json", "saved"},
		} {
			require.NoError(t, m.command(env, m.w.engine.Path, append([]string{"-chdir=" + dir}, args...)...), m.log)
		}
		return time.Since(started)
	}
}

func pairsOf(prefix string, values map[string]string) (pairs []string) {
	for name, value := range values {
		pairs = append(pairs, prefix+name+"="+value)
	}
	return pairs
}
