package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// Local reads repositories on this machine's disk. Whoever can name a path can read any repository that the process
// can, so it is for dev mode only.
type Local struct{ others source.Host }

// NewLocal returns a host for local paths and file: URLs, which passes every other URL to others.
func NewLocal(others source.Host) *Local { return &Local{others: others} }

// Resolve implements [source.Host].
func (l *Local) Resolve(ctx context.Context, tenant string, repo source.Repository, ref string) (string, error) {
	dir, isLocal := localDir(repo)
	if !isLocal {
		return l.others.Resolve(ctx, tenant, repo, ref)
	}
	all, err := localRefs(dir)
	if err != nil {
		return "", err
	}
	return all.resolve(ref, func() (storer.EncodedObjectStorer, error) { return localObjects(dir) })
}

// Tags implements [source.Host].
func (l *Local) Tags(ctx context.Context, tenant string, repo source.Repository) ([]source.Tag, error) {
	dir, isLocal := localDir(repo)
	if !isLocal {
		return l.others.Tags(ctx, tenant, repo)
	}
	all, err := localRefs(dir)
	return all.tags(), err
}

// Archive implements [source.Host]. It reads what is committed, and not the working tree.
func (l *Local) Archive(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (archive.Files, error) {
	dir, isLocal := localDir(repo)
	if !isLocal {
		return l.others.Archive(ctx, tenant, repo, commit)
	}
	objects, err := localObjects(dir)
	if err != nil {
		return nil, err
	}
	return checkout(ctx, objects, commit)
}

// Gitlinks implements [source.Host].
func (l *Local) Gitlinks(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (map[string]string, error) {
	dir, isLocal := localDir(repo)
	if !isLocal {
		return l.others.Gitlinks(ctx, tenant, repo, commit)
	}
	objects, err := localObjects(dir)
	if err != nil {
		return nil, err
	}
	return gitlinks(ctx, objects, commit)
}

func localDir(repo source.Repository) (dir string, isLocal bool) {
	u, err := url.Parse(repo.URL)
	switch {
	case filepath.IsAbs(repo.URL), err == nil && u.Scheme == "":
		return repo.URL, true
	case err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == "localhost"):
		return filepath.FromSlash(u.Path), true
	}
	return "", false
}

func open(dir string) (*gogit.Repository, error) {
	if !filepath.IsAbs(dir) {
		return nil, problem.InField("repository.url", "give an absolute path, a file: URL or an https: URL")
	}
	opened, err := gogit.PlainOpenWithOptions(dir, &gogit.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return nil, problem.InField("repository.url", "%q cannot be read as a git repository (%v); give the "+
			"directory that holds .git, and the module's directory in it as the path", dir, err)
	}
	return opened, nil
}

func localObjects(dir string) (storer.EncodedObjectStorer, error) {
	opened, err := open(dir)
	if err != nil {
		return nil, err
	}
	return opened.Storer, nil
}

func localRefs(dir string) (refs, error) {
	opened, err := open(dir)
	if err != nil {
		return nil, err
	}
	references, err := opened.References()
	if err != nil {
		return nil, fmt.Errorf("listing the refs of %s: %w", dir, err)
	}
	all := refs{}
	if head, err := opened.Head(); err == nil {
		all[source.Head] = head.Hash()
	}
	return all, references.ForEach(func(ref *plumbing.Reference) error {
		if ref.Type() != plumbing.HashReference {
			return nil
		}
		for hash := ref.Hash(); ; {
			tag, err := opened.TagObject(hash)
			if errors.Is(err, plumbing.ErrObjectNotFound) {
				all[ref.Name().String()] = hash
				return nil
			}
			if err != nil {
				return err
			}
			hash = tag.Target
		}
	})
}
