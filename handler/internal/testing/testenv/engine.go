package testenv

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Long reports whether PLANGATE_LONG asks for every combination, where `make test` tries a part.
func Long() bool { return os.Getenv("PLANGATE_LONG") != "" }

// EitherEngine returns the engines for a test in which they do not differ. That is one, which the test's name chooses
// so that such tests are spread over both, or both if [Long].
func EitherEngine(t testing.TB) []Engine {
	t.Helper()
	engines := Engines(t)
	if Long() {
		return engines
	}
	return []Engine{engines[crc32.ChecksumIEEE([]byte(t.Name()))%2]}
}

// An engine and its providers live for a moment, and spend much of it collecting garbage. The runner passes them no
// setting of Go's, so a script does. It is for bash, because dash drops variables whose names have a hyphen.
const launcherScript = "#!/bin/bash\nGOGC=off GOMEMLIMIT=512MiB exec '%s' \"$@\"\n"

// launcher returns the path of a script that becomes a pinned engine. A benchmark gets the engine as users run it.
func launcher(t testing.TB, name string) string {
	t.Helper()
	program := installed(t, "bin", name)
	if _, measures := t.(*testing.B); measures {
		return program
	}
	path := filepath.Join(Root(t), ".tools", "build", "engines", name)
	script := fmt.Sprintf(launcherScript, strings.ReplaceAll(program, "'", `'\''`))
	if written, _ := os.ReadFile(path); string(written) != script {
		require.NoError(t, writeProgram(path, script))
	}
	return path
}

// writeProgram replaces a program in one step, because another process may be about to run it.
func writeProgram(path, content string) error {
	// A child that was forked while the file is open for writing would keep it from being run.
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	next := fmt.Sprint(path, ".", os.Getpid())
	if err := os.WriteFile(next, []byte(content), 0o700); err != nil { //nolint:gosec // A program must run.
		return err
	}
	return os.Rename(next, path)
}
