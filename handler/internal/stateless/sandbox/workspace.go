package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/plangate/plangate/handler/internal/base/process"
)

// The limits on what one command may produce.
const (
	maxText      = 8 << 20
	maxPlanJSON  = 32 << 20
	maxSavedPlan = 16 << 20
)

const (
	planAttempts = 3
	retryPause   = 250 * time.Millisecond
)

// Workspace is the directory of one request. The state exists only in this directory, and is deleted with it.
type Workspace struct {
	dir, program string
	env          []string
	memoryLimit  int64
}

// Plan is the result of planning. Nothing in it is redacted.
type Plan struct {
	// Text is the engine's rendering, as show would print it.
	Text string
	// JSON is the output of show -json.
	JSON []byte
	// Saved is the file that [Workspace.Apply] takes.
	Saved []byte
}

// Failure is the error of a command that did not succeed. Its texts are not scrubbed.
type Failure struct {
	// Cause is the limit or the cancellation that stopped the command. It is nil if the engine failed by itself.
	Cause error
	// Diagnostics are the engine's errors, without the lines of configuration that it quotes.
	Diagnostics string
	// Finished lists the changes that an apply completed. Unfinished lists those that it began but did not complete.
	Finished, Unfinished []string
}

func (f *Failure) Error() string { return "the engine failed" }

func (f *Failure) Unwrap() error { return f.Cause }

// Plan plans a configuration. A plan that fails with a network error is retried twice.
func (w *Workspace) Plan(ctx context.Context, config []byte) (Plan, error) {
	if err := writeFiles(w.dir, map[string][]byte{configFile: config}); err != nil {
		return Plan{}, err
	}
	planned, err := w.plan(ctx)
	if err != nil {
		return Plan{}, err
	}
	path := filepath.Join(w.dir, planFile)
	if info, err := os.Stat(path); err == nil && info.Size() > maxSavedPlan {
		return Plan{}, &Failure{Cause: outputLimit(maxSavedPlan)}
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		return Plan{}, err
	}
	shown, err := w.run(ctx, maxPlanJSON, "show", "-json", planFile)
	if err != nil {
		return Plan{}, err
	}
	return Plan{Text: renderedPlan(string(planned.stdout)), JSON: shown.stdout, Saved: saved}, nil
}

func (w *Workspace) plan(ctx context.Context) (output, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: retryPause, Multiplier: 2}
	printed, err := backoff.Retry(ctx, func() (output, error) {
		printed, err := w.run(ctx, maxText, "plan", "-input=false", "-lock=false", "-compact-warnings", "-out="+planFile)
		if failure, ok := errors.AsType[*Failure](err); ok && failure.IsNetworkError() {
			return printed, err
		}
		return printed, backoff.Permanent(err)
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(planAttempts))
	return printed, backoff.LastError(err)
}

// Apply applies a saved plan, and returns what the engine printed. An apply is never retried.
func (w *Workspace) Apply(ctx context.Context, saved []byte) (string, error) {
	if err := writeFiles(w.dir, map[string][]byte{planFile: saved}); err != nil {
		return "", err
	}
	printed, err := w.run(ctx, maxText, "apply", "-input=false", "-lock=false", "-compact-warnings", planFile)
	if failure, ok := errors.AsType[*Failure](err); ok {
		failure.Finished, failure.Unfinished = progress(string(printed.stdout))
	}
	return string(printed.stdout), err
}

// Close deletes the directory, with the configuration, the plan and the state.
func (w *Workspace) Close() {
	if err := os.RemoveAll(w.dir); err != nil {
		slog.Error("A stateless workspace could not be deleted", "error", err)
	}
}

type output struct{ stdout, stderr []byte }

func (w *Workspace) run(ctx context.Context, limit int, command string, args ...string) (output, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout := &limitedBuffer{limit: limit, stop: stop}
	stderr := &limitedBuffer{limit: maxText, stop: stop}
	cmd := process.Command{
		Path: w.program, Args: append([]string{command, "-no-color"}, args...), Dir: w.dir, Env: w.env,
		Watch: func(group int) { watchMemory(ctx, group, w.memoryLimit, stop) },
	}
	// There is no state to save or lock to free, so the engine can be killed at once when a limit is reached.
	err := cmd.Run(ctx, stdout, stderr)
	printed := output{stdout: stdout.data, stderr: stderr.data}
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil && !stdout.overflowed:
		return printed, nil
	case ctx.Err() != nil:
		return printed, &Failure{Cause: context.Cause(ctx)}
	case exited:
		return printed, &Failure{Diagnostics: diagnostics(string(printed.stderr), err)}
	}
	return printed, err
}
