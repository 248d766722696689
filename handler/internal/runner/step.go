package runner

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/process"
	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/stepoutput"
)

// This file runs one step. The files beside it say what a step gets and gives in each phase.

// stepTailLines is how many of its last lines the failure of a step quotes.
const stepTailLines = 5

var errPrintedTooMuch = fmt.Errorf("it printed more than %d MiB", stepoutput.MaxFileSize>>20)

// runStep runs a step's script in a directory. Its home directory is new, so no configuration of the machine or of the
// repository is found there.
func (r *run) runStep(ctx context.Context, step protocol.Step, dir string, env map[string]string) (printed, error) {
	home, err := os.MkdirTemp(r.workspace.dir, "step-home-")
	if err != nil {
		return printed{}, err
	}
	defer func() { _ = removeOwn(home) }() // The workspace is removed at the end in any case.

	all := engine.Inherited(r.environ)
	maps.Copy(all, env)
	if step.CloudCredentials {
		maps.Copy(all, r.credentials.Env)
		maps.Copy(all, r.identity)
	}
	maps.Copy(all, step.Env)
	all["HOME"] = home
	all["PLANGATE_DEPLOYMENT"], all["PLANGATE_ENVIRONMENT"] = r.job.Guardrails.Deployment, r.job.Guardrails.Environment

	r.log.printf("Running the step %s.", step.Name)
	limit := time.Duration(step.TimeoutSeconds) * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took longer than its limit of %s", limit))
	defer cancel()
	var out printed
	command := process.Command{Path: "/bin/sh", Args: []string{"-euc", step.Script}, Dir: dir, Env: engine.Environ(all)}
	err = command.Run(ctx, &out.stdout, &out.stderr)
	switch {
	case out.stdout.isFull || out.stderr.isFull:
		// The script may not have noticed, and have exited with 0.
		return printed{}, errPrintedTooMuch
	case err != nil && ctx.Err() != nil:
		return out, context.Cause(ctx)
	}
	return out, err
}

// printed is what a step has printed. It is logged only after the step, when the secrets that the step has made are
// known.
type printed struct{ stdout, stderr boundedBuffer }

// logPrinted logs what a step has printed. If the step has failed, it returns the failure with the last few lines.
func (r *run) logPrinted(out printed, failure error) error {
	text := strings.TrimSpace(r.log.scrub(out.stdout.String() + "\n" + out.stderr.String()))
	if text != "" {
		r.log.printf("%s", text)
	}
	if failure == nil || text == "" {
		return failure
	}
	lines := strings.Split(text, "\n")
	return fmt.Errorf("%w: %s", failure, strings.Join(lines[max(0, len(lines)-stepTailLines):], "\n"))
}

// boundedBuffer is a buffer that refuses to grow past the size of a step's largest file.
type boundedBuffer struct {
	text   []byte
	isFull bool
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if len(b.text)+len(data) > stepoutput.MaxFileSize {
		b.isFull = true
		return 0, errPrintedTooMuch
	}
	b.text = append(b.text, data...)
	return len(data), nil
}

func (b *boundedBuffer) String() string { return string(b.text) }

// stepsOf returns the job's steps of one phase.
func (r *run) stepsOf(phase protocol.Phase) []protocol.Step {
	return slices.DeleteFunc(slices.Clone(r.job.Steps), func(step protocol.Step) bool { return step.When != phase })
}
