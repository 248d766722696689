package git_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cgi" //nolint:gosec // The flaw that the check names was mended in Go 1.6.3.
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/git"
	"github.com/plangate/plangate/handler/internal/adapter/vault/vaulttest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// backend serves a repository at /.git, using the real git program.
func backend(t *testing.T, repo *testenv.Repo) http.Handler {
	t.Helper()
	program, err := exec.LookPath("git")
	require.NoError(t, err)
	return &cgi.Handler{Path: program, Args: []string{"http-backend"}, Stderr: t.Output(), Env: []string{
		"GIT_PROJECT_ROOT=" + repo.Dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
	}}
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return server
}

// hostWithConnection returns a host with one connection, "ci", that covers everything under a URL.
func hostWithConnection(t *testing.T, url string, servers ...*httptest.Server) *git.Remote {
	t.Helper()
	s := storetest.New(t)
	connections := connection.NewService(evidence.NewLedger(s.Table, time.Now), vaulttest.New(t, s.Blobs),
		nil, nil)
	admin := access.Caller{Identity: access.Identity{Tenant: "acme", Roles: []access.Role{access.Admin}}}
	_, err := connections.Create(t.Context(), admin, connection.New{
		Name: "ci", Kind: connection.Git, Material: connection.Material{
			Settings: map[string]string{"url": url, "username": "reader"},
			Secrets:  map[string]secret.Value{"password": secret.New("s3cret-password")},
		},
	})
	require.NoError(t, err)
	config := configFor(servers)
	config.Connections = connections
	return git.NewRemote(config)
}

func hostAllowing(servers ...*httptest.Server) *git.Remote { return git.NewRemote(configFor(servers)) }

func configFor(servers []*httptest.Server) git.Config {
	config := git.Config{Transport: servers[0].Client().Transport}
	for _, server := range servers {
		config.AllowedHosts = append(config.AllowedHosts, server.Listener.Addr().String())
	}
	return config
}

func repositoryAt(server *httptest.Server) source.Repository {
	return source.Repository{URL: server.URL + "/.git"}
}

// forEachAddress runs a test on a repository three times: over HTTPS, by its path and by a file: URL.
func forEachAddress(t *testing.T, repo *testenv.Repo, test func(*testing.T, source.Host, source.Repository)) {
	t.Helper()
	server := serve(t, backend(t, repo))
	host := git.NewLocal(hostAllowing(server))
	urls := map[string]string{"https": repositoryAt(server).URL, "path": repo.Dir, "file": "file://" + repo.Dir}
	for name, url := range urls {
		t.Run(name, func(t *testing.T) { test(t, host, source.Repository{URL: url}) })
	}
}

func TestEveryKindOfRefLeadsToItsCommit(t *testing.T) {
	repo := testenv.NewRepo(t)
	first := repo.Commit(map[string]string{"main.tf": "1"})
	repo.Git("tag", "v1.0.0")
	repo.Git("tag", "--annotate", "--message=Release", "network/v1.0.0")
	repo.Git("tag", "--annotate", "--message=Again", "nested", "network/v1.0.0")
	repo.Git("branch", "release/1.x")
	second := repo.Commit(map[string]string{"main.tf": "2"})
	repo.Git("branch", "v1.0.0")
	repo.Git("branch", first[:8])
	repo.Git("config", "uploadpack.allowFilter", "true")

	forEachAddress(t, repo, func(t *testing.T, host source.Host, r source.Repository) {
		for ref, want := range map[string]string{
			"v1.0.0": first, "network/v1.0.0": first, "nested": first, "release/1.x": first, "refs/tags/v1.0.0": first,
			"main": second, "HEAD": second, "refs/heads/v1.0.0": second, strings.ToUpper(first): first,
			first[:7]: first, strings.ToUpper(first[:39]): first, first[:8]: second,
		} {
			got, err := host.Resolve(t.Context(), "acme", r, ref)
			require.NoError(t, err, ref)
			assert.Equal(t, want, got, ref)
		}
		for _, ref := range []string{"v1", first[:6], "123456789abc"} {
			_, err := host.Resolve(t.Context(), "acme", r, ref)
			assert.Equal(t, "unknown_ref", problem.Code(err), ref)
		}

		tags, err := host.Tags(t.Context(), "acme", r)
		require.NoError(t, err)
		assert.Equal(t, []source.Tag{
			{Name: "nested", Commit: first}, {Name: "network/v1.0.0", Commit: first}, {Name: "v1.0.0", Commit: first},
		}, tags)
	})
}

