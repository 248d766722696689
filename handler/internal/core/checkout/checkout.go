// Package checkout reads a root module from a repository at one commit. It serves deployments whose configuration comes
// from a repository.
//
// It does not check permissions: the service that stores a [Spec] must check that the caller may use its connection.
package checkout

import (
	"context"
	"errors"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// Checkout is what was learned from a root module at one commit.
type Checkout struct {
	Commit   string        `json:"commit"`
	Digest   string        `json:"digest" doc:"A SHA-256 of the files that the root module can use. Two commits have the same digest if none of those files differs."`
	Archive  string        `json:"archive,omitempty" doc:"The SHA-256 of the whole commit's archive, which only a claimed run gets. Absent in older revisions."`
	Library  []module.Pin  `json:"library,omitempty" doc:"The versions that it calls from this service's registry."`
	Parts    []module.Part `json:"library_directories,omitempty" doc:"The directories of those versions that it calls by name."`
	Ranges   []Range       `json:"library_ranges,omitempty" doc:"Its calls to this service's registry that name no exact version."`
	Remote   []string      `json:"remote,omitempty" doc:"The sources of all other modules from outside the repository."`
	Faults   []Fault       `json:"faults,omitempty" doc:"Why the commit may not be planned."`
	Warnings []string      `json:"warnings,omitempty" doc:"Where a version file asks for another engine or version than the deployment's."`

	Variables         []inputs.Variable `json:"variables,omitempty" doc:"The root module's declarations, without descriptions and defaults."`
	Backend           *tfconfig.Backend `json:"backend,omitempty" doc:"The root module's own backend, which the deployment's replaces."`
	ProviderAliases   []ProviderAlias   `json:"provider_aliases,omitempty"`
	PrivateSubmodules []string          `json:"private_submodules,omitempty" doc:"The repositories that were read as submodules with the connection."`
	ResourceTypes     []string          `json:"resource_types,omitempty" doc:"The managed types in the root module and its local modules."`
	StateCopy         string            `json:"state_copy,omitempty" doc:"The path of an errored.tfstate that is committed beside the root module."`
}

// Fetched is a checkout whose commit is in memory and not yet stored.
type Fetched struct {
	Checkout
	service *Service
	clone   *clone
	dir     string
	// used lists the files and directories that the checkout's digest covers.
	used []string
}

// DigestWith returns a digest that covers the checkout and also everything at or below some extra paths. The paths are
// relative to the root module's directory. With no paths, the result is the checkout's own digest.
func (f Fetched) DigestWith(paths []string) string {
	if len(paths) == 0 {
		return f.Digest
	}
	return f.Digest + f.clone.digest(f.FromRoot(paths), nil)
}

// FromRoot converts paths that are relative to the root module's directory into paths in the repository. It drops any
// that lead outside the repository.
func (f Fetched) FromRoot(paths []string) []string {
	// The engine resolves paths from the real directory, after symbolic links. The error is ignored because a missing
	// directory has already been reported as a fault.
	dir, _ := f.clone.tree.Real(f.dir)
	var reads []string
	for _, relative := range paths {
		if name, inside := tfconfig.Join(dir, relative); inside {
			reads = append(reads, name)
		}
	}
	return reads
}

// Save stores the whole commit, and returns the checkout with its Archive.
func (f Fetched) Save(ctx context.Context) (Checkout, error) {
	var err error
	f.Archive, err = f.clone.save(ctx, artifact.NewStore(f.service.blobs))
	return f.Checkout, err
}

// Service fetches root modules and keeps their archives.
type Service struct {
	blobs        store.Blobs
	host         source.Host
	registryHost string
	latest       cloneCache
}

// NewService returns a checkout service. Module sources on registryHost are treated as calls to this service's library.
func NewService(blobs store.Blobs, host source.Host, registryHost string) *Service {
	return &Service{blobs: blobs, host: host, registryHost: strings.ToLower(registryHost)}
}

// Fetch reads a root module at a full commit id, as an exact version of an engine would see it, and stores nothing.
// Mistakes in the configuration are not returned as an error. They are listed in Faults, so that the commit can still
// be saved and a validation can report on it.
func (s *Service) Fetch(
	ctx context.Context, tenant string, spec Spec, commit string, engine protocol.Engine,
) (Fetched, error) {
	cloned, err := s.read(ctx, tenant, spec, commit)
	if err != nil {
		return Fetched{}, err
	}
	fetched, err := inspect(cloned, spec.Clean(), engine, s.registryHost)
	fetched.service = s
	return fetched, err
}

// Archive returns the archive of an older checkout, which has no Archive field and stored only the files that its root
// module used. The archive is found by the checkout's Digest, and verified against it.
func (s *Service) Archive(ctx context.Context, tenant, digest string) ([]byte, error) {
	data, err := artifact.NewFolder(s.blobs, tenant, "checkouts").Load(ctx, digest)
	if errors.Is(err, store.ErrNotFound) {
		return nil, catalog.NotFound("repository archive", digest)
	}
	return data, err
}
