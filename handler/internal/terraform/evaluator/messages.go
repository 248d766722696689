package evaluator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// A policy can put a secret into a message in a form that no scrubber would recognize, for example reversed or encoded.
// So a message that was made from the real plan is shown only if the redacted plan is known to give the same message.
// Otherwise the finding gets the redacted plan's version of the message, or a text that says that the message is
// withheld.

// redactFindings returns the findings of the real plan, with messages and addresses that hold no secret.
func (e *planEvaluation) redactFindings(
	ctx context.Context, g Guardrail, findings []rules.Finding,
) ([]rules.Finding, error) {
	// Most bundles read no secret, and most messages are fixed text around an address. Those findings need no second
	// run.
	mayReadSecret := e.mayReadSecret(&g.Program.usage)
	safe, rest := e.replaceMessages(findings, func(f rules.Finding) (rules.Finding, bool) {
		if mayReadSecret || e.redactedAddresses()[f.Address] != f.Address {
			return f, false
		}
		return f, g.Program.check(f.Rule).matchesTemplate(f)
	})
	// The other findings are compared with a second run, on the redacted plan. A message seldom depends on other
	// resources than its own, so a plan with only those resources is tried before the whole plan.
	wholePlan := func([]rules.Finding) *inputs { return e.redactedInputs() }
	for _, input := range []func([]rules.Finding) *inputs{e.redactedInputsFor, wholePlan} {
		if len(rest) > 0 {
			// A rule may fail on a marker where it expects a list or a number. Its findings then find no match, and
			// their messages are withheld.
			secondRun, _ := g.run(ctx, input(rest), g.Program.checksOf(rest))
			var matched []rules.Finding
			matched, rest = e.replaceMessages(rest, e.matchRedacted(secondRun.Findings))
			safe = append(safe, matched...)
		}
	}
	if len(rest) > 0 {
		definition, err := e.locateDefinitions(ctx, g, g.Program.checksOf(rest))
		if err != nil {
			return nil, err
		}
		withheld, _ := e.replaceMessages(rest, func(f rules.Finding) (rules.Finding, bool) {
			return rules.Finding{DependsOnSecret: true, Message: fmt.Sprintf(
				"%s (%s) objects. Its message depends on a secret, so it is not shown.", f.Rule, definition(f))}, true
		})
		safe = append(safe, withheld...)
	}
	// Findings that differed only in a secret are merged, because even their number could reveal something about it.
	unaltered := map[string]bool{}
	for _, f := range findings {
		unaltered[f.ID] = true
	}
	slices.SortFunc(safe, rules.CompareFindings)
	return slices.CompactFunc(safe, func(a, b rules.Finding) bool { return a == b && !unaltered[a.ID] }), nil
}

// redactedInputsFor returns the redacted inputs with only those resource changes that the findings are about. Which
// resources have findings is not a secret.
func (e *planEvaluation) redactedInputsFor(findings []rules.Finding) *inputs {
	wanted := map[string]bool{}
	for _, f := range findings {
		wanted[e.redactedAddresses()[f.Address]] = true
	}
	document := maps.Clone(e.redactedInputs().document)
	var changes []any
	all, _ := document["resource_changes"].([]any)
	for entry, change := range all {
		if wanted[e.redacted().Address(entry)] {
			changes = append(changes, change)
		}
	}
	document["resource_changes"] = changes
	return e.realInputs.withDocument(document)
}

// mayReadSecret reports whether a bundle is likely to read a redacted value: it names the value's key, or it uses walk.
func (e *planEvaluation) mayReadSecret(u *usage) bool {
	isMentioned := func(key string) bool { return u.literals[key] != nil }
	for root := range e.plan.Document() {
		if u.needs(root) && e.plan.RedactsWantedKey(e.redacted(), root, isMentioned) {
			return true
		}
	}
	return u.walks
}

// replaceMessages asks safeVersion for each finding, and gives the finding the message of the answer. The findings for
// which there is no answer are returned unchanged, as rest.
//
// A resource's address is replaced by its redacted address. Any other address could be a secret, so it is dropped
// unless the answer has the same address.
func (e *planEvaluation) replaceMessages(
	findings []rules.Finding, safeVersion func(rules.Finding) (rules.Finding, bool),
) (safe, rest []rules.Finding) {
	for _, f := range findings {
		shown, found := safeVersion(f)
		if !found {
			rest = append(rest, f)
			continue
		}
		if address, inPlan := e.redactedAddresses()[f.Address]; inPlan || shown.Address != f.Address {
			f.Address = address
		}
		f.Message, f.DependsOnSecret = shown.Message, shown.DependsOnSecret
		safe = append(safe, f.WithID())
	}
	return safe, rest
}

// maxMarkedMessages is the most messages with markers that one finding is compared with.
const maxMarkedMessages = 100

// matchRedacted returns a function that looks up a real finding among the findings of the redacted plan. Two findings
// match if they have the same rule and message, where a marker in the message matches any text.
func (e *planEvaluation) matchRedacted(redacted []rules.Finding) func(rules.Finding) (rules.Finding, bool) {
	type key struct{ rule, text string }
	byMessage, byAddress := map[key]rules.Finding{}, map[key][]rules.Finding{}
	for _, f := range redacted {
		byMessage[key{f.Rule, f.Message}] = f
		if at := (key{f.Rule, f.Address}); plan.IsRedacted(f.Message) && len(byAddress[at]) < maxMarkedMessages {
			byAddress[at] = append(byAddress[at], f)
		}
	}
	return func(f rules.Finding) (rules.Finding, bool) {
		if match, found := byMessage[key{f.Rule, f.Message}]; found {
			return match, true
		}
		for _, match := range byAddress[key{f.Rule, e.redactedAddresses()[f.Address]}] {
			if plan.MatchAddress(strings.ReplaceAll(match.Message, plan.Marker, "*"), f.Message) {
				return match, true
			}
		}
		return rules.Finding{}, false
	}
}

// locateDefinitions returns a function that gives the file and line of the definition that made a finding. For a check
// with several definitions, that takes another run with a tracer.
func (e *planEvaluation) locateDefinitions(
	ctx context.Context, g Guardrail, checks []check,
) (func(rules.Finding) string, error) {
	type key struct{ rule, message string }
	checks = slices.DeleteFunc(checks, func(c check) bool { return len(g.Program.compiler.GetRules(c.ref)) == 1 })
	trace := func(ctx context.Context, q *querier) (map[key]string, error) {
		found := map[key]string{}
		owners := map[*ast.Rule]check{}
		for _, c := range checks {
			for _, rule := range q.compiler.GetRules(c.ref) {
				owners[rule] = c
			}
		}
		q.tracer = func(event topdown.Event) {
			rule, _ := event.Node.(*ast.Rule)
			if c, isCheck := owners[rule]; isCheck && event.Op == topdown.ExitOp {
				for _, r := range c.resultsOf(rule, event.Plug) {
					found[key{c.name, plan.WithoutDigests(r.message)}] = fileAndLine(rule.Location)
				}
			}
		}
		for _, c := range checks {
			if _, err := q.value(ctx, c.ref); err != nil {
				return nil, err
			}
		}
		return found, nil
	}
	places, err := withQuerier(ctx, g.Program, e.realInputs, g, trace)
	return func(f rules.Finding) string {
		if at, found := places[key{f.Rule, f.Message}]; found {
			return at
		}
		return g.Program.check(f.Rule).location
	}, err
}

// resultsOf returns the results that one definition of the check adds. The function plug substitutes the current values
// of its variables.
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
