//go:build unix

package engine

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// stopGrace is how long an interrupted engine has to finish the calls in flight and save the state.
const stopGrace = 10 * time.Minute

// guardianScript leads the engine's process group, and is the only one to interrupt the engine, since a second
// interrupt makes it quit without saving or unlocking the state. It reads the engine's pid, then interrupts it at the
// next line, or at the end of its input, which means that the runner was killed. In that case it also takes over
// reading the engine's output, which would otherwise die of SIGPIPE, and ends the group within a minute.
const guardianScript = `
read -r engine || exit
read -r _
kill -INT "$engine"
read -r _
(sleep 60; kill -KILL 0) &
cat <&3 >/dev/null
kill -KILL 0
`

type guardian struct {
	cmd      *exec.Cmd
	lifeline io.Writer
}

func startGuardian(ctx context.Context, output *os.File) (*guardian, error) {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", guardianScript)
	cmd.Env, cmd.Dir = []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}, "/"
	cmd.ExtraFiles = []*os.File{output}
	// A group of its own also keeps a terminal's Ctrl-C from reaching the engine a second time.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &guardian{cmd: cmd, lifeline: lifeline}, cmd.Start()
}

func (g *guardian) tell(line any) error {
	_, err := fmt.Fprintln(g.lifeline, line)
	return err
}

// dismiss ends the whole group, so that no provider lives on with the credentials.
func (g *guardian) dismiss() {
	_ = syscall.Kill(-g.cmd.Process.Pid, syscall.SIGKILL)
	_ = g.cmd.Wait()
}

// supervise runs p, hands each line of its output to each, and returns once nothing of it is left.
func supervise(ctx context.Context, p process, each func(line []byte)) error {
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _, _ = input.Close(), output.Close() }()
	guard, err := startGuardian(ctx, output)
	if err != nil {
		return fmt.Errorf("starting the engine's guardian: %w", err)
	}
	var readers sync.WaitGroup
	readers.Go(func() { readLines(output, each) })
	defer readers.Wait()
	defer guard.dismiss()

	cmd := exec.CommandContext(ctx, p.path, p.args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, p.env, input, input
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.cmd.Process.Pid}
	announced := make(chan struct{})
	cmd.Cancel = func() error {
		<-announced
		return guard.tell("interrupt")
	}
	cmd.WaitDelay = stopGrace
	err = cmd.Start()
	_ = input.Close()
	if err != nil {
		return err
	}
	// Without its guardian the engine still runs; it only cannot be interrupted before stopGrace is over.
	_ = guard.tell(cmd.Process.Pid)
	close(announced)
	err = cmd.Wait()
	if cmd.ProcessState != nil && cmd.ProcessState.Success() {
		// The engine finished its work, even if it was asked to stop.
		return nil
	}
	return err
}
