package tfconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Dir returns the tree in a directory on disk. It follows links, and refuses one that leads outside the directory.
func Dir(root string) Tree { return directory(root) }

type directory string

func (d directory) Real(name string) (string, error) {
	root, err := filepath.Abs(string(d))
	if err != nil {
		return "", err
	}
	root, err = filepath.EvalSymlinks(root)
	if err != nil {
		return "", err
	}
	// filepath.Join is not used, because it would remove ".." lexically, which is wrong after a link.
	target, err := filepath.EvalSymlinks(root + string(filepath.Separator) + filepath.FromSlash(name))
	if errors.Is(err, syscall.ENOTDIR) {
		return "", fs.ErrNotExist
	}
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(root, target)
	if err != nil {
		return "", err
	}
	inTree, inside := Join("", filepath.ToSlash(relative))
	if !inside {
		return "", fmt.Errorf("%q leads outside the code's directory. Commit the file itself instead of a link", name)
	}
	return inTree, nil
}

func (d directory) List(dir string) ([]string, error) {
	onDisk, err := d.find(dir, fs.FileMode.IsDir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(onDisk)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (d directory) ReadFile(name string) ([]byte, error) {
	onDisk, err := d.find(name, fs.FileMode.IsRegular)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(onDisk)
}

// find returns the path on disk of a file or directory. Anything that is not of the wanted kind counts as missing.
func (d directory) find(name string, wanted func(fs.FileMode) bool) (string, error) {
	target, err := d.Real(name)
	if err != nil {
		return "", err
	}
	onDisk := filepath.Join(string(d), filepath.FromSlash(target))
	info, err := os.Stat(onDisk)
	if err == nil && !wanted(info.Mode()) {
		return "", fs.ErrNotExist
	}
	return onDisk, err
}
