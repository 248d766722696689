package rootmodule

import (
	"fmt"

	"github.com/hashicorp/go-version"
)

var (
	oldestEngines = map[string]string{"opentofu": "1.11.0", "terraform": "1.5.7"}
	// These releases introduced ephemeral variables. Without those, credentials would end up in the saved plan.
	oldestWithEphemeral = map[string]string{"opentofu": "1.11.0", "terraform": "1.10.0"}
)

// OldestEngine returns the oldest release of an engine that a runner supports.
func OldestEngine(name string) string { return oldestEngines[name] }

// CheckEngine returns an error unless a runner supports the given release of "opentofu" or "terraform".
func CheckEngine(name, release string) error {
	oldest, known := oldestEngines[name]
	if !known {
		return fmt.Errorf("%.40q is not an engine: choose opentofu or terraform", name)
	}
	if _, err := version.NewSemver(release); err != nil || !versionShape.MatchString(release) {
		return fmt.Errorf("%.40q is not an exact version, such as %s", release, oldest)
	}
	if !AtLeast(release, oldest) {
		return fmt.Errorf("%s %s is older than Plangate can run: choose %s or later", name, release, oldest)
	}
	return nil
}

// CheckEphemeral is like [CheckEngine], but also requires ephemeral variables. what names the feature that needs them,
// for the error message.
func CheckEphemeral(name, release, what string) error {
	if err := CheckEngine(name, release); err != nil {
		return err
	}
	if oldest := oldestWithEphemeral[name]; !AtLeast(release, oldest) {
		return fmt.Errorf("%s %s has no ephemeral variables, which %s needs to keep credentials out of the saved plan: "+
			"choose %s or later", name, release, what, oldest)
	}
	return nil
}

// AtLeast reports whether release is the same as oldest or later. A pre-release counts as its release.
func AtLeast(release, oldest string) bool {
	parsed, err := version.NewSemver(release)
	return err == nil && !parsed.Core().LessThan(version.Must(version.NewSemver(oldest)))
}
