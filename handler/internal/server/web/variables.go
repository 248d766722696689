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

// declaredVariables returns the root module's variables that people can set. It leaves out the tags, which Plangate
// supplies.
func declaredVariables(d deployment.Deployment) []inputs.Variable {
	return slices.DeleteFunc(slices.Clone(d.Checkout.Variables),
		func(declared inputs.Variable) bool { return declared.Name == deployment.TagsVariable })
}

// ownVariables returns the values that are set on the deployment itself. A push can declare a plain variable sensitive.
// That variable is then returned among the secrets, and its value moves to the vault on the next save.
func ownVariables(dep deployment.Deployment) (plain, secrets map[string]json.RawMessage) {
	plain, secrets = map[string]json.RawMessage{}, map[string]json.RawMessage{}
	maps.Copy(plain, dep.Definition.Variables)
	maps.Copy(secrets, dep.Definition.SecretVariables)
	for _, declared := range dep.Checkout.Variables {
		isSecret := declared.Sensitive || declared.Ephemeral
		value, isPlain := plain[declared.Name]
		if isPlain && isSecret && !variableset.IsNull(value) && !isFromOtherDeployment(value) {
			secrets[declared.Name] = value
			delete(plain, declared.Name)
		}
	}
	return plain, secrets
}

func isFromOtherDeployment(value json.RawMessage) bool {
	return deployment.IsOfOtherDeployment(referenceIn(value))
}

// fallbackSource says where a variable's value comes from if neither the deployment nor a variable set has one.
func fallbackSource(declared inputs.Variable) string {
	if declared.Required {
		return "A variable file must give it"
	}
	return "A variable file, or its default"
}

// variablesCard shows where each variable of the root module gets its value.
func (req *pageRequest) variablesCard(dep deployment.Deployment) ui.View {
	plain, secrets := ownVariables(dep)
	var rows [][]any
	for _, declared := range declaredVariables(dep) {
		name := declared.Name
		row := []any{ui.Titled(ui.Code(name), declared.Type), nil, "This deployment"}
		value, isPlain := plain[name]
		switch _, isSecret := secrets[name]; {
		case isSecret:
			row[1] = secretMark()
		case isFromOtherDeployment(value):
			row[1], row[2] = ui.Code(referenceIn(value)), "Another deployment's output"
		case isPlain:
			row[1] = ui.Code(valueText(value))
		case dep.SetVariables[name] != "":
			row[2] = fmt.Sprintf("The set %q", dep.SetVariables[name])
		default:
			row[1], row[2] = ui.If(declared.Required, ui.Badge(ui.Plain, "Required")), fallbackSource(declared)
		}
		rows = append(rows, row)
		delete(plain, name)
		delete(secrets, name)
	}
	for _, undeclared := range valueRows(plain, secrets) {
		rows = append(rows, append(undeclared, ui.Badge(ui.Warn, "No longer declared")))
	}
	edit := ui.Button(ui.Small, "Edit variables", path("deployments", dep.Name, "variables"))
	return ui.Card("Variables", req.ifRole(access.Deployer, edit, dep.Scopes()...),
		ui.Table([]string{"Variable", "Value", "From"}, rows, "The root module declares none."))
}

// variablesSchema returns a field for each variable of the root module.
func variablesSchema(dep deployment.Deployment) (*form.Schema, error) {
	declarations := declaredVariables(dep)
	for i, declared := range declarations {
		// A deployment can be on a commit with an invalid declaration. The other variables must stay editable.
		if _, err := inputs.Schema([]inputs.Variable{declared}); err != nil {
			declarations[i].Type = "any"
		}
	}
	document, err := inputs.Schema(declarations)
	if err != nil {
		return nil, err
	}
	plain, secrets := ownVariables(dep)
	s, err := inputsSchema("variables", document, plain, secrets)
	if err != nil {
		return nil, err
	}
	s.Walk(func(part *form.Schema) { part.OfRootModule = true })
	for _, field := range s.Properties {
		// No field is required, because a variable set or a file can supply the value. A required list would also be posted
		// as empty, and would override theirs.
		field.Required, field.Unmarked = false, true
		i := slices.IndexFunc(declarations, func(declared inputs.Variable) bool { return declared.Name == field.Name })
		if set := dep.SetVariables[field.Name]; set != "" {
			field.Placeholder = fmt.Sprintf("From the set %q", set)
		} else if i >= 0 && declarations[i].Required {
			field.Help = "Required, unless a set or a variable file gives it."
		}
	}
	return s, nil
}

func editVariables(req *pageRequest, dep deployment.Deployment) error {
	type request struct {
		VariableSets    []string                   `json:"variable_sets,omitempty" maxItems:"20" doc:"A later one wins."`
		Variables       map[string]json.RawMessage `json:"variables,omitempty"`
		SecretVariables map[string]json.RawMessage `json:"secret_variables,omitempty"`
	}
	if dep.Checkout == nil {
		return problem.New(problem.NotFound, "not_found", "%s has no variables. Give its Resources their inputs.", dep.Name)
	}
	variables, err := variablesSchema(dep)
	if err != nil {
		return err
	}
	plain, stored := ownVariables(dep)
	return serveDialog(req, dialog[request]{
		Title: "Edit variables", Submit: "Save", Crumbs: deploymentCrumbs(dep.Name), Edition: dep.ETag(), Pasteable: true,
		Intro: "A value here wins over the sets, and they win over the variable files. " +
			"Saving makes a new revision, and closes any plan under review.",
		Value: request{VariableSets: dep.Definition.VariableSets, Variables: plain},
		Shape: func(s *form.Schema) {
			*s.At("variables") = *variables
			s.At("variable_sets.*").Options = req.variableSetNames()
			shapeSecretRows(s.At("secret_variables"),
				"To keep a variable secret that is not declared sensitive, empty its field above and add it here.")
		},
		Do: func(r request) error {
			secrets := map[string]json.RawMessage{}
			for name, old := range stored {
				// A field that was left empty gives null, and one whose value is to be removed gives nothing.
				switch value, given := r.Variables[name]; {
				case isFromOtherDeployment(value):
					continue
				case given && variableset.IsNull(value):
					secrets[name] = old
				case given:
					secrets[name] = value
				}
				delete(r.Variables, name)
			}
			maps.Copy(secrets, r.SecretVariables)
			definition := dep.Definition
			definition.Variables, definition.SecretVariables, definition.VariableSets = r.Variables, secrets, r.VariableSets
			definition.RemoveSecretVariables = removedSecrets(dep.Definition.SecretVariables, secrets)
			_, err := req.Deployments.Update(req.ctx, req.caller, dep.Name, req.edition(), definition)
			return req.redirectOnSuccess(path("deployments", dep.Name), err)
		},
	})
}
