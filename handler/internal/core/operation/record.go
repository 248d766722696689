package operation

import (
	"cmp"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Record is an operation as it is stored. Its methods do no I/O.
type Record struct {
	Operation
	// Requester is kept so that the gate can check the roles that the requester has when the operation starts.
	Requester *access.Identity `json:"requester,omitempty"`
	// Environment is the environment that the operation's content names.
	Environment string `json:"environment"`
	// IdempotencyRow is the row that keeps the request from making a second operation, until that row is removed.
	IdempotencyRow string `json:"once,omitempty"`

	// Initiators count as authors of the plan although they edited nothing, as whoever asks for a destroy does.
	Initiators []gate.Authorship `json:"initiators,omitempty"`
	// Indirect are the authors of the connections and modules that it pins. Those of the Established modules, which an
	// earlier apply has used, are left out.
	Indirect    []gate.Authorship `json:"indirect,omitempty"`
	Established []ModulePin       `json:"established,omitempty"`
	// Lifts let indirect authors release the operation at the plan gate.
	Lifts []gate.Lift `json:"lifts,omitempty"`
	// Uses is nil in records of format 1, for which the gate's facts are worked out from the content.
	Uses            *gate.Uses       `json:"uses,omitempty"`
	StateInspection *gate.Inspection `json:"state_inspection,omitempty"`
	// WakeAt is when a waiting operation is looked at again if nothing has changed by then.
	WakeAt time.Time `json:"wake_at,omitzero"`

	Content deployment.Pin `json:"content"`
	// Draft is what the operation runs if that is not a revision: a preview's content, or an upgrade's until its grant.
	Draft   *deployment.Draft `json:"draft,omitempty"`
	Context plan.Context      `json:"context,omitzero"`
	Target  dispatch.Target   `json:"target,omitzero"`
	Backend protocol.Backend  `json:"backend,omitzero"`
	// WantedFingerprint is the fingerprint that an apply's own plan must have.
	WantedFingerprint string `json:"wanted,omitempty"`
	// Proposal is the review of a preview's plan, until it becomes the deployment's plan under review.
	Proposal *gate.ReviewRecord `json:"proposal,omitempty"`
	// OutputValues is the digest of the blob with the values of Pins.Outputs.
	OutputValues string `json:"output_values,omitempty"`
	// SameCode lists commits that the deployment SameCodeFor has applied, and whose files are the same there as those of
	// this operation's commit.
	SameCode    []string `json:"same_code,omitempty"`
	SameCodeFor string   `json:"same_code_for,omitempty"`
	// ChangedOutputs names the root outputs that its plan changes.
	ChangedOutputs []string `json:"changed_outputs,omitempty"`
	// SharedObjects says which other deployments manage the objects that its findings are about, by the finding's id.
	SharedObjects map[string][]string `json:"shared_objects,omitempty"`
	// Authors and Approvers are those of a granted apply.
	Authors   []evidence.Actor `json:"authors,omitempty"`
	Approvers []evidence.Actor `json:"approvers,omitempty"`
	// HasReaders is true if the deployment shared its outputs when this operation was applied.
	HasReaders bool `json:"has_readers,omitempty"`
	// Baseline is the apply whose outcome a drift check looks at.
	Baseline int `json:"baseline,omitempty"`

	// KeptResolutions lists, by digest and in order of preference, the resolutions that the runner starts from.
	KeptResolutions []string `json:"kept,omitempty"`
	// ReplacedResolution is the resolution that the deployment had when this upgrade was granted.
	ReplacedResolution string `json:"replaced,omitempty"`
	// Resolves is set if the operation resolves a module version.
	Resolves *VersionResolution `json:"resolves,omitempty"`
	// Archives lists the commits and packages that the runner has been given or has uploaded. It may fetch no others,
	// and its resolution may name no others.
	Archives []string `json:"archives,omitempty"`
	// Bundles lists the guardrails' files that the runner may fetch.
	Bundles []string `json:"bundles,omitempty"`

	Exchange     Exchange  `json:"session,omitzero"`
	DispatchedAt time.Time `json:"dispatched_at,omitzero"`
	HeardAt      time.Time `json:"heard_at,omitzero"`
	// SavedPlan is the SHA-256 of the one file that a grant is for.
	SavedPlan string `json:"saved_plan,omitempty"`
	// PlanBlob and ResultBlob are the digests of the callbacks that brought them, so a racing callback overwrites neither.
	PlanBlob   string `json:"plan_blob,omitempty"`
	ResultBlob string `json:"result_blob,omitempty"`
	// Classified is true if the engine's marks have decided which of the outputs are sensitive.
	Classified bool `json:"classified,omitempty"`
	// Published is the latest status for which the subscribers' tasks have been stored.
	Published Status `json:"told,omitempty"`
}

// VersionResolution names one resolution of a module version.
type VersionResolution struct {
	module.Pin
	Number int `json:"number"`
}

// NewRecord returns a deployment's next operation, which is waiting and runs the current revision.
func NewRecord(d deployment.Record, kind protocol.Kind, by evidence.Actor, now time.Time) *Record {
	return &Record{Content: d.Pin(), Environment: d.Environment, Operation: Operation{
		Deployment: d.Name, Number: d.Operations + 1, Kind: kind, Status: Waiting, RequestedBy: by,
		Revision: d.Revision.Number, CreatedAt: now,
	}}
}

// RequireOwnApply refuses a plan for which nobody can request an apply, because something else applies it.
func (r *Record) RequireOwnApply() error {
	if r.Draft == nil || !r.Preview {
		return nil
	}
	return problem.New(problem.Conflict, "preview",
		"%s previews a pull request or an upgrade, and cannot be applied. Merge it, or roll the upgrade out.", r.Title())
}

// MakeApplyOf makes a new operation the apply of another's plan.
func (r *Record) MakeApplyOf(planned *Record) {
	r.Kind, r.Applies, r.WantedFingerprint = protocol.Apply, planned.Number, planned.Plan.Fingerprint
	r.Destroy, r.Replace, r.Upgrade = planned.Destroy, planned.Replace, planned.Upgrade
	r.Initiators, r.Origin.Expiry, r.Origin.Rollback = planned.Initiators, planned.Origin.Expiry, planned.Origin.Rollback
	r.SameCode, r.SameCodeFor = planned.SameCode, planned.SameCodeFor
	r.Content, r.KeptResolutions = planned.Content, []string{planned.Resolution.Digest}
	if !planned.Preview {
		r.Draft = planned.Draft
	}
}

// MakePreviewOf makes a new operation run a draft. It takes no lock, and leaves the plan under review alone.
func (r *Record) MakePreviewOf(draft deployment.Draft) {
	r.Preview, r.Draft, r.Content = true, &draft, draft.Pin()
}

// MakeDriftCheck makes a new operation a drift check. That plans the revision which was last applied and not the
// current one, so edits do not show as drift, and code that has not passed the plan gate does not run.
func (r *Record) MakeDriftCheck(d deployment.Record) error {
	last := d.LastApply
	if last == nil || last.Destroy {
		return problem.New(problem.Conflict, "nothing_applied", "%s has no infrastructure that could have drifted.", d.Name)
	}
	// Half of an apply looks like changes made outside.
	if d.Running == last.Operation {
		return problem.New(problem.Conflict, gate.CodeBusy,
			"%s #%d is applying. Check for drift once it has ended.", d.Name, d.Running)
	}
	r.Preview, r.Baseline, r.Revision = true, last.Operation, last.Revision
	r.Content = deployment.Pin{Digest: last.Digest, Settled: d.Settled >= last.Revision}
	return nil
}

// Event returns an entry for the evidence about the operation.
func (r *Record) Event(actor evidence.Actor, verb string, detail any) evidence.Event {
	return evidence.Event{
		Actor: actor, Action: "operation." + verb, Subject: r.Title(), Operation: r.Number, Detail: detail,
	}
}

// RunnerActor returns the operation's run as the actor of an event.
func (r *Record) RunnerActor() evidence.Actor {
	return evidence.Actor{ID: "runner:" + r.Target.Runner.Name + "/" + r.Run.ID, Name: "Runner " + r.Target.Runner.Name}
}

// NeedsLock reports whether the operation takes the deployment's lock and the state's.
func (r *Record) NeedsLock() bool { return !r.Preview && r.Kind != protocol.Validate }

// GetsCredentials reports whether the operation's runner is given connections and the state.
func (r *Record) GetsCredentials() bool { return r.Kind != protocol.Validate }

// OnlyReads reports whether the operation gets the read-only runner and connections, where an admin has named them.
// The validation of a pull request counts, because it runs the providers that unmerged code asks for.
func (r *Record) OnlyReads() bool { return r.Preview && r.Origin.PullRequest != 0 || r.Kind == Drift }

// MakesPlan reports whether the operation's runner submits a plan.
func (r *Record) MakesPlan() bool {
	return r.Kind == protocol.Plan || r.Kind == protocol.Apply || r.Kind == Drift
}

// AppliesEarlierPlan reports whether the operation is the apply of an earlier operation's plan.
func (r *Record) AppliesEarlierPlan() bool { return r.Kind == protocol.Apply && !r.Fresh }

// MakesNewPlan reports whether the operation runs code to make a plan that nobody has seen. Such an operation meets the
// plan gate.
func (r *Record) MakesNewPlan() bool { return r.Kind == protocol.Plan || r.Fresh }

// WasApplied reports whether the operation is a successful apply, or an empty plan that has counted as one.
func (r *Record) WasApplied() bool {
	return r.Status == Applied || r.Status.Ended() && r.GrantedAt.IsZero() && r.Plan != nil && r.Plan.CountsAsApplied
}

// Version returns the code that the operation runs. A repository deployment's library modules are in its resolution,
// and the resolution of Resources follows from their modules.
func (r *Record) Version() deployment.Version {
	if r.Commit != "" {
		return deployment.Version{Operation: r.Number, Commit: r.Commit, Resolution: r.Resolution.Digest}
	}
	version := deployment.Version{Operation: r.Number}
	for _, m := range r.Pins.Modules {
		version.Modules = append(version.Modules,
			deployment.ModuleVersion{Module: m.Module, Version: m.Version, Resolution: m.Resolution})
	}
	slices.SortFunc(version.Modules, func(a, b deployment.ModuleVersion) int {
		return cmp.Or(cmp.Compare(a.Module, b.Module), cmp.Compare(a.Version, b.Version))
	})
	return version
}

// AwaitsRelease reports whether the operation could be waiting at the plan gate.
func (r *Record) AwaitsRelease() bool { return r.Status == Waiting && r.MakesNewPlan() }

// GoesBeyondCode reports whether the operation does something that needs no edit, such as a destroy. Whoever asks for
// that is an author of it.
func (r *Record) GoesBeyondCode() bool {
	return r.Destroy || r.Upgrade || len(r.Replace) > 0 || r.Origin.Promotion || r.Origin.Rollback
}

// AddInitiator makes whoever asks for the operation an author of it. Someone who asks for no more than a plan is an
// indirect author, and only because nobody else answers for that plan.
func (r *Record) AddInitiator(actor evidence.Actor) {
	isUpgrade := r.Upgrade || r.Origin.Upgrade != ""
	reason := gate.Authorship{Actor: actor}
	switch {
	case r.Destroy:
		reason.Did = "asked for a destroy"
	case len(r.Replace) > 0:
		reason.Did = "asked for a replacement"
	case r.Origin.Promotion:
		reason.Did = "asked for a promotion"
	case r.Origin.Rollback:
		reason.Did = "chose the commit"
	case isUpgrade:
		reason.Did = "asked for an upgrade"
	default:
		reason.Did, reason.Indirect = "requested a plan when no edit was waiting to be applied", true
	}
	r.Initiators = append(r.Initiators, reason)
}

// Warn adds a warning, unless it is empty or the operation has it already.
func (r *Record) Warn(warning string) {
	if warning != "" && !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}
