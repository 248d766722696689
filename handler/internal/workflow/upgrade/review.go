package upgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Review is how the plans of a group stand with their approvers. Each member has its own gates, so it counts plans.
type Review struct {
	Open       int          `json:"open" doc:"How many plans can still be voted on and applied."`
	Unapproved int          `json:"unapproved" doc:"How many of those need an approval."`
	Rejected   int          `json:"rejected" doc:"How many of those are held by a rejection."`
	Clear      int          `json:"clear" doc:"How many of those nothing holds."`
	ToApprove  int          `json:"to_approve" doc:"How many of the unapproved ones the caller may approve, and has not."`
	Revoked    int          `json:"revoked,omitempty" doc:"How many further plans can never be applied, because they use a revoked version."`
	Votes      []Vote       `json:"votes,omitempty"`
	Holds      []Hold       `json:"holds,omitempty" doc:"What holds the open plans, and those on a revoked version."`
	Refusals   VoteRefusals `json:"refusals,omitzero" doc:"Why the caller's vote would count for none of the plans."`
}

// Vote is one person's vote on some of a group's plans.
type Vote struct {
	By         evidence.Actor `json:"by"`
	Decision   gate.Decision  `json:"decision" enum:"approve,reject"`
	Comment    string         `json:"comment,omitempty"`
	Discounted string         `json:"discounted,omitempty" doc:"Why it does not count now."`
	Plans      int            `json:"plans"`
}

// Hold is a hold on some of a group's plans.
type Hold struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Plans   int    `json:"plans"`
}

// VoteRefusals says why a caller cannot vote on a group. An empty one means that they can.
type VoteRefusals struct {
	Approve string `json:"approve,omitempty"`
	Reject  string `json:"reject,omitempty"`
}

// memberPlan is a member's plan as it stands now, with the operation that holds its deployment's lock, whether the
// deployment has infrastructure, and which one it is promoted from.
type memberPlan struct {
	operation.Detail
	running int
	isBuilt bool
	earlier deployment.Link
}

// revocation returns the hold of a plan that can never be applied, because it uses a revoked version.
func revocation(planned operation.Detail) (gate.Hold, bool) {
	i := slices.IndexFunc(planned.Holds, func(hold gate.Hold) bool { return hold.Code == gate.CodeVersionNotApproved })
	if i < 0 {
		return gate.Hold{}, false
	}
	return planned.Holds[i], true
}

// memberPlans holds plans by the id of their deployment.
type memberPlans map[string]memberPlan

// readPlans asks the gate about the members' plans that have not been applied or given up, in one query.
func (s *Service) readPlans(
	ctx context.Context, caller *access.Caller, r *record, members []member,
) (memberPlans, error) {
	members = slices.DeleteFunc(slices.Clone(members), func(m member) bool {
		return r.Status == Canceled || m.Status != MemberPlanning && m.Status != MemberPlanned && m.Status != MemberQueued
	})
	if len(members) == 0 {
		return nil, nil
	}
	copies, err := s.Records.Upgrading(ctx, r.Tenant, namesOf(members)...)
	if err != nil {
		return nil, err
	}
	plans := memberPlans{}
	for _, m := range members {
		// There is no copy of a deleted deployment, nor for an upgrade from format 1.
		d, isCopied := copies[m.ID]
		if !isCopied {
			d, err = s.Records.Uncopied(ctx, r.Tenant, m.ID)
			if err != nil {
				return nil, err
			}
		}
		detail, err := s.Query.DescribeCopied(ctx, caller, d, m.Plan)
		if err != nil {
			return nil, err
		}
		plans[m.ID] = memberPlan{
			Detail: detail, running: d.Record.Running, isBuilt: d.Record.HasInfrastructure, earlier: d.Record.PromoteFrom,
		}
	}
	return plans, nil
}

func (p memberPlan) waitingFor(status MemberStatus) string {
	switch hold, isRevoked := revocation(p.Detail); {
	case isRevoked:
		return hold.Message
	case status == MemberPlanning || len(p.Holds) > 0:
		return p.WaitingFor
	case p.Review != nil && p.Review.Standing != operation.Open:
		return fmt.Sprintf("a new upgrade, because its plan is %s", p.Review.Standing)
	case status == MemberPlanned:
		return "a rollout"
	case p.running != 0:
		return fmt.Sprintf("#%d to end", p.running)
	default:
		return "its turn"
	}
}

