package guardrail

import (
	"cmp"
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Trial is a change to one guardrail that has not been made.
type Trial struct {
	service           *Service
	tenant, name      string
	current, proposed []Guardrail
}

// Try prepares to judge plans as if a guardrail had other settings. It takes a policy-admin of the tenant.
func (s *Service) Try(ctx context.Context, caller access.Caller, name string, settings Settings) (Trial, error) {
	if err := caller.Require(access.PolicyAdmin); err != nil {
		return Trial{}, err
	}
	g, err := s.lookup(ctx, caller.Tenant, name)
	if err != nil {
		return Trial{}, err
	}
	g, invalid := g.with(settings)
	current, err := s.all(ctx, caller.Tenant)
	proposed := slices.DeleteFunc(slices.Clone(current), func(other Guardrail) bool { return other.Name == name })
	return Trial{
		service:  s,
		tenant:   caller.Tenant,
		name:     name,
		current:  current,
		proposed: append(proposed, g),
	}, cmp.Or(invalid, err)
}

// Outcome is what a trial makes of one plan.
type Outcome struct {
	Before     report.Verdict  `json:"before" enum:"accepted,review,blocked"`
	After      report.Verdict  `json:"after" enum:"accepted,review,blocked"`
	Findings   []rules.Finding `json:"findings,omitempty" doc:"The first of what the changed guardrail would find."`
	CannotTell []rules.Finding `json:"cannot_tell,omitempty" doc:"The first values that the guardrail reads and that a stored plan has only redacted. Either verdict may then be wrong."`
}

// maxFindingsInTrial keeps the answer for a page of deployments small.
const maxFindingsInTrial = 20

// Run judges a plan without and with the change.
func (t Trial) Run(ctx context.Context, c Case) (Outcome, error) {
	before, err := t.service.judge(ctx, t.tenant, t.current, c)
	if err != nil {
		return Outcome{}, err
	}
	after, err := t.service.judge(ctx, t.tenant, t.proposed, c)
	if err != nil {
		return Outcome{}, err
	}
	findings := slices.DeleteFunc(after.Findings, func(f rules.Finding) bool { return f.Guardrail != t.name })
	hidden, err := t.cannotTell(ctx, c)
	return Outcome{
		Before: before.Verdict, After: after.Verdict,
		Findings:   findings[:min(len(findings), maxFindingsInTrial)],
		CannotTell: hidden[:min(len(hidden), maxFindingsInTrial)],
	}, err
}

// cannotTell returns what the guardrail, as proposed or else as it is, misses in a redacted plan.
func (t Trial) cannotTell(ctx context.Context, c Case) ([]rules.Finding, error) {
	for _, g := range inForce(slices.Concat(t.proposed, t.current), c.Subject) {
		if g.Name != t.name {
			continue
		}
		ready, err := t.service.ready(ctx, t.tenant, g)
		if isBroken(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if hidden := ready.CannotTell(ctx, c.Plan, c.Subject); len(hidden) > 0 {
			return hidden, memory.Err(ctx)
		}
	}
	return nil, nil
}
