package access

import (
	"context"
	"fmt"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// TooFewApprovers is the code of an act that a warning has stopped.
const TooFewApprovers = "too_few_approvers"

// Listener takes the warnings of one request. It returns an error if the act is to stop.
type Listener func(warning string) error

// Stop is the [Listener] of a caller who wants to decide first. Nothing is changed until they ask again without it.
func Stop(warning string) error { return problem.New(problem.Conflict, TooFewApprovers, "%s", warning) }

// Warning looks at an act that is about to be stored, and tells the caller's listener if it leaves too few approvers.
type Warning[Act any] func(ctx context.Context, caller Caller, act Act) error

// Of gives the warning, if there is one and anyone listens. It returns an error if the act is to stop.
func (w Warning[Act]) Of(ctx context.Context, caller Caller, act Act) error {
	if w == nil || caller.Listener == nil {
		return nil
	}
	return w(ctx, caller, act)
}

// Warn tells the caller's listener, and returns an error if the act is to stop.
func (c Caller) Warn(format string, args ...any) error {
	if c.Listener == nil {
		return nil
	}
	return c.Listener(fmt.Sprintf(format, args...))
}
