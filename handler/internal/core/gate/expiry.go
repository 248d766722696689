package gate

import (
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// destructiveChange is the built-in guardrail that asks for a review of whatever is deleted. No other guardrail can
// have its name.
const destructiveChange = "destructive-change"

// AreOnlyDestructive reports whether every finding that must be acknowledged says just that something is destroyed.
func AreOnlyDestructive(findings []rules.Finding) bool {
	others := slices.DeleteFunc(slices.Clone(findings), func(f rules.Finding) bool {
		return f.Guardrail == destructiveChange && !f.Undecided
	})
	return len(FindingsToAcknowledge(others)) == 0
}

// expiryAcknowledges reports whether the plan under review is that of an unattended expiry, which needs nobody to
// acknowledge its findings.
func (f Facts) expiryAcknowledges() bool {
	settings, d := f.Settings(), f.Deployment
	return f.Review.Expiry && f.Review.OnlyDestructive && settings.UnattendedExpiry &&
		d.HasExpired(f.Now) && d.HasHadNotice(settings.Notice(), f.Now)
}

// endDateMoved holds what an expiry has started, once the deployment's end date has been put off.
func endDateMoved() Holds {
	return Holds{{Code: CodeSuperseded, Message: "the deployment's end date has been moved, so it is not destroyed"}}
}
