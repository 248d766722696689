package operation

import (
	"context"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// backtestDepth is how many of a deployment's latest operations are searched for a plan.
const backtestDepth = 20

// Backtest is what a change to a guardrail would do to the latest stored plan of each deployment.
type Backtest struct {
	Judged       int      `json:"judged" doc:"How many deployments of this page have a stored plan."`
	NewlyBlocked []Effect `json:"newly_blocked" nullable:"false"`
	Freed        []Effect `json:"freed" nullable:"false"`
	Other        []Effect `json:"other" nullable:"false" doc:"Those that would start or cease to need review."`
	CannotTell   []Effect `json:"cannot_tell" nullable:"false" doc:"Those whose stored plan has only redacted what the guardrail reads. They are in the other lists too, as far as that plan shows."`
	NextCursor   string   `json:"next_cursor,omitempty"`
}

// Effect is how one deployment's verdict would change.
type Effect struct {
	Deployment string `json:"deployment"`
	Operation  int    `json:"operation"`
	guardrail.Outcome
}

// Backtest judges a page of the deployments' latest plans as if a guardrail had other settings. It changes nothing.
func (s *Service) Backtest(
	ctx context.Context, caller access.Caller, name string, settings guardrail.Settings, paging store.Paging,
) (Backtest, error) {
	trial, err := s.Guardrails.Try(ctx, caller, name, settings)
	if err != nil {
		return Backtest{}, err
	}
	page, err := s.Records.List(ctx, caller, deployment.Filter{}, paging)
	if err != nil {
		return Backtest{}, err
	}
	result := Backtest{
		NewlyBlocked: []Effect{}, Freed: []Effect{}, Other: []Effect{}, CannotTell: []Effect{}, NextCursor: page.NextCursor,
	}
	for _, d := range page.Items {
		effect, err := s.try(ctx, trial, d)
		if problem.Code(err) == "no_plan" || problem.Is(err, problem.Gone) {
			continue
		}
		if err != nil {
			return Backtest{}, err
		}
		result.Judged++
		if len(effect.CannotTell) > 0 {
			result.CannotTell = append(result.CannotTell, effect)
		}
		switch {
		case effect.Before == effect.After:
		case effect.After == report.Blocked:
			result.NewlyBlocked = append(result.NewlyBlocked, effect)
		case effect.Before == report.Blocked:
			result.Freed = append(result.Freed, effect)
		default:
			result.Other = append(result.Other, effect)
		}
	}
	return result, nil
}

func (s *Service) try(ctx context.Context, trial guardrail.Trial, d deployment.Record) (Effect, error) {
	ctx, end := memory.Scope(ctx)
	defer end()
	latest, err := s.latest(ctx, d, backtestDepth)
	if err != nil {
		return Effect{}, err
	}
	sub := subject{deployment: d, op: &record{}}
	for _, op := range latest {
		if op.Plan != nil && !op.Preview {
			sub.op = op
			break
		}
	}
	c := sub.asCase()
	c.Plan, err = s.loadPlan(ctx, sub)
	if err != nil {
		return Effect{}, err
	}
	c.Redacted = c.Plan
	outcome, err := trial.Run(ctx, c)
	return Effect{Deployment: d.Name, Operation: sub.op.Number, Outcome: outcome}, err
}

// asCase says whose plan the operation's is.
func (s subject) asCase() guardrail.Case {
	d := s.deployment
	return guardrail.Case{
		Context: s.op.Context, DeploymentID: d.ID,
		Subject: evaluator.Subject{Deployment: d.Name, Environment: d.Environment, Author: d.Revision.Author.Name},
	}
}
