package sandbox

import (
	"context"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const memoryInterval = 25 * time.Millisecond

// limitedBuffer stops the command that overfills it.
type limitedBuffer struct {
	limit      int
	stop       context.CancelCauseFunc
	data       []byte
	overflowed bool
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	room := b.limit - len(b.data)
	b.data = append(b.data, p[:min(len(p), room)]...)
	if len(p) > room {
		b.overflowed = true
		b.stop(outputLimit(b.limit))
	}
	return len(p), nil
}

func outputLimit(limit int) error {
	return problem.New(problem.Invalid, "output_limit",
		"The engine was stopped because it produced more than %d MiB. Split the configuration.", limit>>20)
}

// watchMemory stops a process group that passes the limit. A resource limit would not serve: it counts each process
// apart, and the kernel lets a Go program's first allocation past it through, however large.
func watchMemory(ctx context.Context, group int, limit int64, stop context.CancelCauseFunc) {
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	for groupMemory(group) <= limit {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
	stop(problem.New(problem.Invalid, "memory_limit",
		"The engine was stopped because it needed more than %d MiB of memory. Split the configuration.", limit>>20))
}
