package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// printModuleUsers prints a row for each use.
func (inv *invocation) printModuleUsers(users []deployment.ModuleUser) error {
	if len(users) == 0 {
		inv.note("There are none.")
		return nil
	}
	rows := [][]string{
		{"DEPLOYMENT", "ENVIRONMENT", "OWNER", "STATUS", "VERSION", "APPLIED", "RESOURCE", "THROUGH", "NOTE"},
	}
	for _, user := range users {
		for i, use := range slices.Concat(user.Uses, user.Leaving) {
			version, applied, note := cmp.Or(use.Version, "not planned yet"), "no", ""
			if use.Range != "" {
				version += " (" + use.Range + ")"
			}
			if i >= len(user.Uses) {
				applied = "until the next apply"
			} else if use.Applied {
				applied = "yes"
			}
			if use.Withdrawn != nil {
				note = withdrawalText(*use.Withdrawn)
			}
			rows = append(rows, []string{
				user.Deployment, user.Environment, user.Owner, string(user.Status), version, applied, use.Resource,
				use.Through, note,
			})
		}
	}
	return inv.printRows(rows)
}

func showVersionUsers(inv *invocation, answer []byte) error {
	var users deployment.VersionUsers
	if err := json.Unmarshal(answer, &users); err != nil {
		return fmt.Errorf("reading the version's users: %w", err)
	}
	if users.Hidden == 0 {
		return inv.printModuleUsers(users.Visible)
	}
	defer inv.line("It is used by %s that you may not see.", wording.Count(users.Hidden, "deployment"))
	if len(users.Visible) == 0 {
		return nil
	}
	return inv.printModuleUsers(users.Visible)
}

// revokeVersion first says which deployments the revocation blocks.
func revokeVersion(inv *invocation) error {
	var users deployment.VersionUsers
	if err := inv.get(oneModuleVersion+"/users", &users); err != nil {
		return err
	}
	if total := len(users.Visible) + users.Hidden; total > 0 {
		inv.note("This blocks %s. Until it has moved to another version, such a deployment can only be destroyed.",
			wording.Count(total, "deployment"))
		for _, user := range users.Visible {
			inv.note("  - %s in %s", user.Deployment, user.Environment)
		}
		if err := inv.confirmAtTerminal("Revoke it?"); err != nil {
			return err
		}
	}
	return inv.request()
}

func showDiff(inv *invocation, answer []byte) error {
	var diff module.Diff
	if err := json.Unmarshal(answer, &diff); err != nil {
		return fmt.Errorf("reading the diff: %w", err)
	}
	if diff.Since != "" {
		inv.note("Compared with %s, the diff has %s.", diff.Since, wording.Count(len(diff.Files), "file"))
	}
	for _, file := range diff.Files {
		if file.Omitted != "" {
			inv.styled(bold, "%s has changed. %s", file.Path, file.Omitted)
		}
		for line := range strings.Lines(file.Diff) {
			colour := map[byte]style{'+': green, '-': red}[line[0]]
			inv.styled(colour, "%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
		}
	}
	return nil
}
