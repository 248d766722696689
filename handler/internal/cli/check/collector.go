package check

import (
	"os"
	"runtime"
	"runtime/debug"
)

// ballastSize is about half the size that the heap reaches before its first garbage collection.
const ballastSize = 64 << 20

// delayGarbageCollection avoids the many collections that a small, fast-growing heap would otherwise have in a short
// run. It returns a function that undoes this. It does nothing if the user has set GOGC or a low memory limit.
//
// The collector runs when the heap has doubled, so a large block that stays live delays the first collection, and makes
// little difference to a large heap. The block is never touched, so it takes no real memory.
func delayGarbageCollection() (restore func()) {
	if os.Getenv("GOGC") != "" || debug.SetMemoryLimit(-1) < 8*ballastSize {
		return func() {}
	}
	ballast := make([]byte, ballastSize)
	return func() { runtime.KeepAlive(ballast) }
}
