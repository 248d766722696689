package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Storage traces and measures each call to a store.
func Storage(s store.Store) store.Store {
	duration := durationHistogram("plangate.storage.duration", "How long calls to the store take.")
	return store.Intercept(s, func(ctx context.Context, call store.Call, do func() error) error {
		started := time.Now()
		_, span := tracer().Start(ctx, call.Name, trace.WithSpanKind(trace.SpanKindClient))
		defer span.End()
		err := do()
		failed := err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrConflict)
		if failed {
			span.SetStatus(codes.Error, "")
		}
		duration.Record(ctx, time.Since(started).Seconds(),
			metric.WithAttributes(attribute.String("call", call.Name), attribute.Bool("failed", failed)))
		return err
	})
}
