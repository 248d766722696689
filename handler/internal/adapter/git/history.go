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

// How far back a span is read: from a server that can leave out the files, and from one that cannot.
const (
	historyDepth          = 1000
	historyDepthWithFiles = 100
)

// History implements [source.Host]. Git knows no accounts, so the makers are what the commits say.
func (r *Remote) History(
	ctx context.Context, tenant string, repo source.Repository, span source.Span,
) (source.History, error) {
	ctx, cancel := context.WithTimeout(ctx, source.DownloadTimeout)
	defer cancel()
	found, err := talk(ctx, r, tenant, repo, func(s *session) (source.History, error) {
		objects, err := s.fetchSpan(ctx, span)
		if err != nil {
			return source.History{}, err
		}
		return history(ctx, objects, span)
	})
	if problem.Is(err, problem.TooLarge) {
		// The commit itself may well be within the limits.
		return source.History{Cut: true}, nil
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

// fetchSpan returns the commits and trees that lead to a span's head and, if the server hands that out, to its start.
func (s *session) fetchSpan(ctx context.Context, span source.Span) (storer.EncodedObjectStorer, error) {
	if len(s.refs) == 0 {
		return nil, source.UnknownRef(span.Head)
	}
	depth := historyDepthWithFiles
	if s.offers.Supports(capability.Filter) {
		depth = historyDepth
	}
	head := []plumbing.Hash{plumbing.NewHash(span.Head)}
	if span.Since != "" {
		objects, err := s.fetch(ctx, append(head, plumbing.NewHash(span.Since)), depth, packp.FilterBlobNone())
		if err == nil || !s.refusedCommit(ctx, err) {
			return objects, err
		}
	}
	return s.fetch(ctx, head, depth, packp.FilterBlobNone())
}

// history walks a span as git log does: a commit counts if it differs at the paths from each of its parents, and where
// it is the same as one, only that parent is followed.
func history(
	ctx context.Context, objects storer.EncodedObjectStorer, span source.Span,
) (found source.History, _ error) {
	seen := map[plumbing.Hash]bool{}
	err := walk(ctx, objects, span.Since, seen, func(c *object.Commit) ([]plumbing.Hash, error) {
		return c.ParentHashes, nil
	})
	if err != nil {
		return source.History{}, err
	}
	err = walk(ctx, objects, span.Head, seen, func(c *object.Commit) ([]plumbing.Hash, error) {
		own, err := entriesAt(c, span.Paths)
		if err != nil {
			return nil, err
		}
		for _, id := range c.ParentHashes {
			parent, err := object.GetCommit(objects, id)
			if errors.Is(err, plumbing.ErrObjectNotFound) {
				found.Cut = true
				return nil, nil
			}
			if err != nil {
				return nil, err
			}
			if theirs, err := entriesAt(parent, span.Paths); err != nil || slices.Equal(own, theirs) {
				return []plumbing.Hash{id}, err
			}
		}
		if c.NumParents() > 0 || slices.ContainsFunc(own, func(e object.TreeEntry) bool { return !e.Hash.IsZero() }) {
			found.Add(source.Maker{Name: c.Author.Name, Email: c.Author.Email},
				source.Maker{Name: c.Committer.Name, Email: c.Committer.Email})
		}
		if span.Since == "" {
			return nil, nil
		}
		return c.ParentHashes, nil
	})
	return found, err
}

// walk visits a commit and those that visit leads to, but none that has been seen or is missing.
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

// entriesAt returns what a commit has at each path, which is the zero entry where it has nothing. It reads no blob.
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
