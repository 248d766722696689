package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// Get returns an upgrade with its groups.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Upgrade, error) {
	v, err := s.open(ctx, caller, name)
	if err != nil {
		return Upgrade{}, err
	}
	u := Upgrade{Summary: v.summary(), Counts: map[MemberStatus]int{}, Groups: []Group{}}
	grouped := map[string][]member{}
	for _, m := range v.shown() {
		u.Counts[m.Status]++
		grouped[m.Group] = append(grouped[m.Group], m)
		if v.Status == Halted && m.Index == v.Culprit {
			u.HaltedBy = &m.Member
		}
	}
	delete(grouped, "")
	for _, members := range grouped {
		group, err := groupOf(members)
		if err != nil {
			return Upgrade{}, err
		}
		u.Groups = append(u.Groups, group)
	}
	slices.SortFunc(u.Groups, func(a, b Group) int {
		return cmp.Or(a.urgency()-b.urgency(), b.Size-a.Size, cmp.Compare(a.ID, b.ID))
	})
	return u, nil
}

// shown returns the visible members, with those that the rollout has yet to start marked as queued.
func (v sight) shown() []member {
	members, unfinished := slices.Clone(v.visible), v.unfinished()
	for i, m := range members {
		if m.Status == MemberPlanned && v.Status != Planning && unfinished[m.Index] {
			members[i].Status = MemberQueued
		}
	}
	return members
}

// group returns a group, and those of its members that the caller may see.
func (v sight) group(id string) (Group, []member, error) {
	members := slices.DeleteFunc(v.shown(), func(m member) bool { return m.Group != id || id == "" })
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
		environments[m.Environment], plans[m.ID] = true, m.Fingerprint
	}
	g.Environments = slices.Sorted(maps.Keys(environments))
	g.Fingerprint, err = digest(plans)
	return g, err
}

// urgency is lowest for the group that should be read first.
func (l Likeness) urgency() int {
	return slices.Index([]bool{l.Verdict == report.Blocked, l.Dangerous, l.Verdict == report.Review, true}, true)
}

// Group returns a group with the changes and the findings that its members have in common.
func (s *Service) Group(ctx context.Context, caller access.Caller, name, id string) (detail GroupDetail, err error) {
	v, err := s.open(ctx, caller, name)
	if err != nil {
		return GroupDetail{}, err
	}
	detail.Group, _, err = v.group(id)
	if err != nil {
		return GroupDetail{}, err
	}
	detail.Shape, err = store.LoadBlob[Shape](ctx, s.Blobs, v.shapeBlob(id))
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
	v, err := s.open(ctx, caller, name)
	if err != nil {
		return store.Page[Member]{}, err
	}
	members := slices.DeleteFunc(v.shown(), func(m member) bool {
		return filter.Group != "" && m.Group != filter.Group || filter.Status != "" && m.Status != filter.Status
	})
	page, err := store.PageOf(members, func(m member) string { return m.Deployment }, paging)
	if err == nil && v.Status != Canceled {
		err = each(ctx, page.Items, func(ctx context.Context, m *member) (err error) {
			m.WaitingFor, err = s.waitingFor(ctx, v.Tenant, *m)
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
	page := store.Page[Summary]{Items: []Summary{}, NextCursor: hints.NextCursor}
	for _, hint := range hints.Items {
		r, err := s.load(ctx, caller.Tenant, hint.Name)
		if err == nil && !caller.Has(access.Viewer) {
			_, err = s.open(ctx, caller, hint.Name)
		}
		if err == nil && r.Roster == hint.Roster {
			page.Items = append(page.Items, r.summary())
		} else if err != nil && !problem.Is(err, problem.NotFound) {
			return store.Page[Summary]{}, err
		}
	}
	return page, nil
}

// Evidence returns a page of an upgrade's own evidence, oldest first. It names members, so it takes the viewer role
// on the tenant. Each member's votes and operations are in that deployment's evidence.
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
