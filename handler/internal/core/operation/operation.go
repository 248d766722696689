// Package operation defines operations, and stores them. An operation is one plan, apply, validation or drift check of
// a deployment.
//
// The package holds what the API shows of an operation, the stored [Record], the table of which status may follow
// which, and the [Store] through which every change goes. The work on operations is in the packages beside it:
// scheduler starts them, job serves their runners, approval takes votes, and query shows them.
package operation

import (
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// Drift is the kind of a plan that looks for changes made outside. To a runner it is a preview like any other.
const Drift protocol.Kind = "drift"

// Operation is one run for one deployment.
type Operation struct {
	Deployment  string            `json:"deployment"`
	Number      int               `json:"number"`
	Kind        protocol.Kind     `json:"kind" enum:"plan,apply,validate,drift,unlock"`
	Preview     bool              `json:"preview,omitempty" doc:"It takes no lock, and nobody can ask for its plan to be applied."`
	Origin      Origin            `json:"origin,omitzero"`
	Commit      string            `json:"commit,omitempty" doc:"For a repository deployment."`
	Destroy     bool              `json:"destroy,omitempty"`
	Replace     []string          `json:"replace,omitempty"`
	Upgrade     bool              `json:"upgrade,omitempty" doc:"It takes the newest providers and modules that the code allows."`
	Fresh       bool              `json:"fresh,omitempty" doc:"For an apply: it makes the plan that is reviewed, and applies that very file."`
	Applies     int               `json:"applies,omitempty" doc:"For an apply: the operation whose plan was asked for."`
	Status      Status            `json:"status" enum:"waiting,queued,planning,in_review,applying,planned,blocked,validated,unlocked,stopped,applied,failed,canceled,unknown"`
	Message     string            `json:"message,omitempty" doc:"Why it ended as it did."`
	RequestedBy evidence.Actor    `json:"requested_by"`
	ReleasedBy  evidence.Actor    `json:"released_by,omitzero" doc:"Who let it through the plan gate."`
	CanceledBy  evidence.Actor    `json:"canceled_by,omitzero" doc:"Set as soon as someone asks; the runner may take a while to stop."`
	BreakGlass  *BreakGlass       `json:"break_glass,omitempty"`
	Violation   *Violation        `json:"violation,omitempty" doc:"Present if guardrails object to what the apply has left."`
	Revision    int               `json:"revision"`
	Pins        Pins              `json:"pins,omitzero"`
	Run         dispatch.Run      `json:"run,omitzero"`
	Plan        *Plan             `json:"plan,omitempty"`
	Resolution  Resolution        `json:"resolution,omitzero"`
	Drift       *deployment.Drift `json:"drift,omitempty"`
	SavedState  string            `json:"saved_state,omitempty" doc:"The blob, beside the state, that holds a state which could not be written."`
	KeptState   string            `json:"kept_state,omitempty" doc:"The file on the runner that holds such a state, if the container would not take it."`
	StateLock   string            `json:"state_lock,omitempty" doc:"The id of a lock on the state that was in its way, or that it removes."`
	Warnings    []string          `json:"warnings,omitempty"`
	CreatedAt   time.Time         `json:"created_at"`
	QueuedAt    time.Time         `json:"queued_at,omitzero"`
	ClaimedAt   time.Time         `json:"claimed_at,omitzero"`
	HeldUntil   time.Time         `json:"held_until,omitzero" doc:"For a fresh apply: when it stops waiting for its gates."`
	GrantedAt   time.Time         `json:"granted_at,omitzero"`
	EndedAt     time.Time         `json:"ended_at,omitzero"`

	ConnectionChanges []connection.Change `json:"connection_changes,omitempty" doc:"How the settings of its connections have changed since the last apply, or since they were linked."`
}

// Title names the operation to people.
func (o Operation) Title() string { return fmt.Sprintf("%s #%d", o.Deployment, o.Number) }

// ChosenCommit returns the commit that a new plan must ask for so as not to undo a rollback, or "".
func (o Operation) ChosenCommit() string {
	if !o.Origin.Rollback {
		return ""
	}
	return o.Commit
}

// Pins are the versions that an operation uses from start to end.
type Pins struct {
	Engine      protocol.Engine           `json:"engine"`
	Modules     []ModulePin               `json:"modules,omitempty"`
	Connections map[string]connection.Pin `json:"connections,omitempty" doc:"By alias."`
	Steps       []step.Pin                `json:"steps,omitempty" doc:"In the order in which they run."`
	Outputs     []OutputPin               `json:"outputs,omitempty" doc:"The outputs of other deployments that it uses."`

	ReadOnly       bool   `json:"read_only,omitempty" doc:"Its connections are the read-only ones of those that the deployment links."`
	ReadOnlyRunner string `json:"read_only_runner,omitempty" doc:"The runner that it runs on in place of the deployment's."`
}

// FaultsOf returns the faults of a commit, without those that one of the steps may mend before init.
func (p Pins) FaultsOf(code *checkout.Checkout) []checkout.Fault {
	writesCode := slices.ContainsFunc(p.Steps, func(s step.Pin) bool { return s.When == protocol.BeforeInit })
	return slices.DeleteFunc(slices.Clone(code.Faults), func(f checkout.Fault) bool { return f.Missing && writesCode })
}

// OutputPin is the value of another deployment's output.
type OutputPin struct {
	deployment.OutputUse
	Operation int    `json:"operation" doc:"The other deployment's apply that the value comes from."`
	Value     string `json:"value" doc:"Its JSON, cut short if it is long."`
	Digest    string `json:"digest"`
}

// Origin says in words where the value has come from.
func (p OutputPin) Origin() string {
	return fmt.Sprintf("%s = %s, from %s #%d", p.OutputUse, p.Value, p.Deployment.Name, p.Operation)
}

// DigestsOf returns the digests of some values, by [deployment.OutputUse.Identity].
func DigestsOf(pins []OutputPin) map[string]string {
	digests := make(map[string]string, len(pins))
	for _, pinned := range pins {
		digests[pinned.Identity()] = pinned.Digest
	}
	return digests
}

// Resolution names the providers and remote modules that an operation's plan was made with.
type Resolution struct {
	Digest  string   `json:"digest"`
	Changes []string `json:"changes,omitempty" example:"[\"azurerm 4.74.0 → 4.81.0\"]" doc:"What differs from the resolution that was last applied."`
}

// ModulePin is one module version.
type ModulePin struct {
	Module  string `json:"module"`
	Version string `json:"version"`
	Commit  string `json:"commit"`
	Digest  string `json:"digest"`

	Resolution int `json:"resolution,omitempty" doc:"Which of the version's resolutions it runs with."`
}

// Plan is what an operation's plan came to.
type Plan struct {
	Fingerprint     string            `json:"fingerprint"`
	Verdict         report.Verdict    `json:"verdict" enum:"accepted,review,blocked"`
	Summary         plan.Summary      `json:"summary"`
	HasChanges      bool              `json:"has_changes"`
	CountsAsApplied bool              `json:"counts_as_applied,omitempty" doc:"It is an accepted, empty plan of the current revision, which needs no approval and no apply."`
	Differences     []plan.Difference `json:"differences,omitempty" doc:"For an apply that stopped: how this plan departs from the one asked for."`
	MadeAt          time.Time         `json:"made_at"`
	Closed          Standing          `json:"closed,omitempty" enum:"superseded,expired,used" doc:"Why it can no longer be approved or applied."`
	Purged          bool              `json:"purged,omitempty" doc:"Its details have passed their retention."`

	ChangesDigest string `json:"changes_digest,omitempty" doc:"Covers the planned changes alone. A rejection stands while this is the same."`

	StepFiles  []string    `json:"step_files,omitempty" example:"[\"fetch wrote modules/net/main.tf\"]" doc:"The first few files that each step before init has changed."`
	Comparison *Comparison `json:"comparison,omitempty" doc:"For a promoted version: how this plan compares with the earlier deployment's."`
}

// Comparison compares the plan of a promoted version with what that version did in the earlier deployment.
type Comparison struct {
	Deployment string `json:"deployment"`
	Operations []int  `json:"operations" doc:"The applies that brought the version there."`
	Same       int    `json:"same" doc:"How many changes both have."`
	OnlyHere   int    `json:"only_here"`
	OnlyThere  int    `json:"only_there"`
	Sentence   string `json:"sentence" example:"The same 4 changes as in app-test, and 1 that app-test did not have: adds 1 azurerm_subnet."`
}

// BreakGlass marks an apply that skipped approvals and windows. It stays flagged until someone else reviews it.
type BreakGlass struct {
	Reason     string         `json:"reason"`
	ReviewedBy evidence.Actor `json:"reviewed_by,omitzero"`
	ReviewedAt time.Time      `json:"reviewed_at,omitzero"`
	Comment    string         `json:"comment,omitempty"`
}

// Violation says that guardrails object to values which only the apply made known.
type Violation struct {
	Findings   int            `json:"findings" doc:"How many there are."`
	ReviewedBy evidence.Actor `json:"reviewed_by,omitzero"`
	ReviewedAt time.Time      `json:"reviewed_at,omitzero"`
	Comment    string         `json:"comment,omitempty"`
}

// Origin says what started an operation, if it was not a plain request.
type Origin struct {
	Pipeline    deployment.Stage `json:"pipeline,omitempty" enum:"validate,plan,apply" doc:"It is part of a pipeline that goes this far."`
	PullRequest int              `json:"pull_request,omitempty"`
	Upgrade     string           `json:"upgrade,omitempty"`
	Drift       bool             `json:"drift,omitempty" doc:"It overwrites what a drift check found."`
	Upstream    bool             `json:"upstream,omitempty" doc:"An output that the deployment uses has changed."`
	Promotion   bool             `json:"promotion,omitempty" doc:"It takes a version from the deployment that this one is promoted from."`
	Rollback    bool             `json:"rollback,omitempty" doc:"Its commit was asked for, and need not be the head of the branch."`
	Expiry      bool             `json:"expiry,omitempty" doc:"The deployment's end date has come."`
}

// Timing holds the time limits of operations.
type Timing struct {
	// Heartbeat is how often a runner calls, and so how soon it hears of a cancellation.
	Heartbeat time.Duration
	// Claim is how long a queued operation waits for its runner.
	Claim time.Duration
	// Silence is how long a runner may go without calling.
	Silence time.Duration
	// Plan is how long a runner may take to plan. An apply has no limit while its heartbeats come.
	Plan time.Duration
	// Retention is how long a plan's details are kept. One that is still under review is kept longer.
	Retention time.Duration
}

// Standing says whether a plan can still be approved and applied.
type Standing string

// The standings of a plan.
const (
	Open       Standing = "open"
	Superseded Standing = "superseded"
	Expired    Standing = "expired"
	Used       Standing = "used"
)

// RequirePlan refuses an operation that has no plan.
func (o Operation) RequirePlan() error {
	if o.Plan != nil {
		return nil
	}
	advice := "Make a new plan."
	if !o.Status.Ended() {
		advice = "Wait until it has planned, and read the plan first."
	}
	return problem.New(problem.Conflict, "no_plan", "%s is %s and has no plan. %s", o.Title(), o.Status, advice)
}
