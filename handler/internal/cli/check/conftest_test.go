package check_test

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestFindingsEqualConftestsMessageForMessage(t *testing.T) {
	conftest := testenv.Tool(t, "conftest")
	for version, flags := range map[string][]string{
		"v0": {"--policy", "testdata/v0/policy"},
		"v1": {"--policy", "testdata/v1/policy", "--policy", "testdata/v1/helpers", "--data", "testdata/v1/data"},
	} {
		for _, name := range plantest.Names() {
			for _, engine := range plantest.Engines() {
				t.Run(version+"/"+name+"/"+engine, func(t *testing.T) {
					args := slices.Concat(flags,
						[]string{"--output", "json", writeFile(t, t.TempDir(), "the-plan.json", plantest.JSON(t, name, engine))})
					peer := exec.CommandContext(t.Context(), conftest,
						slices.Concat([]string{"test", "--all-namespaces", "--rego-version", version}, args)...)
					theirs, err := peer.CombinedOutput()
					require.NotNil(t, peer.ProcessState, err)
					want := conftestMessages(t, theirs)
					require.NotEmpty(t, want)

					ours := run(t, nil, args...)
					assert.Equal(t, want, ourMessages(t, []byte(ours.stdout)))
					assert.Equal(t, peer.ProcessState.ExitCode(), ours.code)
				})
			}
		}
	}
}
