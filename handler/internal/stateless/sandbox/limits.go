package sandbox

import (
	"context"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const memoryInterval = 25 * time.Millisecond

// limitedBuffer collects a command's output, and stops the command if the output exceeds the limit.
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

// watchMemory stops a process group whose memory exceeds the limit. An rlimit would not work: it applies to each
// process separately, and the kernel lets a Go program's first allocation beyond the limit succeed, however large it
// is.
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
