// Package rules holds what the rules of a guardrail say about a plan: findings, their levels, and waivers. Package
// evaluator runs the rules, so code that only reads findings does not link OPA.
package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// Level is the severity of a finding.
type Level string

// The levels, from the most severe.
const (
	// Block refuses the plan.
	Block Level = "block"
	// Review needs an approver's acknowledgement.
	Review Level = "review"
	// Advise only informs.
	Advise Level = "advise"
)

// Valid reports whether l is one of the three levels.
func (l Level) Valid() bool { return l == Block || l == Review || l == Advise }

// Outranks reports whether l is more severe than other.
func (l Level) Outranks(other Level) bool { return l.severity() > other.severity() }

// AtMost returns l, or limit if l outranks it.
func (l Level) AtMost(limit Level) Level {
	if l.Outranks(limit) {
		return limit
	}
	return l
}

func (l Level) severity() int {
	switch l {
	case Advise:
		return 1
	case Review:
		return 2
	default:
		return 3
	}
}

// Finding is one thing that a guardrail says about a plan.
type Finding struct {
	ID              string `json:"id" doc:"The same for the same finding in any plan. An approver acknowledges it."`
	Guardrail       string `json:"guardrail"`
	Rule            string `json:"rule,omitempty" doc:"The Rego package and rule, such as main.deny, or a scanner's id for its rule."`
	Level           Level  `json:"level" enum:"block,review,advise"`
	Address         string `json:"address" doc:"The resource concerned, or empty."`
	Message         string `json:"message"`
	Failed          bool   `json:"failed,omitempty" doc:"The guardrail could not be evaluated. This blocks and cannot be waived."`
	Undecided       bool   `json:"undecided,omitempty" doc:"The rule needs a value that is not known, so it may or may not be broken."`
	DependsOnSecret bool   `json:"depends_on_secret,omitempty" doc:"The rule's own message is withheld, since it may quote a secret."`
	// Waiver is set by package report, on the findings that a waiver covers.
	Waiver *Waiver `json:"waiver,omitempty" doc:"The waiver that keeps this finding out of the verdict."`
}

// Waiver keeps one guardrail's findings for some addresses out of the verdict, until it expires.
type Waiver struct {
	ID        string    `json:"id"`
	Guardrail string    `json:"guardrail"`
	Rule      string    `json:"rule,omitempty" doc:"The one rule that it covers; every rule if absent."`
	Address   string    `json:"address" doc:"The pattern of the addresses it covers."`
	Reason    string    `json:"reason"`
	ExpiresAt time.Time `json:"expires_at"`
}

// FailurePrefix starts the message of a [Failure]. The cause follows it.
const FailurePrefix = "The guardrail could not be evaluated, so the plan is blocked: "

// Failure returns the finding of a guardrail that could not be evaluated.
func Failure(guardrail string, cause error) Finding {
	return Finding{
		Guardrail: guardrail,
		Level:     Block,
		Message:   FailurePrefix + cause.Error(),
		Failed:    true,
	}.WithID()
}

// WithID returns the finding with its ID set. It first removes the digests from any redaction markers, so that
// neither the ID nor the message depends on a secret.
func (f Finding) WithID() Finding {
	f.Message = plan.WithoutDigests(f.Message)
	var text []byte
	for _, part := range []string{f.Guardrail, f.Rule, plan.WithoutDigests(f.Address), f.Message} {
		text = fmt.Appendf(text, "%d:%s", len(part), part)
	}
	sum := sha256.Sum256(text)
	f.ID = hex.EncodeToString(sum[:8])
	return f
}

// CompareFindings orders findings by level, the most severe first, and then by guardrail, address and message.
func CompareFindings(a, b Finding) int {
	return cmp.Or(
		cmp.Compare(b.Level.severity(), a.Level.severity()),
		cmp.Compare(a.Guardrail, b.Guardrail),
		cmp.Compare(a.Address, b.Address),
		cmp.Compare(a.Message, b.Message),
		cmp.Compare(a.Rule, b.Rule),
	)
}
