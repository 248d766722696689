package dispatch

import (
	"context"
	"log/slog"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Step is one step of a test of a set-up.
type Step struct {
	Name    string `json:"name"`
	OK      bool   `json:"ok"`
	Skipped bool   `json:"skipped,omitempty" doc:"The service cannot try this step, so it has neither passed nor failed."`
	Message string `json:"message,omitempty" doc:"What is wrong or was not tried, and what to do about it."`
}

// Diagnoser is a [Platform] that can test a runner's set-up without starting a run.
type Diagnoser interface {
	// Diagnose returns the steps that it could take, in order.
	Diagnose(ctx context.Context, target Target) []Step
}

// Diagnosis collects the steps of a test of a set-up.
type Diagnosis []Step

// Step records how a step went, and reports whether it passed.
func (e *Diagnosis) Step(ctx context.Context, name string, err error) bool {
	step := Step{Name: name, OK: err == nil}
	if p, ok := problem.As(err); ok {
		step.Message = p.Detail
	} else if err != nil {
		slog.ErrorContext(ctx, "a step of a set-up's test failed", "step", name, "error", err)
		step.Message = "Plangate itself failed here; the service's log says why."
	}
	*e = append(*e, step)
	return step.OK
}

// Skip records a step that cannot be tried from the service.
func (e *Diagnosis) Skip(name, why string) {
	*e = append(*e, Step{Name: name, Skipped: true, Message: "Not tried. " + why})
}
