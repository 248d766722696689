package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

func showUpgrades(inv *invocation, upgrades []upgrade.Summary) error {
	return inv.printUpgrades(upgrades...)
}

func (inv *invocation) printUpgrades(upgrades ...upgrade.Summary) error {
	rows := make([]json.RawMessage, len(upgrades))
	for i, u := range upgrades {
		if u.IsRevoked() {
			u.Status = "version revoked"
		}
		rows[i] = json.RawMessage(literal(u))
	}
	return inv.printTable(inv.columns, rows)
}

func showUpgrade(inv *invocation, answer []byte) error {
	var shown upgrade.Upgrade
	if err := json.Unmarshal(answer, &shown); err != nil {
		return fmt.Errorf("reading the upgrade: %w", err)
	}
	if err := inv.printUpgrades(shown.Summary); err != nil {
		return err
	}
	var counts []string
	for _, status := range slices.Sorted(maps.Keys(shown.Counts)) {
		counts = append(counts, fmt.Sprint(shown.Counts[status], " ", status))
	}
	inv.line("Members: %s.", strings.Join(counts, ", "))
	if by := shown.HaltedBy; by != nil {
		inv.styled(red, "Halted by %s: %s", by.Deployment, by.Message)
	}
	for _, withdrawal := range shown.Withdrawn {
		inv.styled(yellow, "%s", withdrawalText(withdrawal))
	}
	err := inv.printTables(answer, part{"Groups", "groups", groupColumns})
	if next := nextForUpgrade(shown); next != "" {
		inv.note("Next: %s", next)
	}
	return err
}

// nextForUpgrade returns a command that the caller can run to move an upgrade on or to see what holds it, or "".
func nextForUpgrade(u upgrade.Upgrade) string {
	if u.OnlyRevokedLeft() && u.Refusals.Cancel == "" {
		return "its remaining plans can never be applied, so end it: plangate upgrade cancel " + u.Name
	}
	if u.Status == upgrade.Halted && !u.OnlyRevokedLeft() && u.Refusals.Resume == "" {
		return "to go on without the member that failed: plangate upgrade resume " + u.Name
	}
	var ready []upgrade.Group
	for _, group := range u.Groups {
		if group.Review.ToApprove > 0 {
			return fmt.Sprintf("plangate upgrade approve %s %s", u.Name, group.ID)
		}
		if group.IsRoutine() && group.Review.Clear == group.Review.Open {
			ready = append(ready, group)
		}
	}
	switch {
	case u.Status == upgrade.Ready && u.Refusals.RollOut == "" && len(ready) > 0:
		return rolloutCommand(u.Name, ready)
	case u.Status == upgrade.Canceled, u.Status == upgrade.Done && u.Counts[upgrade.MemberApplied] > 0 && !u.Incomplete:
		return ""
	default:
		return "for how each member stands: plangate upgrade members " + u.Name
	}
}

// rolloutCommand leaves the order of several environments to the user.
func rolloutCommand(name string, groups []upgrade.Group) string {
	var ids, environments []string
	for _, group := range groups {
		ids = append(ids, group.ID)
		environments = append(environments, group.Environments...)
	}
	command := fmt.Sprintf("plangate upgrade rollout %s --groups %s", name, strings.Join(ids, ","))
	slices.Sort(environments)
	environments = slices.Compact(environments)
	if len(environments) > 1 {
		return fmt.Sprintf("with %s in your order: %s --environments FIRST,SECOND", strings.Join(environments, ", "), command)
	}
	return command
}
