package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

var (
	shimPattern    = regexp.MustCompile(`/(shims|\.?(tfenv|tofuenv|tenv))/`)
	versionPattern = regexp.MustCompile(`\d+\.\d+\.\d+[\w.+-]*`)
)

// fromPath links the programs that are on PATH at the pinned version.
func (in installer) fromPath(ctx context.Context, missing []pin) error {
	for _, p := range missing {
		if p.kind == provider {
			continue
		}
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			path, ok := in.candidate(dir, p)
			if !ok || versionOf(ctx, path) != p.version {
				continue
			}
			in.logf("%s from %s", p, path)
			if err := in.add(p, path); err != nil {
				return err
			}
			break
		}
	}
	return ctx.Err()
}

// candidate returns the real path of a tool in one directory of PATH. It skips a version manager's shim, because what a
// shim runs depends on the working directory and the environment, and the tests change both.
func (in installer) candidate(dir string, p pin) (string, bool) {
	path, err := filepath.EvalSymlinks(filepath.Join(dir, p.fileName()))
	if err != nil || !filepath.IsAbs(path) {
		return "", false
	}
	if own, err := filepath.EvalSymlinks(in.dir); err != nil || strings.HasPrefix(path, own+"/") {
		return "", false
	}
	return path, !shimPattern.MatchString(dir+"/") && !shimPattern.MatchString(path)
}

// versionOf returns the version that a program reports, or "".
func versionOf(ctx context.Context, path string) string {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env = append(os.Environ(),
		"CHECKPOINT_DISABLE=1", "ACT_DISABLE_VERSION_CHECK=1", "TFLINT_DISABLE_VERSION_CHECK=1")
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return versionPattern.FindString(string(out))
}

// fromConda installs the oldest versions apart from the rest, because an environment holds one version of a package.
func (in installer) fromConda(ctx context.Context, missing []pin) error {
	var current, old []pin
	for _, p := range missing {
		switch {
		case !p.onConda():
		case strings.HasSuffix(p.name, oldest):
			old = append(old, p)
		default:
			current = append(current, p)
		}
	}
	if err := in.createCondaEnvironment(ctx, current); err != nil {
		return err
	}
	return in.createCondaEnvironment(ctx, old)
}

// createCondaEnvironment installs the tools in one call. conda-forge does not build every version for every platform,
// so a failure leaves them to the next source.
func (in installer) createCondaEnvironment(ctx context.Context, missing []pin) error {
	manager := firstOnPath("micromamba", "mamba", "conda")
	if manager == "" || len(missing) == 0 {
		return nil
	}
	dir, err := in.newPackage("conda")
	if err != nil {
		return err
	}
	prefix := filepath.Join(dir, "env")
	args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	for _, p := range missing {
		in.logf("%s from conda-forge", p)
		args = append(args, p.pkg+"=="+p.version)
	}
	if err := execute(ctx, dir, manager, args...); err != nil {
		in.logf("%v", err)
		return ctx.Err()
	}
	for _, p := range missing {
		executable := filepath.Join(prefix, "bin", p.fileName())
		if p.kind == provider {
			executable = filepath.Join(prefix, "plugins", in.providerPath(registries[0], p))
		}
		if err := in.add(p, executable); err != nil {
			in.logf("%v", err)
		}
	}
	return nil
}

// fromNPM installs the Node programs and files, without running their packages' install scripts.
func (in installer) fromNPM(ctx context.Context, missing []pin) error {
	for _, p := range missing {
		if !p.onNPM() {
			continue
		}
		if firstOnPath("npm") == "" {
			return fmt.Errorf("%s needs npm, which is not on PATH; install Node.js 20 or later", p)
		}
		in.logf("%s from npm", p)
		dir, err := in.newPackage(p.name)
		if err != nil {
			return err
		}
		err = execute(ctx, dir, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund",
			"--no-update-notifier", "--loglevel=error", p.pkg+"@"+p.version)
		if err != nil {
			return err
		}
		modules := filepath.Join(dir, "node_modules")
		path := filepath.Join(modules, ".bin", p.name)
		if p.kind == nodeFile {
			// The rest of the package can be hundreds of megabytes.
			path = filepath.Join(dir, p.name)
			err = errors.Join(os.Rename(filepath.Join(modules, p.pkg, p.release.archive), path), os.RemoveAll(modules))
		}
		if err != nil {
			return err
		}
		if err := in.add(p, path); err != nil {
			return err
		}
	}
	return nil
}

// fromGo builds the Go programs.
func (in installer) fromGo(ctx context.Context, missing []pin) error {
	for _, p := range missing {
		if p.kind != goProgram {
			continue
		}
		in.logf("%s from source, which takes minutes", p)
		dir, err := in.newPackage(p.name)
		if err != nil {
			return err
		}
		if err := execute(ctx, dir, "go", "install", p.pkg+"@v"+p.version); err != nil {
			return err
		}
		if err := in.add(p, filepath.Join(dir, filepath.Base(p.pkg))); err != nil {
			return err
		}
	}
	return nil
}

func firstOnPath(names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// execute runs a program, and shows its output only if it fails. `go install` puts its programs in dir.
func execute(ctx context.Context, dir, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOBIN="+dir)
	cmd.WaitDelay = 5 * time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s failed: %w\n%s", filepath.Base(name), args[0], err, out)
	}
	return nil
}
