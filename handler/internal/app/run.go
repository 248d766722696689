package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/plangate/plangate/handler/internal/server/api"
)

// TimerFunction is the name of the timer in the Functions app, and so the path that the host posts to. No HTTP
// function's route covers that path, so it cannot be reached from outside.
const TimerFunction = "tick"

// shutdownGrace is how long requests in flight get to finish. It equals the Functions host's time limit for a request.
const shutdownGrace = 230 * time.Second

// mountTimer adds the route that the Functions host calls for its timer. The route ignores the request body, because
// someone who runs the timer by hand can put anything there.
func (a *App) mountTimer() {
	a.Mux.HandleFunc("POST /"+TimerFunction, func(w http.ResponseWriter, r *http.Request) {
		if err := a.Tick(r.Context()); err != nil {
			// Dropping the error's type makes the status 500, so that the host records a failed invocation.
			api.WriteError(w, r, errors.New(err.Error()))
			return
		}
		// The host never finishes an invocation whose answer is empty.
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"Outputs":{},"Logs":[],"ReturnValue":null}`)
	})
}

// TickEvery runs the due tasks at every interval until the context ends. It is used when there is no Functions host.
func (a *App) TickEvery(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if err := a.Tick(ctx); err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "some due tasks failed and will be tried again", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Serve answers requests until the context ends, and then lets those in flight finish.
func (a *App) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: a.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 128 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return fmt.Errorf("waiting for requests to finish: %w", err)
	}
	return nil
}
