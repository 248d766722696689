package azuredevops

import (
	"context"
	"net/http"
	"slices"

	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/git"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

// History implements [source.Host]. Azure DevOps records the account that first pushed each commit. For a squashed pull
// request that is whoever completed it, so the commit's author is reported too.
func (c *Client) History(
	ctx context.Context, tenant string, repo source.Repository, span source.Span,
) (source.History, error) {
	remote, err := c.open(ctx, tenant, repo)
	if err != nil {
		return source.History{}, err
	}
	return hostapi.History(span, func(commit, path string, limit int) (commits []hostapi.Commit, _ error) {
		listed, err := remote.git.GetCommits(ctx, git.GetCommitsArgs{
			Project: &remote.project, RepositoryId: &remote.name,
			SearchCriteria: &git.GitQueryCommitsCriteria{
				ItemVersion: &git.GitVersionDescriptor{Version: &commit, VersionType: &git.GitVersionTypeValues.Commit},
				ItemPath:    new("/" + path), IncludePushData: new(true), Top: &limit,
			},
		})
		if hostapi.Status(err) == http.StatusNotFound {
			// The commit no longer exists, or does not have the path.
			return nil, nil
		}
		for _, entry := range value(listed) {
			pusher, author := value(value(entry.Push).PushedBy), value(entry.Author)
			commits = append(commits, hostapi.Commit{ID: value(entry.CommitId), Makers: []source.Contributor{
				{Account: value(pusher.Id), Name: value(pusher.UniqueName)},
				{Name: value(author.Name), Email: value(author.Email)},
			}})
		}
		return commits, remote.Explain(err, "read the commits of "+remote.String(), needsCode)
	})
}

// Contains implements [source.Host]. An ancestor is its own merge base with the head.
func (c *Client) Contains(
	ctx context.Context, tenant string, repo source.Repository, head, commit string,
) (bool, error) {
	remote, err := c.open(ctx, tenant, repo)
	if err != nil {
		return false, err
	}
	bases, err := remote.git.GetMergeBases(ctx, git.GetMergeBasesArgs{
		Project: &remote.project, RepositoryNameOrId: &remote.name, CommitId: &head, OtherCommitId: &commit,
	})
	if hostapi.Status(err) == http.StatusNotFound {
		return false, nil
	}
	isCommit := func(base git.GitCommitRef) bool { return value(base.CommitId) == commit }
	return slices.ContainsFunc(value(bases), isCommit),
		remote.Explain(err, "compare the commits of "+remote.String(), needsCode)
}
