package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The environment that the test started with, because a test may change HOME or PATH, and Go's caches with them.
var startEnv = os.Environ()

// Binary returns the path of plangate, built from the working tree without the race detector.
func Binary(t testing.TB) string {
	t.Helper()
	Slow(t, "the built program")
	path, err := buildBinary()
	require.NoError(t, err)
	return path
}

// Every test process builds to the same path, so all but the first find the binary up to date and link nothing.
var buildBinary = sync.OnceValues(func() (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, ".tools", "build", "plangate")
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	return path, build(root, path)
})

// build replaces the binary in one step, because another process may be about to run it.
func build(root, path string) error {
	next := path + ".next"
	_ = os.Remove(next)
	_ = os.Link(path, next) // Go leaves an up-to-date output alone, and unlinks a stale one before it writes.
	defer os.Remove(next)

	// Without the commit's stamp, a commit alone does not make the binary stale.
	cmd := exec.CommandContext(context.Background(),
		"go", "build", "-buildvcs=false", "-o", next, "./handler/cmd/plangate")
	cmd.Dir, cmd.Env = root, startEnv
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build plangate: %w\n%s", err, out)
	}
	return os.Rename(next, path)
}
