// Package sandbox runs the engine on a configuration that package screen has checked. The engine gets a private
// directory, a minimal environment, and limits on time, memory and output.
//
// The provider is installed once, by an init that sees no caller's configuration or credentials. Every workspace links
// to that installation. So no request runs init, and no process serves more than one command.
package sandbox

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/profile"
)

const (
	installTimeout = 2 * time.Minute

	configFile   = "main.tf"
	overrideFile = "plangate_override.tf"
	lockFile     = ".terraform.lock.hcl"
	planFile     = "tfplan"
	backendFile  = ".terraform/terraform.tfstate"
	providersDir = ".terraform/providers"
)

// Config says which engine runs, and where its provider comes from.
type Config struct {
	// Program is the engine's absolute path.
	Program string
	Profile profile.Profile
	// Mirror is the absolute path of the provider mirror. Providers come only from there, unless Machine is set.
	Mirror string
	// Machine, if set, lets the machine's own CLI configuration decide where providers come from.
	Machine *Machine
	// MakeExecutable runs a copy of an engine or provider that has lost its executable bit, as in a zip deployment.
	MakeExecutable bool
	// Inherited holds the KEY=value entries that the engine inherits from the service's environment.
	Inherited []string
	// MemoryLimit is how many bytes the engine and its provider may use together.
	MemoryLimit int64
}

// Machine locates the engine's CLI configuration on the machine that runs the service.
type Machine struct {
	// CLIConfig is empty if there is no such file.
	CLIConfig string
	// InstallEnv holds the KEY=value entries, such as HOME, that only the installation of the provider gets.
	InstallEnv []string
}

// Sandbox makes workspaces. It is safe for concurrent use.
type Sandbox struct {
	config Config
	// lock guards installed. It is a channel so that waiting for it can be canceled by a context.
	lock      chan struct{}
	installed *installation
}

// New returns a sandbox. Nothing is written or started until the first workspace is needed.
func New(config Config) *Sandbox {
	return &Sandbox{config: config, lock: make(chan struct{}, 1)}
}

// Open returns an empty workspace whose engine also gets the KEY=value entries in env.
func (s *Sandbox) Open(ctx context.Context, env []string) (*Workspace, error) {
	installed, err := s.installation(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(installed.root, "")
	if err != nil {
		return nil, err
	}
	w := installed.workspace(dir, env)
	if err := installed.seed(dir); err != nil {
		w.Close()
		return nil, fmt.Errorf("preparing a workspace: %w", err)
	}
	return w, nil
}

// installation returns the installed provider, and installs it on first use. A failure is not cached, so fixing the
// mirror needs no restart. The provider is also installed again if something has deleted the temporary files.
func (s *Sandbox) installation(ctx context.Context) (*installation, error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s.installed != nil && s.installed.intact() {
		return s.installed, nil
	}
	installed, err := install(ctx, s.config)
	if err == nil {
		s.installed = installed
		return installed, nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	slog.ErrorContext(ctx, "The provider for stateless plans could not be installed", "error", err)
	return nil, problem.New(problem.Unavailable, "engine_unavailable",
		"The engine could not be set up with %s %s. The service's operator should check SPACEBUILDER_TOFU_PATH and "+
			"SPACEBUILDER_TERRAFORM_PROVIDERS; the log has the cause.", s.config.Profile.Provider, s.config.Profile.Version)
}

// Close removes all that the sandbox wrote. Every workspace must be closed first.
func (s *Sandbox) Close() error {
	s.lock <- struct{}{}
	defer func() { <-s.lock }()
	if s.installed == nil {
		return nil
	}
	return os.RemoveAll(s.installed.root)
}

func writeFiles(dir string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
