// Package memory keeps the service within the memory of its instance.
package memory

import (
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// An instance has 2 GB, which it shares with the Functions host, so the process stays under 1.5 GiB.
const (
	// collectAt is where the garbage collector starts to work harder rather than let the process grow.
	collectAt = 1250 << 20
	// maxLive is the most that a policy may bring the live heap to. It is above [Capacity], and the difference is what
	// policies can count on whatever else is running.
	maxLive = 1200 << 20
)

var limited atomic.Bool

// LimitProcess fits the process to an instance of the service. Commands on a user's own machine do not call it.
func LimitProcess() {
	limited.Store(true)
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), collectAt))
}

// Live returns the bytes that the last collection found in use.
func Live() int64 { return read("/gc/heap/live:bytes") }

// Room returns how far the heap may still grow. It is negative once the heap is too large.
func Room() int64 {
	if !limited.Load() {
		return math.MaxInt64
	}
	// The second figure tells of what has been allocated since the last collection.
	return min(maxLive-Live(), collectAt+(collectAt-maxLive)-read("/memory/classes/heap/objects:bytes"))
}

func read(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64()) //nolint:gosec // No heap has 2^63 bytes.
}
