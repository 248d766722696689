package hostapitest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// CommitAs commits files in the name of an author, whose address is that name at example.test.
func CommitAs(git *testenv.Repo, name string, files map[string]string) string {
	git.Commit(files)
	git.Git("commit", "--quiet", "--amend", "--no-edit", "--author", name+" <"+name+"@example.test>")
	return git.Git("rev-parse", "HEAD")
}

// CheckHistory tests [source.Host.History] and [source.Host.Contains]. The host must serve git, an empty local
// repository, as repo.
func CheckHistory(t *testing.T, host source.Host, repo source.Repository, git *testenv.Repo) {
	t.Helper()
	CommitAs(git, "founder", map[string]string{"app/main.tf": "1"})
	since := CommitAs(git, "earlier", map[string]string{"app/main.tf": "2"})
	git.Git("switch", "--create", "change")
	merged := CommitAs(git, "writer", map[string]string{"app/main.tf": "3"})
	git.Git("switch", "main")
	CommitAs(git, "neighbour", map[string]string{"other/main.tf": "1"})
	git.Git("merge", "--no-ff", "--message", "Merge", "change")
	head := CommitAs(git, "reader", map[string]string{"shared/data.json": "1"})
	authors := func(since string, paths ...string) (names []string) {
		history, err := host.History(t.Context(), Tenant, repo, source.Span{Since: since, Head: head, Paths: paths})
		require.NoError(t, err)
		assert.False(t, history.Truncated)
		for _, maker := range history.Contributors {
			// The committer of every commit is named Test.
			if maker.Name != "Test" {
				assert.Equal(t, maker.Name+"@example.test", maker.Email)
				names = append(names, maker.Name)
			}
		}
		return names
	}
	assert.Equal(t, []string{"writer"}, authors(since, "app"))
	assert.ElementsMatch(t, []string{"writer", "reader"}, authors(since, "app", "shared/data.json"))
	assert.ElementsMatch(t, []string{"writer", "neighbour", "reader"}, authors(since, ""))
	assert.Empty(t, authors(since, "nowhere"))
	assert.Equal(t, []string{"writer"}, authors("", "app"), "only the latest")
	assert.ElementsMatch(t, []string{"writer", "earlier", "founder"}, authors(strings.Repeat("1", 40), "app"),
		"if the span's start is gone, every commit counts")

	git.Git("switch", "change")
	unmerged := CommitAs(git, "writer", map[string]string{"app/main.tf": "4"})
	git.Git("switch", "--orphan", "unrelated")
	unrelated := CommitAs(git, "stranger", map[string]string{"app/main.tf": "5"})
	git.Git("switch", "main")
	contains := func(head, commit string) bool {
		found, err := host.Contains(t.Context(), Tenant, repo, head, commit)
		require.NoError(t, err)
		return found
	}
	for commit, want := range map[string]bool{
		head: true, since: true, merged: true, unmerged: false, unrelated: false, strings.Repeat("1", 40): false,
	} {
		assert.Equal(t, want, contains(head, commit), commit)
	}
	assert.False(t, contains(since, head), "a later commit")
}
