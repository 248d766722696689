package stateless

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/octopus"
)

// The paths that [Service.Handler] serves.
const (
	PathPlan      = "/api/terraformplan"
	PathApply     = "/api/terraformapply"
	PathAutoApply = "/api/terraformautoapply"
)

const (
	typePlan  = "terraformplan"
	typeApply = "terraformapply"
)

// Handler serves POST on [PathPlan], [PathApply] and [PathAutoApply]. It authenticates callers itself.
func (s *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(PathPlan, route(s, typePlan, s.servePlan))
	mux.Handle(PathApply, route(s, typeApply, s.serveApply))
	mux.Handle(PathAutoApply, route(s, typePlan, s.serveAutoApply))
	return mux
}

func route[T any](
	s *Service, kind string, serve func(context.Context, octopus.Caller, T) (resource, error),
) http.Handler {
	answer := func(w http.ResponseWriter, r *http.Request) (resource, error) {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			return resource{}, problem.New(http.StatusMethodNotAllowed, "method_not_allowed", "Use POST.")
		}
		// The Functions host's timeout starts here, so checking the caller and reading the body count against the
		// limit.
		ctx, cancel := withTimeLimit(r.Context(), s.settings.timeout)
		defer cancel()
		caller, err := s.settings.callers.Identify(ctx, r.Header)
		if err != nil {
			return resource{}, err
		}
		// Stateless requests share one memory budget. Its name cannot clash with a tenant's, which never has a slash.
		memory.SetOwner(ctx, memory.Owner{Tenant: "/stateless"})
		attributes, err := readAttributes[T](r, kind)
		if err != nil {
			return resource{}, err
		}
		return serve(ctx, caller, attributes)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		created, err := answer(w, r)
		if err != nil {
			writeProblem(w, s.asProblem(r, err))
			return
		}
		writeResource(w, http.StatusCreated, created)
	})
}

func (s *Service) asProblem(r *http.Request, err error) *problem.Error {
	if refusal, ok := problem.As(err); ok {
		return refusal
	}
	if !errors.Is(err, context.Canceled) {
		s.log.ErrorContext(r.Context(), "A stateless request failed", "path", r.URL.Path, "error", err)
	}
	return problem.New(http.StatusInternalServerError, "internal", "The service failed. Its log has the cause.")
}

func (s *Service) servePlan(ctx context.Context, caller octopus.Caller, request PlanRequest) (resource, error) {
	planned, err := s.Plan(ctx, caller, request)
	return resource{Type: typePlan, ID: planned.ID, Attributes: map[string]any{
		"plan_text":     planned.Text,
		"server":        caller.Server.Digest(),
		"space_id":      request.SpaceID,
		"created":       planned.Created.Format(time.RFC3339Nano),
		"configuration": "",
		"plan":          nil,
	}}, err
}

type applyRequest struct {
	PlanID string `json:"plan_id"`
}

func (s *Service) serveApply(ctx context.Context, caller octopus.Caller, request applyRequest) (resource, error) {
	applied, err := s.Apply(ctx, caller, request.PlanID)
	return applyResource(caller, applied), err
}

func (s *Service) serveAutoApply(ctx context.Context, caller octopus.Caller, request PlanRequest) (resource, error) {
	applied, err := s.AutoApply(ctx, caller, request)
	return applyResource(caller, applied), err
}

func applyResource(caller octopus.Caller, applied Applied) resource {
	return resource{Type: typeApply, ID: applied.ID, Attributes: map[string]any{
		"apply_text": applied.Text, "plan_id": applied.PlanID, "server": caller.Server.Digest(),
	}}
}
