package artifact

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// ErrAltered means that a blob's content no longer matches its digest.
var ErrAltered = errors.New("has been altered in the store")

// Folder stores each blob under the digest of its content, so a name always refers to the same bytes.
type Folder struct {
	blobs store.Blobs
	path  []string
}

// NewFolder returns the folder at a path, whose parts are those of [store.BlobName].
func NewFolder(blobs store.Blobs, path ...string) Folder { return Folder{blobs: blobs, path: path} }

// Save stores data and returns its digest.
func (f Folder) Save(ctx context.Context, data []byte) (string, error) {
	digest := archive.Digest(data)
	return digest, f.blobs.Put(ctx, f.name(digest), data)
}

// Load returns a blob, verified against its digest, or [store.ErrNotFound].
func (f Folder) Load(ctx context.Context, digest string) ([]byte, error) {
	data, err := f.blobs.Get(ctx, f.name(digest))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", f.name(digest), err)
	}
	if archive.Digest(data) != digest {
		return nil, fmt.Errorf("%s %w", f.name(digest), ErrAltered)
	}
	return data, nil
}

func (f Folder) name(digest string) string {
	return store.BlobName(append(slices.Clone(f.path), digest)...)
}
