package guardrail

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator/builtin"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Case is a plan to evaluate, with the deployment and environment that it belongs to.
type Case struct {
	// Plan holds the real values, unless it comes from a runner or from storage.
	Plan *plan.Plan
	// Redacted is as for [evaluator.Request].
	Redacted     *plan.Plan
	Context      plan.Context
	Subject      evaluator.Subject
	DeploymentID string
	// Resources lets waivers name the deployment's Resources.
	Resources rootmodule.Names
	// Findings come from the service's own checks, and not from a guardrail. They count towards the verdict, and cannot
	// be waived.
	Findings []rules.Finding
	// Runner is set for an operation's plan. It holds the runner's results for the guardrails that need the unredacted
	// values.
	Runner *report.Judgement
	// Steps holds the findings of an operation's steps.
	Steps report.Judgement
}

var errNotEvaluated = errors.New("it was added or changed after the run had started, and the values that it needs " +
	"are only on the runner. Plan again")

// Evaluate evaluates a plan against the guardrails and waivers that apply to it now. It returns an error if those could
// not be read. A guardrail that fails to compile or to run is not an error: it produces a finding that blocks the plan.
func (s *Service) Evaluate(ctx context.Context, tenant string, c Case) (report.Report, error) {
	all, err := s.all(ctx, tenant)
	if err != nil {
		return report.Report{}, err
	}
	return s.evaluate(ctx, tenant, all, c)
}

func (s *Service) evaluate(ctx context.Context, tenant string, all []Guardrail, c Case) (report.Report, error) {
	waivers, err := s.waiversInForce(ctx, tenant, c)
	if err != nil {
		return report.Report{}, err
	}
	request := evaluator.Request{
		Plan: c.Plan, Redacted: c.Redacted, Context: c.Context, Subject: c.Subject, Waivers: waivers,
	}
	request.EvaluatedElsewhere.Add(c.Steps)
	extraFindings := slices.Clone(c.Findings)
	ctx, end := memory.Scope(ctx)
	defer end()
	var totalSize int64
	for _, g := range inForce(all, c.Subject) {
		compiled, err := s.compiled(ctx, tenant, g)
		if err == nil && !g.Builtin {
			totalSize += compiled.Program.Size()
			if totalSize > maxProgramsSize {
				extraFindings = append(extraFindings, rules.Failure(g.Name, errTooLargeTogether))
				break
			}
			// Reserve the program's memory here too, because the cache may evict it while this evaluation still uses
			// it.
			err = memory.Reserve(ctx, compiled.Program.Size())
		}
		switch {
		case isBroken(err):
			extraFindings = append(extraFindings, rules.Failure(g.Name, err))
		case err != nil:
			return report.Report{}, err
		case c.Runner == nil || !compiled.Program.NeedsRealValues(c.Plan):
			request.Guardrails = append(request.Guardrails, compiled)
		default:
			fromRunner, current := c.Runner.Of(compiled.Evaluated())
			if !current {
				extraFindings = append(extraFindings, rules.Failure(g.Name, errNotEvaluated))
			}
			request.EvaluatedElsewhere.Add(fromRunner)
		}
	}
	result := evaluator.Report(ctx, request)
	if len(extraFindings) > 0 {
		result.Findings = append(extraFindings, result.Findings...)
		slices.SortStableFunc(result.Findings, mostSevereFirst)
		result.Verdict = report.VerdictOf(result.Findings)
	}
	// If the caller has disconnected or the instance is short of memory, return that error, so that the plan is not
	// recorded as blocked.
	return result, memory.Err(ctx)
}

// isBroken reports whether an error from [Service.compiled] is the fault of the guardrail itself.
func isBroken(err error) bool { return problem.Code(err) != "" && !problem.Is(err, problem.Busy) }

// inForce returns the enabled guardrails whose scope covers the subject.
func inForce(all []Guardrail, subject evaluator.Subject) []Guardrail {
	return slices.DeleteFunc(slices.Clone(all), func(g Guardrail) bool {
		return g.Disabled || !g.Scope.covers(subject.Environment, subject.Deployment)
	})
}

func mostSevereFirst(a, b rules.Finding) int {
	switch {
	case a.Level.Outranks(b.Level):
		return -1
	case b.Level.Outranks(a.Level):
		return 1
	default:
		return 0
	}
}

// compiled returns a guardrail in the form that the evaluator runs.
func (s *Service) compiled(ctx context.Context, tenant string, g Guardrail) (evaluator.Guardrail, error) {
	if g.Builtin {
		b, found := builtin.Find(g.Name)
		if !found {
			return evaluator.Guardrail{}, problem.New(problem.Conflict, "builtin", "this release has no such built-in guardrail")
		}
		compiled, err := b.Guardrail(g.Parameters)
		compiled.Level = g.Level
		return compiled, err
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
