package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	// retryTimeout is long enough for a restart of the service, or a change of network.
	retryTimeout = 3 * time.Minute
	// attemptTimeout limits one attempt, and uploadTimeout limits one that sends a file.
	attemptTimeout = time.Minute
	uploadTimeout  = 5 * time.Minute
)

// DoWithRetry is [Client.Do] for a request that is safe to repeat. It tries again for up to three minutes while the
// error is temporary. It calls onRetry once, with the first such error.
func (c Client) DoWithRetry(ctx context.Context, method, path string, body, out any, onRetry func(error)) error {
	reported := false
	attempt := func() (struct{}, error) {
		err := c.doWithTimeout(ctx, method, path, body, out)
		if !isTemporary(err) || ctx.Err() != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		if !reported {
			reported = true
			onRetry(err)
		}
		if answer, ok := problem.As(err); ok && answer.RetryAfter > 0 {
			err = backoff.RetryAfter(min(answer.RetryAfter, attemptTimeout), err)
		}
		return struct{}{}, err
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: minPause, Multiplier: 2, MaxInterval: maxPause}
	_, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(retryTimeout))
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return backoff.LastError(err)
}

func (c Client) doWithTimeout(ctx context.Context, method, path string, body, out any) error {
	timeout := attemptTimeout
	if upload, isUpload := body.(*bytes.Reader); isUpload {
		_, _ = upload.Seek(0, io.SeekStart) // Seeking to the start of a byte slice cannot fail.
		timeout = uploadTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return c.Do(ctx, method, path, body, out)
}

// isTemporary reports whether a request failed, and the service has not refused it. An error that arises in this
// process, such as a "no" to [Client.Confirm], says nothing about the service and is never retried.
func isTemporary(err error) bool {
	_, answered := problem.As(err)
	return (answered || errors.Is(err, ErrUnreachable)) && !problem.IsRefusal(err)
}
