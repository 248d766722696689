package proof

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/adapter/store/azure/azuretest"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// BenchmarkStart measures plangate serve, set up for Azure storage, from its start to its first answer.
func BenchmarkStart(b *testing.B) {
	program, storage := testenv.Binary(b), testenv.Azurite(b)
	var took, memory []float64
	for b.Loop() {
		listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
		require.NoError(b, err)
		address := listener.Addr().String()
		require.NoError(b, listener.Close())
		_, port, _ := net.SplitHostPort(address)
		serve := exec.CommandContext(b.Context(), program, "serve")
		serve.Env = []string{
			"FUNCTIONS_CUSTOMHANDLER_PORT=" + port, "AzureWebJobsStorage=" + storage, "PLANGATE_URL=http://" + address,
			"PLANGATE_VAULT_KEY=" + strings.Repeat("A", 42) + "E=", "PLANGATE_AUDIENCES=plangate",
			`PLANGATE_OIDC_ISSUERS=[{"url": "http://127.0.0.1:1", "tenant": "main"}]`,
		}
		started := time.Now()
		require.NoError(b, serve.Start())
		for !answers(b.Context(), "http://"+address+"/api/health") {
			require.Less(b, time.Since(started), time.Minute, "it never answered")
			time.Sleep(time.Millisecond)
		}
		took = append(took, float64(time.Since(started).Microseconds())/1000)
		require.True(b, answers(b.Context(), "http://"+address+"/api/ready"))
		time.Sleep(200 * time.Millisecond)
		memory = append(memory, residentMiB(b, serve.Process.Pid))
		require.NoError(b, serve.Process.Signal(os.Interrupt))
		require.NoError(b, serve.Wait())
	}
	b.ReportMetric(median(took), "ms-to-first-answer")
	b.ReportMetric(median(memory), "idle-MiB")
	assert.Less(b, median(took), 150.0)
	assert.Less(b, median(memory), 64.0)
}

func answers(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func residentMiB(b *testing.B, pid int) float64 {
	out, err := exec.CommandContext(b.Context(), "ps", "-o", "rss=", "-p", fmt.Sprint(pid)).Output()
	require.NoError(b, err)
	var kib float64
	_, err = fmt.Fscan(bufio.NewReader(strings.NewReader(string(out))), &kib)
	require.NoError(b, err)
	return kib / 1024
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkStorageCalls counts the calls of the same work in a tenant of 1,000 deployments and of 10,000.
func BenchmarkStorageCalls(b *testing.B) {
	for b.Loop() {
		f := newFleet(b, storetest.New(b))
		require.NoError(b, f.furnish("big"))
		var counts []map[string]map[string]int
		made := 0
		for _, size := range []int{1000, 10_000} {
			for ; made < size; made++ {
				require.NoError(b, (&journey{fleet: f, tenant: "big", name: numbered("d", made)}).create())
			}
			// Both sizes are measured right after the same work, which also makes the tenant's signing key.
			f.countCalls(numbered("warm-up", size))
			counts = append(counts, f.countCalls(numbered("measured", size)))
		}
		assert.Equal(b, counts[0], counts[1])
		assert.Equal(b, 2, counts[1]["5. tick with 2 due"]["table.commit@due"])
		for _, work := range slices.Sorted(maps.Keys(counts[1])) {
			b.Log(work, counts[1][work])
		}
	}
}

// countCalls returns, for each kind of work on a new deployment, its calls by kind and place.
func (f *fleet) countCalls(name string) map[string]map[string]int {
	// An hour passes first, so that each round starts with the same timers and sign-ins due.
	f.clock.Advance(time.Hour)
	require.NoError(f.tb, f.instances[0].Tick(f.tb.Context()))
	f.turn.Store(0) // Each instance caches the keys it has used, so each round meets them in the same order.
	author, j := f.as("big", "author"), &journey{fleet: f, tenant: "big", name: name}
	author.Must("GET /me", nil)
	f.as("big", "reviewer").Must("GET /me", nil)
	tick := func() error {
		f.clock.Advance(time.Minute)
		return f.instances[0].Tick(f.tb.Context())
	}
	counts := map[string]map[string]int{}
	var mu sync.Mutex
	for i, work := range []struct {
		name string
		do   func() error
	}{
		{"create and get", j.create},
		{"plan, approve and apply", j.hurry},
		{"get", func() error { return author.Try("GET /deployments/"+name, nil, nil) }},
		{"list 50", func() error { return author.Try("GET /deployments", nil, nil) }},
		{"tick with 2 due", tick},
		{"tick with none due", tick},
	} {
		count := map[string]int{}
		counts[fmt.Sprint(i+1, ". ", work.name)] = count
		f.around.Store(new(store.Interceptor(func(_ context.Context, call store.Call, do func() error) error {
			mu.Lock()
			count[classify(call)]++
			mu.Unlock()
			return do()
		})))
		require.NoError(f.tb, work.do())
	}
	f.around.Store(nil)
	return counts
}

func classify(call store.Call) string {
	switch {
	case strings.Contains(call.Place, "/secrets/"):
		return "vault" + strings.TrimPrefix(call.Name, "blob")
	case strings.HasSuffix(call.Place, "|catalog"):
		return call.Name + "@catalog"
	case call.Place == "due":
		return call.Name + "@due"
	default:
		return call.Name
	}
}

// BenchmarkSimultaneousOperations takes 200 deployments through plan, approval and apply at once, across two
// instances on Azurite, with both instances' timers running.
func BenchmarkSimultaneousOperations(b *testing.B) {
	f := newFleet(b, azuretest.New(b, testenv.Azurite(b)))
	for round := 0; b.Loop(); round++ {
		b.StopTimer()
		tenant := numbered("tenant", round)
		require.NoError(b, f.furnish(tenant))
		journeys := make([]*journey, 200)
		for i := range journeys {
			journeys[i] = &journey{fleet: f, tenant: tenant, name: numbered("d", i)}
			require.NoError(b, journeys[i].create())
		}
		b.StartTimer()
		var all errgroup.Group
		for _, j := range journeys {
			all.Go(j.hurry)
		}
		done := make(chan error, 1)
		go func() { done <- all.Wait() }()
		// Each tick moves the clock a minute, so they are few enough for no runner to seem silent.
		for ticks, running := 0, true; running; ticks++ {
			select {
			case err := <-done:
				require.NoError(b, err)
				running = false
			case <-time.After(5 * time.Second << min(ticks, 10)):
				require.NoError(b, f.tick())
			}
		}
		b.StopTimer()
		for _, j := range journeys {
			require.NoError(b, j.check(), j.name)
		}
		b.StartTimer()
	}
}
