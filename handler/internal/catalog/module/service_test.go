package module_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/module/moduletest"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestAVersionGoesFromPendingToRevokedAndLeavesEvidence(t *testing.T) {
	f, repo, ctx := newFixture(t), testenv.NewRepo(t), t.Context()
	commit := repo.Commit(files{"net/main.tf": `variable "name" {}`, "net/readme.md": "\ufeff# Net\r\n"})
	repo.Git("tag", "v1.2.0")
	f.requireSecondApprover()
	before := len(f.actions())
	f.register("net", repo, `.\net\`)

	v := f.add("net", module.NewVersion{Ref: "v1.2.0"})
	assert.Equal(t, []any{"1.2.0", module.Pending, commit, "net", "# Net\n"},
		[]any{v.Version, v.Status, v.Commit, v.Path, v.Readme})

	_, err := f.Deprecate(ctx, owner, "net", "1.2.0", "")
	assert.Equal(t, "wrong_status", problem.Code(err))
	_, err = f.Approve(ctx, owner, "net", "1.2.0", module.Verdict{})
	assert.Equal(t, "self_approval", problem.Code(err))
	for range 2 {
		v, err = f.Approve(ctx, second, "net", "v1.2.0", module.Verdict{})
		require.NoError(t, err)
	}
	assert.Empty(t, v.Warning())

	v, err = f.Deprecate(ctx, owner, "net", "1.2.0", "Use 2.0.")
	require.NoError(t, err)
	assert.Equal(t, `Module "net" 1.2.0 is deprecated. Move to an approved version. Its owner says: Use 2.0.`, v.Warning())

	_, err = f.Revoke(ctx, owner, "net", "1.2.0", "")
	require.NoError(t, err)
	_, err = f.Approve(ctx, second, "net", "1.2.0", module.Verdict{})
	assert.Equal(t, "wrong_status", problem.Code(err))
	status, err := f.Status(ctx, acme, "net", "v1.2.0")
	require.NoError(t, err)
	assert.Equal(t, module.Revoked, status)
	assert.Equal(t, "has_versions", problem.Code(f.Delete(ctx, owner, "net", catalog.AnyEdition)))

	assert.Equal(t, []string{
		"module.created net by owner", "module.version_added net@1.2.0 by owner", "module.approved net@1.2.0 by second",
		"module.deprecated net@1.2.0 by owner", "module.revoked net@1.2.0 by owner",
	}, f.actions()[before:])
}

func TestAMovedTagIsReportedAndChangesNothing(t *testing.T) {
	f, repo := newFixture(t), testenv.NewRepo(t)
	first := repo.Commit(files{"net/main.tf": "# one"})
	repo.Git("tag", "1.0.0")
	f.register("net", repo, "net")
	v := f.add("net", module.NewVersion{Version: "v1.0.0"})

	repo.Commit(files{"unrelated.txt": "x"})
	assert.Equal(t, v, f.add("net", module.NewVersion{Version: "1.0.0", Ref: "main"}), "the same content")

	moved := repo.Commit(files{"net/main.tf": "# two"})
	repo.Git("tag", "--force", "1.0.0")
	_, err := f.AddVersion(t.Context(), owner, "net", module.NewVersion{Ref: "1.0.0"})
	assert.Equal(t, "version_exists", problem.Code(err))
	tags, err := f.UnregisteredTags(t.Context(), owner, "net")
	require.NoError(t, err)
	assert.Equal(t, []module.Tag{{Name: "1.0.0", Version: "1.0.0", Commit: moved, RegisteredCommit: first}}, tags.Moved)

	now, err := f.GetVersion(t.Context(), owner, "net", "1.0.0")
	require.NoError(t, err)
	assert.Equal(t, v, now)
}

func TestOfSimultaneousAdditionsOneIsRecorded(t *testing.T) {
	f, repo := newFixture(t), testenv.NewRepo(t)
	commits := []string{repo.Commit(files{"main.tf": "# one"}), repo.Commit(files{"main.tf": "# two"})}
	f.register("net", repo, "")
	codes := make([]string, 8)
	var group sync.WaitGroup
	for i := range codes {
		group.Go(func() {
			_, err := f.AddVersion(t.Context(), owner, "net", module.NewVersion{Version: "1.0.0", Ref: commits[i%2]})
			codes[i] = problem.Code(err)
		})
	}
	group.Wait()
	assert.Equal(t, 4, strings.Count(strings.Join(codes, " "), "version_exists"), codes)
	assert.Len(t, f.actions(), 2)
}

func TestEachModuleOfARepositoryFindsItsOwnTags(t *testing.T) {
	f, repo := newFixture(t), testenv.NewRepo(t)
	repo.Commit(files{"modules/net/main.tf": "", "modules/db/main.tf": "", "modules/dns/main.tf": ""})
	for _, tag := range []string{"modules/net/v1.9.0", "net-1.10.0", "net-extra-3.0.0", "db/v2.0.0", "v0.1.0", "nightly"} {
		repo.Git("tag", tag)
	}
	unregistered := func(name string) (names []string) {
		tags, err := f.UnregisteredTags(t.Context(), owner, name)
		require.NoError(t, err)
		for _, tag := range tags.Unregistered {
			names = append(names, tag.Name)
		}
		return names
	}
	for _, name := range []string{"net", "db", "dns"} {
		f.register(name, repo, "modules/"+name)
	}
	assert.Equal(t, []string{"net-1.10.0", "modules/net/v1.9.0"}, unregistered("net"))
	assert.Equal(t, []string{"v0.1.0"}, unregistered("dns"))

	assert.Equal(t, "1.10.0", f.add("net", module.NewVersion{Ref: "net-1.10.0"}).Version)
	assert.Equal(t, "db/v2.0.0", f.add("db", module.NewVersion{Version: "2.0.0"}).Ref)
	assert.Equal(t, []string{"modules/net/v1.9.0"}, unregistered("net"))
}

func TestVersionsSortBySemverAndOnlyAnApprovedReleaseIsLatest(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	for _, number := range []string{"1.10.0", "2.0.0-rc.10", "1.9.0", "2.0.0-rc.2"} {
		f.Publish("net", number, files{"main.tf": ""})
	}
	f.Add("net", "2.0.0", nil)

	releases, err := store.LoadEvery(func(paging store.Paging) (store.Page[string], error) {
		page, err := f.ListVersions(ctx, owner, "net", store.Paging{Cursor: paging.Cursor, Limit: 2})
		return store.MapPage(page, func(r module.Release) string { return r.Version }), err
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"2.0.0", "2.0.0-rc.10", "2.0.0-rc.2", "1.10.0", "1.9.0"}, releases)

	m, err := f.Get(ctx, owner, "net")
	require.NoError(t, err)
	assert.Equal(t, "1.10.0", m.Latest)
	_, err = f.Deprecate(ctx, owner, "net", "1.10.0", "")
	require.NoError(t, err)
	page, err := f.List(ctx, owner, "", store.Paging{})
	require.NoError(t, err)
	assert.Equal(t, "1.9.0", page.Items[0].Latest)
}

func TestModulesAreDescribedSearchedAndDeleted(t *testing.T) {
	f, repo, ctx := newFixture(t), testenv.NewRepo(t), t.Context()
	f.register("net", repo, "")
	f.register("db", repo, "")
	_, err := f.Update(ctx, owner, "db", 1, "A PostgreSQL server.")
	require.NoError(t, err)
	_, err = f.Update(ctx, owner, "db", 1, "Stale.")
	assert.True(t, problem.Is(err, problem.Stale))

	page, err := f.List(ctx, owner, "SERVER postgres", store.Paging{})
	require.NoError(t, err)
	assert.Equal(t, []string{"db"}, store.MapPage(page, func(m module.Module) string { return m.Name }).Items)

	require.NoError(t, f.Delete(ctx, owner, "db", catalog.AnyEdition))
	_, err = f.Get(ctx, owner, "db")
	assert.True(t, problem.Is(err, problem.NotFound))
}

func TestRolesAndTenantsAreKeptApart(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	v := f.Add("net", "1.0.0", files{"main.tf": ""})
	ownerOf := func(name string) access.Caller {
		grant := access.Grant{Role: access.ModuleOwner, Scope: access.Module(name)}
		return access.Caller{Identity: access.Identity{Tenant: acme, Subject: "team"}, Grants: []access.Grant{grant}}
	}
	reads := func(c access.Caller) []error {
		return []error{
			errorOf(f.Get(ctx, c, "net")), errorOf(f.GetVersion(ctx, c, "net", "1.0.0")),
			errorOf(f.ListVersions(ctx, c, "net", store.Paging{})),
		}
	}
	changes := func(c access.Caller) []error {
		return []error{
			errorOf(f.Update(ctx, c, "net", catalog.AnyEdition, "")), errorOf(f.UnregisteredTags(ctx, c, "net")),
			errorOf(f.AddVersion(ctx, c, "net", module.NewVersion{Version: "1.0.0"})),
			errorOf(f.Approve(ctx, c, "net", "1.0.0", module.Verdict{})),
			errorOf(f.ResolveVersion(ctx, c, "net", "1.0.0", module.ResolveRequest{})),
			errorOf(f.ApproveResolution(ctx, c, "net", "1.0.0", 1, "")),
			errorOf(f.Deprecate(ctx, c, "net", "1.0.0", "")), errorOf(f.Revoke(ctx, c, "net", "1.0.0", "")),
		}
	}
	expect := func(code string, errs ...error) {
		t.Helper()
		for i, err := range errs {
			assert.Equal(t, []any{code, code == ""}, []any{problem.Code(err), err == nil}, "call %d: %v", i, err)
		}
	}
	stranger, foreigner := access.Caller{Identity: access.Identity{Tenant: acme}}, moduletest.Owner("other", "owner")

	expect("forbidden", append(reads(stranger), errorOf(f.List(ctx, stranger, "", store.Paging{})))...)
	expect("forbidden", append(changes(ownerOf("db")), f.Delete(ctx, ownerOf("db"), "net", catalog.AnyEdition))...)
	expect("forbidden", errorOf(f.Register(ctx, ownerOf("db"), module.New{Name: "db"})))
	expect("not_found", append(reads(foreigner), changes(foreigner)...)...)
	expect("not_found", errorOf(f.Archive(ctx, "other", v.Digest)),
		errorOf(f.LookupVersion(ctx, "other", module.Pin{Module: "net", Version: "1.0.0"}, 0)))
	expect("", append(reads(ownerOf("db")), changes(ownerOf("net"))...)...)
}

func errorOf[T any](_ T, err error) error { return err }

func TestRegisteringNeedsTheRightToUseTheConnection(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.connect("reader", access.User("second"))
	repository := source.Repository{URL: testenv.NewRepo(t).Dir, Connection: "reader"}
	request := module.New{Name: "net", Origin: module.Origin{Repository: repository}}

	assert.Equal(t, "not_usable", problem.Code(errorOf(f.Register(ctx, owner, request))))
	require.NoError(t, errorOf(f.Register(ctx, second, request)))
	users, err := f.Users(ctx, acme, connection.Noun, "reader")
	require.NoError(t, err)
	assert.Equal(t, []string{`the module "net"`}, users)
}

func TestABadRequestNamesItsFieldOrItsCause(t *testing.T) {
	f, repo, ctx := newFixture(t), testenv.NewRepo(t), t.Context()
	_, err := f.Register(ctx, owner, module.New{Name: "Net", Origin: module.Origin{
		Repository: source.Repository{URL: "https://me:hunter2@example.test/r"}, Path: "a/../..", TagPrefix: "a b",
	}})
	assert.Regexp(t, `^name: .*\nrepository.url: .*\npath: .*\ntag_prefix: .*$`, err)
	assert.NotContains(t, err.Error(), "hunter2")

	repo.Commit(files{"README.md": ""})
	repo.Git("tag", "v1.0.0")
	repo.Commit(files{"main.tf": "variable {"})
	repo.Git("tag", "1.0.0")
	f.register("net", repo, "")
	for request, want := range map[module.NewVersion]string{
		{}:                              "version: give a semantic version",
		{Ref: "main"}:                   "version: give a semantic version",
		{Version: "1.2"}:                "version: give a semantic version",
		{Version: "1.0.0+7"}:            "version: give a semantic version",
		{Version: "2.0.0"}:              "ref: the repository has no tag for version 2.0.0",
		{Version: "1.0.0"}:              `ref: the tags "1.0.0" and "v1.0.0" are different commits`,
		{Version: "1.0.0", Ref: "--x"}:  "ref: give a tag",
		{Version: "1.0.0", Ref: "gone"}: `no tag, branch or commit "gone"`,
		{Ref: "v1.0.0"}:                 `no .tf or .tofu file in "/"`,
		{Ref: "1.0.0"}:                  "main.tf:1: ",
	} {
		_, err := f.AddVersion(ctx, owner, "net", request)
		assert.True(t, problem.Is(err, problem.Invalid), request)
		assert.ErrorContains(t, err, want)
	}
	assert.Len(t, f.actions(), 1)
}

func TestAnArchiveAlteredInTheStoreIsNotServed(t *testing.T) {
	f := newFixture(t)
	v := f.Publish("net", "1.0.0", files{"main.tf": ""})
	data, err := f.Archive(t.Context(), acme, v.Digest)
	require.NoError(t, err)
	assert.Equal(t, v.Digest, archive.Digest(data))

	require.NoError(t, f.store.Blobs.Put(t.Context(), store.BlobName(acme, "modules", "archives", v.Digest), data[1:]))
	assert.ErrorContains(t, errorOf(f.Archive(t.Context(), acme, v.Digest)), "altered")
}
