package proof

import (
	"bytes"
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/runner/callback"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
	"github.com/plangate/plangate/handler/internal/workflow/backup"
)

func TestASlowSyncDoesNotMoveToACommitThatHasBeenRevertedMeanwhile(t *testing.T) {
	t.Parallel()
	var whileFetching atomic.Pointer[func()]
	w := devtest.New(t, devtest.Options{Store: store.Intercept(storetest.New(t),
		func(_ context.Context, call store.Call, do func() error) error {
			if call.Name != "blob.put" {
				return do()
			}
			if work := whileFetching.Swap(nil); work != nil {
				(*work)()
			}
			return do()
		})})
	original := map[string]string{"main.tf": `output "a" { value = 1 }`}
	repo := testenv.NewRepo(t)
	first := repo.Commit(original)
	definition := devtest.Definition("dev")
	definition["source"] = object{"repository": object{"url": repo.Dir}, "branch": "main"}
	w.As("admin").Deploy("app", definition)
	deployments := w.Service.Deployments
	record, err := deployments.Records.ByName(t.Context(), "dev", "app")
	require.NoError(t, err)
	push := func(before, commit string) deployment.Record {
		after, err := deployments.Sync(t.Context(), record, deployment.Push{
			By: access.Pusher("example.test", "1", "pusher"), Commit: commit, Before: before, Watched: true,
		})
		require.NoError(t, err)
		return after
	}

	mistake := repo.Commit(map[string]string{"main.tf": `output "a" { value = 2 }`})
	whileFetching.Store(new(func() { push(mistake, repo.Commit(original)) }))
	after := push(first, mistake)

	require.Nil(t, whileFetching.Load())
	content, err := deployments.Records.Content(t.Context(), after, after.Pin())
	require.NoError(t, err)
	assert.Equal(t, first, content.Checkout.Commit)
}

func TestARunnerThatCallsDuringARestoreLeavesNoRowCachedAsMissing(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{})
	w.As("admin").Publish("note", map[string]string{"main.tf": `variable "text" { default = "" }`})
	w.As("deployer").Deploy("app", devtest.Definition("dev"), devtest.Resource("first", "note", nil))
	running := w.As("deployer").Start("app", operation.Request{Kind: protocol.Plan})
	runner := w.NextRunner().Claimed()
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	var file bytes.Buffer
	_, err = backupSite(t, w.Dir, w.Store).Write(t.Context(), "dev", key.Recipient(), &file)
	require.NoError(t, err)

	moved := devtest.New(t, devtest.Options{Store: storetest.New(t), Clock: w.Clock})
	// Dev mode creates its tenant, which a new service does not have.
	partitions, err := moved.Store.Table.Partitions(t.Context(), "dev")
	require.NoError(t, err)
	for _, partition := range partitions {
		require.NoError(t, evidence.NewLedger(moved.Store.Table, time.Now).Erase(t.Context(), partition, ""))
	}
	client, err := callback.New(moved.URL, runner.Handle, runner.Tokens)
	require.NoError(t, err)
	client.RetryTimeout = 0
	target := store.Intercept(moved.Store, func(ctx context.Context, call store.Call, do func() error) error {
		err := do()
		if len(call.Writes) == 1 && call.Writes[0].Key == "deployment" {
			_, heartbeatErr := client.Heartbeat(ctx)
			assert.Error(t, heartbeatErr, "its operation has not been restored yet")
		}
		return err
	})
	_, _, err = backupSite(t, moved.Dir, target).Restore(t.Context(), key, bytes.NewReader(file.Bytes()))
	require.NoError(t, err)

	moved.Pass(time.Hour)
	deployer := moved.As("deployer")
	assert.Equal(t, operation.Failed, deployer.Reread(running).Status, "its runner has gone silent")
	assert.Zero(t, devtest.Answer[deployment.Deployment](deployer, "GET /deployments/app", nil).Running)
}

func TestAnOperationIsDispatchedOnceWhenItsOwnTaskRunsDuringTheDispatch(t *testing.T) {
	f := newFleet(t, storetest.New(t))
	j, planned := f.firstPlan()
	request := devtest.ApplyOf(planned)
	request.Wait = true
	f.as(j.tenant, "author").Start(j.name, request)
	f.clock.Advance(time.Minute)

	var dispatches atomic.Int64
	f.around.Store(new(store.Interceptor(func(_ context.Context, call store.Call, do func() error) error {
		if call.Name == "ci.dispatch" && dispatches.Add(1) == 1 {
			assert.NoError(t, f.instances[0].Tick(t.Context()))
		}
		return do()
	})))
	f.as(j.tenant, "reviewer").Approve(planned)
	assert.EqualValues(t, 1, dispatches.Load())
}

func backupSite(t *testing.T, dir string, s store.Store) backup.Site {
	t.Helper()
	key, err := local.LoadOrCreateKey(filepath.Join(dir, "vault.key"))
	require.NoError(t, err)
	vault, err := local.New(s.Blobs, key)
	require.NoError(t, err)
	return backup.Site{Store: s, Vault: backup.NewVault(vault, s.Table), Ledger: evidence.NewLedger(s.Table, time.Now)}
}
