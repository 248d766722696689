package proof

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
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

// story is what a tenant goes through. Only its middle meets a fault.
type story struct{ before, during, after func(*journey) error }

func TestTheMainJourneySurvivesAFaultAtAnyCall(t *testing.T) {
	during := func(j *journey) error {
		return inTurn(func() error { return j.furnish(j.tenant) }, j.create, func() error { return j.ship(j.runTimers) })
	}
	newFleet(t, storetest.New(t)).sweep(t, 40, story{during: during, after: (*journey).check})
}

// inTurn stops at the first step that fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// sweep tells a story with a fault at each of its calls. Unless PLANGATE_LONG is set, it tries only a few of them.
func (f *fleet) sweep(t *testing.T, few int, s story) {
	t.Helper()
	calls, err := f.travel("unharmed", s, fault{at: -1})
	require.NoError(t, err)
	var faults []fault
	for i, call := range calls {
		faults = append(faults, fault{at: int64(i)})
		if call.Changes {
			faults = append(faults, fault{at: int64(i), lost: true}, fault{at: int64(i), lost: true, fatal: true})
		}
	}
	t.Logf("%d calls, %d faults", len(calls), len(faults))
	if !testenv.Long() {
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		faults = faults[:few]
	}
	for i, fault := range faults {
		if _, err := f.travel(numbered("tenant", i), s, fault); err != nil {
			t.Errorf("%+v, about %s of %s: %v", fault, calls[fault.at].Name, calls[fault.at].Place, err)
		}
	}
}

// travel takes a new tenant through a story with one fault, and returns the calls that it made.
func (f *fleet) travel(tenant string, s story, fault fault) ([]store.Call, error) {
	j := &journey{fleet: f, tenant: tenant, name: "app"}
	if s.before != nil {
		if err := s.before(j); err != nil {
			return nil, err
		}
	}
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
	err := s.during(j)
	f.around.Store(nil)
	if err != nil {
		return nil, err
	}
	if err := f.tick(); err != nil {
		return nil, fmt.Errorf("the timers fail afterwards: %w", err)
	}
	return calls[:min(count.Load(), int64(len(calls)))], s.after(j)
}
