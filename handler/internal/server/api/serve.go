package api

import (
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Handler serves a mux, and answers unknown routes and panics with problems.
func Handler(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		handler, pattern := mux.Handler(r)
		defer func() {
			if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // It is panicked as it is.
				panic(cause)
			} else if cause != nil {
				WriteError(w, r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		if pattern == "" {
			WriteError(w, r, unrouted(w.Header(), handler, r))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// unrouted asks the mux's own fallback whether the path or only the method is unknown.
func unrouted(header http.Header, fallback http.Handler, r *http.Request) error {
	probe := headerWriter{}
	fallback.ServeHTTP(probe, r)
	if allowed := probe.Header().Get("Allow"); allowed != "" {
		header.Set("Allow", allowed)
		return problem.New(http.StatusMethodNotAllowed, "method_not_allowed", "This route takes %s.", allowed)
	}
	return problem.New(problem.NotFound, "no_route",
		"There is no such route. Check the path against the manual or /api/openapi.json.")
}

// headerWriter keeps an answer's header and drops the rest.
type headerWriter http.Header

func (w headerWriter) Header() http.Header       { return http.Header(w) }
func (headerWriter) Write(p []byte) (int, error) { return len(p), nil }
func (headerWriter) WriteHeader(int)             {}
