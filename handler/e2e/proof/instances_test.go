package proof

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// firstPlan furnishes a tenant, creates a deployment in it, and plans that.
func (f *fleet) firstPlan() (*journey, operation.Detail) {
	j := &journey{fleet: f, tenant: "acme", name: "app"}
	require.NoError(f.tb, f.furnish(j.tenant))
	require.NoError(f.tb, j.create())
	planned, err := j.operate(operation.Request{Kind: protocol.Plan}, operation.Planned)
	require.NoError(f.tb, err)
	return j, planned
}

// Each instance caches the catalog, and a request checks that cache once. A grant must not rely on that check.
func TestAGrantSeesAFreezeThatAnotherInstanceStoresWhileThePlanIsEvaluated(t *testing.T) {
	f := newFleet(t, storetest.New(t))
	j, planned := f.firstPlan()
	reviewer := f.as(j.tenant, "reviewer")
	reviewer.Approve(planned)

	f.around.Store(new(store.Interceptor(func(_ context.Context, call store.Call, do func() error) error {
		if call.Name == "blob.put" && strings.HasSuffix(call.Place, "/report") {
			// Requests take turns, so this one goes to the instance that is not evaluating the plan.
			assert.NoError(t, reviewer.Try("PUT /tenant/freeze", object{"reason": "Incident"}, nil))
		}
		return do()
	})))
	apply, err := j.operate(devtest.ApplyOf(planned), operation.Stopped)
	require.NoError(t, err)
	assert.Contains(t, apply.Message, "frozen: Incident")
	assert.Zero(t, j.applied.Load())
}

// When consecutive requests go to different instances, each finds that the other has changed the deployment.
func TestACycleThatAlternatesBetweenTwoInstancesTakesAtMost100TableCalls(t *testing.T) {
	f := newFleet(t, storetest.New(t))
	require.NoError(t, f.furnish("acme"))
	var tableCalls atomic.Int64
	f.around.Store(new(store.Interceptor(func(_ context.Context, call store.Call, do func() error) error {
		if strings.HasPrefix(call.Name, "table.") {
			tableCalls.Add(1)
		}
		return do()
	})))
	// The first cycles fill both instances' caches of the catalog.
	for i := range 4 {
		j := &journey{fleet: f, tenant: "acme", name: numbered("app", i)}
		require.NoError(t, j.create())
		tableCalls.Store(0)
		require.NoError(t, j.hurry())
	}
	t.Log(tableCalls.Load(), "table calls")
	assert.LessOrEqual(t, tableCalls.Load(), int64(100))
}
