package checkout

import (
	"path"
	"slices"
	"strings"
)

// maxPaths limits the calls to a git host, which can list the history of only one path in each call.
const maxPaths = 10

// Paths returns at most maxPaths files and directories that together contain everything that [Fetched.DigestWith]
// covers. If there would be more, the deepest paths are replaced by their parent directories.
func (f Fetched) Paths(alsoRead []string) []string {
	var paths []string
	for _, name := range slices.Concat(f.used, f.FromRoot(alsoRead)) {
		if target, err := f.clone.tree.Real(name); err == nil {
			paths = append(paths, name, target)
		}
	}
	// The repository's history records a change inside a submodule as a change to the submodule's own path.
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

// outermost returns the paths that are not inside any of the others, sorted and without duplicates.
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