func TestAnAbbreviationOfTwoCommitsNamesNeither(t *testing.T) {
	repo := testenv.NewRepo(t)
	tree, seen := repo.Git("write-tree"), map[string]string{}
	var twins []string
	for i := 0; twins == nil; i++ {
		text := fmt.Sprintf("tree %s\nauthor A <a> 0 +0000\ncommitter A <a> 0 +0000\n\n%d\n", tree, i)
		prefix := plumbing.ComputeHash(plumbing.CommitObject, []byte(text)).String()[:7]
		if twin, found := seen[prefix]; found {
			twins = []string{twin, text}
		}
		seen[prefix] = text
	}
	var commit string
	for i, text := range twins {
		require.NoError(t, os.WriteFile(filepath.Join(repo.Dir, "commit"), []byte(text), 0o600))
		commit = repo.Git("hash-object", "-w", "-t", "commit", "commit")
		repo.Git("branch", fmt.Sprint("twin-", i), commit)
	}

	forEachAddress(t, repo, func(t *testing.T, host source.Host, r source.Repository) {
		_, err := host.Resolve(t.Context(), "acme", r, commit[:7])
		assert.Equal(t, "unknown_ref", problem.Code(err), err)
		got, err := host.Resolve(t.Context(), "acme", r, commit[:12])
		require.NoError(t, err)
		assert.Equal(t, commit, got)
	})
}

func TestArchiveHoldsExactlyWhatWasCommitted(t *testing.T) {
	repo := testenv.NewRepo(t)
	require.NoError(t, os.WriteFile(filepath.Join(repo.Dir, "run.sh"), []byte("true"), 0o755))
	require.NoError(t, os.Symlink("a/b/main.tf", filepath.Join(repo.Dir, "link.tf")))
	older := repo.Commit(map[string]string{"a/b/main.tf": "old\r\n", "empty": ""})
	repo.Commit(map[string]string{"a/b/main.tf": "new"})
	require.NoError(t, os.WriteFile(filepath.Join(repo.Dir, "uncommitted.tf"), nil, 0o600))

	forEachAddress(t, repo, func(t *testing.T, host source.Host, r source.Repository) {
		files, err := host.Archive(t.Context(), "acme", r, older)
		require.NoError(t, err)
		assert.Equal(t, archive.Files{
			"a/b/main.tf": {Data: []byte("old\r\n")}, "empty": {Data: []byte{}},
			"run.sh": {Data: []byte("true"), Executable: true}, "link.tf": {Data: []byte("a/b/main.tf"), Link: true},
		}, files)

		_, err = host.Archive(t.Context(), "acme", r, strings.Repeat("a", 40))
		assert.Equal(t, "unknown_ref", problem.Code(err), err)
	})
}

func TestAnEmptyRepositoryHasNoRefs(t *testing.T) {
	forEachAddress(t, testenv.NewRepo(t), func(t *testing.T, host source.Host, r source.Repository) {
		tags, err := host.Tags(t.Context(), "acme", r)
		require.NoError(t, err)
		assert.Empty(t, tags)
		for _, ref := range []string{source.Head, "1234567"} {
			_, err = host.Resolve(t.Context(), "acme", r, ref)
			assert.Equal(t, "unknown_ref", problem.Code(err), err)
		}
		_, err = host.Archive(t.Context(), "acme", r, strings.Repeat("a", 40))
		assert.Equal(t, "unknown_ref", problem.Code(err), err)
	})
}

func TestAnOlderCommitIsFoundOnAServerThatRefusesToSendItAlone(t *testing.T) {
	repo := testenv.NewRepo(t)
	older := repo.Commit(map[string]string{"main.tf": strings.Repeat("a line\n", 500) + "old"})
	repo.Commit(map[string]string{"main.tf": strings.Repeat("a line\n", 500) + "newer"})
	served, posts := backend(t, repo), new(atomic.Int32)
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && posts.Add(1) == 1 {
			http.Error(w, "not our ref", http.StatusBadRequest)
			return
		}
		served.ServeHTTP(w, r)
	}))

	files, err := hostAllowing(server).Archive(t.Context(), "acme", repositoryAt(server), older)
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(string(files["main.tf"].Data), "\nold"))
}

