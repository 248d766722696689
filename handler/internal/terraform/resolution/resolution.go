// Package resolution records the exact providers and modules that version ranges, git refs and missing lock files
// resolved to, so that later runs install the same code. A runner makes a resolution, and the service stores it.
package resolution

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// The limits on the size of one resolution.
const (
	MaxProviders = 200
	MaxModules   = 2000
)

// Resolution holds each provider's version and checksums, and the package of each remote module call at any depth.
type Resolution struct {
	Providers []Provider `json:"providers,omitempty"`
	Modules   []Module   `json:"modules,omitempty"`
}

// Provider is the one version of a provider that may be installed.
type Provider struct {
	Source      string   `json:"source" example:"registry.opentofu.org/hashicorp/random"`
	Version     string   `json:"version"`
	Constraints string   `json:"constraints,omitempty" doc:"What the code asks for, in all its modules."`
	Hashes      []string `json:"hashes,omitempty"`
	Locked      bool     `json:"locked,omitempty" doc:"A lock file decided it, checksums included."`
}

// Module is the package that was chosen for one call of a remote module.
type Module struct {
	Call       string `json:"call" example:"network.subnets" doc:"The names of the module blocks that lead to it."`
	Source     string `json:"source" doc:"As the code has it, without credentials."`
	Constraint string `json:"constraint,omitempty" doc:"The call's version argument."`
	Version    string `json:"version,omitempty" doc:"For a module of a registry."`
	Commit     string `json:"commit,omitempty" doc:"For a module that came from git."`
	Digest     string `json:"digest" doc:"The SHA-256 of the package's archive."`
	Dir        string `json:"directory,omitempty" doc:"The module's directory in the package."`
	Library    string `json:"library,omitempty" doc:"Its name in this service's library, if it is from there."`
	// LibraryResolution is recorded so that approving a newer resolution of the same version does not change existing
	// deployments.
	LibraryResolution int      `json:"library_resolution,omitempty" doc:"Which resolution of that version it uses."`
	RunsCode          []Code   `json:"runs_code,omitempty" doc:"What the package runs; absent for the library's, whose own review lists it."`
	RootReads         []string `json:"root_reads,omitempty" doc:"The paths that the package reads, relative to the root module's directory."`
}

// Code is a place where a package runs something other than ordinary provider operations, such as a provisioner.
type Code struct {
	Kind string `json:"kind" enum:"provisioner,program,request,action"`
	Name string `json:"name" example:"local-exec in terraform_data.setup"`
	At   string `json:"at" example:"main.tf:12"`
}

// IsZero reports whether the resolution holds nothing.
func (r Resolution) IsZero() bool { return len(r.Providers)+len(r.Modules) == 0 }

// Concat returns the entries of r followed by those of other. If several entries fit a call, a runner takes the first.
func (r Resolution) Concat(other Resolution) Resolution {
	return Resolution{
		Providers: slices.Concat(r.Providers, other.Providers), Modules: slices.Concat(r.Modules, other.Modules),
	}
}

// Under returns the modules with call added to the front of their keys, as the caller of r's module sees them.
func (r Resolution) Under(call string) []Module {
	modules := slices.Clone(r.Modules)
	for i := range modules {
		modules[i].Call = call + "." + modules[i].Call
	}
	return modules
}

// RootReads returns the paths that the resolution's packages read, relative to the root module's directory.
func (r Resolution) RootReads() (paths []string) {
	for _, m := range r.Modules {
		paths = append(paths, m.RootReads...)
	}
	return paths
}

// Fingerprint returns a digest of the choices that Plangate made. It returns "" if lock files and exact library
// versions determined everything, because a plan's fingerprint already covers those as part of the code.
func (r Resolution) Fingerprint() string {
	var lines []string
	for _, p := range r.Providers {
		if !p.Locked {
			hashes := slices.Sorted(slices.Values(p.Hashes))
			lines = append(lines, fmt.Sprintf("provider %q %q %q", p.Source, p.Version, hashes))
		}
	}
	for _, m := range r.Modules {
		namesItsVersion := strings.Trim(m.Constraint, "=v ") == m.Version
		if m.Library == "" || !namesItsVersion {
			lines = append(lines, fmt.Sprintf("module %q %q %q %q %q", m.Call, m.Source, m.Version, m.Digest, m.Dir))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}

// Check refuses a resolution from a runner if it is too large, or lists a provider without a version and a checksum.
func (r Resolution) Check() error {
	if len(r.Providers) > MaxProviders || len(r.Modules) > MaxModules {
		return problem.New(problem.TooLarge, "resolution_too_large",
			"The code needs more than %d providers, or calls remote modules more than %d times. Split it up.",
			MaxProviders, MaxModules)
	}
	for _, p := range r.Providers {
		if p.Version == "" || len(p.Hashes) == 0 {
			return problem.New(problem.Invalid, "invalid_resolution",
				"The provider %.200q came without a version or a checksum, so its package cannot be verified. "+
					"Commit a lock file that has both.", p.Source)
		}
	}
	return nil
}
