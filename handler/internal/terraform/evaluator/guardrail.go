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

// Guardrail is a compiled bundle with the settings under which it evaluates plans.
type Guardrail struct {
	Name    string
	Version string
	// Level is the level of the findings of its deny and violation rules. No finding has a higher level, except the one
	// that reports that the guardrail failed to run.
	Level rules.Level
	// Parameters is JSON that the policy reads at input.plangate.parameters.
	Parameters json.RawMessage
	Program    *Program
	// TimeLimit limits the wall-clock time of one evaluation. If it is zero, processor time is limited instead: see
	// [DefaultTimeLimit].
	TimeLimit time.Duration
}

// Outcome is what guardrails say about a plan.
type Outcome struct {
	// Findings is sorted by level, guardrail, address and message, and is never nil.
	Findings []rules.Finding
	// Warnings concern the guardrails rather than the plan. Each starts with its guardrail's name.
	Warnings []string
}

// EvaluateUnredacted is [Evaluate] for a caller who may see the plan's secrets. The findings have the rules' own
// messages, and unknown values are not looked for. Run does not modify the document.
func EvaluateUnredacted(ctx context.Context, document map[string]any, subject Subject, guardrails []Guardrail) Outcome {
	in := newInputs(document, subject)
	return runEach(guardrails, func(g Guardrail) (Outcome, error) { return g.run(ctx, in, g.Program.checks) })
}

// runEach runs the guardrails in parallel and merges their outcomes. An error becomes a blocking finding.
func runEach(guardrails []Guardrail, run func(Guardrail) (Outcome, error)) Outcome {
	outcomes := make([]Outcome, len(guardrails))
	// Running more guardrails at once than there are processors would take more memory and no less time.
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

// run evaluates some of the guardrail's checks. Of the built-in functions that failed, it warns of only the first.
func (g Guardrail) run(ctx context.Context, in *inputs, checks []check) (Outcome, error) {
	batches := splitChecks(checks)
	outcomes, errs := make([]Outcome, len(batches)), make([]error, len(batches))
	var running sync.WaitGroup
	for i, checks := range batches {
		running.Go(func() {
			outcomes[i], errs[i] = withQuerier(ctx, g.Program, in, g, func(ctx context.Context, q *querier) (Outcome, error) {
				return g.runChecks(ctx, q, checks, in.addresses)
			})
		})
	}
	running.Wait()

	all := Outcome{Warnings: g.Program.Warnings()}
	var failedCalls []string
	for _, outcome := range outcomes {
		all.Findings = append(all.Findings, outcome.Findings...)
		failedCalls = append(failedCalls, outcome.Warnings...)
	}
	all.Warnings = append(all.Warnings, failedCalls[:min(1, len(failedCalls))]...)
	return all, cmp.Or(errs...)
}

// splitChecks divides the checks of a large bundle into batches that run in parallel. Each batch computes the helper
// rules again, so there are only a few batches.
func splitChecks(checks []check) [][]check {
	const minBatchSize, maxBatches = 32, 4
	batches := max(1, min(len(checks)/minBatchSize, maxBatches, runtime.GOMAXPROCS(0)))
	return slices.Collect(slices.Chunk(checks, (len(checks)+batches-1)/batches))
}

func (g Guardrail) runChecks(ctx context.Context, q *querier, checks []check, known func() addresses) (Outcome, error) {
	var outcome Outcome
	for _, c := range checks {
		findings, err := g.runCheck(ctx, q, c, known)
		if err != nil {
			return Outcome{}, err
		}
		outcome.Findings = append(outcome.Findings, findings...)
	}
	if len(q.failedCalls) > 0 {
		outcome.Warnings = []string{
			q.describe(&q.failedCalls[0]) + ". Rego treats a failed call as undefined, so the rule may have missed something.",
		}
	}
	return outcome, nil
}

func (g Guardrail) runCheck(ctx context.Context, q *querier, c check, known func() addresses) ([]rules.Finding, error) {
	value, err := q.value(ctx, c.ref)
	if err != nil || value == nil {
		return nil, err
	}
	if excepted, err := q.excepted(ctx, c); err != nil || excepted {
		return nil, err
	}
	var findings []rules.Finding
	for _, found := range c.results(value) {
		if found.address == "" {
			found.address = known().namedIn(found.message)
		}
		findings = append(findings, rules.Finding{
			Guardrail: g.Name, Rule: c.name, Level: c.levelOf(found, g.Level), Address: found.address, Message: found.message,
			Undecided: found.undecided,
		}.WithID())
	}
	return findings, nil
}
