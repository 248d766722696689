package guardrail

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator/builtin"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Case is a plan to be judged, and whose it is.
type Case struct {
	// Plan holds the real values, unless it comes from a runner or from storage.
	Plan *plan.Plan
	// Redacted is as for [evaluator.Request].
	Redacted     *plan.Plan
	Context      plan.Context
	Subject      evaluator.Subject
	DeploymentID string
	// Findings are what the service has found by itself. They count for the verdict, and no waiver lifts them.
	Findings []rules.Finding
	// Runner is set for an operation's plan. It holds the judgement of each guardrail that needs the real values.
	Runner *report.Judgement
}

var errNotJudged = errors.New("it was added or changed after the run had started, and the values that it needs " +
	"are only on the runner. Plan again")

// Judge judges a plan by the guardrails and waivers that are in force for it now. An error means that they could not
// be read; a guardrail that cannot be compiled or evaluated blocks.
func (s *Service) Judge(ctx context.Context, tenant string, c Case) (report.Report, error) {
	all, err := s.all(ctx, tenant)
	if err != nil {
		return report.Report{}, err
	}
	return s.judge(ctx, tenant, all, c)
}

func (s *Service) judge(ctx context.Context, tenant string, all []Guardrail, c Case) (report.Report, error) {
	waivers, err := s.waiversInForce(ctx, tenant, c.DeploymentID, all)
	if err != nil {
		return report.Report{}, err
	}
	request := evaluator.Request{Plan: c.Plan, Redacted: c.Redacted, Context: c.Context, Subject: c.Subject, Waivers: waivers}
	own := slices.Clone(c.Findings)
	ctx, end := memory.Scope(ctx)
	defer end()
	var held int64
	for _, g := range inForce(all, c.Subject) {
		ready, err := s.ready(ctx, tenant, g)
		if err == nil && !g.Builtin {
			held += ready.Program.Size()
			if held > maxProgramsSize {
				own = append(own, rules.Failure(g.Name, errTooLargeTogether))
				break
			}
			// The cache may let go of the program while it is still in use here.
			err = memory.Reserve(ctx, ready.Program.Size())
		}
		switch {
		case isBroken(err):
			own = append(own, rules.Failure(g.Name, err))
		case err != nil:
			return report.Report{}, err
		case c.Runner == nil || !ready.Program.NeedsRealValues(c.Plan):
			request.Guardrails = append(request.Guardrails, ready)
		default:
			judged, current := c.Runner.Of(ready.Evaluated())
			if !current {
				own = append(own, rules.Failure(g.Name, errNotJudged))
			}
			request.Judged.Add(judged)
		}
	}
	r := evaluator.Report(ctx, request)
	if len(own) > 0 {
		r.Findings = append(own, r.Findings...)
		slices.SortStableFunc(r.Findings, heaviestFirst)
		r.Verdict = report.VerdictOf(r.Findings)
	}
	// Neither a caller who hung up nor a full instance is a reason to record a plan as blocked.
	return r, memory.Err(ctx)
}

// isBroken reports whether an error of [Service.ready] is the guardrail's own fault.
func isBroken(err error) bool { return problem.Code(err) != "" && !problem.Is(err, problem.Busy) }

// inForce returns the guardrails that judge a subject's plans.
func inForce(all []Guardrail, subject evaluator.Subject) []Guardrail {
	return slices.DeleteFunc(slices.Clone(all), func(g Guardrail) bool {
		return g.Disabled || !g.Scope.covers(subject.Environment, subject.Deployment)
	})
}

func heaviestFirst(a, b rules.Finding) int {
	switch {
	case a.Level.Outranks(b.Level):
		return -1
	case b.Level.Outranks(a.Level):
		return 1
	default:
		return 0
	}
}

// ready returns a guardrail compiled.
func (s *Service) ready(ctx context.Context, tenant string, g Guardrail) (evaluator.Guardrail, error) {
	if g.Builtin {
		b, found := builtin.Find(g.Name)
		if !found {
			return evaluator.Guardrail{}, problem.New(problem.Conflict, "builtin", "this release has no such built-in guardrail")
		}
		ready, err := b.Guardrail(g.Parameters)
		ready.Level = g.Level
		return ready, err
	}
	version, err := s.version(ctx, tenant, g.Name, g.Version)
	if err != nil {
		return evaluator.Guardrail{}, err
	}
	program, err := s.programs.get(ctx, version.Digest, func(ctx context.Context) (evaluator.Bundle, error) {
		return s.bundle(ctx, tenant, version)
	})
	return evaluator.Guardrail{
		Name: g.Name, Version: strconv.Itoa(g.Version), Level: g.Level, Parameters: g.Parameters, Program: program,
	}, err
}
