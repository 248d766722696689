//go:build unix

package process

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// startChild starts a child that ignores interrupts and holds the named pipe "alive" open for as long as it lives.
	startChild = `exec 4>alive; sleep 120 >/dev/null 2>&1 & exec 4>&-; `
	// saveOnInterrupt acts like an engine: when it is interrupted, it prints a line and writes a file before it exits.
	saveOnInterrupt = `trap 'echo stopping; echo once >>saved; exit 1' INT; ` + startChild + `: >ready; echo ready; wait`
)

func shell(dir, script string) Command {
	return Command{Path: "/bin/sh", Args: []string{"-c", script}, Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

// childDir returns a directory for a script that uses startChild. When the test ends, the child must be gone.
func childDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	pipe := filepath.Join(dir, "alive")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	gone := make(chan struct{})
	go func() {
		_, _ = os.ReadFile(pipe)
		close(gone)
	}()
	t.Cleanup(func() {
		select {
		case <-gone:
		case <-time.After(30 * time.Second):
			t.Error("a child process outlived its command")
		}
	})
	return dir
}

func waitUntilReady(t *testing.T, dir string) {
	t.Helper()
	assert.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(dir, "ready"))
		return err == nil
	}, time.Minute, 5*time.Millisecond)
}

// TestMain lets the test binary act as a parent that a test can kill.
func TestMain(m *testing.M) {
	// A background job starts with interrupts ignored, and a shell cannot trap a signal that it inherits as ignored.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	command := shell("", saveOnInterrupt)
	command.Watch = func(int) { _, _ = os.Stdout.WriteString("started\n") }
	switch os.Getenv("PARENT_CALLS") {
	case "Run":
		_ = command.Run(context.Background(), io.Discard, io.Discard)
	case "RunGracefully":
		_ = command.RunGracefully(context.Background(), time.Minute, func([]byte) {})
	default:
		m.Run()
	}
}

func TestACommandThatSucceedsLeavesNoChildAndInheritsNoEnvironment(t *testing.T) {
	t.Setenv("PARENT_SECRET", "hunter2")
	command := shell(childDir(t), "PATH=/usr/bin:/bin; "+startChild+`echo "out$PARENT_SECRET"; echo err >&2`)
	command.Env = nil
	var stdout, stderr strings.Builder
	require.NoError(t, command.Run(t.Context(), &stdout, &stderr))
	assert.Equal(t, "out\n", stdout.String())
	assert.Equal(t, "err\n", stderr.String())
}

func TestRunKillsTheWholeGroupWhenItsContextEnds(t *testing.T) {
	dir := childDir(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	command := shell(dir, saveOnInterrupt)
	command.Watch = func(int) {
		waitUntilReady(t, dir)
		cancel()
	}
	require.ErrorContains(t, command.Run(ctx, io.Discard, io.Discard), "killed")
	assert.NoFileExists(t, filepath.Join(dir, "saved"))
}

func TestRunGracefullyInterruptsOnceAndReadsTheRestOfTheOutput(t *testing.T) {
	dir := childDir(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var lines []string
	err := shell(dir, saveOnInterrupt).RunGracefully(ctx, time.Minute, func(line []byte) {
		lines = append(lines, string(line))
		cancel()
	})
	require.ErrorContains(t, err, "exit status 1")
	assert.Equal(t, []string{"ready\n", "stopping\n"}, lines)
}

func TestRunGracefullyKillsACommandThatIgnoresTheInterrupt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	command := shell(childDir(t), `trap '' INT; `+startChild+`echo ready; wait`)
	assert.ErrorContains(t, command.RunGracefully(ctx, 50*time.Millisecond, func([]byte) { cancel() }), "killed")
}

func TestTheGroupEndsWhenItsParentIsKilled(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for _, method := range []string{"Run", "RunGracefully"} {
		dir := childDir(t)
		parent := exec.CommandContext(t.Context(), self)
		parent.Dir = dir
		parent.Env = append(os.Environ(), "PARENT_CALLS="+method)
		output, err := parent.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, parent.Start())
		waitUntilReady(t, dir)
		_, err = bufio.NewReader(output).ReadString('\n')
		require.NoError(t, err)
		require.NoError(t, parent.Process.Kill())
		require.Error(t, parent.Wait())

		if method == "RunGracefully" {
			assert.Eventually(t, func() bool {
				saved, _ := os.ReadFile(filepath.Join(dir, "saved"))
				return string(saved) == "once\n"
			}, time.Minute, 5*time.Millisecond, "the command can still print and save its work")
		}
	}
}
