package cli

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/tfvars"
)

// valueEditor applies --var, --var-file, --ref, --secret and --unset to a request. The values are either a Resource's
// inputs, or the variables of a deployment or a variable set.
type valueEditor struct {
	module               string
	variables            map[string]inputs.Variable
	plainValues, secrets object
	// remove is called for each stored secret that the flags remove. The request must name those, because the service
	// keeps a secret that is merely left out.
	remove func(name string)
	// untyped sends each value as text. The service then converts it by the root module's declarations.
	untyped bool
}

// editorSecretFlags returns the flags with which a [valueEditor] sets secrets. The path only serves to match the errors
// of the service to these flags.
func editorSecretFlags(path string) []flagSpec {
	flags := secretFlags(path)
	for i := range flags {
		flags[i].isOption = true
	}
	return flags
}

func byName(variables []inputs.Variable) map[string]inputs.Variable {
	named := make(map[string]inputs.Variable, len(variables))
	for _, v := range variables {
		named[v.Name] = v
	}
	return named
}

// appendingTo returns a [valueEditor]'s remove function, which appends the name to a list in the body.
func appendingTo(body object, list string) func(name string) {
	return func(name string) {
		names, _ := body[list].([]any)
		body[list] = append(names, name)
	}
}

func (e valueEditor) fill(inv *invocation) error {
	before := maps.Clone(e.secrets)
	if err := e.readFlags(inv); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		// The service shows a stored secret as null.
		wasStored := before[name] == nil && inv.editedPath != ""
		if _, stays := e.secrets[name]; wasStored && !stays {
			e.remove(name)
		}
	}
	return nil
}

func (e valueEditor) readFlags(inv *invocation) error {
	for _, name := range inv.flagList("unset") {
		_, isPlain := e.plainValues[name]
		if _, isSecret := e.secrets[name]; !isPlain && !isSecret {
			return unusable("--unset: %q is not set, so there is nothing to remove.", name)
		}
		delete(e.plainValues, name)
		delete(e.secrets, name)
	}
	for _, file := range inv.flagList("var-file") {
		if err := e.readFile(inv, file); err != nil {
			return err
		}
	}
	if err := inv.eachPair("var", e.setVar); err != nil {
		return err
	}
	if err := inv.eachPair("ref", e.setReference); err != nil {
		return err
	}
	for _, source := range secretFlags("") {
		if err := inv.eachSecret(source, e.setSecret); err != nil {
			return err
		}
	}
	return nil
}

// set stores a value. An input that was secret before stays secret.
func (e valueEditor) set(name string, value any) {
	if _, wasSecret := e.secrets[name]; wasSecret && value != nil {
		e.secrets[name] = value
		return
	}
	delete(e.secrets, name)
	e.plainValues[name] = value
}

func (e valueEditor) readFile(inv *invocation, file string) error {
	data, err := inv.read(file, tfvars.MaxSize)
	if err != nil {
		return err
	}
	values, err := tfvars.Parse(file, data)
	if err == nil && len(values) == 0 {
		// The engines accept an empty file too. It gets a warning because a failed export also leaves one.
		inv.note("Warning: %s sets no variable.", file)
	}
	for name, value := range values {
		e.set(name, decode(value))
	}
	return err
}

func (e valueEditor) setVar(name, text string) error {
	_, wasSecret := e.secrets[name]
	if v := e.variables[name]; v.Sensitive || v.Ephemeral || wasSecret {
		return unusable("%s is secret, and arguments are visible to other programs and in your shell's history. "+
			"Use --secret %[1]s, or --secret-file.", name)
	}
	value, err := e.typed(name, text)
	e.set(name, value)
	return err
}

func (e valueEditor) setReference(name, output string) error {
	if e.untyped && !deployment.IsOfOtherDeployment(output) {
		return unusable("--ref: write %s=DEPLOYMENT/OUTPUT. A root module can refer only to another deployment.", name)
	}
	delete(e.secrets, name)
	e.plainValues[name] = deployment.ParseReference(output)
	return nil
}

func (e valueEditor) setSecret(name, text string) (err error) {
	delete(e.plainValues, name)
	e.secrets[name], err = e.typed(name, text)
	return err
}

// typed converts text to the type of a variable, as the engines do for -var. Unlike them it reads valid JSON as JSON,
// so "${" in a JSON string is plain text.
func (e valueEditor) typed(name, text string) (any, error) {
	v, declared := e.variables[name]
	switch {
	case e.untyped:
		return text, nil
	case !declared:
		return nil, unusable("%s has no variable %q. It has: %s.", e.module, name,
			cmp.Or(strings.Join(slices.Sorted(maps.Keys(e.variables)), ", "), "none"))
	case v.Type == "string" || v.Type == "":
		return text, nil
	case v.Type == "any" && !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{"):
		return text, nil
	}
	source := "value = " + text
	if json.Valid([]byte(text)) {
		source = `{"value": ` + text + "}"
	}
	values, err := tfvars.Parse(name, []byte(source))
	if err != nil || len(values) != 1 {
		return nil, unusable("%s takes a value of type %s. Write it as HCL or JSON, such as 3, true, "+
			`'["a", "b"]' or '{ size = 3 }'.`, name, strings.Join(strings.Fields(v.Type), " "))
	}
	return decode(values["value"]), nil
}
