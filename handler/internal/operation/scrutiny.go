package operation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/plan"
	"github.com/plangate/plangate/handler/internal/problem"
	"github.com/plangate/plangate/handler/internal/rules"
)

// hidden returns a finding for each input that a deployer chose to make secret, in a Resource that the plan builds or
// changes. Guardrails see such a value only redacted.
func (m materials) hidden(changes []plan.Change) (findings []rules.Finding) {
	for _, input := range m.SecretByChoice {
		if slices.ContainsFunc(changes, func(c plan.Change) bool {
			within := input.Address == "" || strings.HasPrefix(c.Address, input.Address+".")
			return c.Action != plan.Delete && c.Action != plan.Forget && within
		}) {
			findings = append(findings, rules.Finding{
				ID: digest([]byte(input.Address + " " + input.Name))[:12], Guardrail: "hidden-input", Level: rules.Review,
				Address: input.Address,
				Message: fmt.Sprintf("The input %q is given as a secret although its module does not declare it sensitive, "+
					"so guardrails cannot see its value.", input.Name),
			})
		}
	}
	return findings
}

// obscured returns a finding for each object that gets a value which is redacted although nothing marks it as secret.
// Giving any secret input the same text does that, and so would hide a forbidden value from guardrails.
func obscured(p *plan.Plan) (findings []rules.Finding) {
	entries, _ := p.Document()["resource_changes"].([]any)
	for _, entry := range entries {
		change := part(entry, "change")
		if redactedUnmarked(part(change, "before"), part(change, "after"), part(change, "after_sensitive")) {
			address, _ := part(entry, "address").(string)
			findings = append(findings, rules.Finding{
				ID: digest([]byte("obscured " + address))[:12], Guardrail: "hidden-input", Level: rules.Review,
				Address: address,
				Message: "A new value here is not marked as sensitive but holds the text of a secret, " +
					"so guardrails cannot see it.",
			})
		}
	}
	return findings
}

// redactedUnmarked walks a new value beside the old one and its marks, which are true wherever it is sensitive.
func redactedUnmarked(before, after, marks any) bool {
	if marks == true {
		return false
	}
	switch after := after.(type) {
	case map[string]any:
		for key, value := range after {
			old := part(before, key)
			if old == nil && plan.IsRedacted(key) || redactedUnmarked(old, value, part(marks, key)) {
				return true
			}
		}
	case []any:
		for i, value := range after {
			if redactedUnmarked(element(before, i), value, element(marks, i)) {
				return true
			}
		}
	case string:
		return before != after && plan.IsRedacted(after)
	}
	return false
}

func part(value any, key string) any {
	object, _ := value.(map[string]any)
	return object[key]
}

func element(value any, i int) any {
	if list, _ := value.([]any); i < len(list) {
		return list[i]
	}
	return nil
}

// requireReplaced refuses a plan that passes over an address that it was asked to replace. The engines do
// that in silence.
func (o *record) requireReplaced(changes []plan.Change) error {
	for _, address := range o.Replace {
		if !slices.ContainsFunc(changes, func(c plan.Change) bool { return c.Address == address }) {
			return problem.New(problem.Invalid, "not_replaced",
				"There is no object at %s to replace. Give its whole address, as an earlier plan shows it.", address)
		}
	}
	return nil
}
