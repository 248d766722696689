package github

import (
	"context"
	"net/http"

	gh "github.com/google/go-github/v66/github"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

// History implements [source.Host]. GitHub finds the account of an author or a committer by the commit's address.
func (c *Client) History(
	ctx context.Context, tenant string, repo source.Repository, span source.Span,
) (source.History, error) {
	r, err := c.openAt(ctx, tenant, repo, span.Head)
	if err != nil {
		return source.History{}, err
	}
	return hostapi.History(span, func(commit, path string, limit int) (commits []hostapi.Commit, _ error) {
		listed, _, err := r.api().Repositories.ListCommits(ctx, r.owner, r.name,
			&gh.CommitsListOptions{SHA: commit, Path: path, ListOptions: gh.ListOptions{PerPage: limit}})
		if hostapi.Status(err) == http.StatusNotFound {
			return nil, r.unknown(ctx, commit)
		}
		for _, entry := range listed {
			makers := []source.Maker{maker(entry.GetAuthor(), entry.GetCommit().GetAuthor())}
			// GitHub itself, as web-flow, commits whatever is merged or edited on its pages.
			if entry.GetCommitter().GetLogin() != "web-flow" {
				makers = append(makers, maker(entry.GetCommitter(), entry.GetCommit().GetCommitter()))
			}
			commits = append(commits, hostapi.Commit{ID: entry.GetSHA(), Makers: makers})
		}
		return commits, r.Explain(err, "read the commits of "+r.String(), needsContents)
	})
}

func maker(account *gh.User, signed *gh.CommitAuthor) source.Maker {
	if account.GetID() != 0 {
		return source.Maker{Account: formatID(account.GetID()), Name: account.GetLogin()}
	}
	return source.Maker{Name: signed.GetName(), Email: signed.GetEmail()}
}
