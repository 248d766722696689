package testenv_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func run(t *testing.T, dir, program string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), testenv.EngineEnv(t)...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestEnginesAcceptTheLockFilesFromTheMirror(t *testing.T) {
	const config = `
resource "random_pet" "a" {}
resource "null_resource" "b" {}
`
	for _, engine := range testenv.Engines(t) {
		t.Run(engine.Name, func(t *testing.T) {
			initWith := func(lock string, args ...string) (string, error) {
				dir := t.TempDir()
				require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config), 0o600))
				require.NoError(t, os.WriteFile(filepath.Join(dir, ".terraform.lock.hcl"), []byte(lock), 0o600))
				if out, err := run(t, dir, engine.Path, append([]string{"init", "-no-color"}, args...)...); err != nil {
					return out, err
				}
				return run(t, dir, engine.Path, "plan", "-no-color")
			}
			own := engine.LockFile(t, "random", "null")

			out, err := initWith(own, "-lockfile=readonly")
			require.NoError(t, err, out)
			assert.Contains(t, out, "2 to add")

			out, err = initWith(testenv.LockFile(t, "random", "null"))
			require.NoError(t, err, out)

			wrong := regexp.MustCompile(`h1:[^"]+`).ReplaceAllString(own, "h1:"+strings.Repeat("A", 43)+"=")
			out, err = initWith(wrong, "-lockfile=readonly")
			require.Error(t, err)
			assert.Contains(t, out, "checksums")

			out, err = run(t, t.TempDir(), engine.Path, "version")
			require.NoError(t, err, out)
			assert.Contains(t, out, " v"+engine.Version+"\n")
		})
	}
}

func TestAzuriteListensOnLoopbackUntilItsTestEnds(t *testing.T) {
	testenv.Slow(t, "Azurite")
	var addresses []string
	dial := func(t *testing.T, address string) error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	t.Run("running", func(t *testing.T) {
		addresses = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(testenv.Azurite(t), -1)
		for _, address := range addresses {
			assert.NoError(t, dial(t, address))
		}
	})
	require.Len(t, addresses, 3)
	for _, address := range addresses {
		assert.Error(t, dial(t, address))
	}
}

func TestRepoKeepsEachCommit(t *testing.T) {
	repo := testenv.NewRepo(t)
	first := repo.Commit(map[string]string{"modules/a/main.tf": "one"})
	second := repo.Commit(map[string]string{"modules/a/main.tf": "two"})

	assert.Equal(t, "one", repo.Git("show", first+":modules/a/main.tf"))
	assert.Equal(t, second, repo.Git("rev-parse", "main"))
}

func TestClockMovesOnlyWhenTold(t *testing.T) {
	clock := testenv.NewClock()
	start := clock.Now()
	clock.Advance(time.Hour)
	assert.Equal(t, start.Add(time.Hour), clock.Now())
	clock.Set(start)
	assert.Equal(t, start, clock.Now())
}
