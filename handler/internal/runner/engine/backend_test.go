package engine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestOnlyTheWantedBackendAndWorkspacePassAsInEffect(t *testing.T) {
	eachEngine(t, func(t *testing.T, installed testenv.Engine) {
		dir := rootWith(t, "terraform {\nbackend \"local\" { workspace_dir = \"w\" }\n}", "")
		driver := open(t, installed, dir)
		check := func(kind, path, workspaces string) error {
			settings := map[string]string{"path": path, "workspace_dir": workspaces}
			return driver.CheckBackend(protocol.Backend{Type: kind, Settings: settings})
		}
		assert.ErrorContains(t, check("local", "state", "w"), "recorded none")
		partly := protocol.Backend{Type: "local", Settings: map[string]string{"path": "state"}}
		require.ErrorContains(t, driver.Init(t.Context(), partly, false), "its workspace_dir differs")
		assert.NoError(t, check("local", "state", "w"))
		assert.ErrorContains(t, check("azurerm", "state", "w"), `of the type "local"`)
		assert.ErrorContains(t, check("local", "other", "w"), "its path differs")
		assert.ErrorContains(t, check("local", "state", ""), "its workspace_dir differs")

		require.NoError(t, os.WriteFile(filepath.Join(dir, DataDir, "environment"), []byte("other"), 0o600))
		assert.ErrorContains(t, check("local", "state", "w"), `the workspace is "other"`)
		assert.ErrorContains(t, driver.Unlock(t.Context(), protocol.Backend{}, "-help"), "not the id of a lock")
	})
}
