package github

import (
	"context"
	"net/http"

	gh "github.com/google/go-github/v66/github"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

// History implements [source.Host]. GitHub matches a commit's author and committer to accounts by their email
// addresses.
func (c *Client) History(
	ctx context.Context, tenant string, repo source.Repository, span source.Span,
) (source.History, error) {
	remote, err := c.openAt(ctx, tenant, repo, span.Head)
	if err != nil {
		return source.History{}, err
	}
	return hostapi.History(span, func(commit, path string, limit int) (commits []hostapi.Commit, _ error) {
		listed, _, err := remote.api().Repositories.ListCommits(ctx, remote.owner, remote.name,
			&gh.CommitsListOptions{SHA: commit, Path: path, ListOptions: gh.ListOptions{PerPage: limit}})
		if hostapi.Status(err) == http.StatusNotFound {
			return nil, remote.explainNotFound(ctx, commit)
		}
		for _, entry := range listed {
			makers := []source.Contributor{maker(entry.GetAuthor(), entry.GetCommit().GetAuthor())}
			// GitHub's own account, web-flow, is the committer of everything that is merged or edited in the browser.
			if entry.GetCommitter().GetLogin() != "web-flow" {
				makers = append(makers, maker(entry.GetCommitter(), entry.GetCommit().GetCommitter()))
			}
			commits = append(commits, hostapi.Commit{ID: entry.GetSHA(), Makers: makers})
		}
		return commits, remote.Explain(err, "read the commits of "+remote.String(), needsContents)
	})
}

// Contains implements [source.Host]. GitHub serves a fork's commits under the repository's name too, so that a commit
// can be read proves nothing.
func (c *Client) Contains(
	ctx context.Context, tenant string, repo source.Repository, head, commit string,
) (bool, error) {
	remote, err := c.openAt(ctx, tenant, repo, head)
	if err != nil {
		return false, err
	}
	// Only the first page lists the changed files, which are not needed and can be many.
	comparison, _, err := remote.api().Repositories.CompareCommits(ctx, remote.owner, remote.name, commit, head,
		&gh.ListOptions{Page: 2, PerPage: 1})
	if hostapi.Status(err) == http.StatusNotFound {
		return false, nil // The commit does not exist, or has no ancestor in common with the head.
	}
	status := comparison.GetStatus()
	return status == "ahead" || status == "identical",
		remote.Explain(err, "compare the commits of "+remote.String(), needsContents)
}

func maker(account *gh.User, signed *gh.CommitAuthor) source.Contributor {
	if account.GetID() != 0 {
		return source.Contributor{Account: formatID(account.GetID()), Name: account.GetLogin()}
	}
	return source.Contributor{Name: signed.GetName(), Email: signed.GetEmail()}
}
