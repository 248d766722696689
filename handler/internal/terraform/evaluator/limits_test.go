package evaluator

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var defaultLimits = limits{cpu: DefaultTimeLimit}

// holdTooMuchMemory holds more memory than the limit until it is stopped.
func holdTooMuchMemory(ctx context.Context) (int, error) {
	held := make([]byte, maxHeapGrowth+16<<20)
	defer runtime.KeepAlive(held)
	runtime.GC()
	<-ctx.Done()
	return len(held), nil
}

// spin returns work that uses the given amount of processor time, unless it is stopped first.
func spin(amount time.Duration) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		for used := startCPUClock(); used() < amount && ctx.Err() == nil; {
			continue
		}
		return true, nil
	}
}

// This test is not parallel, because the limit is on the heap of the whole process.
func TestWorkThatHoldsTooMuchMemoryIsStoppedAndItsNeighbourIsNot(t *testing.T) {
	runtime.GC()
	defer runtime.GC()
	running, neighbour := make(chan struct{}), make(chan error)
	go func() {
		var attempts atomic.Int32
		_, err := runLimited(t.Context(), defaultLimits, func(ctx context.Context) (int, error) {
			if attempts.Add(1) == 1 {
				close(running)
				<-ctx.Done()
			}
			return 0, nil
		})
		neighbour <- err
	}()
	<-running

	_, err := runLimited(t.Context(), defaultLimits, holdTooMuchMemory)

	require.ErrorContains(t, err, "memory limit")
	assert.NoError(t, <-neighbour)
}

func TestTimeWithoutAProcessorDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := runLimited(t.Context(), defaultLimits, func(context.Context) (int, error) {
			time.Sleep(3 * DefaultTimeLimit)
			return 0, nil
		})
		assert.NoError(t, err)
	})
}

func TestProcessorTimeIsLimitedByTheSizeOfThePlan(t *testing.T) {
	small := limits{cpu: 20 * time.Millisecond}
	_, err := runLimited(t.Context(), small, spin(time.Hour))
	require.ErrorContains(t, err, "time limit of 20ms of processor time")

	large := limits{cpu: small.cpu, document: map[string]any{"resource_changes": make([]any, 100_000)}}
	_, err = runLimited(t.Context(), large, spin(5*small.cpu))
	require.NoError(t, err)

	_, err = runLimited(t.Context(), limits{cpu: small.cpu, timeout: time.Hour}, spin(5*small.cpu))
	assert.NoError(t, err, "a timeout takes the place of the limit")
}

func TestAPanicOfTheRegoEngineIsAnError(t *testing.T) {
	_, err := runLimited(t.Context(), defaultLimits, func(context.Context) (int, error) { panic("index out of range") })

	assert.EqualError(t, err, "the Rego engine failed: index out of range")
}
