package upgrade

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Rollout says what to apply, and in which order.
type Rollout struct {
	Groups       []string `json:"groups" minItems:"1" maxItems:"2000" doc:"The ids of the groups to apply."`
	Environments []string `json:"environments,omitempty" maxItems:"100" doc:"The environments to roll out to, in order. Members in other environments are left for a later rollout. It may be absent if all members are in one environment."`
	Except       []string `json:"except,omitempty" maxItems:"2000" doc:"Deployments to leave out."`
}

// RollOut applies the planned members of some groups, one environment after another. It replaces what is left of an
// earlier rollout, and requires the deployer role on the members of both rollouts.
func (s *Service) RollOut(ctx context.Context, caller access.Caller, name string, request Rollout) (Upgrade, error) {
	start := func(view callerView, r *record) (map[int]bool, error) {
		affected := r.unfinished()
		// The status is checked first, because a wrong status explains why a group is missing.
		if err := r.rollOut(caller.Identity, nil); err != nil {
			return nil, err
		}
		var err error
		r.Stages, err = request.stages(view.visible)
		if err != nil {
			return nil, err
		}
		maps.Copy(affected, r.unfinished())
		return affected, s.requireNoHalt(ctx, r, view.visible)
	}
	return s.changeAs(ctx, caller, name, "rollout_started", request, start)
}

// requireNoHalt refuses a rollout that would halt at a member whose plan uses a revoked version, or whose turn comes
// before the deployment that it is promoted from has the version.
func (s *Service) requireNoHalt(ctx context.Context, r *record, members []member) error {
	queued := r.unfinished()
	members = slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !queued[m.Index] })
	plans, err := s.readPlans(ctx, nil, r, members)
	turns := map[string]int{}
	for _, m := range members {
		turns[m.ID] = slices.IndexFunc(r.Stages, func(s stage) bool { return s.Environment == m.Environment })
	}
	for _, m := range members {
		plan := plans[m.ID]
		if hold, isRevoked := revocation(plan.Detail); isRevoked {
			return problem.New(problem.Conflict, hold.Code, "The rollout would halt at %s. %s", m.Deployment, hold.Message)
		}
		if turn, isQueued := turns[plan.earlier.ID]; plan.HeldBy(gate.CodeNotPromoted) && (!isQueued || turn > turns[m.ID]) {
			return problem.New(problem.Conflict, gate.CodeNotPromoted, "The rollout would halt at %s, which takes only "+
				"what has been applied in %s. Roll out to %[2]s first, or leave %[1]s out.", m.Deployment, plan.earlier.Name)
		}
	}
	return err
}

// Resume continues a halted rollout, and skips the members that failed. It requires the deployer role on the remaining
// members.
func (s *Service) Resume(ctx context.Context, caller access.Caller, name string) (Upgrade, error) {
	return s.changeAs(ctx, caller, name, "resumed", nil, func(_ callerView, r *record) (map[int]bool, error) {
		return r.unfinished(), r.resume(caller.Identity)
	})
}

// Cancel ends an upgrade and cancels its plans. Applies that are running are left to finish. The upgrade's requester
// can cancel it, and so can anyone who is a deployer of every member.
func (s *Service) Cancel(ctx context.Context, caller access.Caller, name string) (Upgrade, error) {
	_, err := s.changeAs(ctx, caller, name, "canceled", nil, func(view callerView, r *record) (map[int]bool, error) {
		affected := map[int]bool{}
		var planned []int
		for _, m := range view.all {
			affected[m.Index] = caller.Subject != r.RequestedBy.ID
			if m.Status == MemberPlanned {
				planned = append(planned, m.Index)
			}
		}
		return affected, r.cancel(planned)
	})
	if err != nil {
		return Upgrade{}, err
	}
	if err := s.cancelPlans(ctx, caller, name); err != nil {
		slog.WarnContext(ctx, "some plans of a canceled upgrade go on", "upgrade", name, "error", err)
	}
	return s.Get(ctx, caller, name)
}

func (s *Service) cancelPlans(ctx context.Context, caller access.Caller, name string) error {
	view, err := s.open(ctx, caller, name)
	if err != nil {
		return err
	}
	return forEachParallel(ctx, view.visible, func(ctx context.Context, m *member) error {
		if m.Status != MemberPlanning {
			return nil
		}
		d, err := s.Records.ByID(ctx, caller.Tenant, m.ID)
		// Another deployment may have taken a deleted deployment's name.
		if err == nil && !d.Deleted {
			_, err = s.Scheduler.Cancel(ctx, caller, m.Deployment, m.Plan)
		}
		if problem.IsRefusal(err) {
			return nil
		}
		return err
	})
}

// changeAs makes a caller's change to an upgrade. The change returns the members that it affects, and the caller must
// be a deployer of all of them.
func (s *Service) changeAs(
	ctx context.Context, caller access.Caller, name, verb string, detail any,
	change func(callerView, *record) (affected map[int]bool, err error),
) (Upgrade, error) {
	if err := caller.RequireMember(); err != nil {
		return Upgrade{}, err
	}
	known, err := s.load(ctx, caller.Tenant, name)
	if err != nil {
		return Upgrade{}, err
	}
	r, err := s.update(ctx, known, func(tx *evidence.Tx, r *record) (bool, error) {
		// The members are read after the record. Every change to a member also writes the record, so the commit fails if a
		// member has changed since.
		view, err := s.open(ctx, caller, name)
		if err != nil {
			return false, err
		}
		affected, err := change(view, r)
		if err == nil {
			err = s.requireDeployer(ctx, caller, view.all, affected)
		}
		if err != nil {
			return false, err
		}
		tx.Record(r.event(caller.Actor(), verb, detail))
		return true, s.scheduleAdvance(ctx, r)
	})
	if err != nil {
		return Upgrade{}, err
	}
	s.advanceNow(ctx, r)
	return s.Get(ctx, caller, name)
}

