package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// folder is the .tools directory:
//
//	bin/NAME        a link to each program
//	providers/      a filesystem mirror for both registries
//	locks/HOST/     each provider's block for a dependency lock file
//	terraformrc     a CLI configuration that installs from the mirror alone
//	receipts/NAME   the version, size and time of what was installed
//	packages/       what the links in bin point to
//	build/, cache/  what the tests build and derive
//
// A receipt is written last and every file is renamed into place, so an interrupted run leaves nothing that the next
// one would trust.
type folder struct {
	dir      string
	platform platform
}

func (f folder) path(parts ...string) string { return filepath.Join(f.dir, filepath.Join(parts...)) }

// lock waits until no other run of this command is using the folder. The operating system releases the lock if the
// process dies.
func (f folder) lock(ctx context.Context, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(f.path("packages"), 0o750); err != nil {
		return nil, err
	}
	file, err := os.Create(f.path("lock"))
	if err != nil {
		return nil, err
	}
	for first := true; ctx.Err() == nil; first = false {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { _ = file.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		if first {
			waiting()
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil, fmt.Errorf("lock %s: %w", f.dir, errors.Join(ctx.Err(), err, file.Close()))
}

// has reports whether the pinned version is installed and has not been touched since.
func (f folder) has(p pin) bool {
	written, err := os.ReadFile(f.path("receipts", p.name))
	if err != nil {
		return false
	}
	current, err := f.receipt(p)
	return err == nil && string(written) == current
}

func (f folder) receipt(p pin) (string, error) {
	files := []string{f.path("bin", p.name)}
	if p.kind == provider {
		files = f.providerFiles(p)
	}
	text := p.version + "\n"
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			return "", err
		}
		text += fmt.Sprintln(info.Size(), info.ModTime().Unix())
	}
	return text, nil
}

// add installs the executable as the pinned tool.
func (f folder) add(p pin, executable string) error {
	if _, err := os.Stat(executable); err != nil {
		return fmt.Errorf("the package of %s lacks its executable: %w", p, err)
	}
	place := f.addProgram
	if p.kind == provider {
		place = f.addProvider
	}
	if err := place(p, executable); err != nil {
		return fmt.Errorf("install %s: %w", p, err)
	}
	receipt, err := f.receipt(p)
	if err != nil {
		return err
	}
	return writeFile(f.path("receipts", p.name), receipt)
}

func (f folder) addProgram(p pin, executable string) error {
	// A relative link survives a move of the checkout.
	if inside, ok := strings.CutPrefix(executable, f.dir+"/"); ok {
		executable = filepath.Join("..", inside)
	}
	return replace(f.path("bin", p.name), func(temp string) error { return os.Symlink(executable, temp) })
}

// newPackage returns an empty directory to install into. It lasts for as long as a program links into it.
func (f folder) newPackage(name string) (string, error) {
	return os.MkdirTemp(f.path("packages"), name+"-")
}

// prune removes replaced versions, and anything that interrupted runs left behind.
func (f folder) prune() error {
	links, err := os.ReadDir(f.path("bin"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	used := map[string]bool{}
	for _, link := range links {
		target, _ := os.Readlink(f.path("bin", link.Name())) // A file that is not a link uses no package.
		if inside, ok := strings.CutPrefix(target, "../packages/"); ok {
			name, _, _ := strings.Cut(inside, "/")
			used[name] = true
		}
	}
	packages, err := os.ReadDir(f.path("packages"))
	for _, entry := range packages {
		if !used[entry.Name()] {
			err = errors.Join(err, os.RemoveAll(f.path("packages", entry.Name())))
		}
	}
	return err
}

func writeFile(path, text string) error {
	return replace(path, func(temp string) error { return os.WriteFile(temp, []byte(text), 0o600) })
}

// replace has create write a temporary file, and then moves that file to path atomically.
func replace(path string, create func(temp string) error) error {
	temp := path + ".new"
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.RemoveAll(temp)); err != nil {
		return err
	}
	if err := create(temp); err != nil {
		return err
	}
	return os.Rename(temp, path)
}
