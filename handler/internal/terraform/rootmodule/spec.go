// Package rootmodule turns a deployment's Resources into a Terraform root module.
//
// The service builds a [Spec] and the runner renders it. Users' values reach the engine only as variables, never as
// configuration, where "${…}" would be evaluated.
package rootmodule

import "encoding/json"

// Spec holds everything that the root module is generated from.
type Spec struct {
	Calls []Call `json:"calls"`
	// Forget lists the keys of removed Resources whose objects should be removed from the state without being
	// destroyed.
	Forget    []string   `json:"forget,omitempty"`
	Providers []Provider `json:"providers,omitempty"`
	Aliases   []Alias    `json:"aliases,omitempty"`
	Imports   []Import   `json:"imports,omitempty"`
	Moves     []Move     `json:"moves,omitempty"`
}

// Call is one Resource. Its address is "module." and its key.
type Call struct {
	// Key is an HCL identifier that never changes.
	Key string `json:"key"`
	// Archive is the SHA-256, in hex, of the module's archive.
	Archive string `json:"archive"`
	// Path is the module's directory in the archive, with slashes; empty for its root.
	Path string `json:"path,omitempty"`
	// Inputs holds null wherever a reference goes.
	Inputs     map[string]json.RawMessage `json:"inputs,omitempty"`
	References []Reference                `json:"references,omitempty"`
	Secrets    map[string]SecretInput     `json:"secrets,omitempty"`
	// Providers lists every provider configuration that the module needs from the root.
	Providers []Binding `json:"providers,omitempty"`
	Outputs   []Output  `json:"outputs,omitempty"`
}

// Reference puts another Resource's output into an input.
type Reference struct {
	// Path is the input's name, then the object keys and decimal list indexes that lead to the place.
	Path []string `json:"path"`
	Key  string   `json:"key"`
	// Output is the output's name, optionally followed by attributes and indexes, in the form that [ParseSelector]
	// reads.
	Output string `json:"output"`
}

// SecretInput is the value of an input from the vault.
type SecretInput struct {
	Value json.RawMessage `json:"value"`
	// Ephemeral is true if the module declares the input as ephemeral, which keeps it out of the saved plan.
	Ephemeral bool `json:"ephemeral,omitempty"`
}

// Binding passes a provider configuration to a module.
type Binding struct {
	// Name is what the module calls it: "azurerm", or "azurerm.hub" for one of its configuration_aliases.
	Name string `json:"name"`
	// Source is the Source of one of the spec's providers.
	Source string `json:"source"`
	// Alias is one of the spec's aliases; empty for the provider's default configuration.
	Alias string `json:"alias,omitempty"`
}

// Output is one output of a module. Ephemeral outputs are not listed.
type Output struct {
	Name      string `json:"name"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

// Provider is the one locked version of a provider.
type Provider struct {
	// Source is the full address, such as "registry.opentofu.org/hashicorp/random".
	Source  string `json:"source"`
	Version string `json:"version"`
	// Hashes is empty if only the other engine's lock file has the provider. The hashes then come from the deployment's
	// resolution.
	Hashes []string `json:"hashes"`
}

// Alias is a named configuration of a provider.
type Alias struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	// Settings are the provider's arguments and nested blocks. A block is given as an object or a list of objects.
	Settings map[string]json.RawMessage `json:"settings,omitempty"`
	// Credentials names the arguments whose values come with the operation's credentials, as ephemeral variables.
	Credentials []string `json:"credentials,omitempty"`
}

// Import adopts an existing object.
type Import struct {
	// To is the object's full address, starting with "module." and a key.
	To string `json:"to" example:"module.network.azurerm_subnet.main" doc:"An address in a Resource."`
	ID string `json:"id" doc:"The object's id in the cloud. It is not secret."`
}

// Move gives an object in the state a new address.
type Move struct {
	From string `json:"from" doc:"The address exactly as the state has it."`
	To   string `json:"to" doc:"A Resource, or an address in one."`
}
