package azuredevops_test

import (
	"testing"

	adotest "github.com/plangate/plangate/handler/internal/adapter/azuredevops/azuredevopstest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
)

func TestHistoryNamesWhoChangedSomePaths(t *testing.T) {
	w := newWorld(t, adotest.Options{})
	hostapitest.CheckHistory(t, w.client, w.source(), w.git)
}
