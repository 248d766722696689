// Package gate decides whether an operation may start and whether a plan may be applied. It does no I/O.
//
// [Check] is the one gate. The scheduler asks it before an operation starts, the runner's callback asks it again in
// the transaction that grants an apply, and the console and the command line show its answer. Package facts reads the
// [Facts] that it judges.
package gate

import (
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// Kind is what an attempt wants to do.
type Kind int

// The kinds of attempt. The zero value is none of them, and is never allowed.
const (
	// Apply applies a plan that is under review.
	Apply Kind = iota + 1
	// Plan runs code with credentials to make a plan that nobody has seen. A fresh apply starts as one.
	Plan
	// Validate checks code, and gets no credentials.
	Validate
	// CheckDrift plans the revision that was last applied.
	CheckDrift
	// Unlock removes a lock that was left on the state.
	Unlock
)

// Attempt is what the gate is asked about: an operation that wants to start, or a plan that someone wants to apply.
type Attempt struct {
	Kind Kind
	// Operation is the number of the operation that makes the attempt, or 0 if nobody has asked for it yet.
	Operation int
	// Binding is true if the operation starts, or is granted, as soon as the gate allows it. The state container must
	// then have been inspected for this decision. Otherwise the answer is only shown, and an older inspection will do.
	Binding bool
	// NeedsLock is true unless the operation can run beside the one that holds the deployment's lock.
	NeedsLock bool
	// WritesState is true for an apply, and for the plan with which a fresh apply starts.
	WritesState bool
	Destroy     bool
	// Preview is true for the plan of a pull request, a fleet upgrade or a drift check, which is not up for review.
	Preview bool
	// FleetUpgrade is true if a fleet upgrade chose the versions, so that no edit of the deployment can change them.
	FleetUpgrade bool

	// Plan and Fingerprint name the plan of an Apply. BreakGlass skips its promotion, approvals and windows.
	Plan        int
	Fingerprint string
	BreakGlass  bool

	// The rest describes a Plan or a Validate. Environment and Revision are those that it was requested for.
	Environment string
	Revision    int
	RequestedAt time.Time
	PullRequest bool
	// Released is true if an approver has let it through the plan gate.
	Released bool
	// Expiry is true if the deployment's end date is the reason for it.
	Expiry bool
}

// Pass is the gate's permission to apply, with the grounds for it. It goes into the evidence of the grant.
type Pass struct {
	At                 time.Time        `json:"at"`
	Fingerprint        string           `json:"fingerprint"`
	Approvers          []evidence.Actor `json:"approvers"`
	Authors            []Author         `json:"authors"`
	Environment        string           `json:"environment"`
	EnvironmentEdition catalog.Edition  `json:"environment_edition"`
	TenantEdition      catalog.Edition  `json:"tenant_edition"`
	BreakGlass         bool             `json:"break_glass,omitempty"`
	// NoChanges is true if the plan passed without the usual approvals because it is empty.
	NoChanges bool `json:"no_changes,omitempty"`
	// AcknowledgedByExpiry is true if an unattended expiry has acknowledged the plan's findings.
	AcknowledgedByExpiry bool `json:"acknowledged_by_expiry,omitempty"`

	// issuedTo is the number of the operation that may apply. No other package can set it.
	issuedTo int
}

// IsFor reports whether [Check] has issued the pass to an operation.
func (p Pass) IsFor(operation int) bool { return p.issuedTo != 0 && p.issuedTo == operation }

// Check returns everything that stands against an attempt. If nothing does and the attempt is a binding apply, it
// also returns the pass that a grant needs.
func Check(f Facts, a Attempt) (Pass, Holds) {
	if holds := f.moot(a); len(holds) > 0 {
		return Pass{}, holds
	}
	var holds Holds
	switch a.Kind {
	case Apply:
		holds = f.applyHolds(a)
	case Plan:
		holds = f.planGate(a)
	case Validate, CheckDrift, Unlock:
	default:
		holds = Holds{missing("what the operation does")}
	}
	holds = slices.Concat(holds, f.useHolds(a), f.lock(a))
	holds = append(holds, f.stateProtection(a, len(holds) == 0)...)
	if len(holds) > 0 || a.Kind != Apply || !a.Binding {
		return Pass{}, holds
	}
	approvers, env := f.CountedApprovers(), f.Environment.value
	return Pass{
		At: f.Now, Fingerprint: a.Fingerprint, Approvers: approvers, Authors: append([]Author{}, f.Authors.value...),
		Environment: env.Name, EnvironmentEdition: env.Edition, TenantEdition: f.Tenant.value.Edition,
		BreakGlass: a.BreakGlass, NoChanges: f.Review.Empty && len(approvers) < env.Gates.Approvals,
		AcknowledgedByExpiry: f.Review.Findings != "" && f.expiryAcknowledges(), issuedTo: a.Operation,
	}, nil
}

// moot returns the one hold that makes all others pointless to list, if there is such a hold.
func (f Facts) moot(a Attempt) Holds {
	if f.Deployment.Deleted {
		return Holds{{Code: CodeSuperseded, Message: "the deployment has been deleted"}}
	}
	if holds := f.missingBasics(); len(holds) > 0 {
		return holds
	}
	if a.Kind == Apply {
		return f.PlanClosed(a.Plan, a.Fingerprint)
	}
	if a.Kind != Plan && a.Kind != Validate {
		return nil
	}
	// A pull request's plan outlives pushes to its base branch. It does not outlive a move to another environment,
	// because its credentials are those of the earlier one.
	edited := a.Revision != f.Deployment.Revision.Number && !a.PullRequest
	if edited || a.Environment != f.Deployment.Environment {
		return Holds{{Code: CodeSuperseded, Message: "the deployment has changed since; make a new plan"}}
	}
	if a.Expiry && !f.Deployment.HasExpired(f.Now) {
		return endDateMoved()
	}
	if !f.Now.Before(f.Deadline(a)) {
		return Holds{{Code: CodeExpired, Message: "no approver released the plan before it expired; make a new plan"}}
	}
	return nil
}

// Deadline returns when an attempt that is still waiting expires.
func (f Facts) Deadline(a Attempt) time.Time {
	if a.Kind == Apply && f.Review != nil {
		return f.Review.MadeAt.Add(f.Settings().PlanLifetime())
	}
	return a.RequestedAt.Add(f.Settings().PlanLifetime())
}

// PlanClosed says why an operation's plan can be neither approved nor applied, or returns nothing if the plan is open.
func (f Facts) PlanClosed(number int, fingerprint string) Holds {
	closed := func(code, format string, args ...any) Holds {
		return Holds{{Code: code, Message: fmt.Sprintf(format, args...)}}
	}
	switch r := f.Review; {
	case f.Deployment.Deleted:
		return closed(CodeSuperseded, "the deployment has been deleted")
	case r == nil:
		return closed(CodeClosed, "the plan of #%d has been used, has been superseded or has expired; make a new plan",
			number)
	case !r.Covers(number, fingerprint):
		return closed(CodeSuperseded, "the plan of #%d has been superseded; review #%d instead", number, r.Latest)
	case r.Revision != f.Deployment.Revision.Number:
		return closed(CodeSuperseded, "the deployment has been edited since #%d; make a new plan", number)
	case r.Expiry && !f.Deployment.HasExpired(f.Now):
		return endDateMoved()
	case r.Expired(f.Settings().PlanLifetime(), f.Now):
		return closed(CodeExpired, "the plan of #%d has expired; make a new plan", number)
	default:
		return f.missingBasics()
	}
}

func (f Facts) applyHolds(a Attempt) Holds {
	var holds Holds
	if f.Review.Verdict != report.Accepted && f.Review.Verdict != report.Review {
		holds = append(holds,
			Hold{Code: CodeBlocked, Message: "a guardrail blocks the plan; fix what it found, and plan again"})
	}
	env := f.Environment.value
	holds = slices.Concat(holds, f.freeze(theTenant, f.Tenant.value.Freeze), f.freeze(env.Name, env.Freeze))
	holds = append(holds, f.outputs(a)...)
	if a.BreakGlass {
		return holds
	}
	return slices.Concat(holds, f.promotion(), f.voteHolds(), f.window())
}

// planGate holds a plan until an approver has released it. Unmerged code needs that unless an admin has said
// otherwise, or anyone who can push a branch could run code with the deployment's credentials.
func (f Facts) planGate(a Attempt) Holds {
	settings := f.Settings()
	needsRelease := settings.PlanGate || a.PullRequest && !settings.TrustPullRequests
	if !needsRelease || a.Released {
		return nil
	}
	return Holds{{Code: CodePlanGate, Temporary: true, Message: "needs an approver to release the plan"}}
}

const theTenant = "the tenant"

func (f Facts) freeze(what string, freeze *environment.Freeze) Holds {
	if !freeze.IsActive(f.Now) {
		return nil
	}
	message := what + " is frozen"
	if !freeze.Until.IsZero() {
		message += " until " + freeze.Until.UTC().Format("2 Jan 15:04 MST")
	}
	message += ": " + freeze.Reason
	return Holds{
		{Code: CodeFrozen, Temporary: true, Until: freeze.Until, Message: message, startsWithName: what != theTenant},
	}
}

func (f Facts) window() Holds {
	settings := f.Settings()
	opens, err := settings.Opens(f.Now)
	if err != nil {
		return Holds{{Code: CodeWindowClosed, Message: "the maintenance windows cannot be read: " + err.Error()}}
	}
	if !opens.After(f.Now) {
		return nil
	}
	hold := Hold{
		Code: CodeWindowClosed, Temporary: true, Until: opens,
		Message: fmt.Sprintf("the window opens %s (%s)", opens.Format("Mon 15:04"), settings.TimeZone),
	}
	if f.Review.Expired(settings.PlanLifetime(), opens) {
		hold.Temporary = false
		hold.Message += ", after this plan expires; plan again nearer the time"
	}
	return Holds{hold}
}

func (f Facts) lock(a Attempt) Holds {
	holder := f.Deployment.Running
	if !a.NeedsLock || holder == 0 || holder == a.Operation {
		return nil
	}
	message := fmt.Sprintf("needs the deployment's lock, which #%d holds", holder)
	return Holds{{Code: CodeBusy, Temporary: true, Message: message}}
}
