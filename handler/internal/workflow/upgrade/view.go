package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// Get returns an upgrade with its groups.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Upgrade, error) {
	view, err := s.open(ctx, caller, name)
	if err != nil {
		return Upgrade{}, err
	}
	upgrade := Upgrade{Summary: view.summary(), Counts: map[MemberStatus]int{}, Groups: []Group{}}
	grouped := map[string][]member{}
	for _, m := range view.shown() {
		upgrade.Counts[m.Status]++
		grouped[m.Group] = append(grouped[m.Group], m)
		if view.Status == Halted && m.Index == view.HaltedBy {
			upgrade.HaltedBy = &m.Member
		}
	}
	delete(grouped, "")
	for _, members := range grouped {
		group, err := groupOf(members)
		if err != nil {
			return Upgrade{}, err
		}
		upgrade.Groups = append(upgrade.Groups, group)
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
	detail.Group, _, err = view.group(id)
	if err != nil {
		return GroupDetail{}, err
	}
	detail.Shape, err = store.LoadBlob[Shape](ctx, s.Blobs, view.shapeBlob(id))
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
	if err == nil && view.Status != Canceled {
		err = forEachParallel(ctx, page.Items, func(ctx context.Context, m *member) (err error) {
			m.WaitingFor, err = s.waitingFor(ctx, view.Tenant, *m)
			return err
		})
	}
	return store.MapPage(page, func(m member) Member { return m.Member }), err
}

func (s *Service) waitingFor(ctx context.Context, tenant string, m member) (string, error) {
	if m.Status != MemberPlanning && m.Status != MemberPlanned && m.Status != MemberQueued {
		return "", nil
	}
	d, err := s.Records.ByID(ctx, tenant, m.ID)
	if err != nil {
		return "", err
	}
	switch op, err := s.Query.Lookup(ctx, d, m.Plan); {
	case err != nil || m.Status == MemberPlanning || len(op.Holds) > 0:
		return op.WaitingFor, err
	case op.Review != nil && op.Review.Standing != operation.Open:
		return fmt.Sprintf("a new upgrade, because its plan is %s", op.Review.Standing), nil
	case m.Status == MemberPlanned:
		return "a rollout", nil
	case d.Running != 0:
		return fmt.Sprintf("#%d to end", d.Running), nil
	default:
		return "its turn", nil
	}
}

// List returns a page of the upgrades that the caller may see, newest first.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Summary], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Summary]{}, err
	}
	hints, err := store.LoadPage[listing](ctx, s.Ledger.Table(), catalog.Partition(caller.Tenant), store.Prefix(Noun),
		paging, nil)
	if err != nil {
		return store.Page[Summary]{}, err
	}
	summaries := make([]*Summary, len(hints.Items))
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for i, hint := range hints.Items {
		group.Go(func() (err error) {
			summaries[i], err = s.visibleSummary(ctx, caller, hint)
			return ignoreNotFound(err)
		})
	}
	if err := group.Wait(); err != nil {
		return store.Page[Summary]{}, err
	}
	page := store.Page[Summary]{Items: []Summary{}, NextCursor: hints.NextCursor}
	for _, summary := range summaries {
		if summary != nil {
			page.Items = append(page.Items, *summary)
		}
	}
	return page, nil
}

// visibleSummary returns the upgrade of a listing. The error is "not found" if the listing was left by a request that
// failed, or if the caller may not see the upgrade.
func (s *Service) visibleSummary(ctx context.Context, caller access.Caller, hint listing) (*Summary, error) {
	if hint.Final != nil && seesWithoutMembers(caller, *hint.Final) {
		return hint.Final, nil
	}
	r, err := s.load(ctx, caller.Tenant, hint.Name)
	if err != nil {
		return nil, err
	}
	if r.Roster != hint.Roster {
		return nil, catalog.NotFound(Noun, hint.Name)
	}
	if !seesWithoutMembers(caller, r.Summary) {
		if _, err := s.viewOf(ctx, caller, r); err != nil {
			return nil, err
		}
	}
	return new(r.summary()), nil
}

// seesWithoutMembers reports whether a caller may see an upgrade whichever deployments it has.
func seesWithoutMembers(caller access.Caller, upgrade Summary) bool {
	return caller.Has(access.Viewer) || caller.Subject == upgrade.RequestedBy.ID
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
