package guardrail

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"golang.org/x/sync/singleflight"

	"github.com/plangate/plangate/handler/internal/base/memory"
)

// The most that compiled guardrails may keep in memory: one, and all that judge one plan.
const (
	maxProgramSize  = 300 << 20
	maxProgramsSize = 600 << 20
)

var errTooLargeTogether = fmt.Errorf(
	"with it, the guardrails of this plan keep more than %d MiB in memory. Give them less data", maxProgramsSize>>20)

// programs holds compiled bundles by digest, so that an instance compiles a version once while it has the memory.
type programs struct {
	compiling singleflight.Group
	compiled  sync.Map
}

func (p *programs) get(
	ctx context.Context, digest string, load func(context.Context) (evaluator.Bundle, error),
) (*evaluator.Program, error) {
	result, err, _ := p.compiling.Do(digest, func() (any, error) {
		if program, found := p.compiled.Load(digest); found {
			return program, nil
		}
		// Others may be waiting for this compilation, so it does not end with this caller.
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

func (p *programs) compile(ctx context.Context, files evaluator.Bundle) (*evaluator.Program, error) {
	compiling, end := memory.Scope(ctx)
	defer end()
	if err := memory.Reserve(compiling, files.Need()); err != nil {
		return nil, err
	}
	program, err := evaluator.Compile(compiling, files)
	if err != nil {
		return nil, cmp.Or(memory.Err(ctx), err)
	}
	end()
	digest := files.Digest()
	if _, known := p.compiled.LoadOrStore(digest, program); !known {
		memory.Cache(ctx, program.Size(), func() { p.compiled.Delete(digest) })
	}
	return program, nil
}
