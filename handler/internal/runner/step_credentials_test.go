package runner

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

func TestAStepsEnvFileIsReadAsEditorsSaveIt(t *testing.T) {
	variables, secrets, err := parseEnvFile([]byte("\ufeffA=x=y \r\n\r\n# A comment\r\nTF_TOKEN_example_com=it's\r\n"))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"A": "x=y", "TF_TOKEN_example_com": "it's"}, variables)
	assert.Equal(t, []string{"x=y", "it's"}, secrets)
}

func TestARefusedEnvFileNamesItsLineAndKeepsItsSecret(t *testing.T) {
	for content, want := range map[string]string{
		"export A=theSecret":          "line 1 is not NAME=VALUE",
		"A=begin\ntheSecret\nend":     "line 2 is not NAME=VALUE",
		"A=theSecret\nTF_VAR_size=3":  "line 2 sets a name that no credential can have",
		"A=theSecret\nPATH=.":         "line 2 sets a name that no credential can have",
		"A=theSecret\nB=":             "line 2 has no value",
		`A="theSecret"`:               "line 1 has quotes around its value",
		"A=theSecret\nB=caf\xe9 noir": "not UTF-8: line 2",
	} {
		_, secrets, err := parseEnvFile([]byte(content))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "theSecret")
		assert.Equal(t, plan.Marker, plan.NewScrubber(secrets...).Scrub("theSecret"), content)
	}
}

func TestACredentialStaysSecretAfterALaterStepHasReplacedIt(t *testing.T) {
	r := &run{workspace: &workspace{memory: t.TempDir()}, log: newLog(io.Discard, nil, nil)}
	require.NoError(t, os.Mkdir(r.workspace.credentials(), 0o700))
	for _, token := range []string{"first-token", "second-token"} {
		require.NoError(t, os.WriteFile(filepath.Join(r.workspace.credentials(), "token"), []byte(token), 0o600))
		_, err := r.readStepCredentials()
		require.NoError(t, err)
	}
	assert.Subset(t, r.jobSecrets(), []string{"first-token", "second-token"})
}
