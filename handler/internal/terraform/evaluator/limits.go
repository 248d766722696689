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
	// DefaultTimeLimit is the processor time allowed for compiling a bundle, and for evaluating a small plan. The limit
	// is on processor time because wall-clock time depends on what else the machine is doing.
	DefaultTimeLimit = 20 * time.Second
	// maxHeapGrowth is how much the live heap may grow during that work.
	maxHeapGrowth = 1 << 30
	// Each JSON value in the plan raises both limits by these amounts, which are many times what the built-in
	// guardrails need.
	timePerValue = 20 * time.Microsecond
	heapPerValue = 200
	// guaranteedGrowth is allowed even when other requests have filled the service's heap.
	guaranteedGrowth = 64 << 20
)

var errMemory = errors.New("it ran past the memory limit")

// limits says how much one piece of work may use.
type limits struct {
	// timeout is a limit on wall-clock time. If it is set, there is no limit on processor time.
	timeout time.Duration
	// cpu is the limit on processor time, before the allowance for the plan's size is added.
	cpu time.Duration
	// document is the plan, if the work has one.
	document map[string]any
}

// heapLock works like a read-write lock that can be cancelled. Every attempt holds one unit of it, and an attempt that
// must run alone holds all units.
var heapLock = semaphore.NewWeighted(math.MaxInt32)

// runLimited runs work within limits on time and memory. It returns as soon as a limit is passed, even if the work is
// in a step that cannot be interrupted. A panic is returned as an error. Only the work's own goroutine counts as
// processor time.
//
// Go cannot tell which goroutine owns the memory on the heap. So if the heap grows too much, the work runs a second
// time with no other policy beside it, and fails only if the heap grows too much again. In the service, the second
// attempt first reserves the most memory that one request can have, so that the work does not fail because of other
// requests. See [memory.Err] for what happens if that reservation is refused.
//
// Because the work may run twice, and may outlive this call, it must have no effect other than its result.
func runLimited[T any](ctx context.Context, bounds limits, work func(context.Context) (T, error)) (T, error) {
	value, err := runOnce(ctx, bounds, false, work)
	if !errors.Is(err, errMemory) {
		return value, err
	}
	if err := memory.Reserve(ctx, memory.MaxLease); err != nil {
		return value, err
	}
	return runOnce(ctx, bounds, true, work)
}

// runOnce makes one attempt at the work. If alone is true, it first waits until no other attempt is running.
func runOnce[T any](ctx context.Context, bounds limits, alone bool, work func(context.Context) (T, error)) (T, error) {
	var none T
	weight := int64(1)
	if alone {
		weight = math.MaxInt32
	}
	if heapLock.Acquire(ctx, weight) != nil {
		return none, context.Cause(ctx)
	}
	defer heapLock.Release(weight)
	if alone {
		runtime.GC()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if bounds.timeout > 0 {
		timer := time.AfterFunc(bounds.timeout, func() {
			stop(fmt.Errorf("it ran past the time limit of %s", bounds.timeout))
		})
		defer timer.Stop()
	}
	guard := &watchdog{
		limits: bounds, stop: stop, heapAtStart: memory.Live(),
		values: sync.OnceValue(func() int64 { return countValues(bounds.document) }),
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
		value, err = work(context.WithValue(ctx, watchdogKey{}, guard))
	}()
	guard.watch(ctx, <-started, done)
	if ctx.Err() == nil {
		return value, err
	}
	if errors.Is(context.Cause(ctx), errMemory) {
		// Wait for the work to stop, and collect its memory, so that the next attempt is not blamed for it.
		select {
		case <-done:
			runtime.GC()
		case <-time.After(5 * time.Second):
		}
	}
	return none, context.Cause(ctx)
}

// watchdog stops one attempt when it passes its limits.
type watchdog struct {
	limits
	stop        context.CancelCauseFunc
	heapAtStart int64
	// values counts the plan's JSON values. The count is lazy, because it is needed only when the work comes near a
	// limit.
	values func() int64
}

type watchdogKey struct{}

// watch checks the limits at short intervals, and returns when the work is done or has been stopped.
func (w *watchdog) watch(ctx context.Context, cpuTime func() time.Duration, done <-chan struct{}) {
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
		if used := cpuTime(); w.timeout <= 0 && used > w.cpu {
			if limit := w.cpu + time.Duration(w.values())*timePerValue; used > limit {
				w.stop(fmt.Errorf("it ran past the time limit of %s of processor time", limit.Round(w.cpu/20)))
			}
		}
		w.allows(0)
	}
}

// allows reports whether the heap may grow by the given number of bytes. If it may not, allows stops the work.
func (w *watchdog) allows(bytes int64) bool {
	if bytes > 0 && bytes > memory.Room() {
		runtime.GC() // There may be room once the garbage is collected.
	}
	growth := memory.Live() - w.heapAtStart + bytes
	processIsFull := growth > guaranteedGrowth && bytes > memory.Room()
	// The first comparison avoids counting the plan's values in the usual case.
	pastOwnLimit := growth > maxHeapGrowth && growth > maxHeapGrowth+w.values()*heapPerValue
	if processIsFull || pastOwnLimit {
		w.stop(errMemory)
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
