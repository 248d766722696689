//go:build !linux

package evaluator

import (
	"syscall"
	"time"
)

// startCPUClock returns a function that tells at most how long the calling thread has run since. Without cgo, only
// Linux can read another thread's clock; but a thread has run no longer than its process, nor than the time that passed.
func startCPUClock() func() time.Duration {
	now := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start, started := now(), time.Now()
	return func() time.Duration { return min(now()-start, time.Since(started)) }
}
