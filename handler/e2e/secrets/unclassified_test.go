package secrets

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/embedded"
	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
)

// openUnclassified starts a service on a copy of testdata/unclassified. That holds the store and the state as release
// 0ceb949 left them after applying the deriving module with the password "quiet-horse". It is never recorded again.
func openUnclassified(t *testing.T) scene {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/unclassified")))
	key := base64.StdEncoding.EncodeToString(make([]byte, local.KeySize))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "vault.key"), []byte(key), 0o600))
	db, err := embedded.Open(filepath.Join(dir, "store"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return newScene(t, devtest.Options{Engine: protocol.OpenTofu, Dir: dir, Store: db.Store()})
}

func TestOutputsThatWereStoredWithoutMarksAreHiddenUntilARunHasClassifiedThem(t *testing.T) {
	s := openUnclassified(t)
	requireHidden := func(shown string) {
		t.Helper()
		for _, derived := range []string{"YXBWONF1AWV0", "QUIET-HORSE", "ESROH-TEIUQ"} {
			require.NotContains(t, strings.ToUpper(shown), derived)
		}
	}
	requireHidden(s.allResponses())
	assert.Equal(t, "hidden", s.outputs()["db.region"])
	assert.Contains(t, s.get("/deployments/app/outputs"), `"unclassified":true`)

	bundle := devtest.Answer[audit.Document](s.admin, "GET /deployments/app/operations/2/bundle", nil)
	statement, faults := audit.Verify(bundle, devtest.Answer[jose.JSONWebKeySet](s.admin, "GET /evidence/keys", nil))
	assert.Empty(t, faults)
	assert.Contains(t, statement.About, "unclassified outputs withheld")

	planned := s.admin.Plan("app")
	assert.True(t, planned.Plan.CountsAsApplied, "asking for the marks is no change")
	assert.Equal(t, `"northeurope"`, s.outputs()["db.region"])
	assert.Equal(t, "hidden", s.outputs()["db.header"])

	// The next plan shows the old values, because the state still holds them without marking them sensitive.
	s.admin.Must("DELETE /deployments/app/resources/db?mode=destroy", nil)
	requireHidden(s.log(planned) + s.log(s.admin.Plan("app")) + s.allResponses())
}

func TestAnotherDeploymentCannotUseAnOutputUntilARunHasClassifiedIt(t *testing.T) {
	s := openUnclassified(t)
	region := object{"$output": "db.region", "deployment": "app"}
	s.admin.Deploy("reader", with(s.fromRepository(), "variables", object{"first": region}))
	app := devtest.Answer[deployment.Deployment](s.admin, "GET /deployments/app", nil).Definition
	app.ShareOutputsWith = []string{"reader"}
	s.admin.Must("PUT /deployments/app", app)
	s.admin.Refused("output_secret", "POST /deployments/reader/operations", aPlan)

	s.admin.Plan("app")
	assert.Contains(t, s.get(devtest.At(s.admin.Plan("reader"))), "northeurope")
}
