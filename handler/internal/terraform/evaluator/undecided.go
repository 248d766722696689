package evaluator

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// undecided returns a finding for each value that a check needs and cannot have. That is a value which the code sets
// and which is known only after apply, or data that the bundle does not define. If the check blocks the resource
// anyway, the unknown value does not matter and there is no such finding.
func (e *planEvaluation) undecided(ctx context.Context, g Guardrail, decided []rules.Finding) ([]rules.Finding, error) {
	if g.Program.builtin {
		return nil, nil
	}
	unknowns := e.plan.UnknownPlaces(g.mentionsAttribute())
	if len(unknowns)+len(g.Program.disablingReads) == 0 {
		return g.unknownOutputs(e.plan), nil
	}
	lookups, err := g.probeLookups(ctx, e.realInputs, e.plan, unknowns)
	if err != nil {
		return nil, err
	}
	blocks := map[[2]string]bool{}
	for _, f := range decided {
		if f.Level == rules.Block {
			blocks[[2]string{f.Rule, f.Address}] = true
		}
	}
	lookups = slices.DeleteFunc(lookups, func(l lookup) bool {
		blockedAnyway := l.place != nil && blocks[[2]string{l.check.name, e.plan.Address(l.place.Entry)}]
		return l.check.advisory || l.handled || blockedAnyway
	})
	findings := g.findingsOf(lookups, e.redacted, "is known only after apply")
	return append(findings, g.unknownOutputs(e.plan)...), nil
}

// unknownOutputs returns a finding for each unknown output whose value the bundle reads by name.
func (g Guardrail) unknownOutputs(p *plan.Plan) (findings []rules.Finding) {
	literals := g.Program.usage.literals
	readsChanges := literals["output_changes"] != nil && literals["after"] != nil && literals["after_unknown"] == nil
	readsPlannedValues := literals["planned_values"] != nil && literals["outputs"] != nil && literals["value"] != nil
	onlyAdvises := !slices.ContainsFunc(g.Program.checks, func(c check) bool { return !c.advisory })
	if onlyAdvises || !readsChanges && !readsPlannedValues {
		return nil
	}
	for _, name := range p.UnknownOutputs() {
		if at := literals[name]; at != nil {
			findings = append(findings, g.undecidedFinding("", "output."+name,
				fmt.Sprintf("%s reads the output %s, which is known only after apply", fileAndLine(at), name)))
		}
	}
	return findings
}

// UndecidedByRedaction returns an undecided finding for each redacted value that the guardrail reads in a stored plan.
// If there are any, the guardrail's findings on the real plan might have been different.
func (g Guardrail) UndecidedByRedaction(ctx context.Context, redacted *plan.Plan, subject Subject) []rules.Finding {
	if !g.Program.NeedsRealValues(redacted) {
		return nil
	}
	var findings []rules.Finding
	if at, isRead := g.Program.usage.roots[priorState]; isRead {
		findings = append(findings, g.undecidedFinding("", "", fileAndLine(at)+" reads prior_state, which is not stored"))
	}
	if g.Program.usage.walks {
		findings = append(findings, g.undecidedFinding("", "", "the policy walks through values, and some are redacted"))
	}
	literals := g.Program.usage.literals
	for _, part := range redacted.OtherRedactedParts(func(key string) bool { return literals[key] != nil }) {
		findings = append(findings,
			g.undecidedFinding("", "", fileAndLine(literals[part])+" reads "+part+", where a value that it names is redacted"))
	}
	subject.dynamicBlocks = redacted.DynamicBlocks()
	places := redacted.RedactedPlaces(g.mentionsAttribute())
	lookups, err := g.probeLookups(ctx, newInputs(redacted.Document(), subject), redacted, places)
	if err != nil {
		return append(findings, rules.Failure(g.Name, err))
	}
	lookups = slices.DeleteFunc(lookups, func(l lookup) bool { return l.place == nil })
	return append(findings, g.findingsOf(lookups, func() *plan.Plan { return redacted }, "is redacted")...)
}

// findingsOf returns one finding for each value that was looked up, however many checks read it.
func (g Guardrail) findingsOf(lookups []lookup, redacted func() *plan.Plan, why string) []rules.Finding {
	var findings []rules.Finding
	seen := map[[2]string]bool{}
	for _, l := range lookups {
		address := ""
		what := l.data + ", which no file of the bundle defines. Names are case-sensitive; " +
			"correct this one, or define it, if only as empty"
		if l.place != nil {
			address = redacted().Address(l.place.Entry)
			what = redacted().Path(*l.place) + ", which " + why
		}
		if key := [2]string{address, what}; !seen[key] {
			seen[key] = true
			findings = append(findings, g.undecidedFinding(l.check.name, address, l.location+" reads "+what))
		}
	}
	return findings
}

func (g Guardrail) undecidedFinding(rule, address, why string) rules.Finding {
	return rules.Finding{
		Guardrail: g.Name, Rule: rule, Level: rules.Review.AtMost(g.Level), Address: address, Undecided: true,
		Message: fmt.Sprintf("Cannot tell: %s.", why),
	}.WithID()
}

// mentionsAttribute returns a function that reports whether an attribute's name appears in the guardrail's rules, data
// or parameters. Only then can a rule read the attribute by name. This quick test spares most plans a probe.
func (g Guardrail) mentionsAttribute() func(attribute string) bool {
	known := map[string]bool{}
	return func(attribute string) bool {
		if _, asked := known[attribute]; !asked {
			known[attribute] = strings.Contains(g.Program.allText(), attribute) ||
				bytes.Contains(g.Parameters, []byte(attribute))
		}
		return known[attribute]
	}
}
