package git_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/git"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestHistoryNamesWhoChangedSomePaths(t *testing.T) {
	for name, filters := range map[string]string{"without files": "true", "with files": "false"} {
		t.Run(name, func(t *testing.T) {
			repo := testenv.NewRepo(t)
			repo.Git("config", "uploadpack.allowFilter", filters)
			server := serve(t, backend(t, repo))
			hostapitest.CheckHistory(t, hostAllowing(server), repositoryAt(server), repo)
		})
	}
	t.Run("on disk", func(t *testing.T) {
		repo := testenv.NewRepo(t)
		hostapitest.CheckHistory(t, git.NewLocal(nil), source.Repository{URL: repo.Dir}, repo)
	})
}

func TestAHistoryThatIsTooLongToReadSaysSo(t *testing.T) {
	repo := testenv.NewRepo(t)
	since := repo.Commit(map[string]string{"main.tf": "1"})
	for range 101 {
		repo.Git("commit", "--quiet", "--allow-empty", "--message=Nothing")
	}
	head, server := repo.Commit(map[string]string{"main.tf": "2"}), serve(t, backend(t, repo))
	history, err := hostAllowing(server).History(t.Context(), "tenant", repositoryAt(server),
		source.Span{Since: since, Head: head, Paths: []string{""}})
	require.NoError(t, err)
	assert.Equal(t, source.History{
		Contributors: []source.Contributor{{Name: "Test", Email: "test@example.test"}}, Truncated: true,
	}, history)
}
