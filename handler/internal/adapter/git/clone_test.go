package git_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/git"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// site is a server with several repositories.
type site struct {
	*httptest.Server
	*http.ServeMux
	t *testing.T
}

func newSite(t *testing.T) site {
	mux := http.NewServeMux()
	return site{serve(t, mux), mux, t}
}

func (s site) add(path string, repo *testenv.Repo) string {
	s.Handle(path+"/", http.StripPrefix(path, backend(s.t, repo)))
	return s.URL + path
}

func cloneLocal(t *testing.T, repo *testenv.Repo, commit string) (source.Tree, error) {
	host := git.NewLocal(git.NewRemote(git.Config{}))
	return source.Clone(t.Context(), host, "acme", source.Repository{URL: repo.Dir}, commit)
}

func TestACloneEqualsGitsOwn(t *testing.T) {
	for _, filters := range []string{"true", "false"} {
		t.Run("https with allowFilter "+filters, func(t *testing.T) {
			s := newSite(t)
			hostapitest.CheckClone(t, hostAllowing(s.Server), func(name string, repo *testenv.Repo) (source.Repository, string) {
				repo.Git("config", "uploadpack.allowFilter", filters)
				return source.Repository{URL: s.add("/team/"+name, repo)}, "git@127.0.0.1:team/" + name
			})
		})
	}
	for name, scheme := range map[string]string{"path": "", "file": "file://"} {
		t.Run(name, func(t *testing.T) {
			hostapitest.CheckClone(t, git.NewLocal(nil), func(_ string, repo *testenv.Repo) (source.Repository, string) {
				return source.Repository{URL: scheme + repo.Dir}, "file://" + repo.Dir
			})
		})
	}
}

func TestASubmoduleGetsTheCredentialOnlyWhereTheConnectionCoversIt(t *testing.T) {
	root, library := testenv.NewRepo(t), testenv.NewRepo(t)
	commit, served := library.Commit(map[string]string{"main.tf": "x"}), backend(t, library)
	home, other := newSite(t), newSite(t)
	for path, s := range map[string]site{"/team/private": home, "/public": home, "/elsewhere": other} {
		s.HandleFunc(path+"/", func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, path == "/team/private", r.Header.Get("Authorization") != "", path)
			http.StripPrefix(path, served).ServeHTTP(w, r)
		})
		hostapitest.AddSubmodule(t, root, filepath.Base(path), s.URL+path, commit)
	}
	repo := source.Repository{URL: home.add("/team/root", root), Connection: "ci"}

	host := hostWithConnection(t, home.URL+"/team", home.Server, other.Server)
	tree, err := source.Clone(t.Context(), host, "acme", repo, root.Commit(nil))
	require.NoError(t, err)
	assert.Equal(t, []string{".gitmodules", "elsewhere/main.tf", "private/main.tf", "public/main.tf"}, tree.Files.Names())
}

func TestARemoteRepositoryReachesNeitherTheDiskNorAForbiddenHost(t *testing.T) {
	root, onDisk, s, forbidden := testenv.NewRepo(t), testenv.NewRepo(t), newSite(t), newSite(t)
	forbidden.HandleFunc("/", func(http.ResponseWriter, *http.Request) { t.Error("a forbidden server was contacted") })
	commit := onDisk.Commit(map[string]string{"private.txt": "x"})
	cases := map[string]struct{ address, reason string }{
		"path":      {onDisk.Dir, "no HTTPS, SSH or relative URL"},
		"file":      {"file://" + onDisk.Dir, "no HTTPS, SSH or relative URL"},
		"climbing":  {"../../../../../.." + onDisk.Dir, "no such repository"},
		"forbidden": {strings.Replace(forbidden.URL, "//", "//me:hunter2@", 1) + "/repo", "ask an admin to allow"},
	}
	for dir, c := range cases {
		hostapitest.AddSubmodule(t, root, dir, c.address, commit)
	}

	repo := source.Repository{URL: s.add("/root", root)}
	tree, err := source.Clone(t.Context(), git.NewLocal(hostAllowing(s.Server)), "acme", repo, root.Commit(nil))
	require.NoError(t, err)
	assert.Equal(t, []string{".gitmodules"}, tree.Files.Names())
	for dir, c := range cases {
		assert.Contains(t, tree.Unfetched[dir], c.reason)
		assert.NotContains(t, tree.Unfetched[dir], "hunter2")
	}
}

