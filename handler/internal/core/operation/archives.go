package operation

import (
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

// AllowArchives lets the operation's runner fetch archives, and name them in its resolution.
func (r *Record) AllowArchives(digests ...string) {
	for _, digest := range digests {
		if digest != "" && !slices.Contains(r.Archives, digest) {
			r.Archives = append(r.Archives, digest)
		}
	}
}

// CheckResolution refuses a resolution that names a package which the operation's run has not had.
func (r *Record) CheckResolution(resolved resolution.Resolution) error {
	for _, m := range resolved.Modules {
		isPinned := slices.ContainsFunc(r.Pins.Modules, func(pinned ModulePin) bool {
			return pinned.Module == m.Library && pinned.Version == m.Version
		})
		if !slices.Contains(r.Archives, m.Digest) || m.Library != "" && !isPinned {
			return problem.New(problem.Invalid, "invalid_resolution",
				"The module %.200q has a package that this run was never given. Use the service's runner.", m.Call)
		}
	}
	return resolved.Check()
}
