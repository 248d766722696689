package upgrade

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/shape"
)

// Get returns an upgrade with its groups.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Upgrade, error) {
	view, err := s.open(ctx, caller, name)
	if err != nil {
		return Upgrade{}, err
	}
	return s.show(ctx, caller, view)
}

func (s *Service) show(ctx context.Context, caller access.Caller, view callerView) (Upgrade, error) {
	upgrade := Upgrade{
		Summary: view.summary(), Counts: map[MemberStatus]int{}, Groups: []Group{}, Refusals: view.refusals(caller),
	}
	plans, err := s.readPlans(ctx, &caller, view.record, view.visible)
	if err != nil {
		return Upgrade{}, err
	}
	upgrade.Withdrawn, err = s.Modules.Withdrawals(ctx, view.Tenant, view.pins())
	if err != nil {
		return Upgrade{}, err
	}
	grouped := map[string][]member{}
	for _, m := range view.shown() {
		upgrade.Counts[m.Status]++
		grouped[m.Group] = append(grouped[m.Group], m)
		if view.Status == Halted && m.Index == view.HaltedBy {
			upgrade.HaltedBy = new(plans.show(m))
		}
	}
	delete(grouped, "")
	for _, members := range grouped {
		group, err := groupOf(members)
		if err != nil {
			return Upgrade{}, err
		}
		upgrade.Groups = append(upgrade.Groups, plans.complete(group, members))
	}
	if upgrade.Refusals.RollOut == "" && upgrade.OnlyRevokedLeft() {
		upgrade.Refusals.RollOut = "The plans that are left use a revoked version. Start a new upgrade."
	}
	slices.SortFunc(upgrade.Groups, func(a, b Group) int {
		return cmp.Or(a.urgency()-b.urgency(), b.Size-a.Size, cmp.Compare(a.ID, b.ID))
	})
	return upgrade, nil
}

// shown returns the visible members, with those that the rollout has yet to start marked as queued.
func (view callerView) shown() []member {
	members, unfinished := slices.Clone(view.visible), view.unfinished()
	for i, m := range members {
		if m.Status == MemberPlanned && view.Status != Planning && unfinished[m.Index] {
			members[i].Status = MemberQueued
		}
	}
	return members
}

// group returns a group, and those of its members that the caller may see.
func (view callerView) group(id string) (Group, []member, error) {
	members := slices.DeleteFunc(view.shown(), func(m member) bool { return m.Group != id || id == "" })
	if len(members) == 0 {
		return Group{}, nil, catalog.NotFound("group", id)
	}
	group, err := groupOf(members)
	return group, members, err
}

func groupOf(members []member) (g Group, err error) {
	g = Group{Likeness: members[0].Likeness, Size: len(members), Counts: map[MemberStatus]int{}}
	environments, plans := map[string]bool{}, map[string]string{}
	for _, m := range members {
		g.Counts[m.Status]++
		environments[m.Environment] = true
		plans[m.ID] = m.Fingerprint
	}
	g.Environments = slices.Sorted(maps.Keys(environments))
	g.Fingerprint, err = digest(plans)
	return g, err
}

// urgency is lowest for the group that should be read first.
func (l Likeness) urgency() int {
	switch {
	case l.Verdict == report.Blocked:
		return 0
	case l.Dangerous:
		return 1
	case l.Verdict == report.Review:
		return 2
	default:
		return 3
	}
}

// Group returns a group with the changes and the findings that its members have in common.
func (s *Service) Group(ctx context.Context, caller access.Caller, name, id string) (detail GroupDetail, err error) {
	view, err := s.open(ctx, caller, name)
	if err != nil {
		return GroupDetail{}, err
	}
	group, members, err := view.group(id)
	if err != nil {
		return GroupDetail{}, err
	}
	plans, err := s.readPlans(ctx, &caller, view.record, members)
	if err != nil {
		return GroupDetail{}, err
	}
	detail.Group = plans.complete(group, members)
	detail.Shape, err = store.LoadBlob[shape.Shape](ctx, s.Blobs, view.shapeBlob(id))
	return detail, err
}

// Filter narrows a list of members.
type Filter struct {
	Group  string       `query:"group" maxLength:"64"`
	Status MemberStatus `query:"status" enum:"pending,planning,planned,queued,applying,applied,skipped,refused,blocked,failed"`
}

// Members returns a page of the members that the caller may see, by name, with what each waits for.
func (s *Service) Members(
	ctx context.Context, caller access.Caller, name string, filter Filter, paging store.Paging,
) (store.Page[Member], error) {
	view, err := s.open(ctx, caller, name)
	if err != nil {
		return store.Page[Member]{}, err
	}
	members := slices.DeleteFunc(view.shown(), func(m member) bool {
		return filter.Group != "" && m.Group != filter.Group || filter.Status != "" && m.Status != filter.Status
	})
	page, err := store.PageOf(members, func(m member) string { return m.Deployment }, paging)
	if err != nil {
		return store.Page[Member]{}, err
	}
	plans, err := s.readPlans(ctx, nil, view.record, page.Items)
	return store.MapPage(page, func(m member) Member {
		if plan, isRead := plans[m.ID]; isRead {
			m.WaitingFor = plan.waitingFor(m.Status)
		}
		return plans.show(m)
	}), err
}

// ByEnvironment returns an upgrade once for each environment of its members, as someone who sees only that environment
// would. It authorizes nobody.
func (s *Service) ByEnvironment(ctx context.Context, tenant, name string) (map[string]Upgrade, error) {
	r, err := s.load(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	all, err := s.members(ctx, r)
	if err != nil {
		return nil, err
	}
	members := map[string][]member{}
	for _, m := range all {
		members[m.Environment] = append(members[m.Environment], m)
	}
	parts := map[string]Upgrade{}
	for environment, visible := range members {
		parts[environment], err = s.show(ctx, access.Caller{}, callerView{record: r, all: all, visible: visible})
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// Evidence returns a page of an upgrade's own evidence, oldest first. The evidence names members, so it requires the
// viewer role on the tenant. Each member's votes and operations are in that deployment's evidence.
func (s *Service) Evidence(
	ctx context.Context, caller access.Caller, name string, paging store.Paging,
) (store.Page[evidence.Entry], error) {
	if err := caller.Require(access.Viewer); err != nil {
		return store.Page[evidence.Entry]{}, err
	}
	r, err := s.load(ctx, caller.Tenant, name)
	if err != nil {
		return store.Page[evidence.Entry]{}, err
	}
	return s.Ledger.Entries(ctx, r.partition(), paging, nil)
}
