package evaluator

import (
	"context"
	"sync"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// Judge judges a plan by its real values, and words the findings by its redacted ones, so that the outcome holds no
// secret. It calls redacted once at most, and only when it has something to word.
//
// It cannot fail: a guardrail that errors or passes a limit yields one blocking finding marked Failed.
func Judge(
	ctx context.Context, p *plan.Plan, redacted func() *plan.Plan, subject Subject, guardrails []Guardrail,
) Outcome {
	subject.dynamicBlocks = p.DynamicBlocks()
	j := &judging{plan: p, redacted: sync.OnceValue(redacted), in: newInputs(p.Document(), subject)}
	j.in.hasSecrets = j.hasSecrets
	j.wording = sync.OnceValue(func() *inputs { return j.in.of(j.redacted().WithOutlineOf(p).Document()) })
	j.shownAddresses = sync.OnceValue(j.pairAddresses)
	return runEach(guardrails, func(g Guardrail) (Outcome, error) { return j.judge(ctx, g) })
}

// judging is what the guardrails share while they judge one plan.
type judging struct {
	plan     *plan.Plan
	redacted func() *plan.Plan
	// in is the input that decides, and wording the one from which messages may be shown.
	in      *inputs
	wording func() *inputs
	// shownAddresses holds each resource's redacted address by its real one.
	shownAddresses func() map[string]string
}

func (j *judging) judge(ctx context.Context, g Guardrail) (Outcome, error) {
	outcome, err := g.run(ctx, j.in, g.Program.checks)
	if err != nil {
		return Outcome{}, err
	}
	undecided, err := j.undecided(ctx, g, outcome.Findings)
	if err != nil {
		return Outcome{}, err
	}
	if len(outcome.Findings) > 0 && j.hasSecrets(&g.Program.usage) {
		outcome.Findings, err = j.word(ctx, g, outcome.Findings)
		if err != nil {
			return Outcome{}, err
		}
	}
	outcome.Findings = append(outcome.Findings, undecided...)
	return outcome, nil
}

// hasSecrets reports whether redaction changes any part of the plan that a bundle reads.
func (j *judging) hasSecrets(u *usage) bool {
	for root := range j.plan.Document() {
		if u.needs(root) && !j.plan.Shares(j.redacted(), root) {
			return true
		}
	}
	return false
}

func (j *judging) pairAddresses() map[string]string {
	changes, _ := j.plan.Document()["resource_changes"].([]any)
	shown := make(map[string]string, len(changes))
	for entry := range changes {
		shown[j.plan.Address(entry)] = j.redacted().Address(entry)
	}
	return shown
}

// NeedsRealValues reports whether redaction may have removed something from a plan that the program reads.
func (p *Program) NeedsRealValues(judged *plan.Plan) bool {
	if !judged.IsRedacted() {
		return false
	}
	for root, value := range judged.Document() {
		if p.usage.needs(root) && plan.IsRedacted(value) {
			return true
		}
	}
	return p.usage.needs(priorState)
}
