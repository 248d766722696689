package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// This file has the commands about what lies between deployments, and about their end.

func dependenciesCommand() commandSpec {
	return commandSpec{
		use: "dependencies DEPLOYMENT", route: "GET " + oneDeployment + "/dependencies",
		short: "Show which outputs a deployment uses, and who uses its own", show: showDependencies,
	}
}

func showDependencies(inv *invocation, answer []byte) error {
	var overview dependency.Overview
	if err := json.Unmarshal(answer, &overview); err != nil {
		return fmt.Errorf("reading the dependencies: %w", err)
	}
	if len(overview.Uses)+len(overview.UsedBy) == 0 {
		inv.note("There are none.")
	}
	section(inv, bold, "It uses", overview.Uses, func(u dependency.Use) string {
		if u.Problem != "" {
			return withFlags(u.Problem)
		}
		return fmt.Sprintf("%s/%s = %s, from %[1]s #%[4]d (%[5]s)", u.Deployment, u.Output, u.Value, u.Operation, u.Status)
	})
	section(inv, yellow, "Its next plan waits for", overview.WaitsFor, asIs)
	section(inv, bold, "It is used by", overview.UsedBy, func(d dependency.Dependent) string {
		return fmt.Sprintf("%s in %s: %s", d.Deployment, d.Environment, strings.Join(d.Outputs, ", "))
	})
	return nil
}

func promoteCommand() commandSpec {
	spec := operationCommand(protocol.Plan, "Plan the version that was last applied in the earlier deployment", "")
	spec.use, spec.fixed["promote"] = "promote DEPLOYMENT", true
	spec.long = "The deployment needs --promote-from. It keeps its own inputs and connections, and the plan passes the\n" +
		"usual gates."
	return spec
}

func promotionNoun() noun {
	return noun{name: "promotion", short: "See which version each environment has", verbs: []commandSpec{{
		use: "list", route: "GET /promotions", short: "List the chains of promotion, with each deployment's version",
		flags: []flagSpec{limit}, show: showItems(showPromotions),
	}}}
}

func showPromotions(inv *invocation, chains []promotion.Chain) error {
	rows := [][]string{{"DEPLOYMENT", "ENVIRONMENT", "FROM", "STATUS", "VERSION", "NOTES"}}
	for _, chain := range chains {
		for _, stage := range chain.Stages {
			var notes []string
			if stage.Differs {
				notes = append(notes, stage.PromoteFrom+" has another version")
			}
			if stage.UnderReview != 0 {
				notes = append(notes, fmt.Sprintf("plan #%d is open", stage.UnderReview))
			}
			rows = append(rows, []string{
				stage.Deployment, stage.Environment, stage.PromoteFrom, string(stage.Status), stage.Version.String(),
				strings.Join(notes, "; "),
			})
		}
	}
	return inv.printRows(rows)
}

func objectNoun() noun {
	const foundColumns = "deployment address=shown_address name location id"
	return noun{name: "object", short: "Find out which deployment manages an object", verbs: []commandSpec{
		{
			use: "list DEPLOYMENT", route: "GET " + oneDeployment + "/objects", short: "List a deployment's objects",
			columns: "address=shown_address name location id", flags: []flagSpec{limit},
		},
		{
			use: "find ID", route: "GET /objects", fixed: object{"id": argumentValue("ID")},
			short: "Show the deployment, the source and the last change of an object",
			long:  "ID is a cloud id in any letter case, or a link to the object in the Azure portal.",
			show:  showFound,
		},
		{
			use: "search TEXT", route: "GET /objects", fixed: object{"search": argumentValue("TEXT")},
			short: "Search the addresses, types, ids, names and locations of all objects", columns: foundColumns,
			flags: []flagSpec{limit},
		},
	}}
}

func showFound(inv *invocation, answer []byte) error {
	found := elements(lookup(answer, "items"))
	if len(found) == 0 {
		inv.note("No deployment that you may see has reported this object.")
	}
	for i, item := range found {
		if i > 0 {
			inv.line("")
		}
		if err := inv.printFields(item, "shown_address", "changed_by"); err != nil {
			return err
		}
	}
	return nil
}

var endDate = flag(timeFlag, "expires=expires_at", "its end date: a `time`, a date, or a duration from now such as 7d")

func extendCommand() commandSpec {
	return commandSpec{
		use: "extend DEPLOYMENT", route: "PUT " + oneDeployment + "/expiry", example: "--expires 7d\n--expires 2031-03-31",
		short: "Set or put off a deployment's end date, without making a revision", flags: []flagSpec{endDate},
		editBody: refuseEarlierDate,
		long:     "At that time a destroy is planned. Once it has passed the usual gates, the deployment is deleted.",
		columns:  "name environment expires=expires_at",
	}
}

// refuseEarlierDate keeps "extend --expires 7d" from shortening the life of a deployment that has a month left.
func refuseEarlierDate(inv *invocation, body object) error {
	var current deployment.Summary
	if err := inv.get(oneDeployment, &current); err != nil {
		return err
	}
	text, _ := body[endDate.path].(string)
	if date, err := time.Parse(time.RFC3339, text); err == nil && date.Before(current.ExpiresAt) {
		return unusable("%s ends at %s already, and a duration counts from now. To bring that forward, run: "+
			"plangate deployment update %[1]s --expires %[3]s", current.Name, localTime(current.ExpiresAt), text)
	}
	return nil
}

func keepCommand() commandSpec {
	return commandSpec{
		use: "keep DEPLOYMENT", route: "DELETE " + oneDeployment + "/expiry", short: "Remove a deployment's end date",
		columns: "name environment expires=expires_at",
	}
}
