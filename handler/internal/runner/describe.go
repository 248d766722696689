package runner

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// describe renders a redacted plan for the log. The engine's own rendering is not used, because it shows any secret
// that is not marked as sensitive, and splits values up in ways that the scrubber cannot recognise.
func describe(p *plan.Plan) string {
	var text strings.Builder
	for _, change := range p.Changes() {
		fmt.Fprintf(&text, "The plan %s\n", change.Sentence)
		for _, attribute := range change.Attributes {
			fmt.Fprintf(&text, "    %s\n", describeAttribute(attribute))
		}
	}
	for _, invocation := range p.Invocations() {
		fmt.Fprintf(&text, "The plan %s\n", invocation.Sentence)
	}
	s := p.Summary()
	fmt.Fprintf(&text, "Plan: %d to create, %d to update, %d to replace, %d to delete, %d to import, %d to move, "+
		"%d to forget.\n", s.Create, s.Update, s.Replace, s.Delete, s.Import, s.Move, s.Forget)
	return plan.WithoutDigests(text.String())
}

func describeAttribute(a plan.Attribute) string {
	after, note := compactJSON(a.After), ""
	if a.Unknown {
		after = "(known after apply)"
	}
	if a.ForcesReplacement {
		note = " (forces replacement)"
	}
	switch {
	case a.Action == plan.Create:
		return "+ " + a.Path + " = " + after + note
	case a.Action == plan.Delete && !a.Unknown:
		return "- " + a.Path + " = " + compactJSON(a.Before) + note
	}
	return "~ " + a.Path + " = " + compactJSON(a.Before) + " -> " + after + note
}

func compactJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	// A value that was decoded from JSON can always be encoded again.
	_ = encoder.Encode(value)
	return strings.TrimSpace(text.String())
}
