// Package report says, for people and for programs, what a plan does and what the guardrails found.
package report

import (
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Verdict is the overall result of the guardrails, which decides whether a plan may go on.
type Verdict string

// The verdicts.
const (
	Accepted Verdict = "accepted"
	// Review means that an approver must acknowledge some findings.
	Review  Verdict = "review"
	Blocked Verdict = "blocked"
)

// Report says what one plan does and what the guardrails found. None of its lists is nil.
type Report struct {
	Verdict      Verdict         `json:"verdict" enum:"accepted,review,blocked"`
	Summary      plan.Summary    `json:"summary"`
	Findings     []rules.Finding `json:"findings" doc:"The heaviest first. A waived one stays, with its waiver."`
	Fingerprint  string          `json:"fingerprint"`
	Dangers      []Note          `json:"dangers" doc:"What is destroyed, abandoned or run, in plain words."`
	Drift        []Note          `json:"drift" doc:"What was changed outside Terraform."`
	Changes      []Note          `json:"changes" doc:"The other changes, except plain creations."`
	FailedChecks []Note          `json:"failed_checks,omitzero" doc:"The assertions of the code that do not hold. They stop nothing."`
	ReadsAtApply []Note          `json:"reads_at_apply,omitzero" doc:"The data sources that are read only during the apply."`
	Provisioners []Note          `json:"provisioners,omitzero" doc:"The provisioners that the apply runs."`
	Guardrails   []Evaluated     `json:"guardrails" doc:"The guardrails that judged the plan."`
	Warnings     []string        `json:"warnings" doc:"What looks wrong in the guardrails themselves."`
}

// Waive sets the Waiver of each finding that one of the waivers covers, and clears it on the others.
func Waive(findings []rules.Finding, waivers []rules.Waiver) {
	for i, finding := range findings {
		findings[i].Waiver = waiverOf(finding, waivers)
	}
}

// VerdictOf returns the verdict that findings lead to. Waived ones do not count.
func VerdictOf(findings []rules.Finding) Verdict {
	verdict := Accepted
	for _, finding := range findings {
		switch {
		case finding.Waiver != nil, finding.Level == rules.Advise:
		case finding.Level == rules.Review:
			verdict = Review
		default:
			return Blocked
		}
	}
	return verdict
}

// Unwaived returns the findings of a level that are not waived.
func (r Report) Unwaived(level rules.Level) []rules.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f rules.Finding) bool {
		return f.Level != level || f.Waiver != nil
	})
}

func waiverOf(finding rules.Finding, waivers []rules.Waiver) *rules.Waiver {
	if finding.Failed {
		return nil
	}
	for _, waiver := range waivers {
		coversRule := waiver.Guardrail == finding.Guardrail && (waiver.Rule == "" || waiver.Rule == finding.Rule)
		if coversRule && plan.MatchAddress(waiver.Address, finding.Address) {
			return &waiver
		}
	}
	return nil
}
