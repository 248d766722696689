package check_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// In one iteration, each process runs this many times, or until the time is up. The lowest figures count, because noise
// only ever adds to them.
const (
	rounds    = 5
	roundTime = 15 * time.Second
)

func BenchmarkLibraryBesideConftest(b *testing.B) {
	ours, theirs := besideConftest(b, library(b), plantest.Generate(1000))
	assert.GreaterOrEqual(b, ratio(theirs.wall, ours.wall), 15.0, "times faster than conftest")
}

func BenchmarkLargePlanBesideConftest(b *testing.B) {
	plans := map[string]func(int) []byte{"create": plantest.Generate, "update": plantest.GenerateUpdate}
	for name, generate := range plans {
		b.Run(name, func(b *testing.B) {
			ours, theirs := besideConftest(b, "testdata/three", generate(10_000))
			assert.GreaterOrEqual(b, ratio(theirs.wall, ours.wall), 1.8, "times faster than conftest")
			assert.LessOrEqual(b, ours.mebibytes/theirs.mebibytes, 0.6, "of conftest's peak memory")
		})
	}
}

func BenchmarkBuiltinsAtTenTimesTheResources(b *testing.B) {
	every := []string{
		"--enable", "public-storage,no-provisioners", "--set", "allowed-regions.regions=westeurope",
		"--set", "allowed-providers.providers=hashicorp/*", "--set", "allowed-types.types=azurerm_*",
		"--set", "blast-radius.max_destroyed=0",
	}
	for _, c := range []struct {
		name     string
		generate func(int) []byte
		flags    []string
	}{
		{"default/create", plantest.Generate, nil},
		{"every/create", plantest.Generate, every},
		{"every/update", plantest.GenerateUpdate, every},
	} {
		b.Run(c.name, func(b *testing.B) {
			command := slices.Concat([]string{testenv.Binary(b), "check", "--output", "json"}, c.flags)
			small, large := inTurn(b,
				append(slices.Clone(command), writeFile(b, b.TempDir(), "plan.json", c.generate(1000))),
				append(slices.Clone(command), writeFile(b, b.TempDir(), "plan.json", c.generate(10_000))))
			require.GreaterOrEqual(b, len(decode(b, small.output).Findings), 70)
			require.GreaterOrEqual(b, len(decode(b, large.output).Findings), 700)
			small.report(b, "1k")
			large.report(b, "10k")
			b.ReportMetric(ratio(large.wall, small.wall), "growth")
			b.ReportMetric(ratio(large.cpu, small.cpu), "cpu-growth")
			assert.LessOrEqual(b, ratio(large.wall, small.wall), 12.0, "times the time")
		})
	}
}

func besideConftest(b *testing.B, policy string, planJSON []byte) (ours, theirs cost) {
	b.Helper()
	args := []string{"--policy", policy, "--output", "json", writeFile(b, b.TempDir(), "plan.json", planJSON)}
	conftest := cmp.Or(os.Getenv("PLANGATE_BENCH_CONFTEST"), testenv.Tool(b, "conftest"))
	ours, theirs = inTurn(b,
		append([]string{testenv.Binary(b), "check"}, args...),
		append([]string{conftest, "test", "--all-namespaces"}, args...))
	want := conftestMessages(b, theirs.output)
	require.NotEmpty(b, want)
	require.Equal(b, want, ourMessages(b, ours.output))
	ours.report(b, "plangate")
	theirs.report(b, "conftest")
	b.ReportMetric(float64(len(want)), "findings")
	b.ReportMetric(ratio(theirs.wall, ours.wall), "speedup")
	b.ReportMetric(ratio(theirs.cpu, ours.cpu), "cpu-speedup")
	return ours, theirs
}

// cost is what a whole process took.
type cost struct {
	wall, cpu time.Duration
	mebibytes float64
	output    []byte
}

func (c cost) report(b *testing.B, name string) {
	b.Helper()
	b.ReportMetric(c.wall.Seconds(), name+"-s")
	b.ReportMetric(c.cpu.Seconds(), name+"-cpu-s")
	b.ReportMetric(c.mebibytes, name+"-MiB")
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

// inTurn runs two commands alternately, so that both meet the same load on the machine.
func inTurn(b *testing.B, first, second []string) (cost, cost) {
	b.Helper()
	var best [2]cost
	for b.Loop() {
		for round, start := 0, time.Now(); round < rounds && time.Since(start) < roundTime; round++ {
			for i, command := range [][]string{first, second} {
				c := measure(b, command)
				if best[i].output != nil {
					c.wall, c.cpu = min(c.wall, best[i].wall), min(c.cpu, best[i].cpu)
					c.mebibytes = min(c.mebibytes, best[i].mebibytes)
				}
				best[i] = c
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	return best[0], best[1]
}

func measure(b *testing.B, args []string) cost {
	b.Helper()
	// Linux starts a child's peak memory at its parent's, which making a large plan has raised.
	debug.FreeOSMemory()
	require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	command := exec.CommandContext(b.Context(), args[0], args[1:]...)
	start := time.Now()
	output, err := command.Output()
	wall := time.Since(start)
	require.NotEmpty(b, output, "%v: %v", args, err)
	state := command.ProcessState
	usage, ok := state.SysUsage().(*syscall.Rusage)
	require.True(b, ok)
	return cost{wall, state.UserTime() + state.SystemTime(), float64(usage.Maxrss) / 1024, output}
}

// library writes 130 rules in the usual style: each has its own name and ranges over one helper's set of resources.
func library(b *testing.B) string {
	b.Helper()
	dir := b.TempDir()
	writeFile(b, dir, "lib.rego", []byte(`package lib

resources contains resource if {
	some r in input.resource_changes
	r.mode == "managed"
	resource := {"address": r.address, "type": r.type, "values": r.change.after}
}

has_tag(resource, name) if resource.values.tags[name] != ""
`))
	conditions := []string{
		`not lib.has_tag(r, "owner")`, `not lib.has_tag(r, "project")`, `not lib.has_tag(r, "environment")`,
		`r.values.location != "westeurope"`, `count(r.values.name) > 24`, `regex.match("[A-Z]", r.values.name)`,
		`r.values.public_network_access_enabled`, `r.values.min_tls_version != "TLS1_2"`,
		`r.values.security_rule[_].source_address_prefix == "*"`, `endswith(r.values.name, "7")`,
	}
	types := []string{
		"resource_group", "storage_account", "virtual_network", "network_security_group", "postgresql_flexible_server",
		"key_vault", "kubernetes_cluster", "linux_virtual_machine", "managed_disk", "mssql_server", "redis_cache",
		"container_registry", "cosmosdb_account",
	}
	for _, name := range types {
		var source strings.Builder
		fmt.Fprintf(&source, "package azure.%s\n\nimport data.lib\n", name)
		for i, condition := range conditions {
			fmt.Fprintf(&source, `
deny_%d contains msg if {
	some r in lib.resources
	r.type == "azurerm_%s"
	%s
	msg := sprintf("%%s breaks rule %[1]d", [r.address])
}
`, i, name, condition)
		}
		writeFile(b, dir, name+".rego", []byte(source.String()))
	}
	return dir
}
