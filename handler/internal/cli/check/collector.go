package check

import (
	"os"
	"runtime"
	"runtime/debug"
)

// heapFloor is roughly half the size up to which the heap grows before it is first collected.
const heapFloor = 64 << 20

// collectLess spares a short run the many collections of a small heap that grows fast, and returns what undoes that.
// It leaves a user's own setting alone.
//
// The collector paces itself by the live heap, so a block that stays live raises its floor without raising the factor
// by which a large heap grows. The block is never touched, and so takes no real memory.
func collectLess() (restore func()) {
	if os.Getenv("GOGC") != "" || debug.SetMemoryLimit(-1) < 8*heapFloor {
		return func() {}
	}
	ballast := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(ballast) }
}
