package problem

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
)

// Shown returns what a caller may see of an error. A problem is shown as it is. Any other error is logged under a
// reference, and the caller gets only that.
func Shown(ctx context.Context, err error) *Error {
	if p, ok := As(err); ok {
		return p
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return New(Malformed, "hung_up", "The request was given up before it was answered.")
	}
	reference := rand.Text()[:12]
	slog.ErrorContext(ctx, "a request failed", "reference", reference, "error", err)
	return New(Internal, "internal", "Plangate failed to do this. Try again; its log has the cause under %s.", reference)
}