func TestARepositoryPastTheLimitsIsRefused(t *testing.T) {
	repo := testenv.NewRepo(t)
	repo.Commit(map[string]string{"f": "x"})
	// Each level holds the one below twice, so twenty small trees stand for a million files.
	tree := repo.Git("write-tree")
	for range 20 {
		cmd := exec.CommandContext(t.Context(), "git", "-C", repo.Dir, "mktree")
		cmd.Stdin = strings.NewReader("040000 tree " + tree + "\ta\n040000 tree " + tree + "\tb\n")
		out, err := cmd.Output()
		require.NoError(t, err)
		tree = strings.TrimSpace(string(out))
	}
	wide := repo.Git("commit-tree", "-m", "Wide", tree)
	repo.Git("tag", "wide", wide)
	require.NoError(t, os.Truncate(filepath.Join(repo.Dir, "f"), archive.MaxRepositorySize+1))
	large := repo.Commit(nil)

	server := serve(t, backend(t, repo))
	for _, commit := range []string{wide, large} {
		_, err := hostAllowing(server).Archive(t.Context(), "acme", repositoryAt(server), commit)
		assert.Equal(t, "archive_too_large", problem.Code(err), err)
	}
}

func TestOnlyAllowedHTTPSHostsAreContacted(t *testing.T) {
	repo := testenv.NewRepo(t)
	count := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a forbidden server was contacted") })
	forbidden, plain := serve(t, count), httptest.NewServer(count)
	defer plain.Close()
	allowed := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target := map[bool]string{true: plain.URL, false: forbidden.URL}[strings.HasPrefix(r.URL.Path, "/plain")]
		http.Redirect(w, r, target+"/.git/info/refs?service=git-upload-pack", http.StatusFound)
	}))
	host := hostAllowing(allowed, plain)

	for url, code := range map[string]string{
		repositoryAt(forbidden).URL: "host_not_allowed", allowed.URL + "/moved": "host_not_allowed",
		allowed.URL + "/plain": "git_host_failed", plain.URL + "/.git": "invalid_input",
		repo.Dir: "invalid_input", "file://" + repo.Dir: "invalid_input",
		strings.Replace(allowed.URL, "//", "//me:hunter2@", 1): "invalid_input",
	} {
		_, err := host.Tags(t.Context(), "acme", source.Repository{URL: url})
		require.Equal(t, code, problem.Code(err), "%s: %v", url, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheCredentialGoesToTheRepositorysHostAlone(t *testing.T) {
	repo := testenv.NewRepo(t)
	commit := repo.Commit(map[string]string{"main.tf": "x"})
	served := backend(t, repo)
	mirror := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		served.ServeHTTP(w, r)
	}))
	private := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case user != "reader" || password != "s3cret-password":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/moved"):
			http.Redirect(w, r, mirror.URL+"/.git/info/refs?service=git-upload-pack", http.StatusFound)
		default:
			served.ServeHTTP(w, r)
		}
	}))
	host := hostWithConnection(t, private.URL, private, mirror)

	for _, path := range []string{"/.git", "/moved"} {
		files, err := host.Archive(t.Context(), "acme", source.Repository{URL: private.URL + path, Connection: "ci"}, commit)
		require.NoError(t, err, path)
		assert.Equal(t, []string{"main.tf"}, files.Names())
	}
	_, err := host.Tags(t.Context(), "acme", repositoryAt(private))
	assert.ErrorContains(t, err, "needs a Connection")

	host = hostWithConnection(t, private.URL+"/team", private, mirror)
	for _, url := range []string{mirror.URL + "/team/r", private.URL + "/team-b/r", private.URL + "/team/../r"} {
		_, err := host.Tags(t.Context(), "acme", source.Repository{URL: url, Connection: "ci"})
		assert.ErrorContains(t, err, "choose a connection whose url covers the repository")
	}
}

func TestAMisbehavingServerGivesAProblemThatDoesNotQuoteItsResponse(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"a web page": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>its words</html>")) },
		"an outage":  func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "its words", http.StatusBadGateway) },
		"silence":    func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		server := serve(t, handler)
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		_, err := hostAllowing(server).Tags(ctx, "acme", repositoryAt(server))
		cancel()
		require.Equal(t, "git_host_failed", problem.Code(err), "%s: %v", name, err)
		assert.NotContains(t, err.Error(), "its words")
	}
}

func TestAPathThatIsNoRepositorySaysWhatToGive(t *testing.T) {
	for _, url := range []string{t.TempDir(), "relative/path"} {
		_, err := git.NewLocal(nil).Tags(t.Context(), "acme", source.Repository{URL: url})
		assert.ErrorContains(t, err, "repository.url: ")
	}
}
