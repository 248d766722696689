package evaluator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Guardrail is a program with the settings under which it judges plans.
type Guardrail struct {
	Name    string
	Version string
	// Level is the level of its deny and violation results. No finding outranks it, except a failure.
	Level rules.Level
	// Parameters is JSON that the policy reads at input.plangate.parameters.
	Parameters json.RawMessage
	Program    *Program
	// TimeLimit bounds one evaluation by the clock. If it is zero, processor time is bounded: see [DefaultTimeLimit].
	TimeLimit time.Duration
}

// Outcome is what guardrails say about a plan.
type Outcome struct {
	// Findings is sorted by level, guardrail, address and message, and is never nil.
	Findings []rules.Finding
	// Warnings concern the guardrails rather than the plan. Each starts with its guardrail's name.
	Warnings []string
}

// Run is [Judge] for a caller who may see the plan's secrets: the findings are worded as the rules word them, and none
// is undecided. It only reads the document.
func Run(ctx context.Context, document map[string]any, subject Subject, guardrails []Guardrail) Outcome {
	in := newInputs(document, subject)
	return runEach(guardrails, func(g Guardrail) (Outcome, error) { return g.run(ctx, in, g.Program.checks) })
}

func runEach(guardrails []Guardrail, run func(Guardrail) (Outcome, error)) Outcome {
	outcomes := make([]Outcome, len(guardrails))
	// More guardrails at once than processors would only take more memory.
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i, guardrail := range guardrails {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			var outcome Outcome
			err := guardrail.validate()
			if err == nil {
				outcome, err = run(guardrail)
			}
			if err != nil {
				outcome = Outcome{Findings: []rules.Finding{rules.Failure(guardrail.Name, err)}}
			}
			for j, warning := range outcome.Warnings {
				outcome.Warnings[j] = guardrail.Name + ": " + warning
			}
			outcomes[i] = outcome
		})
	}
	running.Wait()

	all := Outcome{Findings: []rules.Finding{}}
	for _, outcome := range outcomes {
		all.Findings = append(all.Findings, outcome.Findings...)
		all.Warnings = append(all.Warnings, outcome.Warnings...)
	}
	slices.SortFunc(all.Findings, rules.CompareFindings)
	return all
}

func (g Guardrail) validate() error {
	if g.Program == nil {
		return errors.New("it has no compiled policy")
	}
	if !g.Level.Valid() {
		return fmt.Errorf("its level %q is not block, review or advise", g.Level)
	}
	return nil
}

func (g Guardrail) run(ctx context.Context, in *inputs, checks []check) (Outcome, error) {
	shares := share(checks)
	outcomes, errs := make([]Outcome, len(shares)), make([]error, len(shares))
	var running sync.WaitGroup
	for i, checks := range shares {
		running.Go(func() {
			outcomes[i], errs[i] = ask(ctx, g.Program, in, g, func(ctx context.Context, s *session) (Outcome, error) {
				return g.runChecks(ctx, s, checks, in.addresses)
			})
		})
	}
	running.Wait()

	all := Outcome{Warnings: g.Program.Warnings()}
	var skipped []string
	for _, outcome := range outcomes {
		all.Findings = append(all.Findings, outcome.Findings...)
		skipped = append(skipped, outcome.Warnings...)
	}
	all.Warnings = append(all.Warnings, skipped[:min(1, len(skipped))]...)
	return all, cmp.Or(errs...)
}

// share divides a large library's checks among processors. Each share computes the helpers again, so they are few.
func share(checks []check) [][]check {
	const leastChecks, mostShares = 32, 4
	n := max(1, min(len(checks)/leastChecks, mostShares, runtime.GOMAXPROCS(0)))
	return slices.Collect(slices.Chunk(checks, (len(checks)+n-1)/n))
}

func (g Guardrail) runChecks(ctx context.Context, s *session, checks []check, known func() addresses) (Outcome, error) {
	var outcome Outcome
	for _, c := range checks {
		findings, err := g.runCheck(ctx, s, c, known)
		if err != nil {
			return Outcome{}, err
		}
		outcome.Findings = append(outcome.Findings, findings...)
	}
	if len(s.skipped) > 0 {
		outcome.Warnings = []string{
			s.describe(&s.skipped[0]) + ". Rego treats a failed call as undefined, so the rule may have missed something.",
		}
	}
	return outcome, nil
}

func (g Guardrail) runCheck(ctx context.Context, s *session, c check, known func() addresses) ([]rules.Finding, error) {
	value, err := s.value(ctx, c.ref)
	if err != nil || value == nil {
		return nil, err
	}
	if excepted, err := s.excepted(ctx, c); err != nil || excepted {
		return nil, err
	}
	var findings []rules.Finding
	for _, r := range c.results(value) {
		if r.address == "" {
			r.address = known().namedIn(r.message)
		}
		findings = append(findings, rules.Finding{
			Guardrail: g.Name, Rule: c.name, Level: c.weigh(r, g.Level), Address: r.address, Message: r.message,
			Undecided: r.undecided,
		}.Identified())
	}
	return findings, nil
}
