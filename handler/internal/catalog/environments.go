package catalog

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// RequireAllowedIn refuses a record that is kept to other environments. One without any is allowed in all.
func RequireAllowedIn(environment string, allowed []string, kind, name string) error {
	if len(allowed) > 0 && !slices.Contains(allowed, environment) {
		return problem.New(problem.Forbidden, "wrong_environment",
			"The %s %q is limited to %s, so it cannot be used in %q. Link another, or ask an admin to widen it.",
			kind, name, strings.Join(allowed, ", "), environment)
	}
	return nil
}
