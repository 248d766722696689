package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

// showDeployment prints a deployment. Each declared variable, provider and remote module gets only one line, because
// all their fields would fill pages.
func showDeployment(inv *invocation, answer []byte) error {
	var stored storedDeployment
	if err := json.Unmarshal(answer, &stored); err != nil {
		return fmt.Errorf("reading the deployment: %w", err)
	}
	if err := inv.printFields(answer, "resolution", "checkout.variables"); err != nil {
		return err
	}
	inv.line("")
	shortSection(inv, bold, "Variables of the root module", stored.Checkout.Variables, func(v inputs.Variable) string {
		text := v.Name + ": " + shorten(v.Type, descriptionWidth)
		if v.Required || v.Sensitive || v.Ephemeral {
			text += " " + defaultOf(v)
		}
		return text
	})
	inv.printResolution(stored.Resolution)
	return nil
}

func showOutputs(inv *invocation, answer []byte) error {
	owners, _ := decode(lookup(answer, "resources")).(object)
	if len(owners) == 0 {
		inv.note("There are none.")
	}
	for _, owner := range slices.Sorted(maps.Keys(owners)) {
		outputs, _ := owners[owner].(object)
		for _, name := range slices.Sorted(maps.Keys(outputs)) {
			output, _ := outputs[name].(object)
			value := literal(output["value"])
			if output["sensitive"] == true {
				value = "(secret)"
			}
			inv.line("%s = %s", strings.TrimPrefix(owner+"."+name, "."), value)
		}
	}
	return nil
}

func showDeployments(inv *invocation, deployments []deployment.Summary) error {
	rows := [][]string{{"NAME", "ENVIRONMENT", "STATUS", "OWNER", "REVISION", "NOTES"}}
	for _, d := range deployments {
		rows = append(rows, []string{
			d.Name, d.Environment, string(d.Status), d.Owner, strconv.Itoa(d.Revision.Number), attentionOf(d),
		})
	}
	return inv.printRows(rows)
}

// attentionOf lists what a deployment needs from people.
func attentionOf(d deployment.Summary) string {
	var needs []string
	add := func(format string, numbers ...int) {
		for _, number := range numbers {
			if number != 0 {
				needs = append(needs, fmt.Sprintf(format, number))
			}
		}
	}
	if d.DestroyPlanned {
		add("destroy plan #%d is open", d.UnderReview)
	} else {
		add("plan #%d is open", d.UnderReview)
	}
	add("#%d waits for a release", d.Gated...)
	add("break-glass apply #%d is not reviewed", d.BreakGlass...)
	for _, violation := range d.Violations {
		add("#%d violated a guardrail", violation.Operation)
	}
	add("validation #%d failed", d.FailedValidation)
	add("drift check #%d failed", d.FailedDriftCheck)
	if d.Drift.Found() {
		add("#%d found drift", d.Drift.Operation)
	}
	if d.UsesRevoked {
		needs = append(needs, "it uses a revoked module version")
	}
	if len(d.StalledPushes) > 0 {
		needs = append(needs, "a push was not followed")
	}
	if !d.ExpiresAt.IsZero() {
		needs = append(needs, "it ends at "+localTime(d.ExpiresAt))
	}
	return strings.Join(needs, "; ")
}

// showOperationFields prints all the fields of an operation, and then repeats the few that say what to do about it.
func showOperationFields(inv *invocation, answer []byte) error {
	var op operation.Detail
	if err := json.Unmarshal(answer, &op); err != nil {
		return fmt.Errorf("reading the operation: %w", err)
	}
	// The answer is rewritten as text, so that the fields which only a newer service has are printed too.
	answer = []byte(withFlags(inv.currentNames(op).Show(string(answer))))
	if err := errors.Join(json.Unmarshal(answer, &op), inv.printFields(answer)); err != nil {
		return err
	}
	if op.WaitingFor != "" {
		inv.note("%s is %s (%s).", op.Title(), op.Status, waitingFor(op))
	}
	inv.suggestNext(op)
	return nil
}

// restoreRevision first says which Resources the restore removes, and how.
func restoreRevision(inv *invocation) error {
	var current deployment.Summary
	if err := inv.get(oneDeployment, &current); err != nil {
		return err
	}
	var snapshot deployment.Snapshot
	if err := inv.get(oneDeployment+"/revisions/{NUMBER}", &snapshot); err != nil {
		return err
	}
	for _, removed := range snapshot.Removes {
		inv.note("This removes %s. The next apply %ss what it built.", removed.Name, removed.Mode)
	}
	if len(snapshot.Removes) > 0 {
		if err := inv.confirmAtTerminal("Restore the revision?"); err != nil {
			return err
		}
	}
	// What has been said holds only if nobody has edited the deployment since.
	inv.api = inv.api.With("If-Match", strconv.Quote(strconv.Itoa(current.Revision.Number)))
	return inv.request()
}
