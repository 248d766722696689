package memory

import (
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// An instance has 2 GB, which it shares with the Functions host, so the process must stay under 1.5 GiB.
const (
	// collectAt is the Go runtime's soft memory limit. Near it, the garbage collector works harder instead of letting
	// the process grow.
	collectAt = 1250 << 20
	// maxLive is the size to which a policy may grow the live heap. It is above [Capacity], so policies can always use
	// the difference, whatever else is running.
	maxLive = 1200 << 20
)

var limited atomic.Bool

// LimitProcess limits the process to the memory of one instance of the service. Commands that run on a user's own
// machine do not call it.
func LimitProcess() {
	limited.Store(true)
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), collectAt))
}

// Live returns the bytes that were in use at the last garbage collection.
func Live() int64 { return readMetric("/gc/heap/live:bytes") }

// Room returns how far the heap may still grow. It is negative once the heap is too large.
func Room() int64 {
	if !limited.Load() {
		return math.MaxInt64
	}
	// The second figure also covers what has been allocated since the last garbage collection.
	return min(maxLive-Live(), collectAt+(collectAt-maxLive)-readMetric("/memory/classes/heap/objects:bytes"))
}

func readMetric(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64()) //nolint:gosec // No heap has 2^63 bytes.
}
