// Package deployment keeps what teams want to exist: Resources, the credentials that build them, and every revision
// of both.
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

// Status is how a deployment's infrastructure stands to its current revision.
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
	Name              string      `json:"name"`
	ID                string      `json:"id"`
	Environment       string      `json:"environment"`
	Owner             string      `json:"owner"`
	Project           string      `json:"project"`
	Description       string      `json:"description,omitempty"`
	Status            Status      `json:"status" enum:"new,pending,applied,failed,unknown,destroyed" doc:"pending means that the current revision has not been applied."`
	Revision          Revision    `json:"revision" doc:"Its number is the ETag, for If-Match."`
	HasInfrastructure bool        `json:"has_infrastructure" doc:"True unless the state is known to be empty."`
	Operations        int         `json:"operations" doc:"The number of the latest operation."`
	Running           int         `json:"running,omitempty" doc:"The operation that holds the deployment's lock."`
	LastApply         *Apply      `json:"last_apply,omitempty"`
	Drift             *Drift      `json:"drift,omitempty" doc:"The latest check since the last apply."`
	BreakGlass        []int       `json:"unreviewed_break_glass,omitempty" doc:"Break-glass applies that nobody has reviewed yet."`
	Violations        []Violation `json:"violations,omitempty" doc:"Applies that left something which a guardrail objects to, until that is mended or reviewed."`
	Gated             []int       `json:"at_plan_gate,omitempty" doc:"Plans that wait for an approver to release them."`
	UnderReview       int         `json:"under_review,omitempty" doc:"The operation with the latest plan of the current revision that has not been used or expired."`
	CreatedAt         time.Time   `json:"created_at"`
	UpdatedAt         time.Time   `json:"updated_at"`
}

// ETag returns the edition that an edit may ask for with If-Match.
func (s Summary) ETag() catalog.Edition { return catalog.Edition(s.Revision.Number) }

// Scopes returns the scopes whose roles hold on the deployment.
func (s Summary) Scopes() []access.Scope {
	return []access.Scope{access.Deployment(s.Name, s.ID), access.Environment(s.Environment)}
}

// Revision is one immutable state of a deployment's content.
type Revision struct {
	Number int            `json:"number"`
	Digest string         `json:"digest" doc:"The SHA-256 of its content."`
	Change string         `json:"change" doc:"What was edited."`
	Author evidence.Actor `json:"author"`
	At     time.Time      `json:"at"`
}

// Apply is the latest apply that was granted, or the latest plan that counted as one.
type Apply struct {
	Operation int       `json:"operation"`
	Revision  int       `json:"revision"`
	Digest    string    `json:"digest" doc:"That of the revision."`
	Destroy   bool      `json:"destroy,omitempty"`
	NoChanges bool      `json:"no_changes,omitempty" doc:"Its plan was empty, so it needed no approval, and its authors are still authors."`
	Outcome   Status    `json:"outcome" enum:"applied,failed,unknown" doc:"unknown while it runs, and if its runner was lost."`
	At        time.Time `json:"at"`
}

// Record is a deployment as it is stored. Its methods do no I/O.
type Record struct {
	Summary
	Tenant string `json:"tenant"`
	// Key is the secret from which the deployment's nonces and redaction digests are derived.
	Key secret.Ref `json:"key"`
	// Editors holds those who had a hand in a revision since the last successful apply.
	Editors map[string]Editor `json:"editors,omitempty"`
	// AuthorsSettledBy is read through [Record.Baseline]. Linked lists the connections that have been linked since.
	AuthorsSettledBy *int             `json:"authors_settled_by,omitempty"`
	Linked           []connection.Pin `json:"linked,omitempty"`
	// Reviewed lists, in order, the latest revisions whose applies settled their authors.
	Reviewed []int `json:"reviewed,omitempty"`
	// Settled is the latest revision whose removals have been carried out.
	Settled int `json:"settled,omitempty"`
	// Outputs is the operation whose result holds the current outputs, or 0.
	Outputs int  `json:"outputs,omitempty"`
	Deleted bool `json:"deleted,omitempty"`
	// Waiting lists the operations that have not started yet, oldest first.
	Waiting []int `json:"waiting,omitempty"`
	// AppliedResolution is the digest of the resolution that the last apply ran with, and PlannedResolution that of the
	// latest plan since, upgrades and previews apart. A plan keeps what they have, in that order.
	AppliedResolution string `json:"applied_resolution,omitempty"`
	PlannedResolution string `json:"planned_resolution,omitempty"`
}

// Partition returns the key of the partition that holds a deployment's record, operations and evidence.
func Partition(tenant, id string) string { return store.Key(tenant, Noun, id) }

// Partition returns the key of the deployment's partition.
func (r Record) Partition() string { return Partition(r.Tenant, r.ID) }

// BlobName returns the name of one of the deployment's blobs.
func (r Record) BlobName(parts ...string) string {
	return store.BlobName(append([]string{r.Tenant, "deployments", r.ID}, parts...)...)
}

// CurrentResolution returns the digest of the resolution that was last applied or, before any was, last planned.
func (r Record) CurrentResolution() string { return cmp.Or(r.AppliedResolution, r.PlannedResolution) }

// ExpectsState reports whether the deployment has adopted a state that no apply has confirmed.
func (r Record) ExpectsState() bool { return r.HasInfrastructure && r.LastApply == nil }

// Authorize refuses a caller who does not hold a role on the deployment, and everyone once it has been deleted.
func (r Record) Authorize(caller access.Caller, role access.Role) error {
	if r.Deleted {
		return catalog.NotFound(Noun, r.Name)
	}
	return caller.Require(role, r.Scopes()...)
}

// RequireIdle refuses while an operation holds the lock.
func (r Record) RequireIdle() error {
	if r.Running != 0 {
		return problem.New(problem.Conflict, "deployment_busy",
			"%s #%d is still running, and a deployment runs one plan or apply at a time. Wait for it, or cancel it.",
			r.Name, r.Running)
	}
	return nil
}

// BeginApply notes a grant, which is always for the current revision.
// From now on anything may exist, until a result says otherwise.
func (r *Record) BeginApply(apply Apply, resolution string) {
	apply.Revision, apply.Digest, apply.Outcome = r.Revision.Number, r.Revision.Digest, StatusUnknown
	r.LastApply, r.AppliedResolution, r.PlannedResolution = &apply, resolution, ""
	r.HasInfrastructure, r.Drift, r.UnderReview = true, nil, 0
}

// EndApply notes the result of a granted apply, unless a later one has been granted since. Managed is how many
// objects the state holds, if that is known.
func (r *Record) EndApply(operation int, succeeded bool, managed *int) {
	if r.LastApply == nil || r.LastApply.Operation != operation {
		return
	}
	apply := *r.LastApply
	r.LastApply, apply.Outcome = &apply, StatusFailed
	if !succeeded {
		return
	}
	r.settleAuthors(apply)
	apply.Outcome, r.Settled, r.Outputs = StatusApplied, apply.Revision, operation
	r.HasInfrastructure = managed == nil && !apply.Destroy || managed != nil && *managed > 0
}

func (r *Record) revise(revision Revision, definition Definition) {
	r.Revision, r.UnderReview = revision, 0
	r.Environment, r.Owner, r.Project = definition.Environment, definition.Owner, definition.Project
	r.Description = definition.Description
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
