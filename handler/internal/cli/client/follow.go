package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

const (
	// patience outlasts a restart of the service, or a change of network.
	patience     = 3 * time.Minute
	attemptLimit = time.Minute
	uploadLimit  = 5 * time.Minute
)

// IsTemporary reports whether an error may go away by itself.
func IsTemporary(err error) bool {
	refusal, ok := problem.As(err)
	if !ok {
		return errors.Is(err, ErrUnreachable)
	}
	// An error without a code comes from a proxy or the host, and not from Plangate.
	return refusal.Kind == problem.Busy || refusal.Kind == problem.Unavailable ||
		refusal.Kind >= problem.Internal && refusal.Code == ""
}

// DoWithRetry is [Client.Do] for a request that is safe to repeat. It tries again for some minutes while the error is
// [Passing], and tells troubled of the first.
func (c Client) DoWithRetry(ctx context.Context, method, path string, body, out any, troubled func(error)) error {
	waited := time.Duration(0)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		started, limit := time.Now(), attemptLimit
		if upload, isUpload := body.(*bytes.Reader); isUpload {
			_, _ = upload.Seek(0, io.SeekStart) // That cannot fail in memory.
			limit = uploadLimit
		}
		attempt, cancel := context.WithTimeout(ctx, limit)
		err := c.Do(attempt, method, path, body, out)
		cancel()
		if !IsTemporary(err) || ctx.Err() != nil || waited > patience {
			return err
		}
		if waited == 0 {
			troubled(err)
		}
		if refusal, ok := problem.As(err); ok {
			pause = max(pause, min(refusal.RetryAfter, attemptLimit))
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		waited += time.Since(started)
	}
}

// PauseAfter returns how long to wait before the next reading of an operation, given the pause before the last one.
// Pauses start short, so that a quick run is seen to end at once. They grow, because each reading costs the service two
// calls to its store.
func PauseAfter(previous time.Duration) time.Duration {
	return min(max(previous+previous/2, 100*time.Millisecond), 5*time.Second)
}

// Follow reads an operation again and again until it has ended.
func (c Client) Follow(ctx context.Context, op operation.Detail) (operation.Detail, error) {
	return c.Watch(ctx, op, func(operation.Detail) {}, func(error) {})
}

// Watch is [Client.Follow] that tells of each reading, and of each spell of passing errors.
func (c Client) Watch(
	ctx context.Context, op operation.Detail, seen func(operation.Detail), troubled func(error),
) (operation.Detail, error) {
	path := Path("deployments", op.Deployment, "operations", op.Number)
	for pause := PauseAfter(0); !op.Status.Ended(); pause = PauseAfter(pause) {
		seen(op)
		var next operation.Detail
		err := sleep(ctx, pause)
		if err == nil {
			err = c.DoWithRetry(ctx, http.MethodGet, path, nil, &next, troubled)
		}
		if err != nil {
			return op, fmt.Errorf("waiting for %s, which is %s: %w", op.Title(), op.Status, err)
		}
		op = next
	}
	return op, nil
}

// AwaitResolution reads a module version again and again until its resolution with a number has ended, or another has
// taken its place. It asks less often than [Client.Watch], because a version can be megabytes.
func (c Client) AwaitResolution(
	ctx context.Context, v module.Version, number int, troubled func(error),
) (module.Version, error) {
	path := Path("modules", v.Module, "versions", v.Version)
	running := func(r *module.Resolution) bool { return r != nil && r.Number == number && r.Status == module.Resolving }
	for pause := 200 * time.Millisecond; running(&v.Resolution) || running(v.Proposal); {
		var next module.Version
		err := sleep(ctx, pause)
		if err == nil {
			err = c.DoWithRetry(ctx, http.MethodGet, path, nil, &next, troubled)
		}
		if err != nil {
			return v, fmt.Errorf("waiting for the resolution of module %s: %w", v.Release, err)
		}
		v, pause = next, min(pause+pause/4, 5*time.Second)
	}
	return v, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
