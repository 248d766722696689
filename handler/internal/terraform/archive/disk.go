package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Write writes the files that a [Snapshot] would hold into dir, and creates dir if necessary. It writes nothing if any
// path is unsafe, and never replaces a file.
func (f Files) Write(dir string) error {
	return f.WriteLinked(dir, "", func(string) bool { return true })
}

// WriteLinked is like [Files.Write], but saves space by reusing an earlier copy of the same files on the same file
// system. Regular files for which own returns false become hard links into earlier, so a change to one copy shows in
// both.
func (f Files) WriteLinked(dir, earlier string, own func(name string) bool) (err error) {
	files, err := f.contained()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	// Directories are created first, so that a link cannot take a directory's place on a case-insensitive file system.
	made := map[string]bool{}
	for name := range files {
		if parent := path.Dir(name); !made[parent] {
			if err := root.MkdirAll(parent, 0o755); err != nil {
				return fmt.Errorf("writing %q: %w", name, err)
			}
			made[parent] = true
		}
	}
	for name, file := range files {
		switch {
		case file.Link:
			err = root.Symlink(string(file.Data), name)
		case own(name):
			err = create(root, name, file)
		default:
			err = os.Link(filepath.Join(earlier, name), filepath.Join(dir, name))
		}
		if err != nil {
			return fmt.Errorf("writing %q: %w", name, err)
		}
	}
	return nil
}

func create(root *os.Root, name string, file File) error {
	// O_EXCL keeps one file from replacing another, reviewed file on a case-insensitive file system.
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.mode())
	if err != nil {
		return err
	}
	_, err = out.Write(file.Data)
	return errors.Join(err, out.Close())
}

// ReadDir returns the files in a directory on disk, except for .git. It does not follow links.
func ReadDir(dir string) (Files, error) {
	r := reader{files: Files{}, budget: RepositoryBudget()}
	disk := os.DirFS(dir)
	err := fs.WalkDir(disk, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.Name() != ".git":
			return r.readEntry(disk, name, entry)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r.files, nil
}

func (r reader) readEntry(disk fs.FS, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := fs.ReadLink(disk, name)
		if err != nil {
			return err
		}
		return r.addLink(name, filepath.ToSlash(target))
	case 0:
		content, err := disk.Open(name)
		if err != nil {
			return err
		}
		defer content.Close()
		return r.add(name, info.Mode(), info.Size(), content)
	}
	return r.add(name, info.Mode(), 0, nil)
}
