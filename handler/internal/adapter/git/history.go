package git

import (
	"context"
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

// These limit how many commits of history are fetched. The second applies to a server that cannot leave out file
// contents, where each commit costs much more.
const (
	historyDepth          = 1000
	historyDepthWithFiles = 100
)

// History implements [source.Host]. Git has no accounts, so the result has only the names and addresses in the commits.
func (r *Remote) History(
	ctx context.Context, tenant string, repo source.Repository, span source.Span,
) (source.History, error) {
	ctx, cancel := context.WithTimeout(ctx, source.DownloadTimeout)
	defer cancel()
	found, err := withRepository(ctx, r, tenant, repo, func(remote *remoteRepository) (source.History, error) {
		objects, err := remote.fetchSpan(ctx, span)
		if err != nil {
			return source.History{}, err
		}
		return history(ctx, objects, span)
	})
	if problem.Is(err, problem.TooLarge) {
		// Only the history is too large. The commit itself may be within the limits, so this is not an error.
		return source.History{Truncated: true}, nil
	}
	return found, err
}

// History implements [source.Host].
func (l *Local) History(
	ctx context.Context, tenant string, repo source.Repository, span source.Span,
) (source.History, error) {
	dir, isLocal := localDir(repo)
	if !isLocal {
		return l.others.History(ctx, tenant, repo, span)
	}
	objects, err := localObjects(dir)
	if err != nil {
		return source.History{}, err
	}
	return history(ctx, objects, span)
}

// Contains implements [source.Host]. It looks only as far back as History does.
func (r *Remote) Contains(
	ctx context.Context, tenant string, repo source.Repository, head, commit string,
) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, source.DownloadTimeout)
	defer cancel()
	return withRepository(ctx, r, tenant, repo, func(remote *remoteRepository) (bool, error) {
		objects, err := remote.fetchSpan(ctx, source.Span{Head: head})
		if err != nil {
			return false, err
		}
		return contains(ctx, objects, head, commit)
	})
}

// Contains implements [source.Host].
func (l *Local) Contains(
	ctx context.Context, tenant string, repo source.Repository, head, commit string,
) (bool, error) {
	dir, isLocal := localDir(repo)
	if !isLocal {
		return l.others.Contains(ctx, tenant, repo, head, commit)
	}
	objects, err := localObjects(dir)
	if err != nil {
		return false, err
	}
	return contains(ctx, objects, head, commit)
}

func contains(ctx context.Context, objects storer.EncodedObjectStorer, head, commit string) (bool, error) {
	seen := map[plumbing.Hash]bool{}
	err := walk(ctx, objects, head, seen, func(c *object.Commit) ([]plumbing.Hash, error) { return c.ParentHashes, nil })
	return seen[plumbing.NewHash(commit)], err
}

// fetchSpan fetches the commits and trees before a span's head. It fetches those before the span's start too, if the
// server allows that commit to be requested.
func (r *remoteRepository) fetchSpan(ctx context.Context, span source.Span) (storer.EncodedObjectStorer, error) {
	if len(r.refs) == 0 {
		return nil, source.UnknownRef(span.Head)
	}
	depth := historyDepthWithFiles
	if r.capabilities.Supports(capability.Filter) {
		depth = historyDepth
	}
	head := []plumbing.Hash{plumbing.NewHash(span.Head)}
	if span.Since != "" {
		objects, err := r.fetch(ctx, append(head, plumbing.NewHash(span.Since)), depth, packp.FilterBlobNone())
		if err == nil || !r.mayHaveRefusedCommit(ctx, err) {
			return objects, err
		}
	}
	return r.fetch(ctx, head, depth, packp.FilterBlobNone())
}

// history walks a span as git log does. A commit counts if it differs from every one of its parents at the span's
// paths. If it is the same as one parent there, only that parent is followed.
func history(
	ctx context.Context, objects storer.EncodedObjectStorer, span source.Span,
) (found source.History, _ error) {
	seen := map[plumbing.Hash]bool{}
	err := walk(ctx, objects, span.Since, seen, func(commit *object.Commit) ([]plumbing.Hash, error) {
		return commit.ParentHashes, nil
	})
	if err != nil {
		return source.History{}, err
	}
	err = walk(ctx, objects, span.Head, seen, func(commit *object.Commit) ([]plumbing.Hash, error) {
		entries, err := entriesAt(commit, span.Paths)
		if err != nil {
			return nil, err
		}
		for _, id := range commit.ParentHashes {
			parent, err := object.GetCommit(objects, id)
			if errors.Is(err, plumbing.ErrObjectNotFound) {
				found.Truncated = true
				return nil, nil
			}
			if err != nil {
				return nil, err
			}
			parentEntries, err := entriesAt(parent, span.Paths)
			if err != nil {
				return nil, err
			}
			if slices.Equal(entries, parentEntries) {
				return []plumbing.Hash{id}, nil
			}
		}
		// A root commit counts only if it has something at the paths.
		hasPaths := slices.ContainsFunc(entries, func(e object.TreeEntry) bool { return !e.Hash.IsZero() })
		if commit.NumParents() > 0 || hasPaths {
			found.Add(source.Contributor{Name: commit.Author.Name, Email: commit.Author.Email},
				source.Contributor{Name: commit.Committer.Name, Email: commit.Committer.Email})
		}
		if span.Since == "" {
			return nil, nil
		}
		return commit.ParentHashes, nil
	})
	return found, err
}

// walk calls visit for the start commit, and then for the commits that visit returns. It skips commits that are in seen
// or missing from objects.
func walk(
	ctx context.Context, objects storer.EncodedObjectStorer, start string, seen map[plumbing.Hash]bool,
	visit func(*object.Commit) ([]plumbing.Hash, error),
) error {
	for queue := []plumbing.Hash{plumbing.NewHash(start)}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		c, err := object.GetCommit(objects, queue[0])
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		next, err := visit(c)
		if err != nil {
			return err
		}
		queue = append(queue, next...)
	}
	return ctx.Err()
}

// entriesAt returns a commit's tree entry at each path, or the zero entry if the path does not exist. It reads no file
// contents.
func entriesAt(c *object.Commit, paths []string) ([]object.TreeEntry, error) {
	tree, err := c.Tree()
	if err != nil {
		return nil, err
	}
	entries := make([]object.TreeEntry, len(paths))
	for i, path := range paths {
		if path == "" {
			entries[i].Hash = tree.Hash
		} else if entry, err := tree.FindEntry(path); err == nil {
			entries[i] = *entry
		}
	}
	return entries, nil
}
