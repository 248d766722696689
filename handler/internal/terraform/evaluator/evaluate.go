package evaluator

import (
	"context"
	"sync"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// Evaluate evaluates the guardrails on a plan's real values, but takes the findings' messages from the redacted plan,
// so that the outcome holds no secret. It calls redacted at most once, and only if it needs the result.
//
// Judge cannot fail. A guardrail that has an error, or passes a limit, yields one blocking finding that is marked
// Failed.
func Evaluate(
	ctx context.Context, p *plan.Plan, redacted func() *plan.Plan, subject Subject, guardrails []Guardrail,
) Outcome {
	subject.dynamicBlocks = p.DynamicBlocks()
	e := &planEvaluation{plan: p, redacted: sync.OnceValue(redacted), realInputs: newInputs(p.Document(), subject)}
	e.realInputs.hasSecrets = e.hasSecrets
	e.redactedInputs = sync.OnceValue(func() *inputs {
		return e.realInputs.withDocument(e.redacted().WithVisiblePriorState(p).Document())
	})
	e.redactedAddresses = sync.OnceValue(e.mapAddresses)
	return runEach(guardrails, func(g Guardrail) (Outcome, error) { return e.evaluate(ctx, g) })
}

// planEvaluation is the state that the guardrails share while they evaluate one plan.
type planEvaluation struct {
	plan     *plan.Plan
	redacted func() *plan.Plan
	// realInputs decide which findings there are. redactedInputs are used to make messages that are safe to show.
	realInputs     *inputs
	redactedInputs func() *inputs
	// redactedAddresses maps each resource's real address to its address in the redacted plan. The two differ if an
	// instance key is secret.
	redactedAddresses func() map[string]string
}

func (e *planEvaluation) evaluate(ctx context.Context, g Guardrail) (Outcome, error) {
	outcome, err := g.run(ctx, e.realInputs, g.Program.checks)
	if err != nil {
		return Outcome{}, err
	}
	undecided, err := e.undecided(ctx, g, outcome.Findings)
	if err != nil {
		return Outcome{}, err
	}
	if len(outcome.Findings) > 0 && e.hasSecrets(&g.Program.usage) {
		outcome.Findings, err = e.redactFindings(ctx, g, outcome.Findings)
		if err != nil {
			return Outcome{}, err
		}
	}
	outcome.Findings = append(outcome.Findings, undecided...)
	return outcome, nil
}

// hasSecrets reports whether redaction changes any part of the plan that a bundle reads.
func (e *planEvaluation) hasSecrets(u *usage) bool {
	for root := range e.plan.Document() {
		if u.needs(root) && !e.plan.SharesMember(e.redacted(), root) {
			return true
		}
	}
	return false
}

func (e *planEvaluation) mapAddresses() map[string]string {
	changes, _ := e.plan.Document()["resource_changes"].([]any)
	shown := make(map[string]string, len(changes))
	for entry := range changes {
		shown[e.plan.Address(entry)] = e.redacted().Address(entry)
	}
	return shown
}

// NeedsRealValues reports whether the plan is redacted in a part that the program reads. The program's findings on that
// plan may then differ from its findings on the real plan.
func (p *Program) NeedsRealValues(evaluated *plan.Plan) bool {
	if !evaluated.IsRedacted() {
		return false
	}
	for root, value := range evaluated.Document() {
		if p.usage.needs(root) && plan.IsRedacted(value) {
			return true
		}
	}
	return p.usage.needs(priorState)
}
