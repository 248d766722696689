package deployment

import (
	"context"
	"hash/fnv"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// DriftTask is the kind of task that starts a deployment's scheduled drift checks.
const DriftTask = "check-drift"

const maxDriftHours = 30 * 24

// DriftSchedule says how often a deployment is checked for changes made outside, and what is done about them.
type DriftSchedule struct {
	EveryHours int  `json:"every_hours" minimum:"1" maximum:"720"`
	Overwrite  bool `json:"overwrite,omitempty" doc:"Undo them by an apply through the usual gates, rather than only report them."`
}

// Next returns the time of a deployment's first check after now. Each deployment has its own offset into the
// interval, which spreads the checks of many over all of it.
func (s DriftSchedule) Next(id string, now time.Time) time.Time {
	hash := fnv.New32a()
	hash.Write([]byte(id))
	interval := int64(s.EveryHours) * 3600
	offset := int64(hash.Sum32()) % interval
	return time.Unix(((now.Unix()-offset)/interval+1)*interval+offset, 0).UTC()
}

// Drift is what the latest check found. It compares the world with the revision that was last applied.
type Drift struct {
	Operation int       `json:"operation"`
	CheckedAt time.Time `json:"checked_at"`
	Outside   int       `json:"outside" doc:"Objects that were changed or deleted outside Terraform."`
	Unapplied int       `json:"unapplied" doc:"Other changes that a plan of the applied revision would make."`
	Pending   int       `json:"pending_revisions" doc:"Revisions that have not been applied yet."`
}

// Found reports whether there was a check and it found a change made outside.
func (d *Drift) Found() bool { return d != nil && d.Outside > 0 }

func (e *edit) checkDrift(context.Context) error {
	if s := e.content.Drift; s != nil && (s.EveryHours < 1 || s.EveryHours > maxDriftHours) {
		return problem.InField("drift.every_hours", "give a number from 1 to %d", maxDriftHours)
	}
	return nil
}

// scheduleDrift adds the task of a new schedule. That of an old one ends, or joins it, when it next falls due.
func (e *edit) scheduleDrift(ctx context.Context) error {
	s, before := e.content.Drift, e.before.Drift
	if s == nil || before != nil && before.EveryHours == s.EveryHours {
		return nil
	}
	// Not sooner than the grace, so that the task finds the revision written.
	first := s.Next(e.record.ID, e.Records.ledger.Now().Add(reservationGrace))
	return e.Queue.Add(ctx, tasks.Task{At: first, Kind: DriftTask, Tenant: e.record.Tenant, Subject: e.record.ID})
}