func (s *Service) requireDeployer(
	ctx context.Context, caller access.Caller, all []member, affected map[int]bool,
) error {
	members := slices.DeleteFunc(slices.Clone(all), func(m member) bool { return !affected[m.Index] })
	// A list may trust the copy of a deployment's environment, but a change reads the deployment itself.
	current := func(ctx context.Context, m *member) error {
		d, err := s.Records.ByID(ctx, caller.Tenant, m.ID)
		m.scopesNow = d.Scopes()
		return err
	}
	if !caller.Has(access.Deployer) {
		if err := forEachParallel(ctx, members, current); err != nil {
			return err
		}
	}
	return requireDeployerOf(caller, members)
}

func requireDeployerOf(caller access.Caller, members []member) error {
	allowed := withRole(caller, access.Deployer, members)
	if len(allowed) == len(members) {
		return nil
	}
	// The deployments are not named, because the caller may not be allowed to see them.
	return problem.New(problem.Forbidden, "forbidden", "This needs the deployer role on every deployment that it "+
		"concerns, and you lack it on %d of %d. Ask a Plangate admin to grant it.", len(members)-len(allowed), len(members))
}

// refusals tries each change on a copy of the record, to say which of them the caller could make now.
func (view callerView) refusals(caller access.Caller) Refusals {
	unfinished := view.unfinished()
	remaining := slices.DeleteFunc(slices.Clone(view.all), func(m member) bool { return !unfinished[m.Index] })
	try := func(change func(*record) error, affected []member) string {
		trial := *view.record
		err := change(&trial)
		if err == nil {
			err = requireDeployerOf(caller, affected)
		}
		if err != nil {
			return err.Error()
		}
		return ""
	}
	canceled := view.all
	if caller.Subject == view.RequestedBy.ID {
		canceled = nil
	}
	refusals := Refusals{
		RollOut: try(func(r *record) error { return r.rollOut(caller.Identity, nil) }, remaining),
		Resume:  try(func(r *record) error { return r.resume(caller.Identity) }, remaining),
		Cancel:  try(func(r *record) error { return r.cancel(nil) }, canceled),
	}
	isPlanned := func(m member) bool { return m.Status == MemberPlanned }
	if refusals.RollOut == "" && !slices.ContainsFunc(withRole(caller, access.Deployer, view.visible), isPlanned) {
		refusals.RollOut = "You are not a deployer of any member that is left to apply."
	}
	return refusals
}

// stages returns the members to apply, by environment and in the order asked for.
func (r Rollout) stages(members []member) ([]stage, error) {
	queues, faults := r.queues(members)
	if err := faults.Err(); err != nil {
		return nil, err
	}
	present, order := slices.Sorted(maps.Keys(queues)), r.Environments
	switch {
	case len(present) == 0:
		return nil, problem.InField("groups", "give a group with a member that is planned and has not been applied")
	case len(order) == 0 && len(present) > 1:
		return nil, problem.InField("environments", "say in which order to go through %s", strings.Join(present, ", "))
	case len(order) == 0:
		order = present
	}
	stages := make([]stage, len(order))
	for i, name := range order {
		stages[i] = stage{Environment: name, Queue: queues[name]}
		if len(queues[name]) == 0 {
			faults.Add(fmt.Sprintf("environments[%d]", i), "these groups have nothing left to apply in %q; name each of "+
				"their environments at most once: %s", name, strings.Join(present, ", "))
		}
		delete(queues, name)
	}
	return stages, faults.Err()
}

func (r Rollout) queues(members []member) (map[string][]int, problem.Fields) {
	groups, except := set(r.Groups), set(r.Except)
	queues, statuses, names := map[string][]int{}, map[string]MemberStatus{}, map[string]bool{}
	for _, m := range members {
		statuses[m.Group] = m.Status
		names[m.Deployment] = true
		if m.Status == MemberPlanned && groups[m.Group] && !except[m.Deployment] {
			queues[m.Environment] = append(queues[m.Environment], m.Index)
		}
	}
	var faults problem.Fields
	for i, id := range r.Groups {
		if field := fmt.Sprintf("groups[%d]", i); id == "" || statuses[id] == "" {
			faults.Add(field, "the upgrade has no such group; give the id of one of its groups")
		} else if statuses[id] == MemberBlocked {
			faults.Add(field, "a guardrail blocks this group; leave it out")
		}
	}
	for i, name := range r.Except {
		if !names[name] {
			faults.Add(fmt.Sprintf("except[%d]", i), "the upgrade has no such member; check the name")
		}
	}
	return queues, faults
}

func set(items []string) map[string]bool {
	has := make(map[string]bool, len(items))
	for _, item := range items {
		has[item] = true
	}
	return has
}
