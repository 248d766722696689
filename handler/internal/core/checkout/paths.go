package checkout

import (
	"path"
	"slices"
	"strings"
)

// maxPaths bounds the questions to a git host, which takes one path at a time.
const maxPaths = 10

// Paths returns a few files and directories at or below which is what [Fetched.DigestWith] covers. Where there would
// be more, their parents stand for them.
func (f Fetched) Paths(alsoRead []string) []string {
	var paths []string
	for _, name := range slices.Concat(f.used, f.FromRoot(alsoRead)) {
		if target, err := f.clone.tree.Real(name); err == nil {
			paths = append(paths, name, target)
		}
	}
	// The repository's history knows a submodule only as a whole.
	for _, dir := range f.clone.Submodules {
		if slices.ContainsFunc(paths, func(name string) bool { return strings.HasPrefix(name, dir+"/") }) {
			paths = append(paths, dir)
		}
	}
	for paths = outermost(paths); len(paths) > maxPaths; paths = outermost(paths) {
		depth := func(name string) int { return strings.Count(name, "/") }
		deepest := depth(slices.MaxFunc(paths, func(a, b string) int { return depth(a) - depth(b) }))
		for i, name := range paths {
			if depth(name) == deepest {
				paths[i] = parent(name)
			}
		}
	}
	return paths
}

// outermost returns, in order and each once, the paths that are below no other.
func outermost(paths []string) []string {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		for name != "" {
			name = parent(name)
			if _, found := slices.BinarySearch(paths, name); found {
				return true
			}
		}
		return false
	})
}

func parent(name string) string {
	dir, _ := path.Split(name)
	return strings.TrimSuffix(dir, "/")
}
