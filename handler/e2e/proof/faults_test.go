package proof

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

var errInjected = errors.New("injected fault")

// A fault happens at one call of a journey.
type fault struct {
	at int64
	// lost means that the call takes effect and its answer is lost.
	lost bool
	// fatal means that the instance dies there: no later call of that request is made.
	fatal bool
}

// quickFaults is how many faults are tried unless PLANGATE_LONG is set.
const quickFaults = 40

func TestTheMainJourneySurvivesAFaultAtAnyCall(t *testing.T) {
	f := newFleet(t, storetest.New(t))
	calls, err := f.travel("unharmed", fault{at: -1})
	require.NoError(t, err)

	var faults []fault
	for i, call := range calls {
		faults = append(faults, fault{at: int64(i)})
		if call.Changes {
			faults = append(faults, fault{at: int64(i), lost: true}, fault{at: int64(i), lost: true, fatal: true})
		}
	}
	t.Logf("%d calls, %d faults", len(calls), len(faults))
	if os.Getenv("PLANGATE_LONG") == "" {
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		faults = faults[:quickFaults]
	}
	for i, fault := range faults {
		if _, err := f.travel(numbered("tenant", i), fault); err != nil {
			t.Errorf("%+v, about %s of %s: %v", fault, calls[fault.at].Name, calls[fault.at].Place, err)
		}
	}
}

// travel takes a new tenant through the main journey with one fault, and returns the calls that it made.
func (f *fleet) travel(tenant string, fault fault) ([]store.Call, error) {
	var count atomic.Int64
	calls := make([]store.Call, 10_000)
	f.around.Store(new(store.Interceptor(func(ctx context.Context, call store.Call, do func() error) error {
		dead, inRequest := ctx.Value(requestKey{}).(*atomic.Bool)
		if inRequest && dead.Load() {
			return errInjected
		}
		n := count.Add(1) - 1
		calls[n%int64(len(calls))] = call
		if n != fault.at {
			return do()
		}
		if fault.lost {
			_ = do() // Whatever it answers is lost.
		}
		if inRequest {
			dead.Store(fault.fatal)
		}
		return errInjected
	})))
	j := &journey{fleet: f, tenant: tenant, name: "app"}
	timers := func() { _ = f.tick() } // A task that meets the fault is tried again at the next tick.
	err := f.furnish(tenant)
	for _, step := range []func() error{j.create, func() error { return j.ship(timers) }} {
		if err == nil {
			err = step()
		}
	}
	f.around.Store(nil)
	if err != nil {
		return nil, err
	}
	if err := f.tick(); err != nil {
		return nil, fmt.Errorf("the timers fail afterwards: %w", err)
	}
	return calls[:min(count.Load(), int64(len(calls)))], j.check()
}
