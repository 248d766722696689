package evaluator

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/rules"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// undecided returns a finding for each value that a check needs and cannot have: one that the code sets and that is
// known only after apply, or data that the bundle lacks. Where a check blocks a resource anyway, there is none.
func (j *judging) undecided(ctx context.Context, g Guardrail, decided []rules.Finding) ([]rules.Finding, error) {
	if g.Program.builtin {
		return nil, nil
	}
	unknowns := j.plan.Unknowns(g.names())
	if len(unknowns)+len(g.Program.silencing) == 0 {
		return g.unknownOutputs(j.plan), nil
	}
	lookups, err := g.lookUps(ctx, j.in, j.plan, unknowns)
	blocks := map[[2]string]bool{}
	for _, f := range decided {
		if f.Level == rules.Block {
			blocks[[2]string{f.Rule, f.Address}] = true
		}
	}
	lookups = slices.DeleteFunc(lookups, func(l lookup) bool {
		return l.check.advisory || l.handled ||
			l.place != nil && blocks[[2]string{l.check.name, j.plan.Address(l.place.Entry)}]
	})
	return append(g.findingsOf(lookups, j.redacted, "is known only after apply"), g.unknownOutputs(j.plan)...), err
}

// unknownOutputs returns a finding for each unknown output whose value the bundle reads by name.
func (g Guardrail) unknownOutputs(p *plan.Plan) (findings []rules.Finding) {
	words := g.Program.usage.words
	readsValues := words["output_changes"] != nil && words["after"] != nil && words["after_unknown"] == nil ||
		words["planned_values"] != nil && words["outputs"] != nil && words["value"] != nil
	if !readsValues || !slices.ContainsFunc(g.Program.checks, func(c check) bool { return !c.advisory }) {
		return nil
	}
	for _, name := range p.UnknownOutputs() {
		if at := words[name]; at != nil {
			findings = append(findings, g.undecidedFinding("", "output."+name,
				fmt.Sprintf("%s reads the output %s, which is known only after apply", place(at), name)))
		}
	}
	return findings
}

// CannotTell returns an undecided finding for each value that a guardrail looks up in a redacted plan, and that only
// the real plan had. Its verdict on the real plan may then have been another.
func (g Guardrail) CannotTell(ctx context.Context, redacted *plan.Plan, subject Subject) []rules.Finding {
	if !g.Program.NeedsRealValues(redacted) {
		return nil
	}
	var findings []rules.Finding
	if at, isRead := g.Program.usage.roots[priorState]; isRead {
		findings = append(findings, g.undecidedFinding("", "", place(at)+" reads prior_state, which is not stored"))
	}
	if g.Program.usage.walks {
		findings = append(findings, g.undecidedFinding("", "", "the policy walks through values, and some are redacted"))
	}
	words := g.Program.usage.words
	for _, part := range redacted.HidesBesideNewValues(func(key string) bool { return words[key] != nil }) {
		findings = append(findings,
			g.undecidedFinding("", "", place(words[part])+" reads "+part+", where a value that it names is redacted"))
	}
	subject.dynamicBlocks = redacted.DynamicBlocks()
	lookups, err := g.lookUps(ctx, newInputs(redacted.Document(), subject), redacted, redacted.Markers(g.names()))
	if err != nil {
		return append(findings, rules.Failure(g.Name, err))
	}
	lookups = slices.DeleteFunc(lookups, func(l lookup) bool { return l.place == nil })
	return append(findings, g.findingsOf(lookups, func() *plan.Plan { return redacted }, "is redacted")...)
}

// findingsOf returns one finding for each value, however many checks look it up.
func (g Guardrail) findingsOf(lookups []lookup, redacted func() *plan.Plan, why string) []rules.Finding {
	var findings []rules.Finding
	seen := map[[2]string]bool{}
	for _, l := range lookups {
		address, what := "", l.data+", which no file of the bundle defines. Names are case-sensitive; "+
			"correct this one, or define it, if only as empty"
		if l.place != nil {
			address, what = redacted().Address(l.place.Entry), redacted().Path(*l.place)+", which "+why
		}
		if key := [2]string{address, what}; !seen[key] {
			seen[key] = true
			findings = append(findings, g.undecidedFinding(l.check.name, address, l.at+" reads "+what))
		}
	}
	return findings
}

func (g Guardrail) undecidedFinding(rule, address, why string) rules.Finding {
	return rules.Finding{
		Guardrail: g.Name, Rule: rule, Level: rules.Review.AtMost(g.Level), Address: address, Undecided: true,
		Message: fmt.Sprintf("Cannot tell: %s.", why),
	}.Identified()
}

// names returns a function that reports whether the bundle, its data or the parameters hold an attribute's name. Only
// then can a rule look it up by name, so most plans need no probe.
func (g Guardrail) names() func(attribute string) bool {
	known := map[string]bool{}
	return func(attribute string) bool {
		if _, asked := known[attribute]; !asked {
			known[attribute] = strings.Contains(g.Program.vocabulary(), attribute) ||
				bytes.Contains(g.Parameters, []byte(attribute))
		}
		return known[attribute]
	}
}
