package estate

import (
	"bytes"
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/workflow/backup"
)

func (e *estate) site(dir string, s store.Store) backup.Site {
	e.T.Helper()
	key, err := local.LoadOrCreateKey(filepath.Join(dir, "vault.key"))
	require.NoError(e.T, err)
	vault, err := local.New(s.Blobs, key)
	require.NoError(e.T, err)
	return backup.Site{Store: s, Vault: backup.NewVault(vault, s.Table), Ledger: evidence.NewLedger(s.Table, e.Clock.Now)}
}

// backUp reads the tenant through a store. The function that it returns moves the estate to a service restored from
// that.
func (e *estate) backUp(through store.Store) (restore func()) {
	e.T.Helper()
	key, err := age.GenerateX25519Identity()
	require.NoError(e.T, err)
	var file bytes.Buffer
	_, err = e.site(e.Dir, through).Write(e.T.Context(), "dev", key.Recipient(), &file)
	require.NoError(e.T, err)
	return func() {
		options := e.options
		options.Dir, options.Store, options.Clock = e.T.TempDir(), storetest.New(e.T), e.Clock
		_, _, err := e.site(options.Dir, options.Store).Restore(e.T.Context(), key, bytes.NewReader(file.Bytes()))
		require.NoError(e.T, err)
		e.start(options)
	}
}

func TestARestoredIndexAgreesWithTheDeploymentsAlthoughOneWasAppliedDuringTheBackup(t *testing.T) {
	e := newEstate(t)
	e.create("network", "free", variables(object{"id": network}))
	e.ship("network")
	apply := sync.OnceFunc(func() { e.set("network", object{"id": group}) })
	restore := e.backUp(store.Intercept(e.Store, func(_ context.Context, call store.Call, do func() error) error {
		if call.Name == "table.list" && call.Place == store.Key("dev", "objects") {
			apply()
		}
		return do()
	}))
	restore()
	e.Pass(time.Minute)
	assert.Len(t, find(e.admin, "id", network), 1)
	assert.Empty(t, find(e.admin, "id", group))
}

func TestARestoredExpiryGivesTheWholeNoticeAgain(t *testing.T) {
	e := newEstate(t)
	e.setGates("free", object{"approvals": 0, "unattended_expiry": true})
	e.create("trial", "free", e.in(3*day))
	e.ship("trial")
	require.Len(t, e.notifications(), 1)
	restore := e.backUp(e.Store)
	e.deployer.Must("DELETE /deployments/trial/expiry", nil)
	e.Pass(4 * day)

	restore()
	assert.Empty(t, e.after(time.Minute))
	assert.Len(t, e.notifications(), 1)
	assert.Empty(t, e.after(2*day))
	assert.Equal(t, []string{"plan trial", "apply trial"}, e.after(day))
}
