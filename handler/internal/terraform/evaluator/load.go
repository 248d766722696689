package evaluator

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/textfile"
)

// LoadDir reads the Rego and data files in a directory and its subdirectories. If dir names a file, it reads only that
// file. It follows symbolic links, and skips hidden files and directories.
func LoadDir(dir string) (Bundle, error) {
	return load(dir, func(name string) bool { return isRego(name) || isData(name) })
}

// LoadData is [LoadDir] for data files alone.
func LoadData(dir string) (Bundle, error) { return load(dir, isData) }

func load(root string, wanted func(name string) bool) (Bundle, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, unreadable(root, err)
	}
	l := loader{bundle: Bundle{}, wanted: wanted}
	if info.IsDir() {
		err = l.directory(root, "", []fs.FileInfo{info})
	} else {
		err = l.file(root, info.Name(), info)
	}
	if err != nil {
		return nil, err
	}
	return l.bundle, nil
}

type loader struct {
	bundle Bundle
	wanted func(name string) bool
	size   int64
}

func (l *loader) directory(dir, prefix string, ancestors []fs.FileInfo) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(dir, err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := l.entry(filepath.Join(dir, entry.Name()), path.Join(prefix, entry.Name()), ancestors); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) entry(source, name string, ancestors []fs.FileInfo) error {
	info, err := os.Stat(source)
	if err != nil {
		// A broken link may have pointed to a directory of rules, so ignoring it could silently turn rules off.
		return unreadable(source, err)
	}
	if !info.IsDir() {
		return l.file(source, name, info)
	}
	for _, ancestor := range ancestors {
		if os.SameFile(ancestor, info) {
			return nil
		}
	}
	return l.directory(source, name, append(ancestors, info))
}

func (l *loader) file(source, name string, info fs.FileInfo) error {
	if !l.wanted(name) {
		return nil
	}
	if !info.Mode().IsRegular() {
		return invalid("%s is not a regular file.", source)
	}
	l.size += info.Size()
	if err := checkLimits(len(l.bundle)+1, l.size); err != nil {
		return err
	}
	raw, err := os.ReadFile(source)
	if err != nil {
		return unreadable(source, err)
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		return unreadable(source, err)
	}
	l.bundle[name] = string(text)
	return nil
}

func unreadable(name string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return invalid("cannot read %s: %v", name, err)
}
