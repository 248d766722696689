package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Rollout says what to apply, and in which order.
type Rollout struct {
	Groups       []string `json:"groups" minItems:"1" maxItems:"2000" doc:"Their ids."`
	Environments []string `json:"environments,omitempty" maxItems:"100" doc:"In order. Members elsewhere are left for a later rollout. It may be absent if all are in one."`
	Except       []string `json:"except,omitempty" maxItems:"2000" doc:"Deployments to leave out."`
}

// RollOut applies the planned members of some groups, environment by environment, in place of what is left of an
// earlier rollout. It takes the deployer role on the members of both.
func (s *Service) RollOut(ctx context.Context, caller access.Caller, name string, request Rollout) (Upgrade, error) {
	return s.steer(ctx, caller, name, "rollout_started", request, func(v sight, r *record) (map[int]bool, error) {
		concerned := r.unfinished()
		// The status is checked first, since it explains a missing group.
		if err := r.rollOut(caller.Identity, nil); err != nil {
			return nil, err
		}
		var err error
		r.Stages, err = request.stages(v.visible)
		maps.Copy(concerned, r.unfinished())
		return concerned, err
	})
}

// Resume goes on with a halted rollout, past the members that failed. It takes the deployer role on those left.
func (s *Service) Resume(ctx context.Context, caller access.Caller, name string) (Upgrade, error) {
	return s.steer(ctx, caller, name, "resumed", nil, func(_ sight, r *record) (map[int]bool, error) {
		return r.unfinished(), r.resume(caller.Identity)
	})
}

// Cancel ends an upgrade and cancels its plans. Applies that are running are left to finish. Whoever asked for the
// upgrade can cancel it, and so can a deployer of every member.
func (s *Service) Cancel(ctx context.Context, caller access.Caller, name string) (Upgrade, error) {
	_, err := s.steer(ctx, caller, name, "canceled", nil, func(v sight, r *record) (map[int]bool, error) {
		concerned := map[int]bool{}
		for _, m := range v.all {
			concerned[m.Index] = caller.Subject != r.RequestedBy.ID
		}
		return concerned, r.cancel()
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
	v, err := s.open(ctx, caller, name)
	if err != nil {
		return err
	}
	return each(ctx, v.visible, func(ctx context.Context, m *member) error {
		if m.Status != MemberPlanning {
			return nil
		}
		d, err := s.Records.ByID(ctx, caller.Tenant, m.ID)
		// The name of a deleted deployment may be another's by now.
		if err == nil && !d.Deleted {
			_, err = s.Scheduler.Cancel(ctx, caller, m.Deployment, m.Plan)
		}
		if problem.IsRefusal(err) {
			return nil
		}
		return err
	})
}

// steer makes a person's change to an upgrade, if they are a deployer of the members that it says it concerns.
func (s *Service) steer(
	ctx context.Context, caller access.Caller, name, verb string, detail any,
	change func(sight, *record) (concerned map[int]bool, err error),
) (Upgrade, error) {
	known, err := s.load(ctx, caller.Tenant, name)
	if err := cmp.Or(caller.RequireMember(), err); err != nil {
		return Upgrade{}, err
	}
	r, err := s.change(ctx, known, func(tx *evidence.Tx, r *record) (bool, error) {
		// Read after the record, which every change of a member writes, so that the two agree at the commit.
		v, err := s.open(ctx, caller, name)
		if err != nil {
			return false, err
		}
		concerned, err := change(v, r)
		if err == nil {
			err = s.requireDeployer(ctx, caller, v.all, concerned)
		}
		if err != nil {
			return false, err
		}
		tx.Record(r.event(caller.Actor(), verb, detail))
		return true, s.remind(ctx, r)
	})
	if err != nil {
		return Upgrade{}, err
	}
	s.nudge(ctx, r)
	return s.Get(ctx, caller, name)
}

func (s *Service) requireDeployer(
	ctx context.Context, caller access.Caller, all []member, concerned map[int]bool,
) error {
	members := slices.DeleteFunc(slices.Clone(all), func(m member) bool { return !concerned[m.Index] })
	held, err := s.holding(ctx, caller, access.Deployer, members)
	if err != nil || len(held) == len(members) {
		return err
	}
	// They are not named, because the caller may not see them.
	return problem.New(problem.Forbidden, "forbidden", "This needs the deployer role on every deployment that it "+
		"concerns, and you lack it on %d of %d. Ask a Plangate admin to grant it.", len(members)-len(held), len(members))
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
		stages[i] = (stage{Environment: name, Queue: queues[name]})
		if len(queues[name]) == 0 {
			faults.Add(fmt.Sprintf("environments[%d]", i), "give each at most once, of: %s", strings.Join(present, ", "))
		}
		delete(queues, name)
	}
	return stages, faults.Err()
}

func (r Rollout) queues(members []member) (map[string][]int, problem.Fields) {
	groups, except := set(r.Groups), set(r.Except)
	queues, statuses, names := map[string][]int{}, map[string]MemberStatus{}, map[string]bool{}
	for _, m := range members {
		statuses[m.Group], names[m.Deployment] = m.Status, true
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
