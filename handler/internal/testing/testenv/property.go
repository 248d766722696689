package testenv

import (
	"flag"
	"fmt"
)

// SeedProperties makes a package's property tests the same in every run. Call it from TestMain, so that the flags
// -rapid.seed and -rapid.checks can still explore further.
func SeedProperties(seed, checks int) {
	for name, value := range map[string]any{"rapid.seed": seed, "rapid.checks": checks, "rapid.nofailfile": true} {
		if err := flag.Set(name, fmt.Sprint(value)); err != nil {
			panic(err)
		}
	}
}
