package evaluator

import (
	"time"

	"golang.org/x/sys/unix"
)

// startCPUClock returns a function that reports how much processor time the calling thread has used since this call.
// Any goroutine may call that function.
func startCPUClock() func() time.Duration {
	// This is how pthread_getcpuclockid names the clock of a thread.
	const perThread, scheduled = 4, 2
	clock := int32(^unix.Gettid()<<3 | perThread | scheduled) //nolint:gosec // A thread's id has at most 22 bits.
	now := func() time.Duration {
		var t unix.Timespec
		// It fails only for a thread that has ended.
		_ = unix.ClockGettime(clock, &t)
		return time.Duration(t.Nano())
	}
	start := now()
	return func() time.Duration { return now() - start }
}
