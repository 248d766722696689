//go:build !linux

package evaluator

import (
	"syscall"
	"time"
)

// startCPUClock returns a function that reports an upper bound on the processor time that the calling thread has used
// since this call. Without cgo, only Linux can read another thread's clock. But a thread cannot have used more than its
// whole process, nor more than the time that has passed.
func startCPUClock() func() time.Duration {
	now := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start, started := now(), time.Now()
	return func() time.Duration { return min(now()-start, time.Since(started)) }
}
