package module_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/catalog/module"
)

func TestPreReleasesRankAsSemanticVersioningSays(t *testing.T) {
	ascending := []string{
		"0.9.0", "0.10.0", "1.0.0-2", "1.0.0-alpha", "1.0.0-alpha.1", "1.0.0-alpha.beta", "1.0.0-beta", "1.0.0-beta.2",
		"1.0.0-beta.11", "1.0.0-rc", "1.0.0-rc.01", "1.0.0-rc.1", "1.0.0-rc.2", "1.0.0-rc.fix", "1.0.0", "1.0.1-a",
	}
	for i, a := range ascending {
		for j, b := range ascending {
			assert.Equal(t, cmp.Compare(i, j), module.CompareNumbers(a, b), "%s and %s", a, b)
		}
	}
}
