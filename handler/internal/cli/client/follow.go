package client

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// The shortest and the longest pause between two requests.
const (
	minPause = 100 * time.Millisecond
	maxPause = 5 * time.Second
)

// PauseAfter returns how long to wait before the next reading of an operation, given the pause before the last one.
// Pauses start short, so that a quick run is seen to end at once. They grow, because each reading costs the service two
// calls to its store.
func PauseAfter(previous time.Duration) time.Duration {
	return min(max(previous+previous/2, minPause), maxPause)
}

// Follow polls an operation until it has ended.
func (c Client) Follow(ctx context.Context, op operation.Detail) (operation.Detail, error) {
	return c.Watch(ctx, op, func(operation.Detail) {}, func(error) {})
}

// Watch is [Client.Follow] that calls onReading with each reading of the unfinished operation. It calls onRetry at the
// start of each series of temporary errors.
func (c Client) Watch(
	ctx context.Context, op operation.Detail, onReading func(operation.Detail), onRetry func(error),
) (operation.Detail, error) {
	path := Path("deployments", op.Deployment, "operations", op.Number)
	for pause := PauseAfter(0); !op.Status.Ended(); pause = PauseAfter(pause) {
		onReading(op)
		var next operation.Detail
		if err := c.getAfter(ctx, pause, path, &next, onRetry); err != nil {
			return op, fmt.Errorf("waiting for %s, which is %s: %w", op.Title(), op.Status, err)
		}
		op = next
	}
	return op, nil
}

// AwaitResolution polls a module version until the resolution with the given number has ended, or has been replaced by
// another. It polls less often than [Client.Watch], because a version can be megabytes.
func (c Client) AwaitResolution(
	ctx context.Context, version module.Version, number int, onRetry func(error),
) (module.Version, error) {
	path := Path("modules", version.Module, "versions", version.Version)
	running := func(r *module.Resolution) bool { return r != nil && r.Number == number && r.Status == module.Resolving }
	for pause := 200 * time.Millisecond; running(&version.Resolution) || running(version.Proposal); {
		var next module.Version
		if err := c.getAfter(ctx, pause, path, &next, onRetry); err != nil {
			return version, fmt.Errorf("waiting for the resolution of module %s: %w", version.Release, err)
		}
		version = next
		pause = min(pause+pause/4, maxPause)
	}
	return version, nil
}

// getAfter waits for the pause, and then reads a path.
func (c Client) getAfter(ctx context.Context, pause time.Duration, path string, out any, onRetry func(error)) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return c.DoWithRetry(ctx, http.MethodGet, path, nil, out, onRetry)
	}
}
