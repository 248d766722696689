package evaluator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/plangate/plangate/handler/internal/base/memory"
)

const (
	// DefaultTimeLimit is the processor time for compiling a bundle, and for an evaluation on a small plan. Unlike the
	// time on the clock, it does not depend on what else the machine is doing.
	DefaultTimeLimit = 20 * time.Second
	// maxHeapGrowth is how far the live heap may grow meanwhile.
	maxHeapGrowth = 1 << 30
	// Each JSON value of the plan adds to both, many times what the built-in guardrails need.
	timePerValue = 20 * time.Microsecond
	heapPerValue = 200
	// assuredGrowth is granted even in a service whose heap others have filled.
	assuredGrowth = 64 << 20
)

var errMemory = errors.New("it ran past the memory limit")

// limits says how much one piece of work may use.
type limits struct {
	// timeout is time on the clock. If it is set, it takes the place of the limit on processor time.
	timeout time.Duration
	// cpu is the processor time, before the plan adds to it.
	cpu time.Duration
	// document is the plan, if the work has one.
	document map[string]any
}

// sharing is held in part by all confined work, and whole by work that must have the heap to itself.
var sharing = semaphore.NewWeighted(math.MaxInt32)

// confine runs work within limits. It returns as soon as one is passed, even if work is inside a step that cannot be
// interrupted, and reports a panic as an error. Only what work does on its own goroutine counts as processor time.
//
// The heap does not tell whose it is. So work that was running when it grew too far is run again, alone, and fails
// only if that happens again. On the service it first waits for all the memory that one request can have, so that it
// does not fail for what its neighbours hold: see [memory.Err]. Work must leave all that it finds in its result.
func confine[T any](ctx context.Context, l limits, work func(context.Context) (T, error)) (T, error) {
	value, err := attempt(ctx, l, false, work)
	if !errors.Is(err, errMemory) {
		return value, err
	}
	if err := memory.Reserve(ctx, memory.MaxLease); err != nil {
		return value, err
	}
	return attempt(ctx, l, true, work)
}

func attempt[T any](ctx context.Context, l limits, alone bool, work func(context.Context) (T, error)) (T, error) {
	var none T
	weight := int64(1)
	if alone {
		weight = math.MaxInt32
	}
	if sharing.Acquire(ctx, weight) != nil {
		return none, context.Cause(ctx)
	}
	defer sharing.Release(weight)
	if alone {
		runtime.GC()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if l.timeout > 0 {
		timer := time.AfterFunc(l.timeout, func() { stop(fmt.Errorf("it ran past the time limit of %s", l.timeout)) })
		defer timer.Stop()
	}
	m := &meter{
		limits: l, stop: stop, heapAtStart: memory.Live(),
		values: sync.OnceValue(func() int64 { return countValues(l.document) }),
	}

	var value T
	var err error
	started, done := make(chan func() time.Duration, 1), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the Rego engine failed: %v", cause)
			}
			close(done)
		}()
		started <- startCPUClock()
		value, err = work(context.WithValue(ctx, meterKey{}, m))
	}()
	m.watch(ctx, <-started, done)
	if ctx.Err() == nil {
		return value, err
	}
	if errors.Is(context.Cause(ctx), errMemory) {
		// What runs next should not find this work's memory still in use.
		select {
		case <-done:
			runtime.GC()
		case <-time.After(5 * time.Second):
		}
	}
	return none, context.Cause(ctx)
}

// meter holds one attempt to its limits.
type meter struct {
	limits
	stop        context.CancelCauseFunc
	heapAtStart int64
	// values counts the plan's values. Little work comes near enough to a limit to need that.
	values func() int64
}

type meterKey struct{}

// watch returns when the work is done or has been stopped.
func (m *meter) watch(ctx context.Context, cpuTime func() time.Duration, done <-chan struct{}) {
	tick := time.NewTicker(20 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-done:
			return
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if used := cpuTime(); m.timeout <= 0 && used > m.cpu {
			if limit := m.cpu + time.Duration(m.values())*timePerValue; used > limit {
				m.stop(fmt.Errorf("it ran past the time limit of %s of processor time", limit.Round(m.cpu/20)))
			}
		}
		m.allows(0)
	}
}

// allows reports whether the heap may grow by so many bytes more, and stops the work if not.
func (m *meter) allows(bytes int64) bool {
	if bytes > 0 && bytes > memory.Room() {
		runtime.GC() // Garbage takes room too.
	}
	growth := memory.Live() - m.heapAtStart + bytes
	if growth > assuredGrowth && bytes > memory.Room() ||
		growth > maxHeapGrowth && growth > maxHeapGrowth+m.values()*heapPerValue {
		m.stop(errMemory)
		return false
	}
	return true
}

func countValues(value any) int64 {
	n := int64(1)
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			n += countValues(child)
		}
	case []any:
		for _, child := range value {
			n += countValues(child)
		}
	}
	return n
}
