package web

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

// declaredVariables returns those of a root module that people can set: all but the tags, which Plangate supplies.
func declaredVariables(d deployment.Deployment) []inputs.Variable {
	return slices.DeleteFunc(slices.Clone(d.Checkout.Variables),
		func(declared inputs.Variable) bool { return declared.Name == deployment.TagsVariable })
}

// ownVariables returns the deployment's own values. A push can declare a plain one sensitive, and it is then among the
// secrets with its value, which moves to the vault when it is next saved.
func ownVariables(d deployment.Deployment) (plain, secrets map[string]json.RawMessage) {
	plain, secrets = map[string]json.RawMessage{}, map[string]json.RawMessage{}
	maps.Copy(plain, d.Definition.Variables)
	maps.Copy(secrets, d.Definition.SecretVariables)
	for _, declared := range d.Checkout.Variables {
		isSecret := declared.Sensitive || declared.Ephemeral
		if value, isPlain := plain[declared.Name]; isPlain && isSecret && !variableset.IsNull(value) {
			secrets[declared.Name] = value
			delete(plain, declared.Name)
		}
	}
	return plain, secrets
}

// fallback says where a variable's value comes from if neither the deployment nor a set gives it one.
func fallback(declared inputs.Variable) string {
	if declared.Required {
		return "A variable file must give it"
	}
	return "A variable file, or its default"
}

// variablesCard shows what gives each variable of the root module its value.
func (v *visit) variablesCard(d deployment.Deployment) ui.View {
	plain, secrets := ownVariables(d)
	var rows [][]any
	for _, declared := range declaredVariables(d) {
		name := declared.Name
		row := []any{ui.Titled(ui.Code(name), declared.Type), nil, "This deployment"}
		value, isPlain := plain[name]
		switch _, isSecret := secrets[name]; {
		case isSecret:
			row[1] = secretMark()
		case isPlain:
			row[1] = ui.Code(valueText(value))
		case d.SetVariables[name] != "":
			row[2] = fmt.Sprintf("The set %q", d.SetVariables[name])
		default:
			row[1], row[2] = ui.If(declared.Required, ui.Badge(ui.Plain, "Required")), fallback(declared)
		}
		rows = append(rows, row)
		delete(plain, name)
		delete(secrets, name)
	}
	for _, undeclared := range valueRows(plain, secrets) {
		rows = append(rows, append(undeclared, ui.Badge(ui.Warn, "No longer declared")))
	}
	edit := ui.Button(ui.Small, "Edit variables", path("deployments", d.Name, "variables"))
	return ui.Card("Variables", v.may(access.Deployer, edit, d.Scopes()...),
		ui.Table([]string{"Variable", "Value", "From"}, rows, "The root module declares none."))
}

// variablesSchema returns a field for each variable of the root module.
func variablesSchema(d deployment.Deployment) (*form.Schema, error) {
	declarations := declaredVariables(d)
	for i, declared := range declarations {
		// A commit with faults is kept too, and the other variables can still be edited.
		if _, err := inputs.Schema([]inputs.Variable{declared}); err != nil {
			declarations[i].Type = "any"
		}
	}
	document, err := inputs.Schema(declarations)
	if err != nil {
		return nil, err
	}
	plain, secrets := ownVariables(d)
	s, err := inputsSchema("variables", document, plain, secrets)
	if err != nil {
		return nil, err
	}
	for _, field := range s.Properties {
		// A set or a file can give a required one, and an empty list here would win over theirs.
		field.Required, field.Unmarked = false, true
		i := slices.IndexFunc(declarations, func(declared inputs.Variable) bool { return declared.Name == field.Name })
		if set := d.SetVariables[field.Name]; set != "" {
			field.Placeholder = fmt.Sprintf("From the set %q", set)
		} else if i >= 0 && declarations[i].Required {
			field.Help = "Required, unless a set or a variable file gives it."
		}
	}
	return s, nil
}

func editVariables(v *visit, d deployment.Deployment) error {
	type request struct {
		VariableSets    []string                   `json:"variable_sets,omitempty" maxItems:"20" doc:"A later one wins."`
		Variables       map[string]json.RawMessage `json:"variables,omitempty"`
		SecretVariables map[string]json.RawMessage `json:"secret_variables,omitempty"`
	}
	if d.Checkout == nil {
		return problem.New(problem.NotFound, "not_found", "%s has no variables. Give its Resources their inputs.", d.Name)
	}
	variables, err := variablesSchema(d)
	if err != nil {
		return err
	}
	plain, stored := ownVariables(d)
	return ask(v, dialog[request]{
		Title: "Edit variables", Submit: "Save", Crumbs: deploymentCrumbs(d.Name), Edition: d.ETag(), Pasteable: true,
		Intro: "A value here wins over the sets, and they win over the variable files. " +
			"Saving makes a new revision, and closes any plan under review.",
		Value: request{VariableSets: d.Definition.VariableSets, Variables: plain},
		Shape: func(s *form.Schema) {
			*s.At("variables") = *variables
			s.At("variable_sets.*").Options = v.variableSetNames()
			shapeSecretRows(s.At("secret_variables"),
				"To keep a variable secret that is not declared sensitive, empty its field above and add it here.")
		},
		Do: func(r request) error {
			secrets := map[string]json.RawMessage{}
			for name, old := range stored {
				// A field that was left empty gives null, and one whose value is to be removed gives nothing.
				if value, given := r.Variables[name]; given && variableset.IsNull(value) {
					secrets[name] = old
				} else if given {
					secrets[name] = value
				}
				delete(r.Variables, name)
			}
			maps.Copy(secrets, r.SecretVariables)
			definition := d.Definition
			definition.Variables, definition.SecretVariables, definition.VariableSets = r.Variables, secrets, r.VariableSets
			definition.RemoveSecretVariables = removed(d.Definition.SecretVariables, secrets)
			_, err := v.Deployments.Update(v.ctx, v.caller, d.Name, v.edition(), definition)
			return v.then(path("deployments", d.Name), err)
		},
	})
}
