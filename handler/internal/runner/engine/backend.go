package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// DataDir is the directory in the root module where init keeps providers, modules, the backend and the selected
// workspace.
const DataDir = ".terraform"

func backendArguments(settings map[string]string) (args []string) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, "-backend-config="+name+"="+settings[name])
	}
	return args
}

// ErrNoState means that a state was expected but is missing or empty.
var ErrNoState = errors.New("there is no state")

const defaultWorkspace = "default"

var noWorkspace = regexp.MustCompile(`selected\s+workspace\s+\S+\s+does\s+not\s+exist`)

// Init installs the providers, completes the lock file, and opens the backend in its workspace. It creates the
// workspace if necessary. If expectState is true and the state is missing or empty, Init returns [ErrNoState].
func (e *Engine) Init(ctx context.Context, backend protocol.Backend, expectState bool) error {
	exists, err := e.initWorkspace(ctx, backend)
	if err != nil {
		return err
	}
	if !exists {
		if expectState {
			return ErrNoState
		}
		if err := e.createWorkspace(ctx, backend); err != nil {
			return err
		}
	}
	if err := e.CheckBackend(backend); err != nil {
		return err
	}
	if !expectState {
		return nil
	}
	return e.requireState(ctx)
}

// initWorkspace runs init in the backend's workspace, and reports whether that workspace exists. When it does not, the
// engines either fail or, if the default workspace is the only one, silently switch to the default.
func (e *Engine) initWorkspace(ctx context.Context, backend protocol.Backend) (exists bool, _ error) {
	if err := e.selectWorkspace(backend.Workspace); err != nil {
		return false, err
	}
	err := e.initialize(ctx, backendArguments(backend.Settings)...)
	if err != nil && noWorkspace.MatchString(err.Error()) {
		return false, nil
	}
	return e.workspace() == cmp.Or(backend.Workspace, defaultWorkspace), err
}

func (e *Engine) createWorkspace(ctx context.Context, backend protocol.Backend) error {
	// A workspace can only be created in a backend that is open, so open the default workspace first.
	if _, err := e.initWorkspace(ctx, protocol.Backend{Settings: backend.Settings}); err != nil {
		return err
	}
	const command = "workspace new"
	args := slices.Concat([]string{"-no-color"}, e.varFiles(command), []string{backend.Workspace})
	_, err := e.runIn(ctx, e.env, command, args)
	return err
}

func (e *Engine) workspaceFile() string { return filepath.Join(e.config.Dir, DataDir, "environment") }

// workspace returns the name of the workspace that the next command will use.
func (e *Engine) workspace() string {
	chosen, _ := os.ReadFile(e.workspaceFile()) // Without the file it is the default.
	return cmp.Or(strings.TrimSpace(string(chosen)), defaultWorkspace)
}

// selectWorkspace must be called before init, because init installs the providers that the selected workspace's state
// needs.
func (e *Engine) selectWorkspace(name string) error {
	if err := os.MkdirAll(filepath.Dir(e.workspaceFile()), 0o700); err != nil {
		return err
	}
	return os.WriteFile(e.workspaceFile(), []byte(cmp.Or(name, defaultWorkspace)), 0o600)
}

// requireState returns [ErrNoState] if the state is empty. It looks at the content because the azurerm backend writes
// an empty state wherever it finds none.
func (e *Engine) requireState(ctx context.Context) error {
	printed, err := e.output(ctx, "state pull")
	if err != nil {
		return err
	}
	var state struct {
		Resources []struct{}
		Outputs   map[string]struct{}
	}
	if len(bytes.TrimSpace(printed)) > 0 && json.Unmarshal(printed, &state) != nil {
		// The decoder's error is left out, because it could quote a secret.
		return errors.New("the state is not JSON that this runner can read")
	}
	if len(state.Resources)+len(state.Outputs) == 0 {
		return ErrNoState
	}
	return nil
}

// CheckBackend returns an error unless init has opened exactly the wanted backend and workspace. It reads the engine's
// own record of the backend, not the configuration, because later commands use that record.
func (e *Engine) CheckBackend(wanted protocol.Backend) error {
	if fault := e.backendMismatch(wanted); fault != "" {
		return fmt.Errorf("the backend in effect is not the deployment's: %s. Remove what sets another backend or "+
			"workspace from the root module", fault)
	}
	return nil
}

// backendMismatch describes how the backend in effect differs from the wanted one. It returns "" if they are the same.
func (e *Engine) backendMismatch(wanted protocol.Backend) string {
	if workspace := e.workspace(); workspace != cmp.Or(wanted.Workspace, defaultWorkspace) {
		return fmt.Sprintf("the workspace is %.80q", workspace)
	}
	var record struct {
		Backend struct {
			Type   string
			Config map[string]any
		}
	}
	data, err := os.ReadFile(filepath.Join(e.config.Dir, DataDir, "terraform.tfstate"))
	if err != nil || json.Unmarshal(data, &record) != nil {
		return "the engine has recorded none"
	}
	if record.Backend.Type != wanted.Type {
		return fmt.Sprintf("it is of the type %.80q", record.Backend.Type)
	}
	inEffect := map[string]string{}
	for name, value := range record.Backend.Config {
		if value != nil {
			inEffect[name] = fmt.Sprint(value)
		}
	}
	for _, name := range slices.AppendSeq(slices.Sorted(maps.Keys(inEffect)), maps.Keys(wanted.Settings)) {
		if inEffect[name] != wanted.Settings[name] {
			return fmt.Sprintf("its %s differs", name)
		}
	}
	return ""
}

var lockIDShape = regexp.MustCompile(`^\w[\w.:-]{0,127}$`)

// Unlock removes the state's lock if the lock has the given id. The root module only needs to hold the backend block.
func (e *Engine) Unlock(ctx context.Context, backend protocol.Backend, id string) error {
	if !lockIDShape.MatchString(id) {
		return fmt.Errorf("%.80q is not the id of a lock: give the one that the failed operation reported", id)
	}
	if err := e.selectWorkspace(backend.Workspace); err != nil {
		return err
	}
	// After opening the backend, init tries to install the providers that the state names. Unlocking needs no provider,
	// so init is pointed at a directory that has none, and the resulting error is ignored.
	_, initErr := e.run(ctx, "init", append(backendArguments(backend.Settings), "-plugin-dir=.")...)
	if err := e.CheckBackend(backend); err != nil {
		return errors.Join(initErr, err)
	}
	_, err := e.output(ctx, "force-unlock", "-force", id)
	return err
}
