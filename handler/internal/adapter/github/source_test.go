package github_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/github/githubtest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestRepositoriesAreReadAsGitHasThem(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	hostapitest.CheckSource(t, w.client, w.source(), w.git)
}

func TestACloneEqualsGitsOwn(t *testing.T) {
	for name, entries := range map[string]int{"trees listed whole": 0, "trees listed in parts": 8} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, githubtest.Options{MaxTreeEntries: entries})
			hostapitest.CheckClone(t, w.client, func(name string, git *testenv.Repo) (source.Repository, string) {
				repo := source.Repository{URL: w.host.AddRepository("octo/"+name, git).CloneURL, Connection: "ci"}
				return repo, "git@github.com:octo/" + name + ".git"
			})
		})
	}
}

func TestOnlyWhatTheTarballLacksOrAltersIsFetchedSeparately(t *testing.T) {
	for attributes, blobs := range map[string]int{
		"": 0, "*.ps1 eol=crlf": 0, "a.txt export-ignore": 1, "* export-subst\n*.ps1 eol=crlf": 1,
	} {
		w := newWorld(t, githubtest.Options{})
		commit := w.git.Commit(map[string]string{".gitattributes": attributes, "a.txt": "$Format:%H$", "b.ps1": "exit\n"})
		files, err := w.client.Archive(t.Context(), tenant, w.source(), commit)
		require.NoError(t, err)
		assert.Equal(t, "$Format:%H$", string(files["a.txt"].Data), attributes)
		assert.Equal(t, strings.Contains(attributes, "crlf"), string(files["b.ps1"].Data) == "exit\r\n", attributes)
		assert.Len(t, w.host.TakeRequests("/git/blobs/"), blobs, attributes)
	}
}

func TestACommitThatCannotBeCompletedIsRefused(t *testing.T) {
	w := newWorld(t, githubtest.Options{MaxTreeEntries: 600})
	download := func(ignored int) error {
		files := map[string]string{".gitattributes": "tests export-ignore"}
		for i := range ignored {
			files[fmt.Sprint("tests/", i)] = ""
		}
		_, err := w.client.Archive(t.Context(), tenant, w.source(), w.git.Commit(files))
		return err
	}
	w.host.Inject(hostapitest.Fault{On: "/git/blobs/", Answer: hostapitest.Refusal(http.StatusBadGateway, "")})
	assertProblem(t, download(1), problem.Upstream, "git_host_failed", "tests/0")
	w.host.TakeRequests("")

	assertProblem(t, download(501), problem.TooLarge, "too_many_unexported_files", "501 files")
	assertProblem(t, download(601), problem.TooLarge, "archive_too_large", `"/tests/" has more files than GitHub lists`)
	assert.Empty(t, w.host.TakeRequests("/git/blobs/"))
}

func TestARateLimitOnASubmoduleFailsTheClone(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	hostapitest.AddSubmodule(t, w.git, "library", "../library", strings.Repeat("1", 40))
	w.host.Inject(hostapitest.Fault{On: "/octo/library/", Answer: hostapitest.Refusal(http.StatusTooManyRequests, "")})
	_, err := source.Clone(t.Context(), w.client, tenant, w.source(), w.git.Commit(nil))
	assertProblem(t, err, problem.Busy, "host_rate_limited", "Try again")
}

func TestAURLThatIsNotARepositoryOfTheConnectionsHostIsNeverCalled(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	for address, code := range map[string]string{
		"https://github.com.example.test/octo/runner": "wrong_host",
		"https://github.com:8443/octo/runner":         "wrong_host",
		"http://github.com/octo/runner":               "wrong_host",
		"https://me:word@github.com/octo/runner":      "invalid_input",
		"https://github.com/octo/runner/tree/main":    "invalid_input",
		"https://github.com/octo/%2e%2e":              "invalid_input",
		"https://github.com/octo/runner%3Fx":          "invalid_input",
	} {
		_, err := w.client.Tags(t.Context(), tenant, source.Repository{URL: address, Connection: "ci"})
		assert.Equal(t, code, problem.Code(err), address)
	}
	assert.Empty(t, w.host.TakeRequests(""))

	pasted := source.Repository{URL: "https://GitHub.com/octo/runner/", Connection: "ci"}
	_, err := w.client.Tags(t.Context(), tenant, pasted)
	assert.NoError(t, err)
}

func TestADownloadIsNotFollowedAwayFromGitHub(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	for _, link := range []string{"https://notgithub.com/x?token=proof", "http://codeload.github.com/x?token=proof"} {
		w.host.Inject(hostapitest.Fault{Answer: hostapitest.Answer{
			Status: http.StatusFound, Header: http.Header{"Location": {link}},
		}})
		_, err := w.client.Archive(t.Context(), tenant, w.source(), strings.Repeat("a", 40))
		assertProblem(t, err, problem.Upstream, "git_host_failed", "leads away")
		assert.NotContains(t, err.Error(), "proof")
		assert.Len(t, w.host.TakeRequests(""), 1)
	}
}

func TestTooManyTagsAreRefusedAtTheFirstPage(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	w.host.Inject(hostapitest.Fault{Answer: hostapitest.Answer{Header: http.Header{"Link": {
		`<https://api.github.com/x?page=2>; rel="next", <https://api.github.com/x?page=201>; rel="last"`,
	}}}})
	_, err := w.client.Tags(t.Context(), tenant, w.source())
	assertProblem(t, err, problem.TooLarge, "too_many_tags", "20000")
}
