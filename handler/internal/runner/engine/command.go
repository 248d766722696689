package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// run runs init, plan or apply, which may hold the state's lock and report as they go.
func (e *Engine) run(ctx context.Context, command string, args ...string) (*Transcript, error) {
	flags := []string{"-no-color", "-input=false"}
	if command != "init" || e.since("1.9.0") {
		flags = append(flags, "-json")
	}
	return e.runIn(ctx, e.env, command, slices.Concat(flags, e.varFiles(command), args))
}

func (e *Engine) runIn(ctx context.Context, env []string, command string, args []string) (*Transcript, error) {
	transcript := newTranscript(e.config.Progress)
	p := process{path: e.program.Path, args: append(strings.Fields(command), args...), dir: e.config.Dir, env: env}
	err := supervise(ctx, p, transcript.read)
	e.warnings = append(e.warnings, transcript.warnings...)
	if err != nil {
		return transcript, e.explain(command, transcript, err)
	}
	transcript.succeeded = true
	return transcript, nil
}

// output runs a command that only reads, and returns what it printed, even if it fails.
func (e *Engine) output(ctx context.Context, command string, args ...string) ([]byte, error) {
	var complaint strings.Builder
	args = slices.Concat(strings.Fields(command), []string{"-no-color"}, e.varFiles(command), args)
	cmd := exec.CommandContext(ctx, e.program.Path, args...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = e.config.Dir, e.env, &complaint, 5*time.Second
	printed, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s failed: %w\n%s", command, err, strings.TrimSpace(complaint.String()))
	}
	return printed, err
}

// read decodes the JSON that a command prints, and returns it too.
func (e *Engine) read(ctx context.Context, into any, command string, args ...string) ([]byte, error) {
	printed, err := e.output(ctx, command, args...)
	if err != nil {
		return nil, err
	}
	return printed, json.Unmarshal(printed, into)
}

// varFiles returns the arguments that give a command the variables, if it takes them.
func (e *Engine) varFiles(command string) (args []string) {
	if e.takesVariables(command) {
		for _, file := range e.config.VarFiles {
			args = append(args, "-var-file="+file)
		}
	}
	return args
}

// takesVariables reports whether a command needs the variables. OpenTofu reads them whenever it loads the
// configuration: for module sources, for_each on a provider, and encryption. Terraform does for module sources, from
// 1.15 on, and refuses the flag elsewhere. A generated root module has none of these.
func (e *Engine) takesVariables(command string) bool {
	isTofu := e.program.Name == protocol.OpenTofu
	switch command {
	case "plan":
		return true
	case "apply":
		return e.config.Ephemeral || e.config.Handwritten && isTofu
	case "get", "init", "validate", "show", "state pull":
		return e.config.Handwritten && e.since("1.15.0")
	case "workspace new":
		return e.config.Handwritten && isTofu
	default:
		return false
	}
}

// since reports whether the engine has what a release of Terraform brought. Every OpenTofu that is run has all of it.
func (e *Engine) since(release string) bool {
	return e.program.Name == protocol.OpenTofu || rootmodule.AtLeast(e.program.Version, release)
}
