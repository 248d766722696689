package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// supervisorScript leads a process group. It takes orders on standard input, which ends only if this program dies.
//
//   - If the input ends before a process id arrives, the script kills the group at once.
//   - After a process id has arrived, the next line, or the end of the input, makes the script interrupt that process.
//     Nothing else sends an interrupt, because a second one makes an engine quit without saving or unlocking the state.
//   - Once the input has ended, the script drains the process's output from descriptor 3, so that the process does not
//     die of SIGPIPE. It kills the group when the output ends, or after a minute.
const supervisorScript = `
read -r pid || kill -KILL 0
read -r _
kill -INT "$pid"
read -r _
(sleep 60; kill -KILL 0) &
cat <&3 >/dev/null
kill -KILL 0
`

// group is a process group that is led by the supervisor. Being in a separate group also keeps a terminal's Ctrl-C from
// reaching an engine as a second interrupt.
type group struct {
	supervisor *exec.Cmd
	orders     io.Writer
}

// startGroup starts a supervisor. output is the pipe that the supervisor drains if this program dies, and may be nil.
func startGroup(ctx context.Context, output *os.File) (*group, error) {
	if !supported {
		return nil, errors.New("this system has no process groups, so it cannot stop an engine safely: use Linux or macOS")
	}
	supervisor := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", supervisorScript)
	supervisor.Dir = "/"
	supervisor.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}
	supervisor.SysProcAttr = joinGroup(0)
	if output != nil {
		supervisor.ExtraFiles = []*os.File{output}
	}
	orders, err := supervisor.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := supervisor.Start(); err != nil {
		return nil, fmt.Errorf("starting a process group: %w", err)
	}
	return &group{supervisor: supervisor, orders: orders}, nil
}

// id returns the id of the process group. The system cannot reuse the id until close has waited for the supervisor.
func (g *group) id() int { return g.supervisor.Process.Pid }

// command returns a command that will start in the group.
func (g *group) command(ctx context.Context, c Command) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir = c.Dir
	// An Env of nil would make the command inherit this program's environment.
	cmd.Env = append([]string{}, c.Env...)
	cmd.SysProcAttr = joinGroup(g.id())
	return cmd
}

// wait waits for a command that has started. A command that finishes its work succeeds, even if it was asked to stop.
func (g *group) wait(cmd *exec.Cmd, watch func(group int)) error {
	if watch != nil {
		go watch(g.id())
	}
	err := cmd.Wait()
	if cmd.ProcessState != nil && cmd.ProcessState.Success() {
		return nil
	}
	return err
}

// register tells the supervisor which process to interrupt.
func (g *group) register(pid int) error {
	_, err := fmt.Fprintln(g.orders, pid)
	return err
}

func (g *group) interrupt() error {
	_, err := fmt.Fprintln(g.orders, "interrupt")
	return err
}

func (g *group) kill() error { return killGroup(g.id()) }

// close kills every process that is left in the group, including the supervisor.
func (g *group) close() {
	_ = g.kill()
	_ = g.supervisor.Wait()
}
