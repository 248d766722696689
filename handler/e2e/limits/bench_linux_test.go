package limits

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	verdict  = "verdict"
	tooLarge = "plan_too_large"
)

// addMemoryHog adds a guardrail that takes all the memory it can get.
func addMemoryHog(admin devtest.Person) {
	admin.Must("POST /guardrails", devtest.Object{"name": "hungry", "files": devtest.Object{"main.rego": `package main
deny contains "never" if count([[i, j, sprintf("%d %d", [i, j])] | some i in n; some j in n]) < 0
n := numbers.range(1, 20000)
`}})
}

func addMuchData(admin devtest.Person) {
	for _, name := range []string{"a", "b"} {
		list := listOf(400_000, func(i int) string { return fmt.Sprintf(`{"name":"%s-%d","ip":"10.0.0.1"}`, name, i) })
		admin.Must("POST /guardrails", devtest.Object{"name": name, "files": devtest.Object{
			"main.rego": `package main
deny if data.list[0].name == "none"`, "data.json": `{"list":` + list + "}",
		}})
	}
}

// BenchmarkMemory posts plans to a process of the service, from two tenants at once, and reports its peak resident
// memory. The service may ask for a plan to be sent again later, but at least one copy of each plan must get the
// expected answer.
func BenchmarkMemory(b *testing.B) {
	for _, load := range []struct {
		name, want string
		copies     int
		plan       func() []byte
		prepare    func(devtest.Person)
	}{
		{"100MiB-of-creations", verdict, 1, func() []byte { return plantest.Generate(51_000) }, nil},
		{"100MiB-of-existing", verdict, 1, func() []byte { return plantest.GenerateUpdate(23_000) }, nil},
		{"100MiB-of-existing", verdict, 4, func() []byte { return plantest.GenerateUpdate(23_000) }, nil},
		{"20MiB-of-creations", verdict, 20, func() []byte { return plantest.Generate(10_000) }, nil},
		{"2MiB-of-creations", verdict, 200, func() []byte { return plantest.Generate(1000) }, nil},
		{"241MiB", tooLarge, 3, func() []byte { return creating(`"` + strings.Repeat("x", 241<<20) + `"`) }, nil},
		{"inflating-to-4GiB", tooLarge, 8, func() []byte { return inflatingTo(4 << 10) }, nil},
		{"5M-small-objects", tooLarge, 3, func() []byte { return smallObjects(5_000_000) }, nil},
		{"1.1M-small-objects", verdict, 3, func() []byte { return smallObjects(1_100_000) }, nil},
		{"250k-deletions", verdict, 3, func() []byte { return deletions(250_000) }, nil},
		{"400k-secrets", verdict, 3, func() []byte { return secrets(400_000) }, nil},
		{"3M-copies-of-a-secret", verdict, 3, func() []byte { return copiesOfASecret(3_000_000) }, nil},
		{"2M-differences", verdict, 3, func() []byte { return differences(2_000_000) }, nil},
		{"a-hungry-guardrail", verdict, 3, func() []byte { return plantest.Generate(10_000) }, addMemoryHog},
		{"guardrails-with-much-data", verdict, 16, func() []byte { return plantest.Generate(10) }, addMuchData},
	} {
		b.Run(fmt.Sprint(load.name, "-x", load.copies), func(b *testing.B) {
			plan := load.plan()
			for b.Loop() {
				service, tenants := start(b)
				if load.prepare != nil {
					load.prepare(tenants[0])
				}
				started := time.Now()
				answers := post(tenants, plan, load.copies)
				b.ReportMetric(time.Since(started).Seconds(), "s")
				b.ReportMetric(float64(len(plan))/(1<<20), "plan-MiB")
				b.ReportMetric(float64(answers["busy"]), "told-to-come-back")
				assert.Positive(b, answers[load.want], answers)
				assert.Equal(b, load.copies, answers[load.want]+answers["busy"], answers)
				stop(b, service)
			}
		})
	}
}

