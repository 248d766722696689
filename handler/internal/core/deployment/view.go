package deployment

import (
	"encoding/json"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

// Deployment is a deployment as callers see it.
type Deployment struct {
	Summary
	Definition      Definition            `json:"definition" doc:"The deployment's settings. A PUT replaces them."`
	Resources       []Resource            `json:"resources" nullable:"false"`
	Checkout        *checkout.Checkout    `json:"checkout,omitempty" doc:"The commit of a repository deployment."`
	Resolution      resolution.Resolution `json:"resolution,omitzero" doc:"The providers and remote modules that were last applied or, before the first apply, last planned. Only a GET returns this."`
	SetVariables    map[string]string     `json:"set_variables,omitempty" doc:"The variable set that gives each variable its value."`
	Forgetting      []string              `json:"forgetting,omitempty" doc:"The addresses that the next apply takes out of the state."`
	ForgettingNames []string              `json:"forgetting_names,omitempty" doc:"The same, with the names that the Resources had. Only a GET returns this."`
	Withdrawn       []module.Withdrawal   `json:"withdrawn_modules,omitempty" doc:"The deprecated and revoked versions that it uses or has applied, at any depth. Only a GET returns this."`
	Adoption        Adoption              `json:"adoption,omitzero" doc:"The imports and moves that the next apply carries out."`
}

// Snapshot is a deployment at one revision.
type Snapshot struct {
	Revision   Revision          `json:"revision"`
	Definition Definition        `json:"definition"`
	Resources  []Resource        `json:"resources" nullable:"false"`
	Adoption   Adoption          `json:"adoption,omitzero"`
	Removes    []RemovedResource `json:"restore_removes,omitempty" doc:"The Resources that restoring this revision would remove, and how."`
}

// ResourceRequest is the part of a Resource that a team provides.
type ResourceRequest struct {
	Name         string                     `json:"name" doc:"The name can be changed freely, because the Resource's address does not depend on it."`
	Module       string                     `json:"module"`
	Version      string                     `json:"version"`
	Inputs       map[string]json.RawMessage `json:"inputs,omitempty" doc:"At any depth, {\"$output\": \"NAME.OUTPUT\"} stands for another Resource's output. OUTPUT may go on to a part of it, as in subnets[0].id. With \"deployment\": \"NAME\" beside it, the output is another deployment's."`
	SecretInputs map[string]json.RawMessage `json:"secret_inputs,omitempty" doc:"Secret inputs, which are kept in the vault and shown as null. An input that is null or left out keeps its stored value. Inputs that the module declares sensitive are moved here."`
	Aliases      map[string]string          `json:"aliases,omitempty" doc:"The deployment's alias for each provider of the module, such as {\"azurerm\": \"main\"}; needed only if there is a choice."`

	RemoveSecretInputs []string `json:"remove_secret_inputs,omitempty" maxItems:"200" writeOnly:"true" doc:"The stored secret inputs to remove."`
}

// Resource is one configured instance of a module version. It can be sent back as a request.
type Resource struct {
	ResourceRequest
	Address  string `json:"address" readOnly:"true" required:"false" doc:"The Resource's address in plans and in the state."`
	Revision int    `json:"revision,omitempty" readOnly:"true" doc:"The deployment's revision. It is the ETag, for If-Match."`
}

// ETag returns the value that an edit may send in If-Match.
func (r Resource) ETag() catalog.Edition { return catalog.Edition(r.Revision) }

// Resource returns one of the deployment's Resources.
func (d Deployment) Resource(name string) (Resource, error) {
	for _, r := range d.Resources {
		if r.Name == name {
			r.Revision = d.Revision.Number
			return r, nil
		}
	}
	return Resource{}, catalog.NotFound("Resource", name)
}

func address(key string) string { return "module." + key }

func show(record Record, content Content) (Deployment, error) {
	resources, err := content.showResources()
	shown := Deployment{
		Summary:    record.Summary,
		Definition: content.Definition,
		Resources:  resources,
		Checkout:   content.Checkout,
		Adoption:   content.Adoption,
	}
	shown.Definition.ExpiresAt = record.ExpiresAt
	for _, reader := range record.Readers {
		shown.Definition.ShareOutputsWith = append(shown.Definition.ShareOutputsWith, reader.Name)
	}
	if len(content.Shared) > 0 {
		shown.SetVariables = map[string]string{}
	}
	for name, shared := range content.Shared {
		shown.SetVariables[name] = shared.Set
	}
	for _, key := range content.Leftovers.Forget {
		shown.Forgetting = append(shown.Forgetting, address(key))
	}
	return shown, err
}

func (c Content) showResources() ([]Resource, error) {
	names := c.ResourceNames()
	resources := make([]Resource, len(c.Resources))
	for i, r := range c.Resources {
		inputs, err := rewriteReferences(r.Inputs, func(ref reference) any { return ref.to(names[ref.resource]) })
		if err != nil {
			return nil, err
		}
		secrets := make(map[string]json.RawMessage, len(r.Secrets))
		for name := range r.Secrets {
			secrets[name] = nil
		}
		resources[i] = Resource{Address: address(r.Key), ResourceRequest: ResourceRequest{
			Name: r.Name, Module: r.Module, Version: r.Version, Inputs: inputs, SecretInputs: secrets, Aliases: r.Aliases,
		}}
	}
	return resources, nil
}
