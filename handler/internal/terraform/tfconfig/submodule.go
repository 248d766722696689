package tfconfig

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// Unreachable returns an obstacle for each submodule that could not be fetched and that the code may need. unfetched
// maps the path of each such submodule to a sentence that says why it could not be fetched.
func (s Survey) Unreachable(unfetched map[string]string) []Obstacle {
	if len(unfetched) == 0 {
		return nil
	}
	reached := s.reached()
	computed := s.ComputedReads()
	var obstacles []Obstacle
	for _, dir := range slices.Sorted(maps.Keys(unfetched)) {
		o := Obstacle{Code: "module_source", At: dir, Message: unfetched[dir]}
		touches := func(name string) bool { return isWithin(name, dir) || isWithin(dir, name) }
		switch {
		case isWithin(s.Modules[0].Dir, dir) || slices.ContainsFunc(reached, touches):
			o.Fix = "The code calls or reads it, so Plangate must be able to fetch it."
		case len(computed) > 0:
			o.Fix = "The code may read it, since the path at " + computed[0] + " is computed. If it does not, " +
				`set "update = none" for it in .gitmodules.`
		default:
			continue
		}
		obstacles = append(obstacles, o)
	}
	return obstacles
}

// reached returns the paths that calls and reads lead to, directly or through links, whether or not they exist.
func (s Survey) reached() []string {
	pending := s.Reads()
	for i, m := range s.Modules {
		pending = append(pending, s.fromRoot(m.literals)...)
		if i > 0 {
			pending = append(pending, m.Dir)
		}
	}
	reached := map[string]bool{}
	for len(pending) > 0 {
		name := pending[0]
		pending = pending[1:]
		target, err := s.tree.Real(name)
		if missing, isMissing := errors.AsType[*fs.PathError](err); isMissing {
			reached[missing.Path] = true
		}
		if err != nil || reached[target] {
			continue
		}
		reached[target] = true
		// List fails for a file, which has no children.
		children, _ := s.tree.List(target)
		for _, child := range children {
			pending = append(pending, path.Join(target, child))
		}
	}
	return slices.Collect(maps.Keys(reached))
}

// isWithin reports whether a path is at or below a directory.
func isWithin(name, dir string) bool {
	return dir == "" || name == dir || strings.HasPrefix(name, dir+"/")
}
