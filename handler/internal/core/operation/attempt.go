package operation

import (
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// This file puts an operation's questions to the gate.

// AttemptToStart asks whether a waiting operation may be queued now.
func (r *Record) AttemptToStart() gate.Attempt {
	if r.AppliesEarlierPlan() {
		return r.AttemptToApply()
	}
	kinds := map[protocol.Kind]gate.Kind{
		protocol.Plan: gate.Plan, protocol.Apply: gate.Plan, protocol.Validate: gate.Validate, Drift: gate.CheckDrift,
		protocol.Unlock: gate.Unlock,
	}
	return gate.Attempt{
		Kind: kinds[r.Kind], Operation: r.Number, Binding: true, NeedsLock: r.NeedsLock(), WritesState: r.Fresh,
		Destroy: r.Destroy, Preview: r.Preview, BreakGlass: r.BreakGlass != nil,
		Environment: r.Environment, Revision: r.Revision, RequestedAt: r.CreatedAt,
		PullRequest: r.Origin.PullRequest != 0, Released: r.ReleasedBy.ID != "", FleetUpgrade: r.Origin.Upgrade != "",
		Expiry: r.Origin.Expiry,
	}
}

// AttemptToApply asks whether an apply may carry out the plan that it wants now.
func (r *Record) AttemptToApply() gate.Attempt {
	return gate.Attempt{
		Kind: gate.Apply, Operation: r.Number, Binding: true, NeedsLock: true, WritesState: true, Destroy: r.Destroy,
		Plan: r.Applies, Fingerprint: r.WantedFingerprint, BreakGlass: r.BreakGlass != nil,
		FleetUpgrade: r.Origin.Upgrade != "",
	}
}

// ApplyOfPlan asks what would happen if someone requested an apply of the operation's plan.
func (r *Record) ApplyOfPlan() gate.Attempt {
	return gate.Attempt{
		Kind: gate.Apply, NeedsLock: true, WritesState: true, Destroy: r.Destroy,
		Plan: r.Number, Fingerprint: r.Plan.Fingerprint, FleetUpgrade: r.Origin.Upgrade != "",
	}
}

// KeepsWaiting reports whether a fresh apply should keep its runner and its plan while the holds last. A rejection
// could be withdrawn, but that is no reason to keep a CI machine and the deployment's lock.
func (r *Record) KeepsWaiting(holds gate.Holds, now time.Time) bool {
	if !r.Fresh || r.Plan.CountsAsApplied || !now.Before(r.HeldUntil) {
		return false
	}
	endsTooLate := func(h gate.Hold) bool { return h.Until.After(r.HeldUntil) }
	return len(holds) > 0 && holds.AllTemporary() && !holds.Has(gate.CodeRejected) &&
		!slices.ContainsFunc(holds, endsTooLate)
}

// OpenReview returns the review of the plan that the operation has just made. Before is the review that was open, or
// nil.
func (r *Record) OpenReview(
	before *gate.ReviewRecord, findings []rules.Finding, lifetime time.Duration,
) *gate.ReviewRecord {
	next := &gate.ReviewRecord{
		Fingerprint: r.Plan.Fingerprint, Changes: r.Plan.ChangesDigest, First: r.Number, Latest: r.Number,
		Revision: r.Revision, Verdict: r.Plan.Verdict, MadeAt: r.Plan.MadeAt,
		Findings:   gate.DigestOfIDs(gate.FindingsToAcknowledge(findings)),
		Initiators: r.Initiators, Indirect: r.Indirect, Empty: r.Plan.CountsAsApplied, Drift: r.Origin.Drift,
		Expiry: r.Origin.Expiry, OnlyDestructive: gate.AreOnlyDestructive(findings),
	}
	if before == nil {
		return next
	}
	samePlan := before.Fingerprint == next.Fingerprint && !before.Expired(lifetime, next.MadeAt)
	if samePlan {
		next.First, next.Votes, next.Lifts, next.Scheduled = before.First, before.Votes, before.Lifts, before.Scheduled
	}
	// Planning the same again makes nobody an author, unless they ask for more than the code does.
	if samePlan && !r.GoesBeyondCode() {
		next.Initiators = before.Initiators
	} else if samePlan || r.AppliesEarlierPlan() {
		next.Initiators = gate.MergeAuthorships(before.Initiators, r.Initiators)
	}
	return next
}
