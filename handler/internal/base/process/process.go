// Package process runs a program so that neither it nor its children outlive the call.
//
// An engine starts providers, and providers hold credentials. So each command runs in a process group of its own, and
// the whole group is killed when the command ends. A small shell script, the supervisor, leads the group and cleans up
// even if this program is itself killed.
package process

import (
	"bufio"
	"context"
	"io"
	"os"
	"sync"
	"time"
)

// outputTimeout is how long [Command.Run] waits for more output after the program has exited, in case a child process
// is holding the output open.
const outputTimeout = 5 * time.Second

// Command describes a program to run.
type Command struct {
	Path string
	Args []string
	Dir  string
	// Env is the program's whole environment, as KEY=value entries.
	Env []string
	// Watch, if it is set, is called in a new goroutine with the id of the process group once the program has started.
	Watch func(group int)
}

// Run runs the command and waits for it. The command and its children are killed at once when ctx ends, or when this
// program dies. Use [Command.RunGracefully] for a command that may hold a state lock.
func (c Command) Run(ctx context.Context, stdout, stderr io.Writer) error {
	g, err := startGroup(ctx, nil)
	if err != nil {
		return err
	}
	defer g.close()

	cmd := g.command(ctx, c)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.Cancel = g.kill
	cmd.WaitDelay = outputTimeout
	if err := cmd.Start(); err != nil {
		return err
	}
	return g.wait(cmd, c.Watch)
}

// RunGracefully runs the command and waits for it. It calls onLine with each line of its stdout and stderr.
//
// When ctx ends, the command gets exactly one interrupt, which makes an engine save the state and free its lock. The
// command is killed if it is still running after stopTimeout. If this program dies, the command is also interrupted,
// and is killed a minute later.
func (c Command) RunGracefully(ctx context.Context, stopTimeout time.Duration, onLine func(line []byte)) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	defer writer.Close()
	g, err := startGroup(ctx, reader)
	if err != nil {
		return err
	}
	var reading sync.WaitGroup
	reading.Go(func() { readLines(reader, onLine) })
	// The group is killed first, because the output does not end while a child process holds it open.
	defer reading.Wait()
	defer g.close()

	cmd := g.command(ctx, c)
	cmd.Stdout, cmd.Stderr = writer, writer
	registered := make(chan struct{})
	cmd.Cancel = func() error {
		<-registered
		return g.interrupt()
	}
	cmd.WaitDelay = stopTimeout
	err = cmd.Start()
	_ = writer.Close()
	if err != nil {
		return err
	}
	// If the supervisor has died, the command still runs. It cannot be interrupted, but is killed after stopTimeout.
	_ = g.register(cmd.Process.Pid)
	close(registered)
	return g.wait(cmd, c.Watch)
}

// readLines puts no limit on the length of a line, because an engine's diagnostic can quote a value of any size.
func readLines(from io.Reader, onLine func(line []byte)) {
	reader := bufio.NewReader(from)
	for {
		line, err := reader.ReadBytes('\n')
		if len(line) > 0 {
			onLine(line)
		}
		if err != nil {
			return
		}
	}
}
