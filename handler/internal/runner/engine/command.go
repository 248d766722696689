package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/process"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// stopTimeout is how long an interrupted engine has to finish its calls to providers and save the state.
const stopTimeout = 10 * time.Minute

// run runs init, plan or apply. These commands report their progress as they go, and may hold the state's lock.
func (e *Engine) run(ctx context.Context, command string, args ...string) (*Transcript, error) {
	flags := []string{"-no-color", "-input=false"}
	if command != "init" || e.hasFeaturesOf("1.9.0") {
		flags = append(flags, "-json")
	}
	return e.runIn(ctx, e.env, command, slices.Concat(flags, e.varFiles(command), args))
}

func (e *Engine) runIn(ctx context.Context, env []string, command string, args []string) (*Transcript, error) {
	transcript := newTranscript(e.config.Progress)
	cmd := process.Command{
		Path: e.program.Path, Args: append(strings.Fields(command), args...), Dir: e.config.Dir, Env: env,
	}
	err := cmd.RunGracefully(ctx, stopTimeout, transcript.read)
	e.warnings = append(e.warnings, transcript.warnings...)
	if err != nil {
		return transcript, e.newFailure(command, transcript, err)
	}
	transcript.succeeded = true
	return transcript, nil
}

// output runs a command that does not hold the state's lock, and so can be killed when ctx ends. It returns the
// command's standard output even if the command fails.
func (e *Engine) output(ctx context.Context, command string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	args = slices.Concat(strings.Fields(command), []string{"-no-color"}, e.varFiles(command), args)
	cmd := process.Command{Path: e.program.Path, Args: args, Dir: e.config.Dir, Env: e.env}
	err := cmd.Run(ctx, &stdout, &stderr)
	if err != nil {
		err = fmt.Errorf("%s failed: %w\n%s", command, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.Bytes(), err
}

// readJSON runs a command and decodes the JSON that it prints. It also returns the raw JSON.
func (e *Engine) readJSON(ctx context.Context, into any, command string, args ...string) ([]byte, error) {
	printed, err := e.output(ctx, command, args...)
	if err != nil {
		return nil, err
	}
	return printed, json.Unmarshal(printed, into)
}

// varFiles returns the -var-file arguments for a command, or none if the command does not take variables.
func (e *Engine) varFiles(command string) (args []string) {
	if e.takesVariables(command) {
		for _, file := range e.config.VarFiles {
			args = append(args, "-var-file="+file)
		}
	}
	return args
}

// takesVariables reports whether a command needs the variables. OpenTofu reads them whenever it loads the
// configuration, for module sources, for_each on a provider, and encryption. Terraform reads them for module sources
// from 1.15 on, and otherwise refuses the flag. A generated root module uses none of these features.
func (e *Engine) takesVariables(command string) bool {
	isTofu := e.program.Name == protocol.OpenTofu
	switch command {
	case "plan":
		return true
	case "apply":
		return e.config.Ephemeral || e.config.FromRepository && isTofu
	case "get", "init", "validate", "show", "state pull":
		return e.config.FromRepository && e.hasFeaturesOf("1.15.0")
	case "workspace new":
		return e.config.FromRepository && isTofu
	default:
		return false
	}
}

// hasFeaturesOf reports whether the engine has the features that a release of Terraform introduced. Every supported
// version of OpenTofu has all the features that this package asks about.
func (e *Engine) hasFeaturesOf(release string) bool {
	return e.program.Name == protocol.OpenTofu || rootmodule.AtLeast(e.program.Version, release)
}