// show returns a member as it stands now. It keeps its mark of a first apply only while a rollout could build it.
func (plans memberPlans) show(m member) Member {
	plan, isRead := plans[m.ID]
	m.FirstApply = m.FirstApply && (m.Status == MemberApplying || isRead && !plan.isBuilt)
	return m.Member
}

// complete adds to a group how the plans of its members stand now.
func (plans memberPlans) complete(g Group, members []member) Group {
	const noneOpen = "None of these plans is open to votes."
	g.Review = Review{Refusals: VoteRefusals{Approve: noneOpen, Reject: noneOpen}}
	for _, m := range members {
		g.Review.add(plans[m.ID].Detail)
	}
	g.FirstApply = slices.ContainsFunc(members, func(m member) bool { return plans.show(m).FirstApply })
	return g
}

// add counts one more plan, if it is open.
func (r *Review) add(planned operation.Detail) {
	if planned.Review == nil || planned.Review.Standing != operation.Open {
		return
	}
	if hold, isRevoked := revocation(planned); isRevoked {
		r.Revoked++
		r.addHold(hold)
		return
	}
	r.Open++
	switch {
	case planned.HeldBy(gate.CodeRejected):
		r.Rejected++
	case planned.HeldBy(gate.CodeApprovalRequired):
		r.Unapproved++
		if planned.Review.Refusals.Approve == "" && !planned.Review.Voted {
			r.ToApprove++
		}
	case len(planned.Holds) == 0:
		r.Clear++
	}
	// The caller can vote on the group if they can vote on one of its plans.
	if r.Open == 1 || r.Refusals.Approve != "" {
		r.Refusals.Approve = planned.Review.Refusals.Approve
	}
	if r.Open == 1 || r.Refusals.Reject != "" {
		r.Refusals.Reject = planned.Review.Refusals.Reject
	}
	for _, cast := range planned.Review.Votes {
		vote := Vote{By: cast.By, Decision: cast.Decision, Comment: cast.Comment, Discounted: cast.Discounted}
		r.Votes = tally(r.Votes, vote, func(v *Vote) *int { return &v.Plans })
	}
	for _, hold := range planned.Holds {
		r.addHold(hold)
	}
}

func (r *Review) addHold(hold gate.Hold) {
	r.Holds = tally(r.Holds, Hold{Code: hold.Code, Message: hold.Sentence()}, func(h *Hold) *int { return &h.Plans })
}

// tally adds one to the count of an item in a list, and appends the item first if it is new.
func tally[T comparable](items []T, item T, count func(*T) *int) []T {
	i := slices.IndexFunc(items, func(other T) bool {
		*count(&other) = 0
		return other == item
	})
	if i < 0 {
		i, items = len(items), append(items, item)
	}
	*count(&items[i])++
	return items
}

// AwaitingGroup is a group whose plans wait for an approver, or for someone to roll them out.
type AwaitingGroup struct {
	Upgrade, ID, Sentence string
	Environments          []string
	Review                Review
}

// ListAwaiting returns the groups of all upgrades that have open plans with changes. Only the members that match the
// filter, and that the caller may see, are counted.
func (s *Service) ListAwaiting(
	ctx context.Context, caller access.Caller, filter deployment.Filter,
) ([]AwaitingGroup, error) {
	if err := caller.RequireMember(); err != nil {
		return nil, err
	}
	copies, err := s.Records.Upgrading(ctx, caller.Tenant)
	if err != nil {
		return nil, err
	}
	groups := map[string]AwaitingGroup{}
	for _, id := range slices.Sorted(maps.Keys(copies)) {
		d := copies[id]
		for _, planned := range d.Record.UpgradePlans {
			if planned.Group == "" || !filter.Matches(caller, d.Record.Summary) {
				continue
			}
			detail, err := s.Query.DescribeCopied(ctx, &caller, d, planned.Operation)
			if err != nil {
				return nil, err
			}
			if !detail.Plan.HasChanges && !detail.HeldBy(gate.CodeApprovalRequired) {
				continue
			}
			key := store.Key(planned.Upgrade, planned.Group)
			group := groups[key]
			group.Upgrade, group.ID, group.Sentence = planned.Upgrade, planned.Group, planned.Sentence
			if !slices.Contains(group.Environments, d.Record.Environment) {
				group.Environments = slices.Sorted(slices.Values(append(group.Environments, d.Record.Environment)))
			}
			group.Review.add(detail)
			groups[key] = group
		}
	}
	var open []AwaitingGroup
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		if groups[key].Review.Open > 0 {
			open = append(open, groups[key])
		}
	}
	return open, nil
}
