package problem

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
)

// Shown returns the version of an error that a caller may see. A problem is returned as it is. Any other error may hold
// internal details, so it is logged under a random reference, and the caller gets only that reference.
func Shown(ctx context.Context, err error) *Error {
	if p, ok := As(err); ok {
		return p
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return New(Malformed, "hung_up", "The caller canceled the request before it was answered.")
	}
	reference := rand.Text()[:12]
	slog.ErrorContext(ctx, "a request failed", "reference", reference, "error", err)
	return New(Internal, "internal", "Plangate failed to do this. Try again; its log has the cause under %s.", reference)
}
