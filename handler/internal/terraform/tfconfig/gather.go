package tfconfig

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// Gather returns the files that the modules can use, at their paths in the repository. Configuration files are
// converted to UTF-8, because the engines read neither UTF-16 nor JSON with a byte order mark.
func Gather(tree *archive.Tree, modules []Module) (archive.Files, error) {
	g := gatherer{tree: tree, modules: map[string][]Module{}, placed: map[string]bool{}}
	var paths []string
	for _, m := range modules {
		paths = append(append(paths, m.Dir), m.Reads...)
		g.modules[m.Dir] = append(g.modules[m.Dir], m)
	}
	slices.Sort(paths)
	var err error
	g.files, err = tree.Select(paths...)
	if err != nil {
		return nil, err
	}
	for _, m := range modules {
		if err := g.placeModule(m.Dir, m.Dir); err != nil {
			return nil, err
		}
		if m.Link == "" {
			continue
		}
		if err := g.placeModule(m.Dir, m.Link); err != nil {
			return nil, err
		}
	}
	for _, name := range g.code {
		if _, selected := g.files[name]; !selected {
			return nil, problem.New(problem.Invalid, "invalid_module",
				"%s is in a working directory of git or of the engine. Move that module elsewhere.", name)
		}
	}
	for _, name := range sortedSet(g.code) {
		file, selected := g.files[name]
		// A file that cannot be decoded has already been reported as a fault, and is left unchanged.
		if text, err := textfile.Decode(file.Data); selected && err == nil {
			file.Data = text
			g.files[name] = file
		}
	}
	return g.files, nil
}

// gatherer replaces links with copies, because a narrow archive cannot hold links. A module that is called through a
// link is copied to the link's path. Whatever that module calls or reads is copied to the same relative position.
type gatherer struct {
	tree *archive.Tree
	// modules holds, by directory, a module for each engine that was surveyed.
	modules map[string][]Module
	placed  map[string]bool
	files   archive.Files
	code    []string
}

// placeModule makes the module in dir usable at the path place, which may be dir itself.
func (g *gatherer) placeModule(dir, place string) error {
	if other, err := g.tree.Real(place); err == nil && other != dir {
		return problem.New(problem.Invalid, "invalid_module", "Because of a link, a call of %q would lead to %q in the "+
			"registry's archive, which can hold no links. Call the modules by their own paths.", dir, place)
	}
	if g.placed[place] {
		return nil
	}
	g.placed[place] = true
	if err := g.copy(dir, place); err != nil {
		return err
	}
	for _, m := range g.modules[dir] {
		for _, name := range m.Files {
			g.code = append(g.code, path.Join(place, path.Base(name)))
		}
		if err := g.placeReads(m, place); err != nil {
			return err
		}
		if err := g.placeCalls(m, place); err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) placeCalls(m Module, place string) error {
	for _, call := range m.Calls {
		relative, isLocal := call.Local()
		named, _ := Join(m.Dir, relative)
		there, inside := Join(place, relative)
		// A call whose target is missing has already been reported as an obstacle.
		if target, err := g.tree.Real(named); isLocal && inside && err == nil {
			if err := g.placeModule(target, there); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *gatherer) placeReads(m Module, place string) error {
	for _, name := range m.Reads {
		relative, err := filepath.Rel("/"+m.Dir, "/"+name)
		if err != nil {
			return err
		}
		there, inside := Join(place, filepath.ToSlash(relative))
		if _, err := g.tree.Real(there); inside && errors.Is(err, fs.ErrNotExist) {
			if err := g.copy(name, there); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *gatherer) copy(from, to string) error {
	if from == to {
		return nil
	}
	selected, err := g.tree.Select(from)
	if err != nil {
		return err
	}
	for name, file := range selected {
		g.files[path.Join(to, strings.TrimPrefix(name, from))] = file
	}
	if len(g.files) > archive.MaxFiles {
		return archive.TooLarge("The module has more than %d files once its links are copies.", archive.MaxFiles)
	}
	return nil
}
