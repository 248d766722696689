package github

import (
	"context"
	"net/http"

	gh "github.com/google/go-github/v66/github"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// maxTreeCalls limits the calls for listing a commit whose tree is too large for one response.
const maxTreeCalls = 300

// Gitlinks implements [source.Host].
func (c *Client) Gitlinks(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (map[string]string, error) {
	remote, err := c.openAt(ctx, tenant, repo, commit)
	if err != nil {
		return nil, err
	}
	entries, err := remote.list(ctx, commit)
	if err != nil {
		return nil, err
	}
	gitlinks := map[string]string{}
	for name, entry := range entries {
		if entry.GetType() == "commit" {
			gitlinks[name] = entry.GetSHA()
		}
	}
	return gitlinks, nil
}

// list returns every file, directory and submodule of a commit by its path.
func (r repository) list(ctx context.Context, commit string) (map[string]*gh.TreeEntry, error) {
	l := listing{repository: r, entries: map[string]*gh.TreeEntry{}, budget: archive.RepositoryBudget()}
	err := l.add(ctx, "", commit)
	if status := hostapi.Status(err); status == http.StatusNotFound || status == http.StatusUnprocessableEntity {
		return nil, r.explainNotFound(ctx, commit)
	}
	return l.entries, r.Explain(err, "list the files of "+r.String(), needsContents)
}

type listing struct {
	repository
	entries map[string]*gh.TreeEntry
	budget  *archive.Budget
	calls   int
}

// add lists a tree in one call. If GitHub truncates the response, add lists each subdirectory separately.
func (l *listing) add(ctx context.Context, prefix, id string) error {
	tree, err := l.get(ctx, id, true)
	if err != nil {
		return err
	}
	inParts := tree.GetTruncated()
	if inParts {
		tree, err = l.get(ctx, id, false)
		if err != nil {
			return err
		}
	}
	if tree.GetTruncated() {
		return archive.TooLarge("The directory %q has more files than GitHub lists.", "/"+prefix)
	}
	for _, entry := range tree.Entries {
		name := prefix + entry.GetPath()
		if err := archive.CheckPath(name); err != nil {
			return err
		}
		if err := l.budget.Spend(int64(entry.GetSize())); err != nil {
			return err
		}
		l.entries[name] = entry
		if inParts && entry.GetType() == "tree" {
			if err := l.add(ctx, name+"/", entry.GetSHA()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *listing) get(ctx context.Context, id string, recursive bool) (*gh.Tree, error) {
	l.calls++
	if l.calls > maxTreeCalls {
		return nil, archive.TooLarge("Listing the repository's files takes more than %d calls to GitHub.", maxTreeCalls)
	}
	tree, _, err := l.api().Git.GetTree(ctx, l.owner, l.name, id, recursive)
	return tree, err
}
