package guardrail

import (
	"context"
	"slices"
	"strconv"

	"github.com/plangate/plangate/handler/internal/plan"
	"github.com/plangate/plangate/handler/internal/problem"
	"github.com/plangate/plangate/handler/internal/report"
	"github.com/plangate/plangate/handler/internal/rules"
	"github.com/plangate/plangate/handler/internal/rules/builtin"
)

// Case is a redacted plan to be judged, and whose it is.
type Case struct {
	Plan         *plan.Plan
	Context      plan.Context
	Subject      rules.Subject
	DeploymentID string
	// Findings are what the service has found by itself. They count for the verdict, and no waiver lifts them.
	Findings []rules.Finding
	// Hidden are findings about values that the plan's author chose to make secret. They count if one of the tenant's
	// own guardrails judges the plan, since it may be looking for those values; the built-in ones allow for that.
	Hidden []rules.Finding
}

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
	request := report.Request{Plan: c.Plan, Context: c.Context, Subject: c.Subject, Waivers: waivers}
	own := slices.Clone(c.Findings)
	var hidden []rules.Finding
	for _, g := range all {
		if g.Disabled || !g.Scope.covers(c.Subject.Environment, c.Subject.Deployment) {
			continue
		}
		if !g.Builtin && g.Level != rules.Advise {
			hidden = c.Hidden
		}
		ready, err := s.ready(ctx, tenant, g)
		if _, broken := problem.As(err); broken {
			own = append(own, rules.Failure(g.Name, err))
		} else if err != nil {
			return report.Report{}, err
		} else {
			request.Guardrails = append(request.Guardrails, ready)
		}
	}
	r := report.Judge(ctx, request)
	if len(own)+len(hidden) > 0 {
		r.Findings = slices.Concat(own, r.Findings, hidden)
		slices.SortStableFunc(r.Findings, heaviestFirst)
		r.Verdict = report.VerdictOf(r.Findings)
	}
	// A caller who hung up is no reason to record a plan as blocked.
	return r, ctx.Err()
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
func (s *Service) ready(ctx context.Context, tenant string, g Guardrail) (rules.Guardrail, error) {
	if g.Builtin {
		b, found := builtin.Find(g.Name)
		if !found {
			return rules.Guardrail{}, problem.New(problem.Conflict, "builtin", "this release has no such built-in guardrail")
		}
		ready, err := b.Guardrail(g.Parameters)
		ready.Level = g.Level
		return ready, err
	}
	version, err := s.version(ctx, tenant, g.Name, g.Version)
	if err != nil {
		return rules.Guardrail{}, err
	}
	program, err := s.programs.get(version.Digest, func() (*rules.Program, error) {
		// Others may be waiting for this compilation, so it does not end with this caller.
		ctx := context.WithoutCancel(ctx)
		files, err := s.bundle(ctx, tenant, version)
		if err != nil {
			return nil, err
		}
		return rules.Compile(ctx, files)
	})
	return rules.Guardrail{
		Name: g.Name, Version: strconv.Itoa(g.Version), Level: g.Level, Parameters: g.Parameters, Program: program,
	}, err
}
