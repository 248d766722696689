package tfconfig

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// Unreachable returns an obstacle for each submodule that the code may need, of those that could not be fetched. They
// are given by path, each with a sentence that says why.
func (s Survey) Unreachable(unfetched map[string]string) []Obstacle {
	if len(unfetched) == 0 {
		return nil
	}
	reached, computed := s.reached(), s.ComputedReads()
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

// reached returns the paths that calls and reads lead to, through links too, whether or not anything is there.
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
		// A file has no names in it.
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
