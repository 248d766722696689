package tfconfig

import (
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"
)

// majorOnly matches a constraint such as "~> 3". For a provider that excludes version 4, but for an engine it has no
// upper bound.
var majorOnly = regexp.MustCompile(`(~>\s*[0-9]+)\s*(,|$)`)

// AllowsProvider reports whether a provider's version meets a constraint, which may be empty.
func AllowsProvider(constraint, providerVersion string) bool {
	return allows(majorOnly.ReplaceAllString(constraint, "$1.0$2"), providerVersion)
}

// AllowsEngine reports whether an engine's version meets a required_version. A pre-release counts as its release.
func AllowsEngine(constraint, engineVersion string) bool {
	release, _, _ := strings.Cut(engineVersion, "-")
	return allows(constraint, release)
}

func allows(constraint, exact string) bool {
	constraints, err := parseConstraint(constraint)
	if err != nil {
		return false
	}
	v, err := version.NewVersion(exact)
	return err == nil && constraints.Check(v)
}

func parseConstraint(text string) (version.Constraints, error) {
	if text == "" {
		return nil, nil
	}
	return version.NewConstraint(text)
}
