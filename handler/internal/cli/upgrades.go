package cli

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

const (
	oneUpgrade = "/upgrades/{UPGRADE}"
	oneGroup   = oneUpgrade + "/groups/{GROUP}"

	groupColumns = "id size verdict dangerous first_apply unapproved=review.unapproved rejected=review.rejected " +
		"environments change=sentence"
)

func upgradeNoun() noun {
	crud := collection{path: "/upgrades", argument: "UPGRADE", what: "an upgrade"}
	list, show := crud.list(), crud.show()
	show.columns = ""
	list.show, show.show = showItems(showUpgrades), showUpgrade
	comment := flag(textFlag, "comment", "`text` to record in the evidence")
	vote := func(decision gate.Decision, short, example string, flags ...flagSpec) commandSpec {
		return commandSpec{
			use: string(decision) + " UPGRADE GROUP", route: "POST " + oneGroup + "/approvals", short: short,
			example: example,
			flags:   flags, fixed: object{"decision": decision}, editBody: prepareGroupVote, show: showGroupVotes,
			checkAnswer: failIfRefused,
		}
	}
	return noun{
		name: "upgrade", short: "Move many deployments to a new module or engine version",
		columns: "name status incomplete modules engine=engine.version by=requested_by.name",
		verbs: []commandSpec{
			list, show,
			crud.create("--to postgres=2.0.1 --environments test,prod",
				flag(pairsFlag, "to=modules", "a module's new version, as `module=version`; may be repeated"),
				flag(textFlag, "engine=engine.name", "the `engine` to upgrade").choosing(engineNames()...),
				flag(textFlag, "engine-version=engine.version", "the engine's new `version`"),
				flag(listFlag, "deployments", "only these `deployments`"),
				flag(listFlag, "environments", "only deployments in these `environments`"),
				flag(boolFlag, "downgrade", "allow a lower version"),
				flag(intFlag, "at-once", "how `many` plans or applies run at a time")).withNext("upgrade show {UPGRADE}"),
			{
				use: "members UPGRADE", route: "GET " + oneUpgrade + "/members", short: "List an upgrade's deployments",
				show: showMembers,
				flags: []flagSpec{
					flag(textFlag, "group", "only those in this `group`"),
					flag(textFlag, "status", "only those with this `status`").choosing(enumOf[upgrade.Member]("Status")...),
					limit,
				},
			},
			{
				use: "group UPGRADE GROUP", route: "GET " + oneGroup, short: "Show what a group's plans have in common",
				show: showGroup,
			},
			vote(gate.Approve, "Read a group's plans and approve them", "\n--yes --fingerprint FINGERPRINT", comment,
				flag(textFlag, "fingerprint", "the group's `fingerprint`, as you read it"),
				option(boolFlag, "acknowledge-findings", "accept every finding that the group shows"),
				option(boolFlag, "yes", "do not ask; needs --fingerprint")),
			vote(gate.Reject, "Reject a group's plans", `--comment "It replaces the disks"`, comment),
			{
				use: "rollout UPGRADE", route: "POST " + oneUpgrade + "/rollout",
				short:   "Apply groups, environment by environment",
				example: "--groups GROUP --environments test,prod", next: "upgrade show {UPGRADE}",
				flags: []flagSpec{
					flag(listFlag, "groups", "the `ids` of the groups"),
					flag(listFlag, "environments", "the `environments`, in order"),
					flag(listFlag, "except", "`deployments` to leave out"),
				},
			},
			{use: "resume UPGRADE", route: "POST " + oneUpgrade + "/resume", short: "Resume a halted rollout"},
			{use: "cancel UPGRADE", route: "POST " + oneUpgrade + "/cancel", short: "Cancel an upgrade"},
			{
				use: "evidence UPGRADE", route: "GET " + oneUpgrade + "/evidence", short: "List an upgrade's evidence",
				columns: evidenceColumns,
			},
		},
	}
}

func showMembers(inv *invocation, answer []byte) error {
	return inv.printTable("deployment environment status first_apply group plan apply waiting=waiting_for message",
		elements(lookup([]byte(withFlags(string(answer))), "items")))
}

func showGroup(inv *invocation, answer []byte) error {
	var group upgrade.GroupDetail
	if err := json.Unmarshal(answer, &group); err != nil {
		return fmt.Errorf("reading the group: %w", err)
	}
	group.Shape = group.ForPeople()
	answer = []byte(literal(group))
	if err := inv.printTable(groupColumns, []json.RawMessage{answer}); err != nil {
		return err
	}
	err := inv.printTables(answer, part{"Findings", "findings", "level guardrail address waived message"},
		part{"Votes", "review.votes", "by=by.name decision plans comment discounted"},
		part{"Holds", "review.holds", "plans message"},
		part{"Changes", "changes", "action count type address paths removed=removed_paths forced=replace_paths"})
	inv.line("")
	inv.line("Fingerprint: %s", cell(lookup(answer, "fingerprint")))
	return err
}

// prepareGroupVote adds the group's fingerprint to a vote, so that the vote counts only for the plans that were shown.
// For an approval it prints the group, and asks the same questions as plangate approve.
func prepareGroupVote(inv *invocation, body object) error {
	var group json.RawMessage
	if err := inv.get(oneGroup, &group); err != nil {
		return err
	}
	_, hasFingerprint := body["fingerprint"]
	if !hasFingerprint {
		body["fingerprint"] = cell(lookup(group, "fingerprint"))
	}
	if body["decision"] != gate.Approve {
		return nil
	}
	if inv.flagOn("yes") && !hasFingerprint {
		return unusable(`With --yes, give the --fingerprint that "plangate upgrade group" shows.`)
	}
	defer inv.keepTextOutOfJSON()()
	if err := showGroup(inv, group); err != nil {
		return err
	}
	if !inv.flagOn("acknowledge-findings") && slices.ContainsFunc(elements(lookup(group, "findings")), needsReview) {
		const advice = "If you accept the findings that need review, pass --acknowledge-findings."
		if inv.flagOn("yes") {
			return unusable(advice)
		}
		if err := inv.confirm("Acknowledge the findings?", advice); err != nil {
			return err
		}
	}
	if inv.flagOn("yes") {
		return nil
	}
	return inv.confirm("Approve the plan of every deployment in this group?", "Pass --yes and --fingerprint.")
}

func needsReview(item json.RawMessage) bool {
	return cell(lookup(item, "level")) == string(rules.Review) && !isTrue(item, "waived")
}

func showGroupVotes(inv *invocation, answer []byte) error {
	return inv.printTables(answer, part{"Recorded", "recorded", ""}, part{"Refused", "refused", "deployment message"})
}

func failIfRefused(answer []byte) error {
	if refused := elements(lookup(answer, "refused")); len(refused) > 0 {
		return exit(exitFailed, "The vote was refused for %d of the deployments.", len(refused))
	}
	return nil
}
