package operation

import (
	"cmp"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// record is an operation as it is stored.
type record struct {
	Operation
	// Requester is kept so that an operation that waited can be checked against the requester's rights as they are then.
	Requester *access.Identity `json:"requester,omitempty"`
	// Initiators count as authors of the plan although they edited nothing, as whoever asks for a destroy does.
	Initiators []authorship `json:"initiators,omitempty"`
	// Indirect are the authors that its pins bring, given the Established modules, which an earlier apply has used.
	Indirect    []authorship `json:"indirect,omitempty"`
	Established []ModulePin  `json:"established,omitempty"`
	// Lifts let indirect authors release it at the gate before plan.
	Lifts []lift `json:"lifts,omitempty"`
	// Wanted is the fingerprint that an apply's fresh plan must have.
	Wanted  string           `json:"wanted,omitempty"`
	Content deployment.Pin   `json:"content"`
	Context plan.Context     `json:"context,omitzero"`
	Target  dispatch.Target  `json:"target,omitzero"`
	Backend protocol.Backend `json:"backend,omitzero"`
	Session session          `json:"session,omitzero"`

	// Environment is the one that its content names.
	Environment string `json:"environment"`
	// Once is the row that keeps its request from making a second operation, until that row is removed.
	Once string `json:"once,omitempty"`
	// Draft is what it runs, if that is not a revision: a preview's content, or an upgrade's until its grant.
	Draft *deployment.Draft `json:"draft,omitempty"`
	// Proposal is the review of a preview's plan, until it becomes the deployment's.
	Proposal *review `json:"proposal,omitempty"`
	// Baseline is the apply whose outcome a drift check looks at.
	Baseline int `json:"baseline,omitempty"`
	// Kept lists, by digest and in order of preference, the resolutions that its runner starts from.
	Kept []string `json:"kept,omitempty"`
	// Replaced is the resolution that the deployment had when this upgrade was granted.
	Replaced string `json:"replaced,omitempty"`
	// Archives lists the commits and packages that its runner has been given or has brought. It may fetch, and name in
	// its resolution, no others.
	Archives []string `json:"archives,omitempty"`
	// Bundles lists the guardrails' files that its runner may fetch.
	Bundles []string `json:"bundles,omitempty"`
	// Resolves is set if it is the resolution of a module version.
	Resolves *versionResolution `json:"resolves,omitempty"`
	// Told is the latest status that others have heard of.
	Told Status `json:"told,omitempty"`

	DispatchedAt time.Time `json:"dispatched_at,omitzero"`
	HeardAt      time.Time `json:"heard_at,omitzero"`
	// SavedPlan is the SHA-256 of the one file that a grant is for.
	SavedPlan string `json:"saved_plan,omitempty"`
	// PlanBlob and ResultBlob are the digests of the callbacks that brought them, so a racing callback overwrites neither.
	PlanBlob   string `json:"plan_blob,omitempty"`
	ResultBlob string `json:"result_blob,omitempty"`
	// Classified is true if the engine's marks have decided which of its outputs are sensitive.
	Classified bool `json:"classified,omitempty"`
}

func (o *record) event(actor evidence.Actor, verb string, detail any) evidence.Event {
	return evidence.Event{
		Actor:     actor,
		Action:    "operation." + verb,
		Subject:   o.Title(),
		Operation: o.Number,
		Detail:    detail,
	}
}

func (o *record) runner() evidence.Actor {
	return evidence.Actor{ID: "runner:" + o.Target.Runner.Name + "/" + o.Run.ID, Name: "Runner " + o.Target.Runner.Name}
}

// exclusive reports whether the operation takes the deployment's lock and the state's.
func (o *record) exclusive() bool { return !o.Preview && o.Kind != protocol.Validate }

// getsCredentials reports whether the operation's runner is given connections and the state.
func (o *record) getsCredentials() bool { return o.Kind != protocol.Validate }

// plans reports whether the operation's runner submits a plan.
func (o *record) plans() bool {
	return o.Kind == protocol.Plan || o.Kind == protocol.Apply || o.Kind == Drift
}

// repeatsPlan reports whether the operation is the apply of an earlier one's plan.
func (o *record) repeatsPlan() bool { return o.Kind == protocol.Apply && !o.Fresh }

// proposes reports whether the operation runs code to make a plan that nobody has seen, and so meets the gate before
// plan.
func (o *record) proposes() bool { return o.Kind == protocol.Plan || o.Fresh }

// takesPlan reports whether the operation can be given the plan of a callback with a digest. One that is in review
// takes only the very plan that it has.
func (o *record) takesPlan(blob string) bool {
	return o.plans() && (o.Status == Planning || o.Status == InReview && o.PlanBlob == blob)
}

// queue lets a pinned operation be dispatched.
func (o *record) queue(now time.Time) evidence.Event {
	o.Status, o.QueuedAt = Queued, now
	return o.event(evidence.System(), "queued",
		map[string]any{"revision": o.Revision, "pins": o.Pins, "context": o.Context})
}

// dispatched notes the run that a dispatch started, unless a claim or another dispatch got there first.
func (o *record) dispatched(run dispatch.Run, now time.Time) {
	if o.Run.ID == "" || o.Run.ID == run.ID && o.Run.URL == "" {
		o.Run = run
	}
	if o.DispatchedAt.IsZero() {
		o.DispatchedAt = now
	}
}

// claim binds the operation to one run and to that run's key.
func (o *record) claim(run dispatch.Run, key protocol.PublicKey, now time.Time) (evidence.Event, error) {
	if o.Status != Queued {
		return evidence.Event{}, o.notNow("claimed")
	}
	if o.Run.ID != "" && o.Run.ID != run.ID {
		return evidence.Event{}, errOtherRun()
	}
	o.dispatched(run, now)
	o.Status, o.ClaimedAt, o.HeardAt, o.Session.Key = Planning, now, now, &key
	return o.event(o.runner(), "claimed", map[string]any{"run": o.Run, "key": key.Thumbprint()}), nil
}

// heard notes a sign of life, and reports whether the runner should stop.
func (o *record) heard(now time.Time) (stop bool, err error) {
	// A runner that was given up for lost during an apply is left to finish, since stopping it helps nobody.
	if !o.Status.running() && o.Status != Unknown {
		return false, o.notNow("kept alive")
	}
	o.HeardAt = now
	return o.CanceledBy.ID != "", nil
}

// planned takes the plan that the runner made. For a plan, that is the end.
func (o *record) planned(p Plan, blob, savedPlan string, detail any) (evidence.Event, error) {
	if !o.takesPlan(blob) {
		return evidence.Event{}, o.notNow("given a plan")
	}
	o.Plan, o.PlanBlob, o.SavedPlan, o.HeardAt, o.Classified = &p, blob, savedPlan, p.MadeAt, true
	if o.Fresh {
		o.Applies, o.Wanted = o.Number, p.Fingerprint
	}
	if o.Kind != protocol.Apply {
		o.Status, o.EndedAt = Planned, p.MadeAt
		if p.Verdict == report.Blocked && o.Kind != Drift {
			o.Status = Blocked
		}
	}
	return o.event(o.runner(), "planned", detail), nil
}

// grant lets the runner apply its saved plan. Only the gate makes a pass.
func (o *record) grant(p pass) evidence.Event {
	o.Status, o.GrantedAt, o.Plan.Closed = Applying, p.At, Used
	return o.event(evidence.System(), "granted", map[string]any{"saved_plan": o.SavedPlan, "run": o.Run, "gates": p})
}

// finish takes a runner's result.
func (o *record) finish(result protocol.Result, blob string, now time.Time) (evidence.Event, error) {
	granted := o.Status == Applying || o.Status == Unknown
	status := map[protocol.Outcome]Status{protocol.Failed: Failed, protocol.Canceled: Canceled}[result.Outcome]
	switch {
	case !granted && !o.Status.running():
		return evidence.Event{}, o.notNow("given a result")
	case granted && result.Outcome == protocol.Succeeded && !result.Untouched:
		status = Applied
	case result.Outcome == protocol.Succeeded && !o.plans():
		status = map[protocol.Kind]Status{
			protocol.Validate: Validated, protocol.Unlock: Unlocked, protocol.Resolve: Resolved,
		}[o.Kind]
	case status == "":
		return evidence.Event{}, problem.InField("outcome", "give failed or canceled; only a granted apply can succeed")
	}
	o.ResultBlob, o.StateLock = blob, cmp.Or(result.StateLock, o.StateLock)
	o.SavedState, o.KeptState = result.SavedState, result.KeptState
	event := o.end(status, result.Error, now)
	// The runner's own words stay out of the evidence, from which a secret could never be removed.
	message := ""
	if result.Error != "" {
		message = runnerFailure
	}
	event.Actor, event.Detail = o.runner(), map[string]any{
		"message": message,
		"changes": tally(result.Changes),
		"result":  blob,
	}
	return event, nil
}

// cancel ends an operation that no runner has yet. A runner that has it is told by its next heartbeat.
func (o *record) cancel(by evidence.Actor, now time.Time) (evidence.Event, error) {
	if o.Status.Ended() {
		return evidence.Event{}, o.notNow("canceled")
	}
	o.CanceledBy = by
	if o.Status.running() {
		return o.event(by, "cancel_requested", nil), nil
	}
	event := o.end(Canceled, "Canceled by "+by.Name+" before a runner took it.", now)
	event.Actor = by
	return event, nil
}

// abandon ends an operation whose runner cannot be expected to answer.
func (o *record) abandon(why string, now time.Time) evidence.Event {
	switch {
	case o.Status == Applying:
		return o.end(Unknown, why+" What it applied is unknown, and it is never retried: make a new plan to see.", now)
	case o.CanceledBy.ID != "":
		return o.end(Canceled, why, now)
	default:
		return o.end(Failed, why+" Nothing was applied.", now)
	}
}

// overdue says which time limit the operation has passed, or returns "".
func (o *record) overdue(limits Timing, now time.Time) string {
	switch {
	case o.Status == Queued && now.Before(o.QueuedAt.Add(limits.Claim)):
		return ""
	case o.Status == Queued && o.DispatchedAt.IsZero():
		return fmt.Sprintf("Its CI started no run within %s. Test the runner %q to see why.",
			limits.Claim, o.Target.Runner.Name)
	case o.Status == Queued:
		return fmt.Sprintf("No runner claimed it within %s. Check that the runner %q has capacity and can reach this "+
			"service.", limits.Claim, o.Target.Runner.Name)
	case o.Status.running() && !now.Before(o.HeardAt.Add(limits.Silence)):
		return fmt.Sprintf("Its runner has been silent for %s.", limits.Silence)
	case o.Status == InReview && !now.Before(o.HeldUntil.Add(limits.Silence)):
		return "Its runner held the plan for longer than it may."
	case o.Status == Planning && !now.Before(o.deadline(limits)):
		return fmt.Sprintf("Its plan took longer than %s.", limits.Plan)
	default:
		return ""
	}
}

// deadline is when the service stops waiting for a plan.
func (o *record) deadline(limits Timing) time.Time { return o.ClaimedAt.Add(limits.Plan) }

func (o *record) end(status Status, message string, now time.Time) evidence.Event {
	o.Status, o.Message, o.EndedAt = status, message, now
	return o.event(evidence.System(), string(status), map[string]string{"message": message})
}

func (o *record) notNow(what string) error {
	return problem.New(problem.Conflict, "wrong_status", "%s is %s, so it cannot be %s.", o.Title(), o.Status, what)
}

func tally(changes []protocol.ChangeResult) map[protocol.Progress]int {
	counts := map[protocol.Progress]int{}
	for _, change := range changes {
		counts[change.Progress]++
	}
	return counts
}
