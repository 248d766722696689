// Package tfconfig reads a module's configuration and lock file as an engine would, without running any of it.
//
// A fault in the files becomes a problem with the code "invalid_module", which names the file and the line.
package tfconfig

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

// Tree gives access to a repository's files. Its root is "", and a missing file gives [io/fs.ErrNotExist].
type Tree interface {
	List(dir string) ([]string, error)
	ReadFile(name string) ([]byte, error)
	// Real returns name with all links resolved.
	Real(name string) (string, error)
}

// Module is the configuration in one directory, with its override files applied.
type Module struct {
	Dir string
	// Link is the path that the survey was asked for, if that path leads to Dir through a link.
	Link string
	// Files lists the paths that were read. It is empty if the directory holds no module for the engine.
	Files     []string
	Variables []inputs.Variable
	Outputs   []Output
	Locals    map[string]Local
	// Providers holds, by local name, the providers that are declared and those that are only used or configured.
	Providers       map[string]Provider
	ProviderConfigs []ProviderConfig
	// Backend is nil without a backend or cloud block.
	Backend        *Backend
	EngineVersions []EngineVersion
	Resources      []Resource
	Calls          []Call
	// RootBlocks lists the blocks that belong in a root module: provider, backend, cloud, import and the like.
	RootBlocks []Block
	// Reads lists the files and directories that the module refers to through path.module. They need not exist.
	Reads []string
	// RootReads lists the paths that the module refers to relative to the root module's directory.
	RootReads []string
	// ComputedReads lists the locations, as "file:line", where the module may read a path that cannot be determined.
	ComputedReads []string

	// The files that literals and templates refer to depend on the root module, so only a survey adds them to the
	// reads.
	literals  []string
	templates []template
}

// Output is one output of a module.
type Output struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Sensitive   bool   `json:"sensitive,omitempty"`
	Ephemeral   bool   `json:"ephemeral,omitempty"`
}

// Resource is a resource, data, ephemeral or action block, or a removed block.
type Resource struct {
	// Block is the block's type. Type and Name are its labels, and are empty for a removed block.
	Block, Type, Name string
	// Provider is the provider's local name.
	Provider     string
	Provisioners []Provisioner
	Dynamic      Dynamic
	// From is the address, within the module, that a removed block names.
	From string
	// InCheck marks the data source of a check block.
	InCheck bool
	At      string
}

// Provisioner is a provisioner block, whose label is its type.
type Provisioner struct {
	Block
	OnDestroy bool
}

// Block identifies a block and its location.
type Block struct {
	Type, Label string
	// At is "file:line".
	At string
}

func position(r hcl.Range) string { return fmt.Sprintf("%s:%d", r.Filename, r.Start.Line) }
