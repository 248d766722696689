package checkout

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// After a push to a monorepo, each of its deployments fetches the same commit in turn, so the latest clone is cached.
// The time is short, because a cached clone can still be read for that long after its connection has lost access.
const (
	cloneLifetime      = time.Minute
	maxCachedCloneSize = 128 << 20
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
	// wholeDigest returns the digest of the whole commit, for a root module that can read any file.
	wholeDigest func() string

	// memoryPerUse returns the memory that each further use of the cached clone must reserve.
	memoryPerUse func() int64

	saving sync.Mutex
	// saved is the digest of the commit's archive, once that has been stored.
	saved string
}

// read returns a commit from the cache or from its host, and reserves memory for it in the context's scope.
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
		return c, memory.Reserve(ctx, c.memoryPerUse())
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
	c.memoryPerUse = sync.OnceValue(func() int64 { return c.size() + c.MemoryNeeded() })
	if size := c.size(); size <= maxCachedCloneSize {
		s.latest.put(ctx, c, size)
	}
	return c, nil
}

func (c *clone) size() (size int64) {
	// This estimates the bytes that each file takes up in the Files map and in the tree.
	const entry = 300
	for name, file := range c.Files {
		size += int64(entry + len(name) + len(file.Data))
	}
	return size
}

// save stores the commit's archive if that has not been done yet, and returns its digest.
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

// cloneCache holds only the latest clone, because a clone can be very large. A timer frees the clone when it expires.
type cloneCache struct {
	clone atomic.Pointer[clone]
	// entry is the memory budget's record of the clone. The budget may evict the clone before it expires.
	entry atomic.Pointer[memory.CacheEntry]
}

func (k *cloneCache) get(key cloneKey) *clone {
	c := k.clone.Load()
	if c == nil || c.key != key {
		return nil
	}
	k.entry.Load().MarkUsed()
	return c
}

func (k *cloneCache) put(ctx context.Context, c *clone, size int64) {
	k.entry.Load().Evict()
	k.clone.Store(c)
	entry := memory.Cache(ctx, size, func() { k.clone.CompareAndSwap(c, nil) })
	k.entry.Store(entry)
	time.AfterFunc(cloneLifetime, entry.Evict)
}
