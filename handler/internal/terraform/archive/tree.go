package archive

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

const maxLinkHops = 40

// Tree reads files as a file system would. It follows links, and refuses a link that leads outside the tree. A link is
// checked only when it is followed, so a bad link elsewhere in a repository does not affect a module. The root
// directory is "".
type Tree struct {
	files Files
	// children holds the sorted names in each directory.
	children map[string][]string
}

// NewTree indexes files.
func NewTree(files Files) (*Tree, error) {
	t := &Tree{files: files, children: map[string][]string{"": nil}}
	for name := range files {
		if err := t.index(name); err != nil {
			return nil, err
		}
	}
	for _, names := range t.children {
		slices.Sort(names)
	}
	return t, nil
}

func (t *Tree) index(name string) error {
	if err := CheckPath(name); err != nil {
		return err
	}
	for known := false; !known; name = parent(name) {
		dir := parent(name)
		if _, isFile := t.files[dir]; isFile {
			return unsafe("%q is both a file and a directory. Keep one of them.", dir)
		}
		_, known = t.children[dir]
		t.children[dir] = append(t.children[dir], path.Base(name))
	}
	if len(t.children) > MaxRepositoryFiles {
		return TooLarge("The repository has more than %d directories.", MaxRepositoryFiles)
	}
	return nil
}

// List returns the sorted names in a directory, or [fs.ErrNotExist].
func (t *Tree) List(dir string) ([]string, error) {
	target, err := t.Real(dir)
	if err != nil {
		return nil, err
	}
	names, isDir := t.children[target]
	if !isDir {
		return nil, fs.ErrNotExist
	}
	return slices.Clone(names), nil
}

// ReadFile returns the content of a regular file, or [fs.ErrNotExist].
func (t *Tree) ReadFile(name string) ([]byte, error) {
	target, err := t.Real(name)
	if err != nil {
		return nil, err
	}
	file, isFile := t.files[target]
	if !isFile {
		return nil, fs.ErrNotExist
	}
	return file.Data, nil
}

// Select returns the regular files at and below the given paths, and skips paths that do not exist. Each link is
// replaced by a copy of its target. The .git and .terraform directories are left out.
func (t *Tree) Select(paths ...string) (Files, error) {
	s := selection{tree: t, files: Files{}, seen: map[string]bool{}, budget: archiveBudget()}
	for _, name := range paths {
		if _, err := t.Real(name); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := s.add(name, nil); err != nil {
			return nil, err
		}
	}
	return s.files, nil
}

type selection struct {
	tree   *Tree
	files  Files
	seen   map[string]bool
	budget *Budget
}

// add selects name and everything below it. above lists the real paths of the directories that led to name, and is used
// to detect loops.
func (s selection) add(name string, above []string) error {
	if s.seen[name] || isWorkingDirectory(path.Base(name)) {
		return nil
	}
	s.seen[name] = true
	target, err := s.tree.Real(name)
	if errors.Is(err, fs.ErrNotExist) {
		return unsafe("The link %q points to nothing in the repository. Fix or remove it.", name)
	}
	if err != nil {
		return err
	}
	if slices.Contains(above, target) {
		return unsafe("The link %q leads back to a directory that holds it. Remove it.", name)
	}
	file, isFile := s.tree.files[target]
	if err := s.budget.Spend(int64(len(file.Data))); err != nil {
		return err
	}
	if isFile {
		s.files[name] = file
		return CheckPath(name)
	}
	for _, child := range s.tree.children[target] {
		if err := s.add(path.Join(name, child), append(above, target)); err != nil {
			return err
		}
	}
	return nil
}

// Real resolves the links in name and returns the resulting path. If nothing is there, it returns [fs.ErrNotExist], in
// a [fs.PathError] that holds the path where the file would be. It resolves one step at a time, because the meaning of
// ".." after a link depends on the link's target.
func (t *Tree) Real(name string) (string, error) {
	var at string
	steps := strings.Split(name, "/")
	for hops, followed := 0, 0; len(steps) > 0; {
		step := steps[0]
		steps = steps[1:]
		if step == ".." && at == "" {
			return "", escapes(name)
		}
		next := path.Join("/", at, step)[1:]
		file, isFile := t.files[next]
		_, isDir := t.children[next]
		switch {
		case file.Link && len(file.Data) == 0:
			return "", fs.ErrNotExist
		case file.Link:
			hops++
			followed += len(file.Data)
			if hops > maxLinkHops || followed > maxPathLength {
				return "", unsafe("The link %q forms a loop or is too long. Remove it.", name)
			}
			if path.IsAbs(string(file.Data)) {
				return "", escapes(name)
			}
			steps = append(strings.Split(string(file.Data), "/"), steps...)
		case isDir, isFile && len(steps) == 0:
			at = next
		default:
			missing := path.Join(append([]string{next}, steps...)...)
			return "", &fs.PathError{Op: "find", Path: missing, Err: fs.ErrNotExist}
		}
	}
	return at, nil
}

// Names returns the paths of the files, sorted.
func (f Files) Names() []string { return slices.Sorted(maps.Keys(f)) }

func parent(name string) string {
	dir, _ := path.Split(name)
	return strings.TrimSuffix(dir, "/")
}

func escapes(name string) error {
	return unsafe("The link %q leads outside the repository. Commit the file itself instead.", name)
}
