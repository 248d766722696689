package cli

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

func (c commandSpec) withVariablesHelp() commandSpec {
	const help = "--var gives text, which is read as HCL where the root module declares a collection or an object.\n" +
		"--var overrides --var-file, and a later file overrides an earlier one."
	c.long = strings.TrimPrefix(c.long+"\n"+help, "\n")
	return c
}

var unsetVariables = option(listFlag, "unset", "`variables` to remove, plain or secret")

// variableFlags set the variables of a repository deployment or of a set.
func variableFlags() []flagSpec {
	return append([]flagSpec{
		option(repeatedFlag, "var", "a variable, as `name=value`; may be repeated"),
		option(repeatedFlag, "var-file",
			"variables from a local .tfvars or JSON `file`, or - for standard input; may be repeated"),
	}, editorSecretFlags("secret_variables")...)
}

func variableSetNoun() noun {
	crud := collection{path: "/variable-sets", argument: "SET", what: "a variable set", shared: append(variableFlags(),
		description, usableBy, flag(listFlag, "environments", "allow it only in these `environments`"))}
	fill := func(inv *invocation, body object) error { return inv.setVariables(body, nil) }
	return noun{
		name: "variable-set", short: "Share variables between repository deployments",
		columns: "name usable_by environments description",
		verbs: []commandSpec{
			crud.list(), crud.show(),
			crud.create("--var location=norwayeast --secret password --usable-by everyone").withEditBody(fill).
				withVariablesHelp().withNext("deployment update DEPLOYMENT --variable-set {SET}"),
			crud.update("--var-file shared.tfvars\n--unset password", unsetVariables).withEditBody(fill).withVariablesHelp(),
			crud.remove(),
		},
	}
}

// setVariables applies the flags to a body's variables. The declarations, if they are known, say which variables are
// secret.
func (inv *invocation) setVariables(body object, declared []inputs.Variable) error {
	editor := valueEditor{
		plainValues: objectAt(body, "variables"), secrets: objectAt(body, "secret_variables"), variables: byName(declared),
		remove: appendingTo(body, "remove_secret_variables"), untyped: true,
	}
	err := editor.fill(inv)
	dropEmpty(body, "variables", "secret_variables")
	return err
}

func dropEmpty(body object, names ...string) {
	for _, name := range names {
		if len(objectAt(body, name)) == 0 {
			delete(body, name)
		}
	}
}

// storedDeployment has the fields of a deployment that the commands need to read.
type storedDeployment struct {
	Definition deployment.Definition `json:"definition"`
	Resolution resolution.Resolution `json:"resolution"`
	Checkout   struct {
		Variables []inputs.Variable `json:"variables"`
	} `json:"checkout"`
}

func setNewDefinition(inv *invocation, body object) error { return inv.setDefinition(body, nil) }

func updateDefinition(inv *invocation, body object) error {
	if inv.cmd.Flags().Changed("state-key") && inv.flagText("state-key") == "" {
		return unusable("--state-key needs a key. To start with an empty state after all, " +
			"give the key that the failed plan names.")
	}
	if inv.cmd.Flags().Changed(endDate.name) && inv.flagText(endDate.name) == "" {
		return unusable("--expires needs a time. To remove the end date, run: plangate deployment keep %s",
			inv.args["DEPLOYMENT"])
	}
	var stored storedDeployment
	if len(inv.flagList("var")) > 0 {
		if err := inv.get(oneDeployment, &stored); err != nil {
			return err
		}
	}
	return inv.setDefinition(body, stored.Checkout.Variables)
}

func (inv *invocation) setDefinition(body object, declared []inputs.Variable) error {
	if inv.cmd.Flags().Changed("drift-hours") && inv.flagText("drift-hours") == "0" {
		delete(body, "drift")
	}
	if err := setLinks(inv, body); err != nil {
		return err
	}
	if err := linkSets(inv, body); err != nil {
		return err
	}
	return inv.setVariables(body, declared)
}

// linkSets adds and removes variable sets. A set that is linked already keeps its place in the list, because the order
// decides which value wins.
func linkSets(inv *invocation, body object) error {
	sets, _ := body["variable_sets"].([]any)
	for _, name := range inv.flagList("remove-variable-set") {
		i := slices.Index(sets, any(name))
		if i < 0 {
			return unusable("--remove-variable-set: the deployment does not use %q.", name)
		}
		sets = slices.Delete(sets, i, i+1)
	}
	for _, name := range inv.flagList("variable-set") {
		if !slices.Contains(sets, any(name)) {
			sets = append(sets, name)
		}
	}
	body["variable_sets"] = sets
	if len(sets) == 0 {
		delete(body, "variable_sets")
	}
	return nil
}

func setCloneValues(inv *invocation, body object) error {
	var original storedDeployment
	if err := inv.get(oneDeployment, &original); err != nil {
		return err
	}
	declared := original.Checkout.Variables
	for name := range original.Definition.SecretVariables {
		declared = append(declared, inputs.Variable{Name: name, Sensitive: true})
	}
	return inv.setCopyValues(body, declared)
}

// setCopyValues is setVariables for a clone or an import. A secret named RESOURCE.INPUT is moved to the secret inputs,
// which is safe because the name of a variable cannot contain a dot.
func (inv *invocation) setCopyValues(body object, declared []inputs.Variable) error {
	if err := inv.setVariables(body, declared); err != nil {
		return err
	}
	maps.DeleteFunc(objectAt(body, "secret_variables"), func(name string, value any) bool {
		isInput := strings.Contains(name, ".")
		if isInput {
			objectAt(body, "secret_inputs")[name] = value
		}
		return isInput
	})
	dropEmpty(body, "secret_variables")
	return nil
}

// createDeployment sends the request, and warns if a sensitive variable was given with --var. That cannot be refused
// beforehand, because the service reads the root module only when it creates the deployment.
func createDeployment(inv *invocation) error {
	answer, err := inv.send()
	if err != nil {
		return err
	}
	for _, secret := range members(lookup(answer, "definition.secret_variables")) {
		setsSecret := func(pair string) bool { return strings.HasPrefix(pair, secret.name+"=") }
		if slices.ContainsFunc(inv.flagList("var"), setsSecret) {
			inv.note("Warning: %s is sensitive, and is stored as a secret. But arguments are visible to other programs and "+
				"in your shell's history, so give it a new value with --secret %[1]s.", secret.name)
		}
	}
	if lookup(answer, "definition.source") != nil {
		inv.next = "plan {name}"
	}
	var faults []checkout.Fault
	if json.Unmarshal(lookup(answer, "checkout.faults"), &faults) == nil {
		for _, fault := range faults {
			inv.note("Warning: the deployment cannot be planned yet. %s", fault)
		}
	}
	return inv.printOutcome(answer)
}
