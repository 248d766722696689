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

// DriftSchedule says how often a deployment is checked for changes made outside Terraform, and what happens to them.
type DriftSchedule struct {
	EveryHours int  `json:"every_hours" minimum:"1" maximum:"720"`
	Overwrite  bool `json:"overwrite,omitempty" doc:"If true, an apply undoes the changes, through the usual gates. Otherwise they are only reported."`
}

// Next returns the time of a deployment's first check after now. Each deployment has its own offset within the
// interval, so that the checks of many deployments do not all start at once.
func (s DriftSchedule) Next(id string, now time.Time) time.Time {
	hash := fnv.New32a()
	hash.Write([]byte(id))
	interval := int64(s.EveryHours) * 3600
	offset := int64(hash.Sum32()) % interval
	return time.Unix(((now.Unix()-offset)/interval+1)*interval+offset, 0).UTC()
}

// Drift is the result of the latest drift check, which compares real objects with the revision that was last applied.
type Drift struct {
	Operation int       `json:"operation"`
	CheckedAt time.Time `json:"checked_at"`
	Outside   int       `json:"outside" doc:"Objects that were changed or deleted outside Terraform."`
	Unapplied int       `json:"unapplied" doc:"Other changes that a plan of the applied revision would make."`
	Pending   int       `json:"pending_revisions" doc:"Revisions that have not been applied yet."`
}

// Found reports whether a drift check has run and has found a change made outside Terraform.
func (d *Drift) Found() bool { return d != nil && d.Outside > 0 }

func (e *edit) checkDrift(context.Context) error {
	if s := e.content.Drift; s != nil && (s.EveryHours < 1 || s.EveryHours > maxDriftHours) {
		return problem.InField("drift.every_hours", "give a number from 1 to %d", maxDriftHours)
	}
	return nil
}

// scheduleDrift stores the task for a new schedule. The task of an earlier schedule is left alone: when it is next due,
// it ends or merges with the new task.
func (e *edit) scheduleDrift(ctx context.Context) error {
	schedule, before := e.content.Drift, e.before.Drift
	if schedule == nil || before != nil && before.EveryHours == schedule.EveryHours {
		return nil
	}
	// The first check waits at least reservationGrace, so that the revision has been written when the task runs.
	first := schedule.Next(e.record.ID, e.Records.ledger.Now().Add(reservationGrace))
	return e.Queue.Add(ctx, tasks.Task{At: first, Kind: DriftTask, Tenant: e.record.Tenant, Subject: e.record.ID})
}
