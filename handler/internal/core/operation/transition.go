package operation

import (
	"cmp"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// Change is one operation being changed, with its deployment's record and the time. Its methods are all the steps of an
// operation's life. Each checks the life cycle, updates the lock, and reports an event. None does I/O.
type Change struct {
	Op         *Record
	Deployment *deployment.Record
	Now        time.Time
	// Record takes the events for the evidence.
	Record func(...evidence.Event)
}

func (c Change) moveTo(next Status) error { return c.Op.moveTo(next, c.Deployment, c.Now) }

// Queue lets an operation be dispatched, once its versions are pinned and the gate has allowed it.
func (c Change) Queue() error {
	if err := c.moveTo(Queued); err != nil {
		return err
	}
	op := c.Op
	op.QueuedAt, op.WakeAt = c.Now, time.Time{}
	if op.MakesNewPlan() && !op.Preview && !op.Destroy {
		c.Deployment.SeenOutputs, c.Deployment.AwaitsPlan = DigestsOf(op.Pins.Outputs), false
	}
	c.Record(op.Event(evidence.System(), "queued",
		map[string]any{"revision": op.Revision, "pins": op.Pins, "context": op.Context}))
	return nil
}

// NoteDispatch notes the run that a dispatch has started, unless a claim or another dispatch got there first.
func (c Change) NoteDispatch(run dispatch.Run) {
	op := c.Op
	if op.Run.ID == "" || op.Run.ID == run.ID && op.Run.URL == "" {
		op.Run = run
	}
	if op.DispatchedAt.IsZero() {
		op.DispatchedAt = c.Now
	}
}

// Claim binds the operation to one run and to that run's key.
func (c Change) Claim(run dispatch.Run, key protocol.PublicKey) error {
	op := c.Op
	if op.Status != Queued {
		return op.WrongStatus("claimed")
	}
	if op.Run.ID != "" && op.Run.ID != run.ID {
		return ErrOtherRun()
	}
	if err := c.moveTo(Planning); err != nil {
		return err
	}
	c.NoteDispatch(run)
	op.ClaimedAt, op.HeardAt, op.Exchange.Key = c.Now, c.Now, &key
	c.Record(op.Event(op.RunnerActor(), "claimed", map[string]any{"run": op.Run, "key": key.Thumbprint()}))
	return nil
}

// NoteHeartbeat notes that the runner is alive, and reports whether it should stop.
func (r *Record) NoteHeartbeat(now time.Time) (stop bool, err error) {
	// A runner that was given up for lost during an apply is left to finish, since stopping it helps nobody.
	if !r.Status.Running() && r.Status != Unknown {
		return false, r.WrongStatus("kept alive")
	}
	r.HeardAt = now
	return r.CanceledBy.ID != "", nil
}

// RequireTakesPlan refuses the plan of a callback with a digest unless the operation is waiting for it. A fresh apply
// that is in review takes only the very plan that it has.
func (r *Record) RequireTakesPlan(digest string) error {
	if r.MakesPlan() && (r.Status == Planning || r.Status == InReview && r.PlanBlob == digest) {
		return nil
	}
	return r.WrongStatus("given a plan")
}

// TakePlan stores the plan that the runner has made. That ends every operation but an apply, which the gate decides on.
func (c Change) TakePlan(p Plan, digest, savedPlan string, detail any) error {
	op := c.Op
	if err := op.RequireTakesPlan(digest); err != nil {
		return err
	}
	p.MadeAt = c.Now
	op.Plan, op.PlanBlob, op.SavedPlan = &p, digest, savedPlan
	op.HeardAt, op.Classified = c.Now, true
	if op.Fresh {
		op.Applies, op.WantedFingerprint = op.Number, p.Fingerprint
	}
	c.Record(op.Event(op.RunnerActor(), "planned", detail))
	switch {
	case op.Kind == protocol.Apply:
		return nil
	case p.Verdict == report.Blocked && op.Kind != Drift:
		return c.moveTo(Blocked)
	default:
		return c.moveTo(Planned)
	}
}

// HoldForReview has a fresh apply's runner keep its plan while the plan is reviewed.
func (c Change) HoldForReview() error {
	if c.Op.Status == InReview {
		return nil
	}
	return c.moveTo(InReview)
}

// Grant lets the runner apply its saved plan. It is the only way to the status Applying, and only the gate makes a
// pass.
func (c Change) Grant(pass gate.Pass) error {
	op := c.Op
	if !pass.IsFor(op.Number) || op.Plan == nil || pass.Fingerprint != op.Plan.Fingerprint {
		return fmt.Errorf("the gate has issued no pass for the plan of %s", op.Title())
	}
	if err := c.moveTo(Applying); err != nil {
		return err
	}
	op.GrantedAt, op.Plan.Closed, op.Approvers = pass.At, Used, pass.Approvers
	for _, author := range pass.Authors {
		op.Authors = append(op.Authors, author.Actor)
	}
	c.Deployment.BeginApply(
		deployment.Apply{Operation: op.Number, Destroy: op.Destroy, NoChanges: pass.NoChanges, At: c.Now},
		op.Resolution.Digest)
	if pass.BreakGlass {
		c.Deployment.BreakGlass = append(c.Deployment.BreakGlass, op.Number)
	}
	c.Record(op.Event(evidence.System(), "granted",
		map[string]any{"saved_plan": op.SavedPlan, "run": op.Run, "gates": pass}))
	return nil
}

// StatusAfter returns the status to which a runner's result leads, or refuses the result.
func (r *Record) StatusAfter(result protocol.Result) (Status, error) {
	granted := r.Status == Applying || r.Status == Unknown
	succeeded := result.Outcome == protocol.Succeeded
	switch {
	case !granted && !r.Status.Running():
		return "", r.WrongStatus("given a result")
	case result.Outcome == protocol.Failed:
		return Failed, nil
	case result.Outcome == protocol.Canceled:
		return Canceled, nil
	case succeeded && granted && !result.Untouched:
		return Applied, nil
	case succeeded && r.Kind == protocol.Validate:
		return Validated, nil
	case succeeded && r.Kind == protocol.Unlock:
		return Unlocked, nil
	case succeeded && r.Kind == protocol.Resolve:
		return Resolved, nil
	default:
		return "", problem.InField("outcome", "give failed or canceled; only a granted apply can succeed")
	}
}

// Finish ends the operation with its runner's result, which is stored under a digest.
func (c Change) Finish(result protocol.Result, digest string) error {
	op := c.Op
	status, err := op.StatusAfter(result)
	if err != nil {
		return err
	}
	if err := c.moveTo(status); err != nil {
		return err
	}
	op.Message, op.ResultBlob = result.Error, digest
	op.StateLock = cmp.Or(result.StateLock, op.StateLock)
	op.SavedState, op.KeptState = result.SavedState, result.KeptState
	c.Deployment.EndApply(op.Number, status == Applied, result.Managed)

	// The runner's own words stay out of the evidence, from which a secret could never be removed.
	message := ""
	if result.Error != "" {
		message = runnerFailure
	}
	counts := map[protocol.Progress]int{}
	for _, change := range result.Changes {
		counts[change.Progress]++
	}
	c.Record(op.Event(op.RunnerActor(), string(status),
		map[string]any{"message": message, "changes": counts, "result": digest}))
	return nil
}

// Cancel ends an operation that no runner has yet. A runner that has it learns of this from its next heartbeat.
func (c Change) Cancel(by evidence.Actor) error {
	op := c.Op
	if op.Status.Ended() {
		return op.WrongStatus("canceled")
	}
	op.CanceledBy = by
	if op.Status.Running() {
		c.Record(op.Event(by, "cancel_requested", nil))
		return nil
	}
	return c.end(by, Canceled, "Canceled by "+by.Name+" before a runner took it.")
}

// ConfirmCancel ends an operation whose runner has called with a plan after someone canceled it.
func (c Change) ConfirmCancel() error {
	return c.end(evidence.System(), Canceled, "Canceled by "+c.Op.CanceledBy.Name+". Nothing was applied.")
}

// Stop ends an operation that the gate refuses.
func (c Change) Stop(message string) error { return c.end(evidence.System(), Stopped, message) }

// Fail ends an operation that cannot go on.
func (c Change) Fail(message string) error { return c.end(evidence.System(), Failed, message) }

// GiveUp ends an operation whose runner cannot be expected to answer.
func (c Change) GiveUp(why string) error {
	switch {
	case c.Op.Status == Applying:
		return c.end(evidence.System(), Unknown,
			why+" What it applied is unknown, and it is never retried: make a new plan to see.")
	case c.Op.CanceledBy.ID != "":
		return c.end(evidence.System(), Canceled, why)
	default:
		return c.Fail(why + " Nothing was applied.")
	}
}

func (c Change) end(by evidence.Actor, status Status, message string) error {
	if err := c.moveTo(status); err != nil {
		return err
	}
	c.Op.Message = message
	c.Record(c.Op.Event(by, string(status), map[string]string{"message": message}))
	return nil
}

// Overdue says which time limit the operation has passed, or returns "".
func (r *Record) Overdue(limits Timing, now time.Time) string {
	switch {
	case r.Status == Queued && now.Before(r.QueuedAt.Add(limits.Claim)):
		return ""
	case r.Status == Queued && r.DispatchedAt.IsZero():
		return fmt.Sprintf("Its CI started no run within %s. Test the runner %q to see why.",
			limits.Claim, r.Target.Runner.Name)
	case r.Status == Queued:
		return fmt.Sprintf("No runner claimed it within %s. Check that the runner %q has capacity and can reach this "+
			"service.", limits.Claim, r.Target.Runner.Name)
	case r.Status.Running() && !now.Before(r.HeardAt.Add(limits.Silence)):
		return fmt.Sprintf("Its runner has been silent for %s.", limits.Silence)
	case r.Status == InReview && !now.Before(r.HeldUntil.Add(limits.Silence)):
		return "Its runner held the plan for longer than it may."
	case r.Status == Planning && !now.Before(r.PlanDeadline(limits)):
		return fmt.Sprintf("Its plan took longer than %s.", limits.Plan)
	default:
		return ""
	}
}

// PlanDeadline is when the service stops waiting for a plan.
func (r *Record) PlanDeadline(limits Timing) time.Time { return r.ClaimedAt.Add(limits.Plan) }
