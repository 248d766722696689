package stateless

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/octopus"
)

// Applied is an apply that succeeded.
type Applied struct {
	ID, PlanID string
	Text       string
}

// Apply applies a stored plan. The plan is used up when the engine starts, and not by any refusal before that.
func (s *Service) Apply(ctx context.Context, caller octopus.Caller, id string) (Applied, error) {
	ctx, cancel := withTimeLimit(ctx, s.settings.timeout)
	defer cancel()
	applyID, run := uuid.NewString(), s.begin(caller, "apply", &s.applies)
	err := s.applyStored(ctx, run, strings.TrimSpace(id), applyID)
	run.end(ctx, err)
	if err != nil {
		return Applied{}, err
	}
	return Applied{ID: applyID, PlanID: id, Text: run.answer()}, nil
}

func (s *Service) applyStored(ctx context.Context, run *run, given, applyID string) error {
	if given == "" {
		return problem.InField("plan_id", "Give the id that /api/terraformplan answered with.")
	}
	parsed, err := uuid.Parse(given)
	if err != nil {
		return unknownPlan()
	}
	id := planID(parsed)
	return s.queue.do(ctx, func(ctx context.Context) error {
		plan, err := s.shelf.get(ctx, id, run.caller)
		if err != nil {
			return err
		}
		return s.apply(ctx, run, plan, func(ctx context.Context) error {
			if err := s.shelf.claim(ctx, id, run.caller, applyID); err != nil {
				return err
			}
			if err := s.shelf.release(ctx, id.hash()); err != nil {
				s.log.WarnContext(ctx, "A used plan stays until the cleanup", "error", err)
			}
			return nil
		})
	})
}

// AutoApply plans a configuration and, if the guardrails accept the plan, applies it at once. Nothing is stored.
func (s *Service) AutoApply(ctx context.Context, caller octopus.Caller, request PlanRequest) (Applied, error) {
	ctx, cancel := withTimeLimit(ctx, s.settings.timeout)
	defer cancel()
	// A plan that left the apply too little time would have it stopped half way.
	planLimit := s.settings.timeout / 2
	run := s.begin(caller, "plan", &s.plans)
	err := s.queue.do(ctx, func(ctx context.Context) error {
		planning, cancel := withTimeLimit(ctx, planLimit)
		defer cancel()
		plan, err := s.plan(planning, run, request)
		if err != nil {
			return err
		}
		run.end(ctx, nil)
		run = s.begin(caller, "apply", &s.applies)
		return s.apply(ctx, run, plan, func(context.Context) error { return nil })
	})
	run.end(ctx, err)
	if err != nil {
		return Applied{}, err
	}
	return Applied{ID: uuid.NewString(), PlanID: uuid.NewString(), Text: run.answer()}, nil
}

// apply calls claim as the last step that can refuse. From there on, only the time limit stops it: with no state, an
// apply that ended with its client's connection would leave resources that nobody knows of.
func (s *Service) apply(ctx context.Context, run *run, plan accepted, claim func(context.Context) error) error {
	run.learn(plan.Secrets)
	workspace, err := s.open(ctx, run.caller, plan.SpaceID)
	if err != nil {
		return err
	}
	defer workspace.Close()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadlineCause(context.WithoutCancel(ctx), deadline, timeLimit(s.settings.timeout))
	defer cancel()
	if err := claim(ctx); err != nil {
		return err
	}
	run.text, err = workspace.Apply(ctx, plan.Saved)
	return run.explainApply(err)
}
