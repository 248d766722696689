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
			cause := recover()
			if cause == http.ErrAbortHandler { //nolint:errorlint // This value is never wrapped.
				panic(cause)
			}
			if cause != nil {
				WriteError(w, r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		if pattern == "" {
			WriteError(w, r, unmatchedRouteError(w.Header(), handler, r))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// unmatchedRouteError returns the error for a request that matches no route. It runs the mux's own fallback handler to
// learn whether the path is unknown or only the method.
func unmatchedRouteError(header http.Header, fallback http.Handler, r *http.Request) error {
	probe := headerWriter{}
	fallback.ServeHTTP(probe, r)
	if allowed := probe.Header().Get("Allow"); allowed != "" {
		header.Set("Allow", allowed)
		return problem.New(http.StatusMethodNotAllowed, "method_not_allowed", "This route takes %s.", allowed)
	}
	return problem.New(problem.NotFound, "no_route",
		"There is no such route. Check the path against the manual or /api/openapi.json.")
}

// headerWriter records a response's headers and discards the rest.
type headerWriter http.Header

func (w headerWriter) Header() http.Header       { return http.Header(w) }
func (headerWriter) Write(p []byte) (int, error) { return len(p), nil }
func (headerWriter) WriteHeader(int)             {}
