// Package engine drives OpenTofu or Terraform.
//
// Nothing here is scrubbed: errors, progress, plans and states may all hold secrets.
package engine

import (
	"context"
	"fmt"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// lockTimeout rides out a lock that is just being released. The service runs one operation at a time, so a lock that
// lasts is someone else's or stranded.
const lockTimeout = "-lock-timeout=1s"

// Config says where and with what an engine runs.
type Config struct {
	// Dir holds the root module.
	Dir string
	// Home is the engine's home directory. It is not the user's, whose cached logins providers would pick up.
	Home string
	// Machine is the runner's own environment, of which the engine gets a few variables.
	Machine []string
	// Credentials are the variables of the operation's Connections.
	Credentials map[string]string
	// Variables are the ephemeral variables, by their TF_VAR_ names.
	Variables map[string]string
	// Identity are the variables by which providers ask for the CI's OIDC token.
	Identity map[string]string
	// VarFiles are given to every command that takes variables. A later one wins.
	VarFiles []string
	// Ephemeral is true if one of them sets an ephemeral variable, which a saved plan does not keep.
	Ephemeral bool
	// Handwritten is true for a root module from a repository, whose outputs are sensitive only if it says so.
	Handwritten bool
	// Progress is told, in a line for people, of each step that the engine takes.
	Progress func(line string)
}

// Engine runs one program in one root module, a command at a time. Ending a command's context interrupts the engine,
// which is then waited for.
type Engine struct {
	program Program
	config  Config
	// env has the operation's credentials, and bareEnv has none.
	env, bareEnv []string
	warnings     []string
	// varTexts holds what the variable files say, by their paths.
	varTexts map[string][]byte
}

// New prepares program to run as config says.
func New(program Program, config Config) (*Engine, error) {
	env, err := environment(config)
	if err != nil {
		return nil, err
	}
	bare, err := environment(Config{Machine: config.Machine, Home: config.Home})
	if err != nil {
		return nil, err
	}
	return &Engine{
		program: program, config: config, env: environ(env), bareEnv: environ(bare), varTexts: readVarFiles(config),
	}, nil
}

// GetModules has the engine download the modules that are not installed yet. It gets no credentials for that.
func (e *Engine) GetModules(ctx context.Context) error {
	_, err := e.runIn(ctx, e.bareEnv, "get", slices.Concat([]string{"-no-color"}, e.varFiles("get")))
	return err
}

// InitWithoutBackend installs the providers, and completes the lock file.
func (e *Engine) InitWithoutBackend(ctx context.Context) error {
	return e.initialize(ctx, "-backend=false")
}

// initialize downloads no module: each must be installed already.
func (e *Engine) initialize(ctx context.Context, args ...string) error {
	_, err := e.run(ctx, "init", append([]string{"-get=false"}, args...)...)
	return err
}

// PlanOptions says what to plan.
type PlanOptions struct {
	// Out is the saved plan to write.
	Out     string
	Destroy bool
	// Unlocked leaves the state's lock alone.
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

// Shown is what a saved plan holds.
type Shown struct {
	// JSON is the output of show -json, byte for byte.
	JSON []byte
	// Changes lists the managed objects that the plan changes, imports, moves or forgets.
	Changes []Change
	// Prior is the state that the plan starts from.
	Prior *State
}

// Show reads a saved plan.
func (e *Engine) Show(ctx context.Context, savedPlan string) (Shown, error) {
	var parsed tfjson.Plan
	parsed.UseJSONNumber(true)
	raw, err := e.read(ctx, &parsed, "show", "-json", savedPlan)
	if err != nil {
		return Shown{}, fmt.Errorf("reading the saved plan: %w", err)
	}
	return Shown{JSON: raw, Changes: changes(&parsed), Prior: newState(parsed.PriorState, e.config.Handwritten)}, nil
}

// Apply applies a saved plan. The transcript is valid even if it fails.
func (e *Engine) Apply(ctx context.Context, savedPlan string) (*Transcript, error) {
	return e.run(ctx, "apply", lockTimeout, savedPlan)
}

// State reads the state as it is now, without locking it.
func (e *Engine) State(ctx context.Context) (*State, error) {
	var state tfjson.State
	state.UseJSONNumber(true)
	if _, err := e.read(ctx, &state, "show", "-json"); err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	return newState(&state, e.config.Handwritten), nil
}

// TakeWarnings returns the warnings since it was last called. They are held back, as errors are, until the caller has
// learnt from the plan or the state which secrets they may quote.
func (e *Engine) TakeWarnings() []string {
	taken := e.warnings
	e.warnings = nil
	return taken
}
