// Package guard judges a stateless plan, unredacted and in memory, by the built-in guardrails or an operator's policy.
package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/profile"
	"github.com/plangate/plangate/handler/internal/stateless/screen"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	policy "github.com/plangate/plangate/policy/stateless"
)

const (
	// decision is the rule that a policy directory defines.
	decision    = "data.terraform.analysis.allow"
	maxFindings = 20
)

// Guard is safe for concurrent use.
type Guard struct {
	profile profile.Profile
	custom  *evaluator.Decision
}

// New returns a guard that follows the policy in dir, or the built-in guardrails if dir is empty.
func New(ctx context.Context, p profile.Profile, dir string) (*Guard, error) {
	if dir == "" {
		return &Guard{profile: p}, nil
	}
	bundle, err := evaluator.LoadDir(dir)
	if err != nil {
		return nil, err
	}
	custom, err := evaluator.CompileDecision(ctx, bundle, decision)
	if err != nil {
		return nil, err
	}
	return &Guard{profile: p, custom: custom}, nil
}

// Judge returns a problem unless the plan of config is accepted. Either way it returns the secrets that it found.
func (g *Guard) Judge(ctx context.Context, p *plan.Plan, config screen.Config) (*plan.Scrubber, error) {
	v, err := g.judge(ctx, p.Document(), config)
	_, secrets, unredacted := p.RedactedWithin(ctx, plan.Redaction{})
	switch refused := cmp.Or(unredacted, memory.Err(ctx)); {
	case refused != nil:
		return cmp.Or(secrets, plan.NewScrubber()), cmp.Or(context.Cause(ctx), refused)
	case err != nil || v.accepted:
		return secrets, err
	}
	return secrets, v.refusal(secrets)
}

type verdict struct {
	accepted bool
	custom   bool
	// failure is why the custom policy gave no answer. It can quote the plan.
	failure  error
	findings []rules.Finding
}

func (g *Guard) judge(ctx context.Context, document map[string]any, config screen.Config) (verdict, error) {
	v := verdict{custom: g.custom != nil}
	if v.custom {
		v.accepted, v.failure = g.custom.Allows(ctx, document)
		if v.accepted || v.failure != nil {
			return v, nil
		}
	}
	guardrails, err := g.guardrails(config)
	if err != nil {
		return verdict{}, err
	}
	// A custom policy answers only yes or no. Most are copies of these rules, whose findings then explain the no.
	v.findings = evaluator.Run(ctx, document, evaluator.Subject{}, guardrails).Findings
	v.accepted = !v.custom && len(v.findings) == 0
	return v, nil
}

func (v verdict) refusal(secrets *plan.Scrubber) error {
	if v.failure != nil {
		return problem.New(problem.Invalid, "policy_failed", "The plan is refused because %s could not be evaluated: %s",
			decision, secrets.Scrub(v.failure.Error()))
	}
	lines := []string{"The guardrails refused the plan."}
	if v.custom {
		lines = []string{"This service's own policy refused the plan: " + decision + " is not true."}
		if len(v.findings) > 0 {
			lines = append(lines, "The built-in guardrails, which did not decide, find this:")
		}
	}
	for _, finding := range v.findings[:min(len(v.findings), maxFindings)] {
		lines = append(lines, describe(finding, secrets))
	}
	if more := len(v.findings) - maxFindings; more > 0 {
		lines = append(lines, fmt.Sprintf("There are %d more.", more))
	}
	return problem.New(problem.Invalid, "plan_refused", "%s", strings.Join(lines, "\n"))
}

// describe scrubs only what can hold a value. Scrubbing the rest would give away a password such as "password".
func describe(finding rules.Finding, secrets *plan.Scrubber) string {
	if finding.Failed || finding.Address == "" {
		return finding.Guardrail + ": " + secrets.Scrub(finding.Message)
	}
	block, key, indexed := strings.Cut(finding.Address, "[")
	if indexed {
		block += "[" + secrets.Scrub(key)
	}
	return finding.Guardrail + ": " + block + ": " + finding.Message
}

func (g *Guard) guardrails(config screen.Config) ([]evaluator.Guardrail, error) {
	programs, err := builtIn()
	if err != nil {
		return nil, err
	}
	parameters, err := json.Marshal(map[string]any{
		"provider": g.profile.Provider, "type_prefix": g.profile.TypePrefix, "literals": config.Literals,
	})
	if err != nil {
		return nil, err
	}
	var guardrails []evaluator.Guardrail
	for name, program := range programs {
		guardrails = append(guardrails,
			evaluator.Guardrail{Name: name, Level: rules.Block, Parameters: parameters, Program: program})
	}
	return guardrails, nil
}

// builtIn compiles on first use, which keeps that out of start-up.
var builtIn = sync.OnceValues(func() (map[string]*evaluator.Program, error) {
	dirs, err := fs.ReadDir(policy.Files, ".")
	if err != nil {
		return nil, err
	}
	programs := map[string]*evaluator.Program{}
	for _, dir := range dirs {
		text, err := fs.ReadFile(policy.Files, dir.Name()+"/policy.rego")
		if err != nil {
			return nil, err
		}
		programs[dir.Name()], err = evaluator.Compile(context.Background(), evaluator.Bundle{"policy.rego": string(text)})
		if err != nil {
			return nil, err
		}
	}
	return programs, nil
})
