package upgrade

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// record is an upgrade as it is stored. It knows members by their index, so it stays small, and a step reads no more
// of them than are under way.
type record struct {
	Summary
	Tenant string `json:"tenant"`
	// Roster is in the keys of the members' rows, so that two who ask for the same name do not mix theirs.
	Roster string `json:"roster"`
	// Driver is the one in whose name operations start: the requester, and then whoever rolls out or resumes.
	Driver access.Identity `json:"driver"`
	// Stages is the work that has not been taken up. Planning is one stage, and a rollout has one per environment.
	Stages []stage `json:"stages,omitempty"`
	// Active lists the members whose operation runs or is about to start.
	Active []int `json:"active,omitempty"`
	// Planned counts the members that could still be applied.
	Planned int `json:"planned,omitempty"`
	// Culprit is the member that halted the rollout.
	Culprit int `json:"culprit,omitempty"`
}

type stage struct {
	Environment string `json:"environment,omitempty"`
	Queue       []int  `json:"queue,omitempty"`
	// Held lists the members that wait for a person, a window or a lock, and meanwhile leave their turn to others.
	Held []int `json:"held,omitempty"`
}

// moving reports whether operations may start.
func (r *record) moving() bool { return r.Status == Planning || r.Status == RollingOut }

// busy reports whether a timer has to look at the upgrade again.
func (r *record) busy() bool { return r.moving() || len(r.Active) > 0 }

// proceed makes the next move that needs no operation: it takes up a member, or leaves a finished stage, or comes to
// rest. It reports whether there was one.
func (r *record) proceed() bool {
	switch {
	case !r.moving():
		return false
	case len(r.Stages) > 0 && len(r.Stages[0].Queue) > 0 && len(r.Active) < r.AtOnce:
		now := &r.Stages[0]
		r.Active, now.Queue = append(r.Active, now.Queue[0]), now.Queue[1:]
	case len(r.Active) > 0 || len(r.Stages) > 0 && len(r.Stages[0].Held) > 0:
		return false
	case len(r.Stages) > 0:
		r.Stages = r.Stages[1:]
	case r.Planned > 0:
		r.Status = Ready
	default:
		r.Status = Done
	}
	return true
}

// wake gives the held members another turn, once the others have had theirs.
func (r *record) wake() bool {
	if !r.moving() || len(r.Stages) == 0 || len(r.Stages[0].Queue) > 0 || len(r.Stages[0].Held) == 0 {
		return false
	}
	r.Stages[0].Queue, r.Stages[0].Held = r.Stages[0].Held, nil
	return true
}

// note takes in what a step found of a member, unless another instance has been quicker. It reports whether it did.
func (r *record) note(stored, found member, held bool) bool {
	switch gain := found.Status.rank() - stored.Status.rank(); {
	case gain < 0, gain == 0 && (!held || !slices.Contains(r.Active, found.Index)):
		return false
	case stored.Status == MemberPlanned && gain > 0:
		r.Planned--
	case found.Status == MemberPlanned && gain > 0:
		r.Planned++
	}
	r.drop(found.Index)
	switch {
	case held && len(r.Stages) > 0:
		r.Stages[0].Held = append(r.Stages[0].Held, found.Index)
	case found.Status == MemberPending || found.Status == MemberPlanning || found.Status == MemberApplying:
		r.Active = append(r.Active, found.Index)
	case found.Status == MemberFailed && r.Status == RollingOut:
		r.Status, r.Culprit = Halted, found.Index
	}
	return true
}

func (r *record) drop(index int) {
	is := func(other int) bool { return other == index }
	r.Active = slices.DeleteFunc(r.Active, is)
	for i := range r.Stages {
		s := &r.Stages[i]
		s.Queue, s.Held = slices.DeleteFunc(s.Queue, is), slices.DeleteFunc(s.Held, is)
	}
}

// unfinished returns the members that the planning or the rollout has yet to be done with.
func (r *record) unfinished() map[int]bool {
	indexes := map[int]bool{}
	for _, s := range append([]stage{{Queue: r.Active}}, r.Stages...) {
		for _, index := range slices.Concat(s.Queue, s.Held) {
			indexes[index] = true
		}
	}
	return indexes
}

// rollOut starts a rollout, in place of what is left of an earlier one.
func (r *record) rollOut(by access.Identity, stages []stage) error {
	switch {
	case r.Status == Planning:
		return r.notNow("rolled out", "Wait until every member has been planned, or cancel the plans that are stuck.")
	case r.Status == Done || r.Status == Canceled:
		return r.notNow("rolled out", "Start a new upgrade.")
	case len(r.Active) > 0:
		return r.notNow("rolled out anew", "Wait until the applies that are running have ended.")
	}
	r.Status, r.Driver, r.Stages = RollingOut, by, stages
	return nil
}

// resume goes on with a halted rollout, past the members that failed.
func (r *record) resume(by access.Identity) error {
	if r.Status != Halted {
		return r.notNow("resumed", "Only a halted rollout can.")
	}
	r.Status, r.Driver = RollingOut, by
	return nil
}

// cancel starts nothing more. What has been started is still followed to its end.
func (r *record) cancel() error {
	if r.Status == Done || r.Status == Canceled {
		return r.notNow("canceled", "Nothing more will start.")
	}
	if r.Status == Planning && len(r.Stages) > 0 {
		r.Active = slices.Concat(r.Active, r.Stages[0].Queue, r.Stages[0].Held)
	}
	r.Status, r.Stages = Canceled, nil
	return nil
}

func (r *record) notNow(verb, advice string) error {
	return problem.New(problem.Conflict, "wrong_status", "The upgrade %q is %s, so it cannot be %s. %s",
		r.Name, strings.ReplaceAll(string(r.Status), "_", " "), verb, advice)
}

func (r *record) summary() Summary {
	summary := r.Summary
	for _, s := range r.Stages {
		if s.Environment != "" {
			summary.Remaining = append(summary.Remaining, s.Environment)
		}
	}
	return summary
}
