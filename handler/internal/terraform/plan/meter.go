package plan

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
)

// meter estimates the memory that a plan needs, and keeps that much reserved. The estimate depends only on the plan, so
// a plan that is refused as too large is refused by every instance, whatever its load. A nil meter counts nothing.
type meter struct {
	reserve               func(bytes int64) error
	need, reserved, limit int64
}

func newMeter(ctx context.Context, need, reserved int64) *meter {
	reserve := func(bytes int64) error { return memory.Reserve(ctx, bytes) }
	return &meter{reserve: reserve, need: need, reserved: reserved, limit: MaxNeed}
}

// meterAbort is the value with which a meter panics, to stop a deeply recursive walk of the plan. [recoverAbort] turns
// it back into an error, so the panic never leaves this package.
type meterAbort struct{ error }

// add adds to the estimate. It panics with a [meterAbort] if the estimate passes the limit or cannot be reserved.
func (m *meter) add(bytes int) {
	if m == nil {
		return
	}
	m.need += int64(bytes)
	if m.need > m.limit {
		panic(meterAbort{problem.New(problem.TooLarge, "plan_too_large", "the plan needs more than the service's limit of "+
			"%d MiB of memory: it has too many different values, changes or secrets, or too long a string. %s",
			MaxNeed>>20, tooLargeAdvice)})
	}
	if m.need > m.reserved {
		// The meter reserves a little more than it needs, so that it seldom has to ask the budget.
		m.reserveUpTo(m.need + m.need/16)
	}
}

// expect checks and reserves memory ahead of the call of add that will count it.
func (m *meter) expect(bytes int) {
	m.add(bytes)
	m.add(-bytes)
}

func (m *meter) reserveUpTo(total int64) {
	if err := m.reserve(total - m.reserved); err != nil {
		panic(meterAbort{err})
	}
	m.reserved = total
}

// addCopy counts the result of an edit, unless the edit changed nothing and so made no copy. It returns edited.
func (m *meter) addCopy(original, edited any) any {
	if m != nil && !identical(original, edited) {
		m.add(sizeOfCopy(edited))
	}
	return edited
}

// addIntermediateCopy is addCopy for a copy that scrubbing will replace. Such a copy is never converted for Rego, so it
// costs half as much.
func (m *meter) addIntermediateCopy(original, edited any) any {
	if m != nil && !identical(original, edited) {
		m.add(sizeOfCopy(edited) / 2)
	}
	return edited
}

func recoverAbort(err *error) {
	cause := recover()
	if r, ok := cause.(meterAbort); ok {
		*err = r.error
	} else if cause != nil {
		panic(cause)
	}
}
