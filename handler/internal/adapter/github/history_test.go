package github_test

import (
	"testing"

	"github.com/plangate/plangate/handler/internal/adapter/github/githubtest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
)

func TestHistoryNamesWhoChangedSomePaths(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	hostapitest.CheckHistory(t, w.client, w.source(), w.git)
}
