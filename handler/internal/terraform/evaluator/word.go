package evaluator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/rules"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// A policy can print a secret in a form that no scrubber knows, so no text that it made from the real plan is shown.
// A finding gets the message that the redacted plan leads to as well, or none.

// word returns findings of the real plan without anything that could be a secret.
func (j *judging) word(ctx context.Context, g Guardrail, findings []rules.Finding) ([]rules.Finding, error) {
	// Most bundles name nothing secret, and most messages are fixed words around an address. Those need no second run.
	namesSecret := j.namesSecret(&g.Program.usage)
	worded, rest := j.reword(findings, func(f rules.Finding) (rules.Finding, bool) {
		return f, !namesSecret && j.shownAddresses()[f.Address] == f.Address && g.Program.check(f.Rule).isFixed(f)
	})
	// A message seldom depends on other resources than its own, so those are tried first.
	for _, input := range []func([]rules.Finding) *inputs{j.wordingOf, func([]rules.Finding) *inputs { return j.wording() }} {
		if len(rest) > 0 {
			// A rule may well fail on a marker, where it expects a list or a number. It then has no message to offer.
			again, _ := g.run(ctx, input(rest), g.Program.checksOf(rest))
			var echoed []rules.Finding
			echoed, rest = j.reword(rest, j.echoes(again.Findings))
			worded = append(worded, echoed...)
		}
	}
	if len(rest) > 0 {
		definition, err := j.definitions(ctx, g, g.Program.checksOf(rest))
		if err != nil {
			return nil, err
		}
		withheld, _ := j.reword(rest, func(f rules.Finding) (rules.Finding, bool) {
			return rules.Finding{DependsOnSecret: true, Message: fmt.Sprintf(
				"%s (%s) objects. Its message depends on a secret, so it is not shown.", f.Rule, definition(f))}, true
		})
		worded = append(worded, withheld...)
	}
	// Findings that differed only in a secret become one, or their number would tell of it.
	unaltered := map[string]bool{}
	for _, f := range findings {
		unaltered[f.ID] = true
	}
	slices.SortFunc(worded, rules.CompareFindings)
	return slices.CompactFunc(worded, func(a, b rules.Finding) bool { return a == b && !unaltered[a.ID] }), nil
}

// wordingOf is the input for wording, with only the changes that some findings are about. Which those are is no secret.
func (j *judging) wordingOf(findings []rules.Finding) *inputs {
	wanted := map[string]bool{}
	for _, f := range findings {
		wanted[j.shownAddresses()[f.Address]] = true
	}
	document := maps.Clone(j.wording().document)
	var changes []any
	all, _ := document["resource_changes"].([]any)
	for entry, change := range all {
		if wanted[j.redacted().Address(entry)] {
			changes = append(changes, change)
		}
	}
	document["resource_changes"] = changes
	return j.in.of(document)
}

// namesSecret reports whether a bundle is likely to come upon a redacted value.
func (j *judging) namesSecret(u *usage) bool {
	for root := range j.plan.Document() {
		if u.needs(root) && j.plan.RedactsUnder(j.redacted(), root, func(key string) bool { return u.words[key] != nil }) {
			return true
		}
	}
	return u.walks
}

// reword gives each finding the message that words has for it, and returns the others as they are. An address that is
// no resource's stays only if words returns it too.
func (j *judging) reword(findings []rules.Finding, words func(rules.Finding) (rules.Finding, bool)) (worded, rest []rules.Finding) {
	for _, f := range findings {
		shown, found := words(f)
		if !found {
			rest = append(rest, f)
			continue
		}
		if address, inPlan := j.shownAddresses()[f.Address]; inPlan || shown.Address != f.Address {
			f.Address = address
		}
		f.Message, f.DependsOnSecret = shown.Message, shown.DependsOnSecret
		worded = append(worded, f.Identified())
	}
	return worded, rest
}

// maxMarkedMessages bounds how many messages with markers one finding is compared with.
const maxMarkedMessages = 100

// echoes returns a function that finds, among the findings of the redacted plan, the one that says what a real one
// says. A marker in it stands for any text.
func (j *judging) echoes(redacted []rules.Finding) func(rules.Finding) (rules.Finding, bool) {
	type key struct{ rule, text string }
	byMessage, byAddress := map[key]rules.Finding{}, map[key][]rules.Finding{}
	for _, f := range redacted {
		byMessage[key{f.Rule, f.Message}] = f
		if at := (key{f.Rule, f.Address}); plan.IsRedacted(f.Message) && len(byAddress[at]) < maxMarkedMessages {
			byAddress[at] = append(byAddress[at], f)
		}
	}
	return func(f rules.Finding) (rules.Finding, bool) {
		if echo, found := byMessage[key{f.Rule, f.Message}]; found {
			return echo, true
		}
		for _, echo := range byAddress[key{f.Rule, j.shownAddresses()[f.Address]}] {
			if plan.MatchAddress(strings.ReplaceAll(echo.Message, plan.Marker, "*"), f.Message) {
				return echo, true
			}
		}
		return rules.Finding{}, false
	}
}

// definitions returns a function that gives the file and line of the definition behind a finding of some checks.
func (j *judging) definitions(ctx context.Context, g Guardrail, checks []check) (func(rules.Finding) string, error) {
	type key struct{ rule, message string }
	checks = slices.DeleteFunc(checks, func(c check) bool { return len(g.Program.compiler.GetRules(c.ref)) == 1 })
	places, err := ask(ctx, g.Program, j.in, g, func(ctx context.Context, s *session) (map[key]string, error) {
		found, owners := map[key]string{}, map[*ast.Rule]check{}
		for _, c := range checks {
			for _, rule := range s.compiler.GetRules(c.ref) {
				owners[rule] = c
			}
		}
		s.tracer = func(event topdown.Event) {
			rule, _ := event.Node.(*ast.Rule)
			if c, isCheck := owners[rule]; isCheck && event.Op == topdown.ExitOp {
				for _, r := range c.resultsOf(rule, event.Plug) {
					found[key{c.name, plan.WithoutDigests(r.message)}] = place(rule.Location)
				}
			}
		}
		for _, c := range checks {
			if _, err := s.value(ctx, c.ref); err != nil {
				return nil, err
			}
		}
		return found, nil
	})
	return func(f rules.Finding) string {
		if at, found := places[key{f.Rule, f.Message}]; found {
			return at
		}
		return g.Program.check(f.Rule).at
	}, err
}

// resultsOf returns what one definition of the check adds, given the values of its variables.
func (c check) resultsOf(rule *ast.Rule, plug func(*ast.Term) *ast.Term) []result {
	var results []result
	if rule.Head.Key != nil {
		results = append(results, c.result(plug(rule.Head.Key).Value))
	}
	if rule.Head.Value != nil {
		results = append(results, c.results(plug(rule.Head.Value).Value)...)
	}
	return results
}
