package api

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

// OfGroup is a group of an upgrade in a path.
type OfGroup struct {
	Named
	Group string `path:"group" maxLength:"64"`
}

type (
	upgradeMemberSearch struct {
		Named
		upgrade.Filter
		store.Paging
	}
	groupVote struct {
		OfGroup
		Body upgrade.Ballot
	}
)

func (r *Router) mountUpgrades() {
	upgrades := r.Upgrades
	const one = "/upgrades/{name}"
	handle(r, at("GET /upgrades", "list-upgrades", "List upgrades"), listing(upgrades.List))
	handle(r, at("POST /upgrades", "create-upgrade", "Plan new versions for many deployments").creates(),
		creating(upgrades.Create))
	handle(r, at("GET "+one, "get-upgrade", "Get an upgrade with its groups"), getting(upgrades.Get))
	handle(r, at("GET "+one+"/members", "list-upgrade-members", "List an upgrade's deployments"),
		func(ctx context.Context, c access.Caller, in *upgradeMemberSearch) (store.Page[upgrade.Member], error) {
			return upgrades.Members(ctx, c, in.Name, in.Filter, in.Paging)
		})
	handle(r, at("GET "+one+"/groups/{group}", "get-upgrade-group", "Get what a group's plans have in common"),
		func(ctx context.Context, c access.Caller, in *OfGroup) (upgrade.GroupDetail, error) {
			return upgrades.Group(ctx, c, in.Name, in.Group)
		})
	handle(r, at("POST "+one+"/groups/{group}/approvals", "vote-on-upgrade-group", "Approve or reject a group's plans"),
		func(ctx context.Context, c access.Caller, in *groupVote) (upgrade.Tally, error) {
			return upgrades.Vote(ctx, c, in.Name, in.Group, in.Body)
		})
	handle(r, at("POST "+one+"/rollout", "roll-out-upgrade", "Apply groups, environment by environment"),
		acting(upgrades.RollOut))
	handle(r, at("POST "+one+"/resume", "resume-upgrade", "Resume a halted rollout"), getting(upgrades.Resume))
	handle(r, at("POST "+one+"/cancel", "cancel-upgrade", "End an upgrade"), getting(upgrades.Cancel))
	handle(r, at("GET "+one+"/evidence", "list-upgrade-evidence", "List an upgrade's evidence"),
		listingOf(upgrades.Evidence))
}
