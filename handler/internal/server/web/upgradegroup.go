package web

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/shape"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

func reviewGroup(req *pageRequest) error {
	group, err := req.Upgrades.Group(req.ctx, req.caller, req.name(), req.r.PathValue("group"))
	if err != nil {
		return err
	}
	members, err := req.membersCard(upgrade.Filter{Group: group.ID})
	if err != nil {
		return err
	}
	shown := group.ForPeople()
	changes := ui.Each(shown.Changes, func(c shape.Change) []any {
		object := ui.Titled(ui.Code(c.Address), ui.If(c.From != "", "Moves from "+c.From))
		action := ui.Titled(fmt.Sprint(c.Count, " to ", c.Action), ui.Words(c.Order))
		return []any{object, action, c.Paths, c.RemovedPaths, c.ReplacePaths}
	})
	findings := ui.Each(shown.Findings, func(f shape.Finding) []any {
		return []any{ui.Titled(f.Message, f.Address), f.Guardrail, ui.Row(ui.Status(f.Level), ui.If(f.Waived, "Waived"))}
	})
	cards := []any{
		ui.Card("What each plan does", ui.Row(groupBadges(group.Group)...), ui.Table(
			[]string{"Object", "Change", "Attributes", "Removes", "Forces replacement"}, changes, "Nothing.")),
		ui.If(len(findings) > 0,
			ui.Card("Findings", nil, ui.Table([]string{"Finding", "Guardrail", "Level"}, findings, ""))),
		members, anchored("decision", req.groupDecisionCard(group.Review)),
	}
	refusals := group.Review.Refusals
	if req.r.Method == http.MethodGet && refusals.Reject != "" {
		return req.show(ui.Page{Title: ui.Capital(group.Sentence), Crumbs: upgradeCrumbs(req.name()), Body: cards})
	}
	return serveDialog(req, dialog[upgrade.Ballot]{
		Title: ui.Capital(group.Sentence), Submit: "Vote on " + ui.Count(group.Review.Open, "plan"),
		Crumbs: upgradeCrumbs(req.name()), Above: cards,
		Intro: ui.If(len(findings) > 0, "An approval acknowledges the findings below, for every member."),
		Shape: func(s *form.Schema) {
			s.Omit("fingerprint")
			s.At("decision").Required, s.At("decision").Help = true, ""
			if refusals.Approve != "" {
				s.At("decision").Without(string(gate.Approve))
			}
		},
		Hidden: map[string]string{"fingerprint": group.Fingerprint},
		Do: func(ballot upgrade.Ballot) error {
			ballot.Fingerprint = req.posted("fingerprint")
			tally, err := req.Upgrades.Vote(req.ctx, req.caller, req.name(), group.ID, ballot)
			// The vote is also tried on the members that have been applied, which nobody needs to be told.
			if err != nil || len(tally.Recorded) >= max(group.Review.Open, 1) {
				return req.redirectOnSuccess(afterVote(req.r.URL.Path), err)
			}
			refused := ui.Each(tally.Refused, func(r upgrade.Refusal) []any { return []any{r.Deployment, r.Message} })
			title := "Your vote counts for " + ui.Count(len(tally.Recorded), "plan")
			return req.show(ui.Page{Title: title, Crumbs: upgradeCrumbs(req.name()), Body: []any{
				ui.Result(ui.Card("Refused", ui.Button(ui.Small, "Back to the group", req.r.URL.Path),
					ui.Table([]string{"Deployment", "Why"}, refused, ""))),
			}})
		},
	})
}

// groupDecisionCard shows a group's votes and holds, and confirms the vote that the caller has just cast.
func (req *pageRequest) groupDecisionCard(review upgrade.Review) ui.View {
	var confirmation any
	own := slices.IndexFunc(review.Votes, func(vote upgrade.Vote) bool { return vote.By.ID == req.caller.Subject })
	if own >= 0 && req.query("voted") != "" {
		vote := review.Votes[own]
		confirmation = ui.Result(ui.Notice(ui.Info,
			fmt.Sprintf("Your %s of %s is recorded", nounOf(vote.Decision), ui.Count(vote.Plans, "plan")), nil))
	}
	return ui.Card("Approval", nil, confirmation,
		ui.Facts("Votes", groupVotes(review), "Waiting for", groupHolds(review), "You cannot approve",
			review.Refusals.Approve))
}

func groupBadges(g upgrade.Group) []any {
	return []any{
		ui.Status(g.Verdict), ui.If(g.Dangerous, ui.Badge(ui.Bad, "Dangerous")), ui.If(g.FirstApply, firstApplyBadge()),
	}
}

func firstApplyBadge() ui.View { return ui.Badge(ui.Warn, "Never applied") }

// ofPlans says for how many of a group's remaining plans something holds, unless it holds for all.
func ofPlans(count int, review upgrade.Review) string {
	all := review.Open + review.Revoked
	if count == all {
		return ""
	}
	return fmt.Sprintf(" (%d of %d plans)", count, all)
}

func groupVotes(review upgrade.Review) []any {
	return ui.Each(review.Votes, func(vote upgrade.Vote) any {
		verb := " approved"
		if vote.Decision == gate.Reject {
			verb = " rejected"
		}
		discounted := ui.If(vote.Discounted != "", " This does not count: "+vote.Discounted)
		return ui.Line(vote.By.Name, verb, ofPlans(vote.Plans, review), ui.Below(vote.Comment, discounted))
	})
}

// groupHolds says what a group's open plans wait for.
func groupHolds(review upgrade.Review) []any {
	lines := ui.Each(review.Holds, func(hold upgrade.Hold) any {
		return ui.Line(hold.Message, ofPlans(hold.Plans, review))
	})
	if review.Clear > 0 {
		lines = append(lines, ui.Line("A rollout", ofPlans(review.Clear, review)))
	}
	if len(lines) == 0 {
		return nil
	}
	return firstFewOf(lines)
}
