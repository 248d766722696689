// Package deployment stores and edits deployments. A deployment describes the infrastructure that a team wants, as
// Resources or as a root module in a repository, with the connections that build it. Every edit makes a new revision.
package deployment

import (
	"cmp"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Noun names deployments in keys, evidence and messages.
const Noun = "deployment"

// Status says whether a deployment's infrastructure matches its current revision.
type Status string

// The statuses of a deployment.
const (
	StatusNew       Status = "new"
	StatusPending   Status = "pending"
	StatusApplied   Status = "applied"
	StatusFailed    Status = "failed"
	StatusUnknown   Status = "unknown"
	StatusDestroyed Status = "destroyed"
)

// Summary is a deployment without its content.
type Summary struct {
	Name              string        `json:"name"`
	ID                string        `json:"id"`
	Environment       string        `json:"environment"`
	Owner             string        `json:"owner"`
	Project           string        `json:"project"`
	Description       string        `json:"description,omitempty"`
	Status            Status        `json:"status" enum:"new,pending,applied,failed,unknown,destroyed" doc:"pending means that the current revision has not been applied."`
	Revision          Revision      `json:"revision" doc:"The current revision. Its number is the ETag to send in If-Match."`
	HasInfrastructure bool          `json:"has_infrastructure" doc:"True unless the state is known to be empty."`
	Operations        int           `json:"operations" doc:"The number of the latest operation."`
	Running           int           `json:"running,omitempty" doc:"The operation that holds the deployment's lock."`
	LastApply         *Apply        `json:"last_apply,omitempty"`
	Drift             *Drift        `json:"drift,omitempty" doc:"The latest drift check since the last apply."`
	BreakGlass        []int         `json:"unreviewed_break_glass,omitempty" doc:"Break-glass applies that nobody has reviewed yet."`
	Violations        []Violation   `json:"violations,omitempty" doc:"Applies whose results violate a guardrail. Each stays listed until the violation is fixed or reviewed."`
	Gated             []int         `json:"at_plan_gate,omitempty" doc:"Plans that wait for an approver to release them."`
	UnderReview       int           `json:"under_review,omitempty" doc:"The operation whose plan is under review. That is the latest plan of the current revision, unless it has been applied or has expired."`
	DestroyPlanned    bool          `json:"destroy_planned,omitempty" doc:"True if the plan under review destroys everything."`
	FailedDriftCheck  int           `json:"failed_drift_check,omitempty" doc:"The latest drift check since the last apply, if it failed."`
	FailedValidation  int           `json:"failed_validation,omitempty" doc:"The latest validation of the current revision, if it failed."`
	StalledPushes     []StalledPush `json:"stalled_pushes,omitempty" doc:"Pushes to its branch that it could not follow, oldest first."`
	UsesRevoked       bool          `json:"uses_revoked,omitempty" doc:"In a list: true if the current revision uses a revoked module version."`
	SyncedFrom        *SyncedFrom   `json:"synced_from,omitempty" doc:"The latest commit of a file that has changed the deployment."`
	PromoteFrom       Link          `json:"promote_from,omitzero" doc:"The deployment in which a version must be applied first."`
	Version           Version       `json:"applied_version,omitzero" doc:"The code of the last successful apply, unless that was a destroy."`
	ExpiresAt         time.Time     `json:"expires_at,omitzero" doc:"When a destroy is planned, after which the deployment is deleted."`
	CreatedAt         time.Time     `json:"created_at"`
	UpdatedAt         time.Time     `json:"updated_at"`
}

// ETag returns the value that an edit may send in If-Match.
func (s Summary) ETag() catalog.Edition { return catalog.Edition(s.Revision.Number) }

// Scopes returns the scopes in which a role assignment applies to the deployment.
func (s Summary) Scopes() []access.Scope {
	return []access.Scope{access.Deployment(s.Name, s.ID), access.Environment(s.Environment)}
}

// Link names another deployment. The id decides which one is meant, because a name can be used again after a deletion.
type Link struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// Link returns a link to the deployment.
func (s Summary) Link() Link { return Link{Name: s.Name, ID: s.ID} }

// Revision is one immutable state of a deployment's content.
type Revision struct {
	Number int            `json:"number"`
	Digest string         `json:"digest" doc:"The SHA-256 of its content."`
	Change string         `json:"change" doc:"What was edited."`
	Author evidence.Actor `json:"author"`
	At     time.Time      `json:"at"`
}

// Apply describes the latest apply that was granted, or the latest empty plan that counted as an apply.
type Apply struct {
	Operation int       `json:"operation"`
	Revision  int       `json:"revision"`
	Digest    string    `json:"digest" doc:"The digest of the revision."`
	Destroy   bool      `json:"destroy,omitempty"`
	NoChanges bool      `json:"no_changes,omitempty" doc:"True if the plan was empty. It then needed no approval, and the revision's authors remain authors of the next plan."`
	Outcome   Status    `json:"outcome" enum:"applied,failed,unknown" doc:"The outcome is unknown while the apply runs, and if its runner was lost."`
	At        time.Time `json:"at"`
}

// Record is a deployment as it is stored. Its methods do no I/O.
type Record struct {
	Summary
	Tenant string `json:"tenant"`
	// Key is the secret from which the deployment's nonces and redaction digests are derived.
	Key secret.Ref `json:"key"`
	// Editors holds the authors of the revisions since the last successful apply.
	Editors map[string]Editor `json:"editors,omitempty"`
	// AuthorsSettledBy is the apply that [Record.LastReviewedApply] returns, and is nil in older records. Linked lists the
	// connections that have been linked since that apply.
	AuthorsSettledBy *int             `json:"authors_settled_by,omitempty"`
	Linked           []connection.Pin `json:"linked,omitempty"`
	// Reviewed lists, in ascending order, the latest revisions whose applies cleared the list of authors.
	Reviewed []int `json:"reviewed,omitempty"`
	// Settled is the latest revision that was applied successfully, so its removals, imports and moves are done.
	Settled int `json:"settled,omitempty"`
	// Outputs is the operation whose result holds the current outputs, or 0.
	Outputs int  `json:"outputs,omitempty"`
	Deleted bool `json:"deleted,omitempty"`
	// Waiting lists the operations that have not started yet, oldest first.
	Waiting      []int         `json:"waiting,omitempty"`
	UpgradePlans []UpgradePlan `json:"upgrade_plans,omitempty"`
	// AppliedResolution is the digest of the resolution that the last apply used. PlannedResolution is the digest from
	// the latest plan since then, not counting upgrades and previews. A new plan keeps the versions that these pin, and
	// prefers the applied ones.
	AppliedResolution string `json:"applied_resolution,omitempty"`
	PlannedResolution string `json:"planned_resolution,omitempty"`
	// PreferredResolution comes before both, from a promotion until the next apply.
	PreferredResolution string `json:"preferred_resolution,omitempty"`

	// Readers are the deployments that may use the outputs. Upstream lists the outputs that the current revision uses.
	Readers  []Link      `json:"readers,omitempty"`
	Upstream []OutputUse `json:"upstream,omitempty"`
	// SeenOutputs holds a digest for each of those, by [OutputUse.Identity]. It is of the value that the latest plan has
	// used, or of a later one that has been noticed. AwaitsPlan is true from such a notice until a plan starts.
	SeenOutputs map[string]string `json:"seen_outputs,omitempty"`
	AwaitsPlan  bool              `json:"awaits_plan,omitempty"`

	// Promoted is the earlier deployment's version that the latest promotion has taken.
	Promoted Version `json:"promoted,omitzero"`
	// RolledBack is true while the deployment is at an earlier commit of its branch because someone has asked for that.
	RolledBack bool `json:"rolled_back,omitempty"`

	Expiry Expiry `json:"expiry,omitzero"`
	// Inventory is the digest of the list of the deployment's objects, or is empty if no runner has reported one.
	Inventory string `json:"inventory,omitempty"`
}

// Partition returns the key of the partition that holds a deployment's record, operations and evidence.
func Partition(tenant, id string) string { return store.Key(tenant, Noun, id) }

// Partition returns the key of the deployment's partition.
func (r Record) Partition() string { return Partition(r.Tenant, r.ID) }

// BlobName returns the name of one of the deployment's blobs.
func (r Record) BlobName(parts ...string) string {
	return store.BlobName(append([]string{r.Tenant, "deployments", r.ID}, parts...)...)
}

// CurrentResolution returns the digest of the resolution that was last applied or, if none was, last planned.
func (r Record) CurrentResolution() string { return cmp.Or(r.AppliedResolution, r.PlannedResolution) }

// ExpectsState reports whether the deployment has adopted a state that no apply has confirmed.
func (r Record) ExpectsState() bool { return r.HasInfrastructure && r.LastApply == nil }

// Authorize refuses a caller who lacks a role on the deployment. A deleted deployment is not found by anyone.
func (r Record) Authorize(caller access.Caller, role access.Role) error {
	if r.Deleted {
		return catalog.NotFound(Noun, r.Name)
	}
	return caller.Require(role, r.Scopes()...)
}

// RequireIdle returns an error while an operation holds the deployment's lock.
func (r Record) RequireIdle() error {
	if r.Running != 0 {
		return problem.New(problem.Conflict, "deployment_busy",
			"%s #%d is still running, and a deployment runs one plan or apply at a time. Wait for it, or cancel it.",
			r.Name, r.Running)
	}
	return nil
}

// BeginApply records a grant, which is always for the current revision. The deployment counts as having infrastructure
// from now on, until a result says that the state is empty.
func (r *Record) BeginApply(apply Apply, resolution string) {
	apply.Revision, apply.Digest = r.Revision.Number, r.Revision.Digest
	apply.Outcome = StatusUnknown
	r.LastApply = &apply
	r.AppliedResolution, r.PlannedResolution, r.PreferredResolution = resolution, "", ""
	r.HasInfrastructure = true
	r.Drift, r.FailedDriftCheck = nil, 0
	r.SetUnderReview(0, false)
}

// SetUnderReview notes which operation's plan is under review, or with 0 that none is.
func (r *Record) SetUnderReview(operation int, destroys bool) {
	r.UnderReview, r.DestroyPlanned = operation, destroys
}

// EndApply records the result of a granted apply, unless a later apply has been granted since. Managed is the number of
// objects in the state, or nil if that is not known.
func (r *Record) EndApply(operation int, succeeded bool, managed *int) {
	if r.LastApply == nil || r.LastApply.Operation != operation {
		return
	}
	apply := *r.LastApply
	r.LastApply = &apply
	if !succeeded {
		apply.Outcome = StatusFailed
		return
	}
	apply.Outcome = StatusApplied
	r.clearAppliedAuthors(apply)
	r.Settled = apply.Revision
	r.Outputs = operation
	r.HasInfrastructure = !apply.Destroy
	if managed != nil {
		r.HasInfrastructure = *managed > 0
	}
}

func (r *Record) revise(revision Revision, content Content) {
	definition := content.Definition
	r.Revision = revision
	r.FailedValidation = 0
	r.SetUnderReview(0, false)
	r.Environment, r.Owner, r.Project = definition.Environment, definition.Owner, definition.Project
	r.Description, r.Upstream = definition.Description, content.Upstream
	if from := (Link{Name: content.PromoteFrom, ID: content.PromoteFromID}); from != r.PromoteFrom {
		r.PromoteFrom, r.Promoted, r.PreferredResolution = from, Version{}, ""
	}
}

func (r Record) status() Status {
	switch last := r.LastApply; {
	case last == nil:
		return StatusNew
	case last.Outcome == StatusUnknown && r.Running == last.Operation:
		return StatusPending
	case last.Outcome != StatusApplied:
		return last.Outcome
	case last.Revision != r.Revision.Number:
		return StatusPending
	case last.Destroy:
		return StatusDestroyed
	default:
		return StatusApplied
	}
}
