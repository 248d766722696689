package testenv_test

import (
	"debug/buildinfo"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestBinaryHoldsNoTestHelperOrDouble(t *testing.T) {
	info, err := buildinfo.ReadFile(testenv.Binary(t))
	require.NoError(t, err)

	packages, err := run(t, testenv.Root(t), "go", "list", "-deps", info.Path)
	require.NoError(t, err, packages)
	assert.Contains(t, packages, info.Main.Path+"/handler/internal/")
	assert.NotRegexp(t, `(?m)^(`+info.Main.Path+`/.*test(env)?|github.com/stretchr/testify/.*)$`, packages)
}
