package module_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestAPushedTagAddsAPendingVersionToTheModulesThatItNames(t *testing.T) {
	f, repo, other := newFixture(t), testenv.NewRepo(t), testenv.NewRepo(t)
	first := repo.Commit(files{"network/main.tf": "", "db/main.tf": "", "dns/main.tf": "", "broken/main.tf": "{"})
	other.Commit(files{"main.tf": ""})
	other.Git("tag", "v2.0.0")
	f.register("elsewhere", other, "")
	for _, name := range []string{"broken", "db", "dns", "network"} {
		f.register(name, repo, name)
	}
	push := func(tag string) (added []string, err error) {
		versions, err := f.AddTagged(t.Context(), acme, evidence.Actor{ID: "pusher"}, "file://"+repo.Dir, tag)
		for _, v := range versions {
			assert.Equal(t, module.Pending, v.Status)
			added = append(added, v.String())
		}
		return added, err
	}
	repo.Git("tag", "-a", "-m", "Release", "network/v1.0.0")
	added, err := push("refs/tags/network/v1.0.0")
	require.NoError(t, err)
	assert.Equal(t, []string{`"network" 1.0.0`}, added)
	assert.Contains(t, f.actions(), "module.version_added network@1.0.0 by pusher")

	repo.Git("tag", "v2.0.0")
	added, err = push("v2.0.0")
	assert.Equal(t, []string{`"db" 2.0.0`, `"dns" 2.0.0`}, added, "network has tags of its own")
	assert.Equal(t, "invalid_module", problem.Code(err))
	assert.ErrorContains(t, err, `module "broken"`)

	before := f.actions()
	repo.Commit(files{"network/main.tf": "# moved"})
	repo.Git("tag", "-f", "network/v1.0.0")
	repo.Git("tag", "nightly")
	for _, tag := range []string{"network/v1.0.0", "nightly", "network/v9.9.9", ""} {
		added, err = push(tag)
		require.NoError(t, err, tag)
		assert.Empty(t, added, tag)
	}
	assert.Equal(t, before, f.actions())
	release, err := f.Release(t.Context(), acme, "network", "1.0.0")
	require.NoError(t, err)
	assert.Equal(t, first, release.Commit)
}

func TestWhoeverPushedATagIsNoSecondApproverOfItsVersion(t *testing.T) {
	f, repo := newFixture(t), testenv.NewRepo(t)
	repo.Commit(files{"main.tf": ""})
	repo.Git("tag", "v1.0.0")
	f.register("net", repo, "")
	f.requireSecondApprover()
	pusher := access.Pusher("github.com", "7", "owner")
	require.NoError(t, errorOf(f.AddTagged(t.Context(), acme, pusher, "file://"+repo.Dir, "v1.0.0")))
	approve := func(as access.Caller) error {
		return errorOf(f.Approve(t.Context(), as, "net", "1.0.0", module.Verdict{}))
	}

	assert.Equal(t, "unlinked_pusher", problem.Code(approve(owner)))
	assert.ErrorContains(t, approve(second), pusher.ID, "the pusher could be any of the owners")
	accounts := access.NewService(evidence.NewLedger(f.store.Table, testenv.NewClock().Now), nil)
	link := access.Link{Account: pusher.ID, User: access.User(owner.Subject)}
	require.NoError(t, errorOf(accounts.LinkAccount(t.Context(), admin, link)))
	assert.Equal(t, "unlinked_pusher", problem.Code(approve(second)), "that user has never signed in")
	require.NoError(t, errorOf(accounts.SignIn(t.Context(), owner.Identity)))
	assert.Equal(t, "self_approval", problem.Code(approve(owner)))
	assert.NoError(t, approve(second))
}
