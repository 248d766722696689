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
	r, err := c.open(ctx, tenant, repo)
	if err != nil {
		return err
	}
	report := &gh.RepoStatus{
		Context: &status.Context, State: new(string(status.State)),
		Description: new(hostapi.Cut(status.Description, maxDescription)),
	}
	if status.URL != "" {
		report.TargetURL = &status.URL
	}
	_, _, err = r.api().Repositories.CreateStatus(ctx, r.owner, r.name, commit, report)
	return r.Explain(err, "set a commit's status in "+r.String(), needsStatuses)
}

// Comment implements [vcs.Host].
func (c *Client) Comment(
	ctx context.Context, tenant string, repo source.Repository, pullRequest int, id, text string,
) (string, error) {
	if err := hostapi.CheckComment(text, maxComment); err != nil {
		return "", err
	}
	r, err := c.open(ctx, tenant, repo)
	if err != nil {
		return "", err
	}
	comment := &gh.IssueComment{Body: &text}
	var written *gh.IssueComment
	number, edit := parseID(id)
	if edit {
		written, _, err = r.api().Issues.EditComment(ctx, r.owner, r.name, number, comment)
	}
	if !edit || hostapi.Status(err) == http.StatusNotFound {
		written, _, err = r.api().Issues.CreateComment(ctx, r.owner, r.name, pullRequest, comment)
	}
	if err != nil {
		return "", r.Explain(err, fmt.Sprintf("comment on pull request %d of %s", pullRequest, r), needsPullRequests)
	}
	return formatID(written.GetID()), nil
}

// FindComment implements [vcs.Host].
func (c *Client) FindComment(
	ctx context.Context, tenant string, repo source.Repository, pullRequest int, text string,
) (string, error) {
	r, err := c.open(ctx, tenant, repo)
	if err != nil {
		return "", err
	}
	options := &gh.IssueListCommentsOptions{ListOptions: gh.ListOptions{PerPage: commentsPerPage}}
	for {
		page, response, err := r.api().Issues.ListComments(ctx, r.owner, r.name, pullRequest, options)
		if err != nil {
			return "", r.Explain(err, fmt.Sprintf("read pull request %d of %s", pullRequest, r), needsPullRequests)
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

// Pushers implements [vcs.Host]. On GitHub each is the sender of an event.
func (*Client) Pushers(context.Context, string, source.Repository, int) ([]vcs.Account, error) {
	return nil, nil
}

// CommentLimit implements [vcs.Host].
func (*Client) CommentLimit() int { return maxComment }
