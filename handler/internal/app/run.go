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

// shutdownGrace is how long requests in flight get to finish: as long as the Functions host lets one take.
const shutdownGrace = 230 * time.Second

// mountTimer takes the host's timer. It ignores the envelope, which a manual run can fill with anything.
func (a *App) mountTimer() {
	a.Mux.HandleFunc("POST /"+TimerFunction, func(w http.ResponseWriter, r *http.Request) {
		if err := a.Tick(r.Context()); err != nil {
			api.WriteError(w, r, errors.New(err.Error())) // Whatever its cause, this is a failed invocation.
			return
		}
		// The host never finishes an invocation whose answer is empty.
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"Outputs":{},"Logs":[],"ReturnValue":null}`)
	})
}

// TickEvery runs the timers until the context ends, where there is no Functions host to run them.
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
