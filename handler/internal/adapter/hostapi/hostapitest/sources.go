package hostapitest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// CheckSource tests the contract of [source.Host]. The host must serve git, an empty local repository, as repo.
func CheckSource(t *testing.T, host source.Host, repo source.Repository, git *testenv.Repo) {
	for _, ref := range []string{"main", source.Head, "1234567"} {
		_, err := host.Resolve(t.Context(), Tenant, repo, ref)
		AssertProblem(t, err, problem.Invalid, "unknown_ref", strconv.Quote(ref))
	}

	first := git.Commit(map[string]string{"modules/main.tf": "# first\r\n"})
	git.Git("tag", "v1.0.0")
	git.Git("tag", "--annotate", "--message=Release", "network/v1.1.0+build")
	git.Git("tag", "--annotate", "--message=Again", "nested", "network/v1.1.0+build")
	git.Git("tag", "both")
	git.Git("branch", "release/1.x#50%")
	require.NoError(t, os.Symlink("main.tf", filepath.Join(git.Dir, "modules", "link.tf")))
	require.NoError(t, os.WriteFile(filepath.Join(git.Dir, "run.sh"), []byte("exit\n"), 0o700)) //nolint:gosec // A script.
	second := git.Commit(map[string]string{"modules/main.tf": "# second\n"})
	git.Git("branch", "both")
	git.Git("branch", first[:8])

	t.Run("refs lead to their commits", func(t *testing.T) {
		for ref, want := range map[string]string{
			"v1.0.0": first, "network/v1.1.0+build": first, "nested": first, "release/1.x#50%": first, "main": second,
			"both": first, "refs/tags/both": first, "refs/heads/both": second, strings.ToUpper(first): first,
			source.Head: second, first[:7]: first, strings.ToUpper(first[:39]): first, first[:8]: second,
		} {
			commit, err := host.Resolve(t.Context(), Tenant, repo, ref)
			assert.NoError(t, err, ref)
			assert.Equal(t, want, commit, ref)
		}
	})
	t.Run("a part of a name is no ref", func(t *testing.T) {
		for _, ref := range []string{"v1.0", "release", "refs/heads/v1.0.0", "MAIN", first[:6], "123456789abc"} {
			_, err := host.Resolve(t.Context(), Tenant, repo, ref)
			AssertProblem(t, err, problem.Invalid, "unknown_ref", strings.TrimPrefix(ref, "refs/heads/"))
		}
		_, err := host.Resolve(t.Context(), Tenant, repo, "../../../user")
		AssertProblem(t, err, problem.Invalid, "invalid_input", "ref: give a tag")
	})
	t.Run("an archive holds the files of its commit", func(t *testing.T) {
		checkArchives(t, host, repo, first, second)
	})
	t.Run("tags are listed over many pages", func(t *testing.T) { checkTags(t, host, repo, git, first) })
	t.Run("a missing repository is not a missing ref", func(t *testing.T) {
		missing := source.Repository{URL: strings.TrimSuffix(repo.URL, ".git") + "-gone", Connection: repo.Connection}
		for _, ref := range []string{"main", source.Head, first[:7]} {
			_, err := host.Resolve(t.Context(), Tenant, missing, ref)
			AssertProblem(t, err, problem.Invalid, "not_found_on_host", "-gone")
		}
		_, err := host.Archive(t.Context(), Tenant, missing, first)
		AssertProblem(t, err, problem.Invalid, "not_found_on_host", "-gone")
	})
}

func checkArchives(t *testing.T, host source.Host, repo source.Repository, first, second string) {
	for commit, want := range map[string]archive.Files{
		first: {"modules/main.tf": {Data: []byte("# first\r\n")}},
		second: {
			"modules/main.tf": {Data: []byte("# second\n")},
			"modules/link.tf": {Data: []byte("main.tf"), Link: true},
			"run.sh":          {Data: []byte("exit\n"), Executable: true},
		},
	} {
		files, err := host.Archive(t.Context(), Tenant, repo, commit)
		assert.NoError(t, err)
		assert.Equal(t, want, files)
	}
	for _, commit := range []string{strings.Repeat("1", 40), "main"} {
		_, err := host.Archive(t.Context(), Tenant, repo, commit)
		AssertProblem(t, err, problem.Invalid, "unknown_ref", commit)
	}
}

func checkTags(t *testing.T, host source.Host, repo source.Repository, git *testenv.Repo, commit string) {
	var want []source.Tag
	for _, name := range []string{"both", "nested", "network/v1.1.0+build", "v1.0.0"} {
		want = append(want, source.Tag{Name: name, Commit: commit})
	}
	var packed strings.Builder
	for i := range 1050 {
		want = append(want, source.Tag{Name: fmt.Sprintf("v2.%04d", i), Commit: commit})
		fmt.Fprintf(&packed, "%s refs/tags/v2.%04d\n", commit, i)
	}
	require.NoError(t, os.WriteFile(filepath.Join(git.Dir, ".git", "packed-refs"), []byte(packed.String()), 0o600))
	tags, err := host.Tags(t.Context(), Tenant, repo)
	require.NoError(t, err)
	assert.Equal(t, want, tags)
}
