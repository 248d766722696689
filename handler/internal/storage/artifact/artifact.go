// Package artifact stores the content that only runners receive: whole commits, module packages and resolutions.
//
// Each artifact is stored once per tenant, under its digest. This package does not check roles, so callers must:
// knowing a digest must never be enough to read an artifact.
package artifact

import (
	"context"
	"errors"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// Store holds the artifacts of all tenants.
type Store struct{ blobs store.Blobs }

// NewStore returns a store that keeps artifacts in blobs.
func NewStore(blobs store.Blobs) Store { return Store{blobs: blobs} }

// SaveFiles packs a commit or a module package in the form that the engine needs, stores the archive, and returns its
// digest.
func (s Store) SaveFiles(ctx context.Context, tenant string, files archive.Files) (string, error) {
	data, err := tfconfig.SnapshotForEngine(files)
	if err != nil {
		return "", err
	}
	return s.SavePackage(ctx, tenant, data)
}

// SavePackage stores an archive and returns its digest.
func (s Store) SavePackage(ctx context.Context, tenant string, data []byte) (string, error) {
	return NewFolder(s.blobs, tenant, "packages").Save(ctx, data)
}

// Package returns an archive, verified against its digest.
func (s Store) Package(ctx context.Context, tenant, digest string) ([]byte, error) {
	data, err := NewFolder(s.blobs, tenant, "packages").Load(ctx, digest)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrAltered) {
		return nil, problem.New(problem.Conflict, "package_lost",
			"The stored package %s is missing or has been altered, so it is not used. Restore it from a backup, "+
				"or plan with upgrade to resolve the code again.", digest)
	}
	return data, err
}

// SaveResolution stores a resolution and returns its digest. An empty resolution is not stored, and its digest is "".
func (s Store) SaveResolution(ctx context.Context, tenant string, r resolution.Resolution) (string, error) {
	if r.IsZero() {
		return "", nil
	}
	data, err := store.Encode(r)
	if err != nil {
		return "", err
	}
	return NewFolder(s.blobs, tenant, "resolutions").Save(ctx, data)
}

// Resolution returns the resolution that has the given digest. The digest "" gives an empty resolution.
func (s Store) Resolution(ctx context.Context, tenant, digest string) (resolution.Resolution, error) {
	if digest == "" {
		return resolution.Resolution{}, nil
	}
	data, err := NewFolder(s.blobs, tenant, "resolutions").Load(ctx, digest)
	if err != nil {
		return resolution.Resolution{}, err
	}
	return store.Decode[resolution.Resolution](data)
}
