package cost

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func TestListsAndTheApprovalsPageCostTheSameWhateverTheirLength(t *testing.T) {
	w := newWorld(t)
	get := w.console()
	measureAll := func(length int) map[string]cost {
		costs := map[string]cost{}
		for _, path := range []string{"/deployments", "/deployments?attention=true"} {
			costs[path] = w.measure(func() {
				assert.Len(t, devtest.Answer[store.Page[deployment.Summary]](w.approver, "GET "+path, nil).Items, length)
			})
		}
		costs["/ui/deployments"] = w.measure(func() {
			assert.Contains(t, get("/ui/deployments"), fmt.Sprint("app-", length-1))
		})
		costs["/ui/approvals"] = w.measure(func() {
			assert.Equal(t, length, strings.Count(get("/ui/approvals"), "Needs 1 approval"))
		})
		return costs
	}
	planUpTo := func(from, length int) {
		for i := from; i < length; i++ {
			w.planned(fmt.Sprint("app-", i))
		}
		measureAll(length) // The first reading after a change to the catalog fills the cache.
	}
	planUpTo(0, 2)
	short := measureAll(2)
	planUpTo(2, 12)
	assert.Equal(t, short, measureAll(12))
	t.Logf("%+v", short)
	for path, c := range short {
		assert.LessOrEqual(t, c.table+c.blob+c.azure, 4, path)
	}
}

func TestTheApprovalsPageFollowsVotesAndTheCatalog(t *testing.T) {
	w := newWorld(t)
	get := w.console()
	planned := w.planned("app")
	w.approver.Approve(planned)
	assert.Contains(t, get("/ui/approvals"), "Someone to apply it")

	w.admin.Must("PUT /tenant/freeze", object{"reason": "Year end"})
	assert.Contains(t, get("/ui/approvals"), "frozen: Year end")

	w.admin.Must("DELETE /tenant/freeze", nil)
	w.PlayApply(planned, creation)
	assert.Contains(t, get("/ui/approvals"), "Nothing is waiting")
}

func TestAPlanWhoseListingCouldNotBeUpdatedIsInApprovalsAfterTheNextTick(t *testing.T) {
	w := newWorld(t)
	get := w.console()
	w.deploy("app")
	w.setFailing(func(call store.Call) bool {
		return call.Changes && strings.HasSuffix(call.Place, "|catalog") &&
			strings.HasPrefix(call.Writes[0].Key, "deployment|")
	})
	w.PlayPlan("app", creation)
	require.NotContains(t, get("/ui/approvals"), "app #1")

	w.setFailing(nil)
	w.Pass(time.Minute)
	assert.Contains(t, get("/ui/approvals"), "app #1")
}
