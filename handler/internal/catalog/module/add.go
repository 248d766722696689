package module

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// NewVersion is a request to add a version. It needs at least one of its fields.
type NewVersion struct {
	Version string `json:"version,omitempty" example:"1.2.0" doc:"If absent, the version in the name of the tag."`
	Ref     string `json:"ref,omitempty" example:"v1.2.0" doc:"A tag, a branch or a full commit id. If absent, the version's tag."`
	ResolveRequest
}

// AddVersion reads a pending version from the module's repository, and starts its resolution if it needs one. Adding
// the same content again returns the version as it stands, and tries a failed resolution again.
func (s *Service) AddVersion(
	ctx context.Context, caller access.Caller, name string, request NewVersion,
) (Version, error) {
	m, err := s.owned(ctx, caller, name)
	if err != nil {
		return Version{}, err
	}
	supplied, err := s.checkRequest(ctx, caller, request.ResolveRequest)
	if err != nil {
		return Version{}, err
	}
	release, err := s.locate(ctx, caller.Tenant, m, request)
	if err != nil {
		return Version{}, err
	}
	r, err := s.record(ctx, caller.Tenant, name, release.Version)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return Version{}, err
	}
	if r.Commit != release.Commit {
		r, err = s.fetch(ctx, caller.Tenant, m, release)
		if err != nil {
			return Version{}, err
		}
		r, err = s.insert(ctx, caller.Tenant, caller.Actor(), m, r)
		if err != nil {
			return Version{}, err
		}
	}
	r, err = s.resolveAdded(ctx, caller, m, r, supplied, request.Runner)
	if err != nil {
		return Version{}, err
	}
	return s.reviewed(ctx, caller.Tenant, r)
}

// owned returns a module that the caller may change, and whose repository the caller may read.
func (s *Service) owned(ctx context.Context, caller access.Caller, name string) (Module, error) {
	if err := caller.Require(access.ModuleOwner, access.Module(name)); err != nil {
		return Module{}, err
	}
	m, err := s.shelf.Get(ctx, caller.Tenant, name)
	if err != nil {
		return Module{}, err
	}
	return m, s.requireReadable(ctx, caller.Tenant, &caller, m)
}

// locate returns the number and the commit that a request means.
func (s *Service) locate(ctx context.Context, tenant string, m Module, request NewVersion) (Release, error) {
	number, err := request.number(m)
	if err != nil {
		return Release{}, err
	}
	ref := source.Tag{Name: request.Ref}
	if ref.Name == "" {
		ref, err = s.findTag(ctx, tenant, m, number)
	} else {
		ref.Commit, err = s.host.Resolve(ctx, tenant, m.Repository, ref.Name)
	}
	return m.release(number, ref.Name, ref.Commit), err
}

func (m Module) release(number, ref, commit string) Release {
	return Release{
		Module: m.Name, Version: number, Status: Pending, Ref: ref, Commit: commit, Path: m.Path,
		Link: m.Repository.Link(commit, m.Path), Home: m.Repository.Home(m.Path),
	}
}

func (n NewVersion) number(m Module) (string, error) {
	var faults problem.Fields
	if n.Ref != "" {
		source.CheckRef("ref", n.Ref, &faults)
	}
	number, valid := ParseNumber(n.Version)
	if n.Version == "" {
		number, valid = m.numberInRef(n.Ref)
	}
	if !valid {
		faults.Add("version", `give a semantic version such as 1.2.0 or 1.3.0-rc.1, without a "+" part`)
	}
	return number, faults.Err()
}

// fetch stores the blobs of a release, before any row refers to them.
func (s *Service) fetch(ctx context.Context, tenant string, m Module, release Release) (record, error) {
	ctx, end := memory.Scope(ctx)
	defer end()
	repository, err := source.Clone(ctx, s.host, tenant, m.Repository, release.Commit)
	if err != nil {
		return record{}, err
	}
	c, packed, err := inspect(repository, m.Path)
	if err != nil {
		return record{}, err
	}
	encoded, err := store.Encode(c)
	if err != nil {
		return record{}, err
	}
	r := record{Release: release}
	r.Digest, err = s.folder(tenant, archiveBlobs).Save(ctx, packed)
	if err != nil {
		return record{}, err
	}
	r.Whole, err = s.artifacts.SaveFiles(ctx, tenant, repository.Files)
	if err != nil {
		return record{}, err
	}
	r.Contents, err = s.folder(tenant, contentsBlobs).Save(ctx, encoded)
	return r, err
}

// insert stores a new version's row, or returns the one that is there if it has the same content.
func (s *Service) insert(
	ctx context.Context, tenant string, by evidence.Actor, m Module, r record,
) (stored record, err error) {
	err = s.ledger.Transact(ctx, catalog.Partition(tenant), func(tx *evidence.Tx) error {
		current, err := s.shelf.Get(ctx, tenant, m.Name)
		if err != nil {
			return err
		}
		if current.Origin != m.Origin {
			return problem.New(problem.Conflict, "stale", "The module %q was registered anew meanwhile. Try again.", m.Name)
		}
		var exists bool
		stored, exists, err = store.Read[record](ctx, tx.Tx, r.key())
		if err != nil {
			return err
		}
		if !exists {
			stored = r
			stored.Submission = Decision{By: by, At: tx.Now}
			stored.put(tx, by, "version_added")
			stored.justAdded = true
		} else if stored.Digest != r.Digest {
			return problem.New(problem.Conflict, "version_exists",
				"Module %s was made from commit %s, and %q is now commit %s, with other content. "+
					"A version never changes: give this one a new number.", r.Release, stored.Commit, r.Ref, r.Commit)
		}
		return nil
	})
	return stored, err
}
