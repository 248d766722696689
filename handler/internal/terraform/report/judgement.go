package report

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Evaluated records the version, level and parameters with which a guardrail evaluated a plan.
type Evaluated struct {
	Name       string          `json:"name"`
	Version    string          `json:"version"`
	Level      rules.Level     `json:"level" enum:"block,review,advise"`
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

// Judgement is the findings of some guardrails on a plan, before waivers are applied. A runner sends one to the
// service, because only the runner has the plan's unredacted values.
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

// Of returns the part of the judgement that one guardrail made, limited to the guardrail's current level. It reports
// false unless the guardrail ran with exactly its current version and parameters.
func (j Judgement) Of(current Evaluated) (Judgement, bool) {
	if !slices.ContainsFunc(j.Guardrails, current.sameRules) {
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

// FindingsOf returns one guardrail's findings, each lowered to at most the guardrail's level. The finding that a
// guardrail failed to run is never lowered.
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

func (e Evaluated) sameRules(other Evaluated) bool {
	// Encoding both removes the differences in spacing and escaping that come from being sent to the runner and back.
	ours, _ := json.Marshal(e.Parameters)
	theirs, _ := json.Marshal(other.Parameters)
	return e.Name == other.Name && e.Version == other.Version && bytes.Equal(ours, theirs)
}