// BenchmarkMemoryOfCode does the same for the largest guardrails and repositories. Any answer other than an internal
// error is acceptable.
func BenchmarkMemoryOfCode(b *testing.B) {
	guardrail := func(file, text string) func(devtest.Person, string) error {
		return func(by devtest.Person, name string) error {
			return by.Try("POST /guardrails", devtest.Object{"name": name, "files": devtest.Object{
				"main.rego": "package main\ndeny contains \"" + name + "\" if data.list[0] == 1\n", file: text,
			}}, nil)
		}
	}
	module := func(files func() map[string]string) func(devtest.Person, string) error {
		repo := sync.OnceValue(func() *testenv.Repo {
			repo := testenv.NewRepo(b)
			repo.Commit(files())
			return repo
		})
		return func(by devtest.Person, name string) error {
			by.Must("POST /modules", devtest.Object{"name": name, "repository": devtest.Object{"url": repo().Dir}, "path": "m"})
			return by.Try("POST /modules/"+name+"/versions", devtest.Object{"version": "1.0.0", "ref": "main"}, nil)
		}
	}
	numbers := func(n int) string { return listOf(n, func(i int) string { return fmt.Sprint(i % 10) }) }
	for name, send := range map[string]func(devtest.Person, string) error{
		"the-most-Rego": guardrail("more.rego", "package more\nlist := "+numbers(990_000)),
		"the-most-YAML": guardrail("data.yaml", "list: "+numbers(990_000)),
		"the-most-JSON": guardrail("data.json", `{"list":`+listOf(1_900_000, func(int) string { return `{"a":1}` })+"}"),
		"the-most-HCL": module(func() map[string]string {
			return map[string]string{
				"m/a.tf": "locals { a = " + numbers(990_000) + " }", "m/b.tf": "locals { b = " + numbers(990_000) + " }",
			}
		}),
		"a-500MiB-commit": module(func() map[string]string {
			files, random := map[string]string{"m/main.tf": ""}, rand.NewChaCha8([32]byte{})
			for i := range 4 {
				data := make([]byte, 125<<20)
				_, _ = random.Read(data[:len(data)*45/100]) // It never fails.
				files[fmt.Sprint("data/", i)] = string(data)
			}
			return files
		}),
	} {
		b.Run(name+"-x3", func(b *testing.B) {
			for b.Loop() {
				service, tenants := start(b)
				var sending sync.WaitGroup
				for i := range 3 {
					sending.Go(func() {
						err := send(tenants[i%len(tenants)], fmt.Sprint("n", i))
						b.Logf("%.200v", err)
						refusal, refused := problem.As(err)
						assert.True(b, err == nil || refused && refusal.Kind < problem.Internal, err)
					})
				}
				sending.Wait()
				stop(b, service)
			}
		})
	}
}

// stop reports the service's peak memory, and ends it.
func stop(b *testing.B, service *exec.Cmd) {
	peak := peakMiB(b, service)
	b.ReportMetric(peak, "peak-MiB")
	assert.Less(b, peak, 1536.0)
	require.NoError(b, service.Process.Signal(os.Interrupt))
	require.NoError(b, service.Wait())
}

// start runs dev mode, which limits its memory as serve does, and returns the admins of both its tenants.
func start(b *testing.B) (*exec.Cmd, []devtest.Person) {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	address := listener.Addr().String()
	require.NoError(b, listener.Close())
	service := exec.CommandContext(b.Context(), testenv.Binary(b), "dev", "--listen", address, "--data", b.TempDir())
	service.Env = []string{"PLANGATE_DEV_TOKEN=bench"}
	require.NoError(b, service.Start())
	var admins []devtest.Person
	for _, login := range devauth.NewIdentities(secret.New("bench")).List() {
		if slices.Contains([]string{"admin", "other-admin"}, login.Identity.Subject) {
			admins = append(admins, devtest.Person{T: b, Client: client.Client{URL: "http://" + address, Token: login.Token}})
		}
	}
	require.Eventually(b, func() bool { return admins[0].Try("GET /me", nil, nil) == nil }, time.Minute, time.Second/50)
	return service, admins
}

// post counts the answers by their code.
func post(tenants []devtest.Person, plan []byte, copies int) map[string]int {
	answers := map[string]int{}
	var mu sync.Mutex
	var posting sync.WaitGroup
	for i := range copies {
		posting.Go(func() {
			answer := verdict
			if err := tenants[i%len(tenants)].Try("POST /plans", bytes.NewReader(plan), nil); problem.Code(err) != "" {
				answer = problem.Code(err)
			} else if err != nil {
				answer = err.Error()
			}
			mu.Lock()
			defer mu.Unlock()
			answers[answer]++
		})
	}
	posting.Wait()
	return answers
}

func peakMiB(b *testing.B, process *exec.Cmd) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Process.Pid))
	require.NoError(b, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(line, &kib)
	require.NoError(b, err)
	return kib / 1024
}
