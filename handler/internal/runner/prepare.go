package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/runner/install"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// prepare writes the root module to disk, installs its modules and providers, and opens the backend.
func (r *run) prepare(ctx context.Context) error {
	layOut := r.layOutResources
	if r.job.Source != nil {
		layOut = r.layOutSource
	}
	if err := r.setUp(ctx, layOut); err != nil {
		return err
	}
	installer, err := r.install(ctx)
	if err != nil {
		return err
	}
	r.log.printf("Installing providers and opening the state.")
	err = r.engine.Init(ctx, r.job.Backend, r.job.ExpectState)
	// The azurerm backend locks the state during init only where it finds none, in order to write an empty one.
	cannotCreate := r.job.ReadOnly && err != nil && strings.Contains(err.Error(), "failed to lock azure state")
	if cannotCreate && !r.job.ExpectState {
		return errors.New("the deployment has no state yet, and its read-only connection cannot create one. " +
			"Make one ordinary plan of the deployment, which creates an empty state, and then push again")
	}
	if cannotCreate || errors.Is(err, engine.ErrNoState) {
		return r.errNoState()
	}
	if err != nil {
		return err
	}
	r.resolved, err = installer.Resolution()
	if err != nil {
		return err
	}
	if err := r.requireApprovedProviders(); err != nil {
		return err
	}
	r.checkData = installer.CheckData()
	r.code = installer.Code()
	r.initialized = true
	return nil
}

// install puts the remote modules and the lock file in place.
func (r *run) install(ctx context.Context) (*install.Installer, error) {
	installer := &install.Installer{
		Engine: r.job.Engine, Packages: r.packages, Root: r.workspace.root(), Kept: r.job.Kept,
		Get: func(ctx context.Context) error {
			r.log.printf("Downloading the modules that are not resolved yet.")
			return r.engine.GetModules(ctx)
		},
	}
	if r.source != nil {
		installer.Dir = r.source.path
	}
	if err := installer.Modules(ctx); err != nil {
		return nil, err
	}
	locks, err := installer.Lock()
	if err != nil {
		return nil, err
	}
	if r.cachesProviders() {
		r.placeProviders(ctx, installer, locks)
	}
	return installer, installer.WriteLocks(locks)
}

// resolve returns the providers and modules that a library module's version needs, without running any of its code.
func (r *run) resolve(ctx context.Context) (resolution.Resolution, error) {
	if err := r.setUp(ctx, r.layOutSource); err != nil {
		return resolution.Resolution{}, err
	}
	if err := os.RemoveAll(filepath.Join(r.source.dir, tfconfig.LockFile)); err != nil {
		return resolution.Resolution{}, err
	}
	installer, err := r.install(ctx)
	if err != nil {
		return resolution.Resolution{}, err
	}
	r.log.printf("Installing providers.")
	if err := r.engine.InitWithoutBackend(ctx); err != nil {
		return resolution.Resolution{}, err
	}
	return installer.Resolution()
}

func (r *run) errNoState() error {
	settings := r.job.Backend.Settings
	place := fmt.Sprintf("the key %q", cmp.Or(settings["key"], settings["path"]))
	if workspace := r.job.Backend.Workspace; workspace != "" {
		place += fmt.Sprintf(" in the workspace %q", workspace)
	}
	return fmt.Errorf("the deployment adopts %s, and there is no state, or an empty one, behind it. A plan would create "+
		"everything a second time. Correct the state's key, container or workspace, which an admin can do until the "+
		"first apply. To start with no state instead, give the key %q", place, r.job.OwnStateKey)
}

// requireApprovedProviders refuses a provider that was not approved with the module version of any Resource. It does
// not apply to a root module from a repository.
func (r *run) requireApprovedProviders() error {
	if r.source != nil {
		return nil
	}
	for _, p := range r.resolved.Providers {
		approved := func(locked rootmodule.Provider) bool { return locked.Source == p.Source }
		if !slices.ContainsFunc(r.job.Root.Providers, approved) {
			return fmt.Errorf("the provider %s is needed, by a nested module or by the state, and no Resource's module "+
				"version has it. Have a module owner resolve that version again, or add a Resource that has it", p.Source)
		}
	}
	return nil
}

// layout writes a root module into the workspace, and sets the parts of the engine's configuration that depend on it.
type layout func(ctx context.Context, config *engine.Config) error

// setUp opens the workspace, writes the root module, and sets r.engine. It does not run init.
func (r *run) setUp(ctx context.Context, layOut layout) error {
	err := rootmodule.CheckEngine(r.job.Engine.Name, r.job.Engine.Version)
	if err != nil {
		return err
	}
	r.workspace, err = openWorkspace(ctx, r.settings, r.job.DeploymentID, func() {
		r.log.printf("Waiting for another run of this deployment on this machine.")
	})
	if err != nil {
		return fmt.Errorf("preparing the working directory: %w", err)
	}
	r.packages = install.NewPackages(r.client, r.workspace.packages())
	config := engine.Config{
		Dir: r.workspace.root(), Home: r.workspace.home(), RunnerEnv: r.environ,

		Progress: func(line string) { r.log.printf("%s", line) },
	}
	if r.opensState() {
		config.Credentials = r.credentials.Env
		r.identity, err = r.startRelay(ctx)
		if err != nil {
			return err
		}
		config.Identity = r.identity
	}
	var program engine.Program
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return layOut(ctx, &config) })
	group.Go(func() (err error) {
		program, err = r.program(ctx)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	r.engine, err = engine.New(program, config)
	return err
}

func (r *run) layOutResources(ctx context.Context, config *engine.Config) error {
	root, err := rootmodule.Render(r.job.Root, rootmodule.Target{
		Engine: r.job.Engine.Name, EngineVersion: r.job.Engine.Version,
		Backend: r.job.Backend.Type, Credentials: r.credentials.Aliases,
	})
	if err != nil {
		return fmt.Errorf("rendering the root module: %w", err)
	}
	config.Variables = root.Env
	config.VarFiles = []string{r.workspace.varFile()}
	if err := writeFiles(config.Dir, root.Files); err != nil {
		return err
	}
	for _, call := range r.job.Root.Calls {
		if err := r.packages.Copy(ctx, call.Archive, call.Path, filepath.Join(config.Dir, call.Dir())); err != nil {
			return err
		}
	}
	if err := r.runStepsBeforeInit(ctx, config.Dir, config); err != nil {
		return err
	}
	return os.WriteFile(r.workspace.varFile(), root.Variables, 0o600)
}

// opensState reports whether the job opens the state. Jobs that do not are given no credentials.
func (r *run) opensState() bool {
	return r.job.Kind != protocol.Validate && r.job.Kind != protocol.Resolve
}

// unlock removes a stranded state lock. Its root module holds only the backend, so it works even if the deployment's
// code is broken.
func (r *run) unlock(ctx context.Context) error {
	err := r.setUp(ctx, func(_ context.Context, config *engine.Config) error {
		root, err := rootmodule.Overrides{Backend: r.job.Backend.Type}.Render(nil)
		if err != nil {
			return err
		}
		return writeFiles(config.Dir, root.Files)
	})
	if err != nil {
		return err
	}
	if err := r.engine.Unlock(ctx, r.job.Backend, r.job.StateLock); err != nil {
		return err
	}
	r.log.printf("The lock %s is removed.", r.job.StateLock)
	return nil
}

func writeFiles(dir string, files map[string][]byte) error {
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