func TestASubmodulesOutageFailsTheClone(t *testing.T) {
	root, s := testenv.NewRepo(t), newSite(t)
	s.HandleFunc("/down/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	hostapitest.AddSubmodule(t, root, "library", "../down", strings.Repeat("1", 40))

	repo := source.Repository{URL: s.add("/root", root)}
	_, err := source.Clone(t.Context(), hostAllowing(s.Server), "acme", repo, root.Commit(nil))
	assert.Equal(t, "git_host_failed", problem.Code(err), err)
}

func TestARepositoryWithoutSubmodulesIsFetchedOnce(t *testing.T) {
	repo := testenv.NewRepo(t)
	served, requests := backend(t, repo), new(atomic.Int32)
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		served.ServeHTTP(w, r)
	}))
	commit := repo.Commit(map[string]string{"a": "b"})
	_, err := source.Clone(t.Context(), hostAllowing(server), "acme", repositoryAt(server), commit)
	require.NoError(t, err)
	assert.EqualValues(t, 2, requests.Load(), "the refs and the pack")
}

func TestAFaultyGitmodulesIsNeverTakenAsEmpty(t *testing.T) {
	repo := testenv.NewRepo(t)
	hostapitest.AddSubmodule(t, repo, "library", "../library", strings.Repeat("1", 40))

	tree, err := cloneLocal(t, repo, repo.Commit(map[string]string{".gitmodules": "\ufeff# Nothing\r\n"}))
	require.NoError(t, err)
	assert.Contains(t, tree.Unfetched["library"], "URL in .gitmodules; give it one")

	for text, code := range map[string]string{
		"[submodule \"library\n": "unreadable_gitmodules", strings.Repeat("#\n", 1<<20): "too_many_submodules",
	} {
		_, err = cloneLocal(t, repo, repo.Commit(map[string]string{".gitmodules": text}))
		assert.Equal(t, code, problem.Code(err), err)
	}
}

func TestSubmodulesAreBoundedInDepthAndNumber(t *testing.T) {
	// Each commit holds the one before it, once in the first repository and twice in the second.
	deep, wide := testenv.NewRepo(t), testenv.NewRepo(t)
	commit := deep.Commit(nil)
	for range source.MaxSubmoduleDepth {
		hostapitest.AddSubmodule(t, deep, "a", "./", commit)
		commit = deep.Commit(nil)
	}
	tree, err := cloneLocal(t, deep, commit)
	require.NoError(t, err)
	assert.Len(t, tree.Files, source.MaxSubmoduleDepth)
	hostapitest.AddSubmodule(t, deep, "a", "./", commit)
	_, err = cloneLocal(t, deep, deep.Commit(nil))
	assert.Equal(t, "too_many_submodules", problem.Code(err), err)

	commit = wide.Commit(nil)
	for count := 0; count <= source.MaxSubmodules; count = 2*count + 2 {
		hostapitest.AddSubmodule(t, wide, "a", "./", commit)
		hostapitest.AddSubmodule(t, wide, "b", "./", commit)
		commit = wide.Commit(nil)
	}
	_, err = cloneLocal(t, wide, commit)
	assert.Equal(t, "too_many_submodules", problem.Code(err), err)
}

// cachingHost reads each commit once, so that many copies of a large submodule need the memory of only one.
type cachingHost struct {
	source.Host
	read map[string]archive.Files
}

func (h cachingHost) Archive(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (files archive.Files, err error) {
	if h.read[commit] == nil {
		h.read[commit], err = h.Host.Archive(ctx, tenant, repo, commit)
	}
	return h.read[commit], err
}

func TestSubmodulesShareTheRepositorysLimits(t *testing.T) {
	const copies = 32
	root, library := testenv.NewRepo(t), testenv.NewRepo(t)
	commit := library.Commit(map[string]string{"zeros": string(make([]byte, archive.MaxRepositorySize/copies))})
	for i := range copies {
		hostapitest.AddSubmodule(t, root, fmt.Sprint(i), library.Dir, commit)
	}
	host := cachingHost{git.NewLocal(nil), map[string]archive.Files{}}
	_, err := source.Clone(t.Context(), host, "acme", source.Repository{URL: root.Dir}, root.Commit(nil))
	assert.Equal(t, "archive_too_large", problem.Code(err), err)
}
