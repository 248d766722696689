package report

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Evaluated records a guardrail as it judged a plan.
type Evaluated struct {
	Name       string          `json:"name"`
	Version    string          `json:"version"`
	Level      rules.Level     `json:"level" enum:"block,review,advise"`
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

// Judgement is what some guardrails say of a plan, before any waiver. A runner sends one, since only it has the plan's
// real values.
type Judgement struct {
	Guardrails []Evaluated     `json:"guardrails"`
	Findings   []rules.Finding `json:"findings"`
	Warnings   []string        `json:"warnings"`
}

// Add appends another judgement.
func (j *Judgement) Add(other Judgement) {
	j.Guardrails = append(j.Guardrails, other.Guardrails...)
	j.Findings = append(j.Findings, other.Findings...)
	j.Warnings = append(j.Warnings, other.Warnings...)
}

// Of returns the part that one guardrail made, at the level that it has now. It reports false unless the guardrail ran
// in this very version and with these parameters.
func (j Judgement) Of(current Evaluated) (Judgement, bool) {
	if !slices.ContainsFunc(j.Guardrails, current.judgesAs) {
		return Judgement{}, false
	}
	part := Judgement{Guardrails: []Evaluated{current}, Findings: j.FindingsOf(current)}
	for _, warning := range j.Warnings {
		if strings.HasPrefix(warning, current.Name+": ") {
			part.Warnings = append(part.Warnings, warning)
		}
	}
	return part, true
}

// FindingsOf returns one guardrail's findings, none heavier than its level unless it failed.
func (j Judgement) FindingsOf(g Evaluated) []rules.Finding {
	var findings []rules.Finding
	for _, f := range j.Findings {
		if f.Guardrail != g.Name {
			continue
		}
		if !f.Failed {
			f.Level = f.Level.AtMost(g.Level)
		}
		findings = append(findings, f)
	}
	return findings
}

func (e Evaluated) judgesAs(other Evaluated) bool {
	// Encoding takes out the differences in spacing and escaping that a trip to the runner makes.
	ours, _ := json.Marshal(e.Parameters)
	theirs, _ := json.Marshal(other.Parameters)
	return e.Name == other.Name && e.Version == other.Version && bytes.Equal(ours, theirs)
}
