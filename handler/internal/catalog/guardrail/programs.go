package guardrail

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
)

// maxProgramSize is the most memory that one compiled guardrail may keep, and maxProgramsSize is the most for all the
// guardrails that evaluate one plan.
const (
	maxProgramSize  = 300 << 20
	maxProgramsSize = 600 << 20
)

var errTooLargeTogether = fmt.Errorf(
	"with it, the guardrails of this plan keep more than %d MiB in memory. Give them less data", maxProgramsSize>>20)

// programs caches compiled bundles by digest, so that an instance compiles each version once. The memory budget evicts
// the least recently used programs when requests need the room.
type programs struct {
	compiling singleflight.Group
	// compiled holds a *cachedProgram for each digest.
	compiled sync.Map
}

type cachedProgram struct {
	program *evaluator.Program
	// entry is set just after the program is stored, so a concurrent reader may still find it nil.
	entry atomic.Pointer[memory.CacheEntry]
}

// get returns the compiled bundle that has the given digest. It calls load only if the bundle is not cached.
func (p *programs) get(
	ctx context.Context, digest string, load func(context.Context) (evaluator.Bundle, error),
) (*evaluator.Program, error) {
	result, err, _ := p.compiling.Do(digest, func() (any, error) {
		stored, _ := p.compiled.Load(digest)
		if cached, found := stored.(*cachedProgram); found {
			cached.entry.Load().MarkUsed()
			return cached.program, nil
		}
		// Other requests may be waiting for this compilation, so it continues even if this caller gives up.
		ctx := context.WithoutCancel(ctx)
		files, err := load(ctx)
		if err != nil {
			return nil, err
		}
		return p.compile(ctx, files)
	})
	program, _ := result.(*evaluator.Program)
	return program, err
}

// compile compiles a bundle within the memory budget, and caches the result.
func (p *programs) compile(ctx context.Context, files evaluator.Bundle) (*evaluator.Program, error) {
	compiling, end := memory.Scope(ctx)
	defer end()
	if err := memory.Reserve(compiling, files.MemoryNeeded()); err != nil {
		return nil, err
	}
	program, err := evaluator.Compile(compiling, files)
	if err != nil {
		// If the instance was short of memory, the error is not the bundle's fault and the caller should try again.
		if busy := memory.Err(ctx); busy != nil {
			return nil, busy
		}
		return nil, err
	}
	// The compiler's memory is released first, so that it does not push other programs out of the cache.
	end()
	digest := files.Digest()
	cached := &cachedProgram{program: program}
	if _, known := p.compiled.LoadOrStore(digest, cached); !known {
		cached.entry.Store(memory.Cache(ctx, program.Size(), func() { p.compiled.Delete(digest) }))
	}
	return program, nil
}
