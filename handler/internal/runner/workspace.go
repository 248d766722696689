package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// erroredState is the file in the root module where an engine leaves a state that it could not write to the backend.
const erroredState = "errored.tfstate"

var deploymentIDShape = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$`)

// workspace is the set of directories that one deployment uses on this machine. One run holds it at a time.
//
// The paths are the same for every operation. Otherwise abspath() would make each plan differ from the last, and the
// files of a killed run would never be removed.
type workspace struct {
	dir, memory string
	lock        *os.File
}

func (w *workspace) root() string        { return filepath.Join(w.dir, "root") }
func (w *workspace) home() string        { return filepath.Join(w.dir, "home") }
func (w *workspace) packages() string    { return filepath.Join(w.dir, "packages") }
func (w *workspace) varFile() string     { return filepath.Join(w.memory, "inputs.tfvars.json") }
func (w *workspace) credentials() string { return filepath.Join(w.memory, "credentials") }
func (w *workspace) savedPlan() string   { return filepath.Join(w.memory, "saved.tfplan") }

// link is a symbolic link to the directory of a root module from a repository, which may be below root.
func (w *workspace) link() string { return filepath.Join(w.dir, "module") }

// openWorkspace locks a deployment's workspace and empties it. If another run holds the lock, openWorkspace calls
// waiting once and then waits.
func openWorkspace(ctx context.Context, s settings, deploymentID string, waiting func()) (*workspace, error) {
	if !deploymentIDShape.MatchString(deploymentID) {
		return nil, fmt.Errorf("the deployment's id %.80q cannot name a directory", deploymentID)
	}
	base, err := ownDirectory(s.workDir)
	if err != nil {
		return nil, fmt.Errorf("%w. Set PLANGATE_WORK_DIR to a directory of the runner's own", err)
	}
	memory, err := filepath.Abs(s.memoryDir)
	if err != nil {
		return nil, err
	}
	w := &workspace{dir: filepath.Join(base, deploymentID)}
	w.memory = filepath.Join(memory, fmt.Sprintf("plangate-%.12x", sha256.Sum256([]byte(w.dir))))
	w.lock, err = waitForLock(ctx, w.dir+".lock", waiting)
	if err != nil {
		return nil, err
	}
	if err := w.create(); err != nil {
		return nil, errors.Join(err, w.unlock())
	}
	return w, nil
}

func (w *workspace) create() error {
	if _, err := w.rescueState(); err != nil {
		return err
	}
	if err := errors.Join(w.wipe(), os.MkdirAll(filepath.Dir(w.memory), 0o700)); err != nil {
		return err
	}
	// Mkdir, unlike MkdirAll, fails if someone else has created the directory in the meantime.
	for _, dir := range []string{w.memory, w.dir, w.root(), w.home()} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// rescueState moves a state that the engine could not write to the backend out of the workspace, and returns its new
// path. It returns "" if there is no such state. The file holds secrets, but it is kept because it is the only record
// of what was created.
func (w *workspace) rescueState() (string, error) {
	dir, _ := os.Readlink(w.link()) // Without the link, the root module is root itself.
	stranded := filepath.Join(cmp.Or(dir, w.root()), erroredState)
	if _, err := os.Lstat(stranded); err != nil {
		return "", nil
	}
	kept := fmt.Sprintf("%s.errored-%s.tfstate", w.dir, time.Now().UTC().Format("20060102T150405.000Z"))
	if err := errors.Join(checkOwner(w.dir), os.Chmod(stranded, 0o600)); err != nil {
		return "", err
	}
	return kept, os.Rename(stranded, kept)
}

// stateCopies lists the states that rescueState has kept and that nobody has removed yet.
func (w *workspace) stateCopies() (copies []string) {
	base, id := filepath.Split(w.dir)
	entries, _ := os.ReadDir(base) // The directory exists, because it holds the workspace.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), id+".errored-") {
			copies = append(copies, base+entry.Name())
		}
	}
	return copies
}

func (w *workspace) close() error { return errors.Join(w.wipe(), w.unlock()) }

func (w *workspace) wipe() error { return errors.Join(removeOwn(w.memory), removeOwn(w.dir)) }

func (w *workspace) unlock() error { return errors.Join(os.Remove(w.lock.Name()), w.lock.Close()) }

// ownDirectory creates dir if necessary, checks that no other user controls it, and returns its real path.
func ownDirectory(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	target, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	if err := errors.Join(checkOwner(dir), checkOwner(target)); err != nil {
		return "", err
	}
	info, err := os.Stat(target)
	if err != nil {
		return "", err
	}
	worldWritable := info.Mode()&0o002 != 0
	if worldWritable && info.Mode()&fs.ModeSticky == 0 {
		return "", fmt.Errorf("anyone can replace what is in %s", dir)
	}
	return target, nil
}

// removeOwn removes a directory and its contents, unless it belongs to another user.
func removeOwn(dir string) error {
	if err := checkOwner(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if os.RemoveAll(dir) == nil {
		return nil
	}
	// A module may have left a directory read-only, so make each one writable and try again.
	if root, err := os.OpenRoot(dir); err == nil {
		defer func() { _ = root.Close() }()
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
	}
	return os.RemoveAll(dir)
}

func waitForLock(ctx context.Context, path string, waiting func()) (*os.File, error) {
	for first := true; ; first = false {
		if lock, err := tryLock(path); lock != nil || err != nil {
			return lock, err
		}
		if first {
			waiting()
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
