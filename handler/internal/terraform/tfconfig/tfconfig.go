// Package tfconfig reads a module's configuration and lock file the way an engine would, and runs none of it.
//
// A fault in the files is a problem with the code "invalid_module" that names the file and the line.
package tfconfig

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

// Tree is a repository's files. Its root is "", and what is not there gives [io/fs.ErrNotExist].
type Tree interface {
	List(dir string) ([]string, error)
	ReadFile(name string) ([]byte, error)
	// Real returns the path without links that a name leads to.
	Real(name string) (string, error)
}

// Module is the configuration in one directory, with its override files applied.
type Module struct {
	Dir string
	// Link is the path by which a survey was asked for this module, if that leads to Dir through a link.
	Link string
	// Files lists the paths that were read. It is empty if the directory holds no module for the engine.
	Files     []string
	Variables []inputs.Variable
	Outputs   []Output
	Locals    map[string]Local
	// Providers holds, by local name, those that are declared and those that are only used or configured.
	Providers       map[string]Provider
	ProviderConfigs []ProviderConfig
	// Backend is nil without a backend or cloud block.
	Backend        *Backend
	EngineVersions []EngineVersion
	Resources      []Resource
	Calls          []Call
	// RootBlocks lists the blocks that belong in a root module: provider, backend, cloud, import and the like.
	RootBlocks []Block
	// Reads lists the files and directories that the module names from path.module. They need not exist.
	Reads []string
	// RootReads lists those that it names from the root module's directory, relative to that.
	RootReads []string
	// ComputedReads lists, as "file:line", where it may read a path that cannot be worked out.
	ComputedReads []string

	// What these read depends on the root module, so only a survey adds it to the reads.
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
	// Block is the block's type. Type and Name are its labels, which a removed block lacks.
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

// Block is where a block stands.
type Block struct {
	Type, Label string
	// At is "file:line".
	At string
}

func position(r hcl.Range) string { return fmt.Sprintf("%s:%d", r.Filename, r.Start.Line) }
