package azuredevops

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/git"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
)

const (
	// maxDescription is our own limit, in characters; Azure DevOps documents none.
	maxDescription = 255
	maxComment     = 150_000
)

var states = map[vcs.State]git.GitStatusState{
	vcs.Pending: git.GitStatusStateValues.Pending,
	vcs.Success: git.GitStatusStateValues.Succeeded,
	vcs.Failure: git.GitStatusStateValues.Failed,
}

// SetStatus implements [vcs.Host]. What stands before the context's last slash becomes its genre.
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
	report := &git.GitStatus{
		Context: &git.GitStatusContext{Name: &status.Context}, State: new(states[status.State]),
		Description: new(hostapi.Cut(status.Description, maxDescription)),
	}
	if slash := strings.LastIndex(status.Context, "/"); slash > 0 {
		report.Context = &git.GitStatusContext{Genre: new(status.Context[:slash]), Name: new(status.Context[slash+1:])}
	}
	if status.URL != "" {
		report.TargetUrl = &status.URL
	}
	_, err = r.git.CreateCommitStatus(ctx, git.CreateCommitStatusArgs{
		Project: &r.project, RepositoryId: &r.name, CommitId: &commit, GitCommitStatusToCreate: report,
	})
	return r.Explain(err, "set a commit's status in "+r.String(), needsStatuses)
}

// Comment implements [vcs.Host]. An id is that of a thread and that of its comment, joined by a dot.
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
	edited, err := r.editComment(ctx, pullRequest, id, text)
	if err == nil && !edited {
		id, err = r.addComment(ctx, pullRequest, text)
	}
	if err != nil {
		return "", r.Explain(err, fmt.Sprintf("comment on pull request %d of %s", pullRequest, r), needsThreads)
	}
	return id, nil
}

// editComment reports false if there is no such comment, or no longer.
func (r repository) editComment(ctx context.Context, pullRequest int, id, text string) (bool, error) {
	threadID, commentID, _ := strings.Cut(id, ".")
	thread, isThread := parseID(threadID)
	comment, isComment := parseID(commentID)
	if !isThread || !isComment {
		return false, nil
	}
	// A deleted comment stays, with a mark.
	found, err := r.git.GetComment(ctx, git.GetCommentArgs{
		Project: &r.project, RepositoryId: &r.name, PullRequestId: &pullRequest, ThreadId: &thread, CommentId: &comment,
	})
	if hostapi.Status(err) == http.StatusNotFound || err == nil && value(found.IsDeleted) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = r.git.UpdateComment(ctx, git.UpdateCommentArgs{
		Project: &r.project, RepositoryId: &r.name, PullRequestId: &pullRequest, ThreadId: &thread, CommentId: &comment,
		Comment: &git.Comment{Content: &text},
	})
	return true, err
}

// addComment gives the thread no status: an active one holds up a merge where comments must be resolved, and a closed
// one is folded away.
func (r repository) addComment(ctx context.Context, pullRequest int, text string) (string, error) {
	thread, err := r.git.CreateThread(ctx, git.CreateThreadArgs{
		Project: &r.project, RepositoryId: &r.name, PullRequestId: &pullRequest,
		CommentThread: &git.GitPullRequestCommentThread{
			Comments: &[]git.Comment{{Content: &text, CommentType: &git.CommentTypeValues.Text}},
		},
	})
	if err != nil {
		return "", err
	}
	if len(value(thread.Comments)) == 0 {
		return "", errIncomplete
	}
	return fmt.Sprintf("%d.%d", value(thread.Id), value((*thread.Comments)[0].Id)), nil
}

// FindComment implements [vcs.Host].
func (c *Client) FindComment(
	ctx context.Context, tenant string, repo source.Repository, pullRequest int, text string,
) (string, error) {
	r, err := c.open(ctx, tenant, repo)
	if err != nil {
		return "", err
	}
	threads, err := r.git.GetThreads(ctx,
		git.GetThreadsArgs{Project: &r.project, RepositoryId: &r.name, PullRequestId: &pullRequest})
	for _, thread := range value(threads) {
		for _, comment := range value(thread.Comments) {
			if !value(comment.IsDeleted) && strings.Contains(value(comment.Content), text) {
				return fmt.Sprintf("%d.%d", value(thread.Id), value(comment.Id)), nil
			}
		}
	}
	return "", r.Explain(err, fmt.Sprintf("read pull request %d of %s", pullRequest, r), needsThreads)
}

// Pushers implements [vcs.Host]. Each push makes an iteration of the pull request, whose author is the pusher.
func (c *Client) Pushers(
	ctx context.Context, tenant string, repo source.Repository, pullRequest int,
) ([]vcs.Account, error) {
	r, err := c.open(ctx, tenant, repo)
	if err != nil {
		return nil, err
	}
	iterations, err := r.git.GetPullRequestIterations(ctx,
		git.GetPullRequestIterationsArgs{Project: &r.project, RepositoryId: &r.name, PullRequestId: &pullRequest})
	var pushers []vcs.Account
	for _, iteration := range value(iterations) {
		author := value(iteration.Author)
		pushers = append(pushers, vcs.Account{ID: value(author.Id), Login: value(author.UniqueName)})
	}
	return pushers, r.Explain(err, fmt.Sprintf("read pull request %d of %s", pullRequest, r), needsCode)
}

// CommentLimit implements [vcs.Host].
func (*Client) CommentLimit() int { return maxComment }
