package module_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestARangeGetsTheHighestVersionThatMayBeUsed(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	for _, version := range []string{"1.9.0", "1.10.0", "1.11.0", "2.0.0", "2.1.0-rc.1"} {
		f.Publish("net", version, files{"main.tf": ""})
	}
	f.Add("net", "1.12.0", nil)
	require.NoError(t, errorOf(f.Deprecate(ctx, owner, "net", "1.10.0", "")))
	require.NoError(t, errorOf(f.Revoke(ctx, owner, "net", "1.11.0", "")))

	for constraint, want := range map[string]string{
		"": "2.0.0", ">= 1.0": "2.0.0", "~> 1.0": "1.10.0", "~> 1.9.0": "1.9.0", ">= 1, < 2, != 1.10.0": "1.9.0",
		"2.1.0-rc.1": "2.1.0-rc.1",
		// Whether a version that is named may run depends on the operation: a destroy can use a revoked one.
		"= v1.11.0": "1.11.0",
	} {
		pin, err := f.Match(ctx, acme, "net", tfconfig.Call{Version: constraint})
		require.NoError(t, err, constraint)
		assert.Equal(t, module.Pin{Module: "net", Version: want}, pin, constraint)
	}
	for _, constraint := range []string{"~> 1.11", "> 2.0.0", "nonsense"} {
		_, err := f.Match(ctx, acme, "net", tfconfig.Call{Version: constraint})
		assert.Equal(t, "version_not_approved", problem.Code(err), constraint)
	}
	assert.Equal(t, "not_found", problem.Code(errorOf(f.Match(ctx, "other", "net", tfconfig.Call{}))))
}

func TestARunGetsTheWholeCommitAndTheApproverSeesWhatIsReadOutside(t *testing.T) {
	f, repo := newFixture(t), testenv.NewRepo(t)
	repo.Commit(files{
		"net/main.tf": `locals {
			own      = file("${path.module}/own.txt")
			beside   = file("${path.module}/../net-data/a.txt")
			anywhere = file(var.path)
			callers  = file("${path.root}/../conf.yaml")
		}`,
		"net/own.txt": "", "net-data/a.txt": "", "unread.txt": "",
	})
	f.register("net", repo, "net")
	v := f.add("net", module.NewVersion{Version: "1.0.0", Ref: "main"})
	assert.Equal(t,
		[]string{"${path.root}/../conf.yaml", "/net-data/a.txt", "a computed path, at net/main.tf:4"}, v.Review.ReadsOutside)

	data, err := artifact.NewStore(f.store.Blobs).Package(t.Context(), acme, v.RunArchive())
	require.NoError(t, err)
	whole, err := archive.Read(data)
	require.NoError(t, err)
	assert.Contains(t, whole.Names(), "unread.txt")
	assert.Equal(t, "not_found", problem.Code(errorOf(f.Archive(t.Context(), acme, v.RunArchive()))))
}

// stripRow rewrites the version's row in the older format, which has no whole commit and no resolutions.
func (f fixture) stripRow() {
	f.t.Helper()
	ctx, key := f.t.Context(), store.Key("module-version", net.Module, net.Version)
	require.NoError(f.t, store.Transact(ctx, f.store.Table, catalog.Partition(acme), func(tx *store.Tx) error {
		row, _, err := store.Read[map[string]any](ctx, tx, key)
		require.Contains(f.t, row, "whole_commit")
		delete(row, "whole_commit")
		delete(row, "resolutions")
		tx.Put(key, row)
		return err
	}))
}

func TestAVersionStoredWithoutWholeCommitOrResolutionsRunsAsItWasApproved(t *testing.T) {
	f := newFixtureWithRunner(t)
	f.tag(files{"main.tf": call("Azure/naming/azurerm", "0.4.2"), lockFile: lockedRandom("3.8.0")})
	f.addWith(module.ResolveRequest{})
	f.finish(1, withNaming(random("3.8.0", "h1:a")), "")
	f.approve(second)
	f.stripRow()

	v, err := f.LookupVersion(t.Context(), acme, net, 0)
	require.NoError(t, err)
	assert.Equal(t, "0 approved [random 3.8.0]", describeResolution(v.Resolution))
	assert.Equal(t, v.Digest, v.RunArchive())
	assert.Empty(t, v.Blockers)
	providers, err := module.SelectProviders(tofu, []module.Version{v})
	require.NoError(t, err)
	require.Len(t, providers, 1)
	assert.Equal(t, []string{"h1:a", "h1:b"}, providers[0].Hashes)
}

func TestAPendingVersionThatWasNeverResolvedStartsFromItsCommittedLock(t *testing.T) {
	f := newFixtureWithRunner(t)
	f.tag(files{"main.tf": callsNaming, lockFile: lockedRandom("3.8.0")})
	f.addWith(module.ResolveRequest{})
	f.stripRow()
	assert.ErrorContains(t, f.tryApprove(second), "plangate module version resolve")

	f.resolve(owner, module.ResolveRequest{})
	assert.Equal(t, []string{"random 3.8.0"}, f.start(2))
}
