package catalog

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// RequireAllowedIn returns an error if a record may not be used in the given environment. An empty allowed list means
// that the record may be used in every environment.
func RequireAllowedIn(environment string, allowed []string, kind, name string) error {
	if len(allowed) > 0 && !slices.Contains(allowed, environment) {
		return problem.New(problem.Forbidden, "wrong_environment",
			"The %s %q is limited to %s, so it cannot be used in %q. Link another, or ask an admin to allow it there.",
			kind, name, strings.Join(allowed, ", "), environment)
	}
	return nil
}
