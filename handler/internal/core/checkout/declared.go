package checkout

import (
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// ProviderAlias is a provider block with an alias in a root module, with its overrides.
type ProviderAlias struct {
	Name      string   `json:"name" doc:"The provider's local name."`
	Alias     string   `json:"alias"`
	Source    string   `json:"source" example:"hashicorp/azurerm"`
	Arguments []string `json:"arguments,omitempty" doc:"The names of the arguments that the block sets."`
}

func providerAliases(survey tfconfig.Survey) []ProviderAlias {
	root := survey.Modules[0]
	byAddress := map[string]ProviderAlias{}
	for _, config := range root.ProviderConfigs {
		if config.Alias == "" {
			continue
		}
		address := config.Name + "." + config.Alias
		arguments := slices.Concat(byAddress[address].Arguments, config.Arguments)
		slices.Sort(arguments)
		byAddress[address] = ProviderAlias{
			Name: config.Name, Alias: config.Alias, Arguments: slices.Compact(arguments),
			Source: tfconfig.ShortSource(root.Providers[config.Name].Address(survey.Engine.Registry())),
		}
	}
	var aliases []ProviderAlias
	for _, address := range slices.Sorted(maps.Keys(byAddress)) {
		aliases = append(aliases, byAddress[address])
	}
	return aliases
}

// declarations returns the root module's variables with only what is needed to check values. Descriptions are dropped
// because they are long, and defaults because they can be secrets.
func declarations(root tfconfig.Module) []inputs.Variable {
	variables := slices.Clone(root.Variables)
	for i := range variables {
		variables[i].Description, variables[i].Default = "", nil
	}
	return variables
}

func resourceTypes(survey tfconfig.Survey) []string {
	types := map[string]bool{}
	for _, m := range survey.Modules {
		for _, r := range m.Resources {
			if r.Block == "resource" {
				types[r.Type] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(types))
}
