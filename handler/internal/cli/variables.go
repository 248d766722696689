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

func (c call) withVariablesHelp() call {
	const help = "--var gives text, which is read as HCL where the root module declares a collection or an object.\n" +
		"--var wins over --var-file, and a later file over an earlier one."
	c.long = strings.TrimPrefix(c.long+"\n"+help, "\n")
	return c
}

var unsetVariables = option(aList, "unset", "`variables` to remove, plain or secret")

// variableFlags set the variables of a repository deployment or of a set.
func variableFlags() []field {
	return append([]field{
		option(repeats, "var", "a variable, as `name=value`; may be repeated"),
		option(repeats, "var-file",
			"variables from a local .tfvars or JSON `file`, or - for standard input; may be repeated"),
	}, formSecretFlags("secret_variables")...)
}

func variableSetNoun() noun {
	k := collection{path: "/variable-sets", argument: "SET", what: "a variable set", shared: append(variableFlags(),
		description, usableBy, flag(aList, "environments", "allow it only in these `environments`"))}
	fill := func(s *session, body object) error { return s.setVariables(body, nil) }
	return noun{
		name: "variable-set", short: "Share variables between repository deployments",
		columns: "name usable_by environments description",
		calls: []call{
			k.list(), k.show(),
			k.create("--var location=norwayeast --secret password --usable-by everyone").amended(fill).
				withVariablesHelp().then("deployment update DEPLOYMENT --variable-set {SET}"),
			k.update("--var-file shared.tfvars\n--unset password", unsetVariables).amended(fill).withVariablesHelp(),
			k.remove(),
		},
	}
}

// setVariables lays the flags over a body's variables. The declarations, where they are known, say which are secret.
func (s *session) setVariables(body object, declared []inputs.Variable) error {
	f := form{
		open: within(body, "variables"), secrets: within(body, "secret_variables"), variables: byName(declared),
		remove: removing(body, "remove_secret_variables"), untyped: true,
	}
	err := f.fill(s)
	dropEmpty(body, "variables", "secret_variables")
	return err
}

func dropEmpty(body object, names ...string) {
	for _, name := range names {
		if len(within(body, name)) == 0 {
			delete(body, name)
		}
	}
}

// storedDeployment is as much of a deployment as the commands read themselves.
type storedDeployment struct {
	Definition deployment.Definition `json:"definition"`
	Resolution resolution.Resolution `json:"resolution"`
	Checkout   struct {
		Variables []inputs.Variable `json:"variables"`
	} `json:"checkout"`
}

func defineNew(s *session, body object) error { return s.define(body, nil) }

func redefine(s *session, body object) error {
	if s.cmd.Flags().Changed("state-key") && s.text("state-key") == "" {
		return exit(exitUnusable,
			"--state-key needs a key. To adopt no state after all, give the one that the failed plan names.")
	}
	var d storedDeployment
	if len(s.texts("var")) > 0 {
		if err := s.get(oneDeployment, &d); err != nil {
			return err
		}
	}
	return s.define(body, d.Checkout.Variables)
}

func (s *session) define(body object, declared []inputs.Variable) error {
	if err := setLinks(s, body); err != nil {
		return err
	}
	if err := linkSets(s, body); err != nil {
		return err
	}
	return s.setVariables(body, declared)
}

// linkSets leaves a set that is linked already in its place, since the order decides which value wins.
func linkSets(s *session, body object) error {
	sets, _ := body["variable_sets"].([]any)
	for _, name := range s.texts("remove-variable-set") {
		i := slices.Index(sets, any(name))
		if i < 0 {
			return unusable("--remove-variable-set: the deployment does not use %q.", name)
		}
		sets = slices.Delete(sets, i, i+1)
	}
	for _, name := range s.texts("variable-set") {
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

func setCloneValues(s *session, body object) error {
	var original storedDeployment
	if err := s.get(oneDeployment, &original); err != nil {
		return err
	}
	declared := original.Checkout.Variables
	for name := range original.Definition.SecretVariables {
		declared = append(declared, inputs.Variable{Name: name, Sensitive: true})
	}
	return s.setCopyValues(body, declared)
}

// setCopyValues is setVariables for a copy, whose secrets may also be named RESOURCE.INPUT. No variable has a dot.
func (s *session) setCopyValues(body object, declared []inputs.Variable) error {
	if err := s.setVariables(body, declared); err != nil {
		return err
	}
	maps.DeleteFunc(within(body, "secret_variables"), func(name string, value any) bool {
		isInput := strings.Contains(name, ".")
		if isInput {
			within(body, "secret_inputs")[name] = value
		}
		return isInput
	})
	dropEmpty(body, "secret_variables")
	return nil
}

// createDeployment warns of a secret that was given as an argument. Only the answer can tell, because the service has
// not read the root module before.
func createDeployment(s *session) error {
	answer, err := s.send()
	if err != nil {
		return err
	}
	for _, secret := range members(lookup(answer, "definition.secret_variables")) {
		if slices.ContainsFunc(s.texts("var"), func(pair string) bool { return strings.HasPrefix(pair, secret.name+"=") }) {
			s.note("Warning: %s is sensitive, and is kept as a secret. But other programs and your shell's history see "+
				"arguments, so give it a new value with --secret %[1]s.", secret.name)
		}
	}
	if lookup(answer, "definition.source") != nil {
		s.next = "plan {name}"
	}
	var faults []checkout.Fault
	if json.Unmarshal(lookup(answer, "checkout.faults"), &faults) == nil {
		for _, fault := range faults {
			s.note("Warning: it cannot be planned yet. %s", fault)
		}
	}
	return s.conclude(answer)
}
