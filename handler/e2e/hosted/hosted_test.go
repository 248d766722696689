// Package hosted tests what is shipped: the zip under a stand-in for the Functions host, a build from a clone, and the
// Terraform that deploys the service.
package hosted

import (
	"archive/zip"
	"bufio"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/cmd/demo/scenario"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

type object = devtest.Object

// Packaging takes seconds, so all the tests that need the package share one.
func TestInstalledOutsideTheCheckout(t *testing.T) {
	testenv.Slow(t, "the built package")
	t.Parallel()
	clone := cloneWorkingTree(t)
	command := exec.CommandContext(t.Context(), "make", "build", "package", "TARGET="+runtime.GOOS+"_"+runtime.GOARCH)
	command.Dir = clone
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	root := unzipReadOnly(t, filepath.Join(clone, "dist", "plangate.zip"))
	packaged := filepath.Join(root, "plangate")

	for name, test := range map[string]func(*testing.T){
		"the packaged program needs no C library": func(t *testing.T) {
			info, err := buildinfo.ReadFile(packaged)
			require.NoError(t, err)
			assert.Contains(t, info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"})
		},
		"the packaged program names itself by the checksum that packaging printed": func(t *testing.T) {
			version, err := exec.CommandContext(t.Context(), packaged, "--version").Output()
			require.NoError(t, err)
			sum := regexp.MustCompile(`^plangate sha256:([0-9a-f]{64}) go`).FindSubmatch(version)
			require.NotNil(t, sum, "%s", version)
			assert.Contains(t, string(output), string(sum[1]))
		},
		"the packaged program runs the main job": func(t *testing.T) { runDemo(t, packaged) },
		// It differs from the packaged program only by its symbols, so it repeats the main job only on request.
		"a clone's build runs": func(t *testing.T) {
			built := filepath.Join(clone, "bin/plangate")
			version, err := exec.CommandContext(t.Context(), built, "--version").Output()
			require.NoError(t, err)
			assert.Regexp(t, "^plangate ", string(version))
			if testenv.Long() {
				runDemo(t, built)
			}
		},
		"it reports before the host kills it": func(t *testing.T) { reportsBeforeItIsKilled(t, root) },
		"under the host":                      func(t *testing.T) { underTheHost(t, root) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func TestTheSampleSettingsAreCompleteAndNameAzurite(t *testing.T) {
	sample := sampleSettings(t)
	s, err := settings.ReadServe(func(name string) string { return sample[name] }, "")
	require.NoError(t, err)
	assert.Equal(t, "http://127.0.0.1:10002/devstoreaccount1", s.Storage.TableURL)
	assert.Equal(t, "custom", sample["FUNCTIONS_WORKER_RUNTIME"])
}

func sampleSettings(t *testing.T) map[string]string {
	t.Helper()
	var sample struct{ Values map[string]string }
	require.NoError(t, json.Unmarshal(read(t, filepath.Join(testenv.Root(t), "local.settings.sample.json")), &sample))
	return sample.Values
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

// cloneWorkingTree commits every file that git does not ignore to a new repository, and clones that by its URL.
func cloneWorkingTree(t *testing.T) string {
	t.Helper()
	origin, clone := testenv.NewRepo(t), t.TempDir()
	origin.Git("--work-tree", testenv.Root(t), "add", "--all")
	origin.Git("commit", "--quiet", "--message=Working tree")
	origin.Git("clone", "--quiet", "file://"+origin.Dir, clone)
	return clone
}

// unzipReadOnly extracts a zip read-only and keeps its executable bits. File modes do not stop root, so it also checks
// at the end of the test that nothing was written.
func unzipReadOnly(t *testing.T, path string) string {
	t.Helper()
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, archive))

	walk(t, root, func(path string, info fs.FileInfo) error { return os.Chmod(path, info.Mode()&^0o222) })
	list := func() (files []string) {
		walk(t, root, func(path string, info fs.FileInfo) error {
			files = append(files, fmt.Sprint(path, info.Mode(), info.ModTime()))
			return nil
		})
		return files
	}
	before := list()
	t.Cleanup(func() {
		assert.Equal(t, before, list(), "the package was written to")
		walk(t, root, func(path string, _ fs.FileInfo) error { return os.Chmod(path, 0o700) })
	})
	return root
}

func walk(t *testing.T, root string, visit func(string, fs.FileInfo) error) {
	t.Helper()
	require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		return visit(path, info)
	}))
}

// runDemo runs the demo scenario against a program's dev mode.
func runDemo(t *testing.T, program string) {
	token := secret.New("the-token-of-the-first-admin")
	command := exec.CommandContext(t.Context(), program, "dev", "--listen", "127.0.0.1:0", "--data", t.TempDir())
	command.Dir = t.TempDir()
	command.Env = append(devtest.RunnerEnv(t), "PLANGATE_DEV_TOKEN="+token.Reveal())
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	command.Stderr = t.Output()
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })

	url, listening := "", false
	for lines := bufio.NewScanner(output); !listening && lines.Scan(); {
		url, listening = strings.CutPrefix(lines.Text(), "Listening on ")
	}
	require.True(t, listening, "plangate dev ended before it listened")
	clients := map[string]client.Client{}
	for _, login := range devauth.NewIdentities(token).List() {
		clients[login.Identity.Subject] = client.Client{URL: url, Token: login.Token}
	}
	var printed strings.Builder
	demo := scenario.Scenario{
		As:  func(identity string) client.Client { return clients[identity] },
		Dir: t.TempDir(), Out: &printed,
	}
	require.NoError(t, demo.Run(t.Context()), printed.String())
}
