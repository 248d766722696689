package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// overrideText replaces whatever backend, provider source and versions a configuration asks for.
const overrideText = `terraform {
  required_version = ">= 1.6.0"
  required_providers {
    %s = { source = %q, version = %q }
  }
  backend "local" {}
}
`

// cliConfigText has no direct block, so the engine never contacts a registry. The file is HCL 1, which has no
// templates, so %q is enough to quote the path.
const cliConfigText = `disable_checkpoint = true
provider_installation {
  filesystem_mirror {
    path = %q
  }
}
`

// lockedHashes matches the checksums in a lock file, which are removed. They were computed from the mirror, so they
// prove nothing, and they would make every command read the whole provider again.
var lockedHashes = regexp.MustCompile(`(?m)^  hashes = \[[^\]]*\]\n`)

// installation is a template directory in which init has run. Workspaces are created from it.
type installation struct {
	Config
	// root holds the template, any executable copies and every workspace.
	root      string
	cliConfig string
	// files holds the template's files that each workspace needs a copy of. The providers are linked instead.
	files map[string][]byte
}

func install(ctx context.Context, config Config) (*installation, error) {
	root, err := os.MkdirTemp("", "plangate-")
	if err != nil {
		return nil, err
	}
	in := &installation{Config: config, root: root}
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	in.root, err = filepath.Abs(root)
	if err == nil {
		err = in.run(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(root))
	}
	return in, nil
}

func (in *installation) template(name string) string { return filepath.Join(in.root, "template", name) }

func (in *installation) run(ctx context.Context) error {
	p := in.Profile
	in.files = map[string][]byte{overrideFile: fmt.Appendf(nil, overrideText, p.LocalName(), p.Provider, p.Version)}
	if err := errors.Join(writeFiles(in.template(""), in.files), in.chooseCLIConfig(), in.chooseProgram()); err != nil {
		return err
	}
	var env []string
	if in.Machine != nil {
		env = in.Machine.InstallEnv
	}
	if printed, err := in.workspace(in.template(""), env).run(ctx, maxText, "init", "-input=false"); err != nil {
		return fmt.Errorf("%s init: %w\n%s", in.Program, err, printed.stderr)
	}
	for _, name := range []string{lockFile, backendFile} {
		content, err := os.ReadFile(in.template(name))
		// A provider under dev_overrides is not locked.
		if errors.Is(err, os.ErrNotExist) && name == lockFile {
			continue
		}
		if err != nil {
			return err
		}
		in.files[name] = lockedHashes.ReplaceAll(content, nil)
	}
	return in.makeProvidersExecutable()
}

func (in *installation) chooseCLIConfig() error {
	if in.Machine != nil {
		in.cliConfig = in.Machine.CLIConfig
		return nil
	}
	in.cliConfig = filepath.Join(in.root, "mirror.tfrc")
	return os.WriteFile(in.cliConfig, fmt.Appendf(nil, cliConfigText, in.Mirror), 0o600)
}

// chooseProgram makes an executable copy of the engine if necessary. It cannot change the original's mode, because a
// deployed package is read-only.
func (in *installation) chooseProgram() error {
	if !in.MakeExecutable || isExecutable(in.Program) {
		return nil
	}
	original := in.Program
	in.Program = filepath.Join(in.root, "engine")
	return copyExecutable(original, in.Program)
}

func (in *installation) makeProvidersExecutable() error {
	for _, program := range in.providers() {
		if !in.MakeExecutable || isExecutable(program) {
			continue
		}
		// Init made this directory a link into the mirror, so it is replaced with a copy before the mode is changed.
		dir := filepath.Dir(program)
		if err := os.CopyFS(dir+".copy", os.DirFS(dir)); err != nil {
			return err
		}
		if err := errors.Join(os.RemoveAll(dir), os.Rename(dir+".copy", dir)); err != nil {
			return err
		}
		if err := os.Chmod(program, 0o700); err != nil { //nolint:gosec // It is a program.
			return err
		}
	}
	return nil
}

// providers returns the installed programs, each at HOST/NAMESPACE/TYPE/VERSION/PLATFORM/.
func (in *installation) providers() []string {
	found, _ := fs.Glob(os.DirFS(in.template(providersDir)), "*/*/*/*/*/terraform-provider-*") // The pattern is valid.
	for i, name := range found {
		found[i] = filepath.Join(in.template(providersDir), name)
	}
	return found
}

// intact reports whether the installation's files still exist.
func (in *installation) intact() bool {
	_, err := os.Stat(in.template(backendFile))
	return err == nil
}

// seed fills a new workspace directory from the template.
func (in *installation) seed(dir string) error {
	if err := writeFiles(dir, in.files); err != nil {
		return err
	}
	return os.Symlink(in.template(providersDir), filepath.Join(dir, providersDir))
}

func (in *installation) workspace(dir string, env []string) *Workspace {
	own := []string{
		"HOME=" + dir, "TMPDIR=" + dir, "TF_CLI_CONFIG_FILE=" + in.cliConfig,
		// A socket's path is limited to about 100 bytes, which a deep temporary directory would exceed.
		"PLUGIN_UNIX_SOCKET_DIR=.",
		"CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0",
		// The engine and the provider are short-lived, so they collect garbage rarely until they approach the limit.
		"GOGC=400", "GOMEMLIMIT=" + strconv.FormatInt(in.MemoryLimit/2, 10),
	}
	env = slices.Concat(in.Inherited, own, env)
	return &Workspace{dir: dir, program: in.Program, env: env, memoryLimit: in.MemoryLimit}
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o111 != 0
}

func copyExecutable(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700) //nolint:gosec // It is a program.
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
