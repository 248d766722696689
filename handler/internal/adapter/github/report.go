package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
)

// GitHub's limits, in characters.
const (
	maxDescription = 140
	maxComment     = 65_536
)

const commentsPerPage = 100

// SetStatus implements [vcs.Host].
func (c *Client) SetStatus(
	ctx context.Context, tenant string, repo source.Repository, commit string, status vcs.Status,
) error {
	if err := hostapi.CheckStatus(commit, status); err != nil {
		return err
	}
	remote, err := c.open(ctx, tenant, repo)
	if err != nil {
		return err
	}
	report := &gh.RepoStatus{
		Context: &status.Context, State: new(string(status.State)),
		Description: new(hostapi.Truncate(status.Description, maxDescription)),
	}
	if status.URL != "" {
		report.TargetURL = &status.URL
	}
	_, _, err = remote.api().Repositories.CreateStatus(ctx, remote.owner, remote.name, commit, report)
	return remote.Explain(err, "set a commit's status in "+remote.String(), needsStatuses)
}

// Comment implements [vcs.Host].
func (c *Client) Comment(
	ctx context.Context, tenant string, repo source.Repository, pullRequest int, id, text string,
) (string, error) {
	if err := hostapi.CheckComment(text, maxComment); err != nil {
		return "", err
	}
	remote, err := c.open(ctx, tenant, repo)
	if err != nil {
		return "", err
	}
	comment := &gh.IssueComment{Body: &text}
	var written *gh.IssueComment
	number, edit := parseID(id)
	if edit {
		written, _, err = remote.api().Issues.EditComment(ctx, remote.owner, remote.name, number, comment)
	}
	if !edit || hostapi.Status(err) == http.StatusNotFound {
		written, _, err = remote.api().Issues.CreateComment(ctx, remote.owner, remote.name, pullRequest, comment)
	}
	if err != nil {
		doing := fmt.Sprintf("comment on pull request %d of %s", pullRequest, remote)
		return "", remote.Explain(err, doing, needsPullRequests)
	}
	return formatID(written.GetID()), nil
}

// FindComment implements [vcs.Host].
func (c *Client) FindComment(
	ctx context.Context, tenant string, repo source.Repository, pullRequest int, text string,
) (string, error) {
	remote, err := c.open(ctx, tenant, repo)
	if err != nil {
		return "", err
	}
	options := &gh.IssueListCommentsOptions{ListOptions: gh.ListOptions{PerPage: commentsPerPage}}
	for {
		page, response, err := remote.api().Issues.ListComments(ctx, remote.owner, remote.name, pullRequest, options)
		if err != nil {
			return "", remote.Explain(err, fmt.Sprintf("read pull request %d of %s", pullRequest, remote), needsPullRequests)
		}
		for _, comment := range page {
			if strings.Contains(comment.GetBody(), text) {
				return formatID(comment.GetID()), nil
			}
		}
		if response.NextPage <= options.Page {
			return "", nil
		}
		options.Page = response.NextPage
	}
}

// Pushers implements [vcs.Host]. It returns nothing, because GitHub names each pusher as the sender of a webhook event.
func (*Client) Pushers(context.Context, string, source.Repository, int) ([]vcs.Account, error) {
	return nil, nil
}

// CommentLimit implements [vcs.Host].
func (*Client) CommentLimit() int { return maxComment }
