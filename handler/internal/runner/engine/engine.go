// Package engine runs the commands of OpenTofu or Terraform.
//
// Nothing in this package is scrubbed: errors, progress lines, plans and states may all hold secrets.
package engine

import (
	"context"
	"fmt"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// lockTimeout waits just long enough for a lock that is being released. The service runs one operation of a deployment
// at a time, so a lock that lasts longer belongs to someone else or is stranded.
const lockTimeout = "-lock-timeout=1s"

// Config describes the directory, environment and variables that an engine runs with.
type Config struct {
	// Dir holds the root module.
	Dir string
	// Home is the engine's home directory. The user's own is not used, because providers would pick up the logins
	// cached there.
	Home string
	// RunnerEnv is the runner's own environment. The engine inherits only a few of its variables.
	RunnerEnv []string
	// Credentials are the variables of the operation's Connections.
	Credentials map[string]string
	// FromSteps are the credentials that steps have made. They also serve the download of modules.
	FromSteps map[string]string
	// Variables are the ephemeral variables, by their TF_VAR_ names.
	Variables map[string]string
	// Identity holds the environment variables that providers use to request the CI's OIDC token.
	Identity map[string]string
	// VarFiles are passed to every command that takes variables. A later file overrides an earlier one.
	VarFiles []string
	// Ephemeral is true if a variable file sets an ephemeral variable. A saved plan does not keep those, so the apply
	// needs the files again.
	Ephemeral bool
	// FromRepository is true for a root module from a repository, and false for one that Plangate generated. The
	// outputs of the former are sensitive only if its code declares them so.
	FromRepository bool
	// Progress is called with a line of text for each step that the engine takes.
	Progress func(line string)
}

// Engine runs one program in one root module, one command at a time. When a command's context ends, the engine is
// interrupted and the command waits for it to stop.
type Engine struct {
	program Program
	config  Config
	// env has the credentials of the operation's connections, and bareEnv lacks them.
	env, bareEnv []string
	warnings     []string
	// varTexts holds the content of each variable file, by path.
	varTexts map[string][]byte
}

// New returns an Engine that runs program with the given configuration.
func New(program Program, config Config) (*Engine, error) {
	env, err := environment(config)
	if err != nil {
		return nil, err
	}
	bare, err := environment(Config{RunnerEnv: config.RunnerEnv, Home: config.Home, FromSteps: config.FromSteps})
	if err != nil {
		return nil, err
	}
	return &Engine{
		program: program, config: config, env: Environ(env), bareEnv: Environ(bare), varTexts: readVarFiles(config),
	}, nil
}

// GetModules makes the engine download the modules that are not installed yet. It gets no connection's credentials.
func (e *Engine) GetModules(ctx context.Context) error {
	_, err := e.runIn(ctx, e.bareEnv, "get", slices.Concat([]string{"-no-color"}, e.varFiles("get")))
	return err
}

// InitWithoutBackend installs the providers, and completes the lock file.
func (e *Engine) InitWithoutBackend(ctx context.Context) error {
	return e.initialize(ctx, "-backend=false")
}

// initialize runs init without downloading modules, which must all be installed already.
func (e *Engine) initialize(ctx context.Context, args ...string) error {
	_, err := e.run(ctx, "init", append([]string{"-get=false"}, args...)...)
	return err
}

// PlanOptions says what to plan.
type PlanOptions struct {
	// Out is the path of the saved plan to write.
	Out     string
	Destroy bool
	// Unlocked plans without taking the state's lock.
	Unlocked bool
	Replace  []string
}

// Plan writes a saved plan.
func (e *Engine) Plan(ctx context.Context, options PlanOptions) error {
	args := []string{lockTimeout, "-out=" + options.Out}
	if options.Destroy {
		args = append(args, "-destroy")
	}
	if options.Unlocked {
		args = append(args, "-lock=false")
	}
	for _, address := range options.Replace {
		if err := rootmodule.CheckAnyResourceAddress(address); err != nil {
			return fmt.Errorf("replace: %w", err)
		}
		args = append(args, "-replace="+address)
	}
	_, err := e.run(ctx, "plan", args...)
	return err
}

// SavedPlan is the content of a saved plan.
type SavedPlan struct {
	// JSON is the output of show -json, byte for byte.
	JSON []byte
	// Changes lists the managed objects that the plan changes, imports, moves or forgets.
	Changes []Change
	// Prior is the state that the plan starts from.
	Prior *State
}

// Show reads a saved plan.
func (e *Engine) Show(ctx context.Context, savedPlan string) (SavedPlan, error) {
	// A tfjson.Plan does not pass UseJSONNumber on to its prior state, whose numbers would be rounded.
	parsed := struct {
		ResourceChanges []*tfjson.ResourceChange `json:"resource_changes"`
		PriorState      *tfjson.State            `json:"prior_state"`
	}{PriorState: &tfjson.State{}}
	parsed.PriorState.UseJSONNumber(true)
	raw, err := e.readJSON(ctx, &parsed, "show", "-json", savedPlan)
	if err != nil {
		return SavedPlan{}, fmt.Errorf("reading the saved plan: %w", err)
	}
	prior := newState(parsed.PriorState, e.config.FromRepository)
	return SavedPlan{JSON: raw, Changes: changes(parsed.ResourceChanges), Prior: prior}, nil
}

// Apply applies a saved plan. The transcript is valid even if it fails.
func (e *Engine) Apply(ctx context.Context, savedPlan string) (*Transcript, error) {
	return e.run(ctx, "apply", lockTimeout, savedPlan)
}

// State reads the state as it is now, without locking it.
func (e *Engine) State(ctx context.Context) (*State, error) {
	var state tfjson.State
	state.UseJSONNumber(true)
	if _, err := e.readJSON(ctx, &state, "show", "-json"); err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	return newState(&state, e.config.FromRepository), nil
}

// TakeWarnings returns the engine's warnings since the last call. Warnings are not printed as they arrive, because the
// caller must first learn from the plan or the state which secrets they may quote.
func (e *Engine) TakeWarnings() []string {
	taken := e.warnings
	e.warnings = nil
	return taken
}
