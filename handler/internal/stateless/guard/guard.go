// Package guard evaluates a stateless plan against the built-in guardrails or an operator's own policy. The plan is
// evaluated in memory, without being redacted.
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
	// decision is the rule that an operator's policy must define.
	decision    = "data.terraform.analysis.allow"
	maxFindings = 20
)

// Guard decides whether a plan is accepted. It is safe for concurrent use.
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

// Evaluate returns a problem unless the plan of config is accepted. In both cases it also returns a scrubber for the
// secrets that it found in the plan.
func (g *Guard) Evaluate(ctx context.Context, p *plan.Plan, config screen.Config) (*plan.Scrubber, error) {
	result, err := g.decide(ctx, p.Document(), config)
	_, secrets, limitErr := p.RedactedWithin(ctx, plan.Redaction{})
	if limitErr == nil {
		limitErr = memory.Err(ctx)
	}
	if limitErr != nil {
		if ctx.Err() != nil {
			limitErr = context.Cause(ctx)
		}
		return cmp.Or(secrets, plan.NewScrubber()), limitErr
	}
	if err != nil || result.accepted {
		return secrets, err
	}
	return secrets, result.refusal(secrets)
}

type verdict struct {
	accepted bool
	custom   bool
	// failure is the error that kept the custom policy from answering. It may quote values from the plan.
	failure  error
	findings []rules.Finding
}

func (g *Guard) decide(ctx context.Context, document map[string]any, config screen.Config) (verdict, error) {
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
	// A custom policy answers only yes or no. Most custom policies are copies of the built-in rules, so the findings of
	// those rules are shown to help explain a no.
	v.findings = evaluator.EvaluateUnredacted(ctx, document, evaluator.Subject{}, guardrails).Findings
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

// describe formats a finding. It scrubs only the parts that can contain a value from the plan. Scrubbing fixed text
// would reveal a secret that is an ordinary word, such as "password", by the gap that it leaves.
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

// builtIn compiles the built-in guardrails on first use, so that start-up does not have to.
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
