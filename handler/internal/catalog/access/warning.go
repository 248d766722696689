package access

import (
	"context"
	"fmt"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// TooFewApprovers is the problem code of a change that was stopped by a warning.
const TooFewApprovers = "too_few_approvers"

// Listener receives the warnings of one request. It returns an error to stop the change.
type Listener func(warning string) error

// Stop is the [Listener] for a caller who wants to confirm first. It stops the change at the first warning, and the
// caller can then repeat the request without Stop.
func Stop(warning string) error { return problem.New(problem.Conflict, TooFewApprovers, "%s", warning) }

// Warning examines a change that is about to be stored, and warns the caller's listener if the change would leave too
// few approvers.
type Warning[Act any] func(ctx context.Context, caller Caller, act Act) error

// Check examines one change, provided that the Warning is set and the caller has a listener. It returns an error if the
// change must stop.
func (w Warning[Act]) Check(ctx context.Context, caller Caller, act Act) error {
	if w == nil || caller.Listener == nil {
		return nil
	}
	return w(ctx, caller, act)
}

// Warn sends a warning to the caller's listener. It returns an error if the change must stop.
func (c Caller) Warn(format string, args ...any) error {
	if c.Listener == nil {
		return nil
	}
	return c.Listener(fmt.Sprintf(format, args...))
}
