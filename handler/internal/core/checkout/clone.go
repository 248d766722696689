package checkout

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// A push to a monorepo has each of its deployments fetch the same commit in turn, so the latest clone is kept. The
// time is short, because a clone also outlasts its Connection's access by that much.
const (
	keptFor     = time.Minute
	maxKeptSize = 128 << 20
)

type cloneKey struct {
	tenant     string
	repository source.Repository
	commit     string
}

// clone is a commit in memory. Its files never change.
type clone struct {
	source.Tree
	key  cloneKey
	tree *archive.Tree
	// wholeDigest returns the digest for a root module that can read anything.
	wholeDigest func() string

	// need is the memory that one more use of the kept commit takes.
	need func() int64

	saving sync.Mutex
	// saved is the digest of the snapshot, once that is stored.
	saved string
}

// read returns a commit, whose memory stays reserved.
func (s *Service) read(ctx context.Context, tenant string, spec Spec, commit string) (*clone, error) {
	if err := spec.err(); err != nil {
		return nil, err
	}
	if !source.IsCommit(commit) {
		return nil, source.UnknownRef(commit)
	}
	return s.clone(ctx, cloneKey{tenant: tenant, repository: spec.Repository, commit: strings.ToLower(commit)})
}

func (s *Service) clone(ctx context.Context, key cloneKey) (*clone, error) {
	if c := s.latest.get(key); c != nil {
		return c, memory.Reserve(ctx, c.need())
	}
	cloned, err := source.Clone(ctx, s.host, key.tenant, key.repository, key.commit)
	if err != nil {
		return nil, err
	}
	c := &clone{Tree: cloned, key: key}
	c.tree, err = archive.NewTree(c.Files)
	if err != nil {
		return nil, err
	}
	c.wholeDigest = sync.OnceValue(func() string { return c.digest([]string{""}, nil) })
	c.need = sync.OnceValue(func() int64 { return c.size() + c.Need() })
	if size := c.size(); size <= maxKeptSize {
		s.latest.keep(c)
		memory.Cache(ctx, size, s.latest.drop)
	}
	return c, nil
}

func (c *clone) size() (size int64) {
	// An entry has a place in the files and in the tree.
	const entry = 300
	for name, file := range c.Files {
		size += int64(entry + len(name) + len(file.Data))
	}
	return size
}

// save stores the snapshot, unless that has been done, and returns its digest.
func (c *clone) save(ctx context.Context, artifacts artifact.Store) (string, error) {
	c.saving.Lock()
	defer c.saving.Unlock()
	if c.saved != "" {
		return c.saved, nil
	}
	digest, err := artifacts.SaveFiles(ctx, c.key.tenant, c.Files)
	if err != nil {
		return "", err
	}
	c.saved = digest
	return digest, nil
}

// keptClone holds at most one clone, for a time.
type keptClone struct {
	mu     sync.Mutex
	clone  *clone
	expiry *time.Timer
}

func (k *keptClone) get(key cloneKey) *clone {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.clone == nil || k.clone.key != key {
		return nil
	}
	return k.clone
}

func (k *keptClone) keep(c *clone) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.expiry != nil {
		k.expiry.Stop()
	}
	k.clone, k.expiry = c, time.AfterFunc(keptFor, k.drop)
}

func (k *keptClone) drop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.clone = nil
}
