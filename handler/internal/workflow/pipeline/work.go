package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// workItem is the work that a delivery causes for one deployment or one tag.
type workItem struct {
	// name identifies the item among the delivery's, and subject names it to people.
	name, subject string
	do            func(context.Context) error
}

// attempt does the work. It returns an error only if the work is to be tried again.
func (item workItem) attempt(ctx context.Context) (Result, error) {
	ctx, end := memory.Scope(ctx)
	defer end()
	evidence.ReadAfresh(ctx)
	err := item.do(ctx)
	switch {
	case err == nil:
		return Result{Subject: item.subject, Outcome: Done}, nil
	case problem.IsRefusal(err) && !needsCredential(err):
		slog.WarnContext(ctx, "part of a delivery was refused", "subject", item.subject, "error", err)
		return Result{Subject: item.subject, Outcome: Refused, Message: explain(err)}, nil
	default:
		return Result{Subject: item.subject, Outcome: Retrying, Message: explain(err)}, fmt.Errorf("%s: %w", item.name, err)
	}
}

// credentialCodes are the refusals that end when an admin fixes a connection, or its rights at the git host.
var credentialCodes = []string{
	"connection_disabled", "credential_rejected", "not_found_on_host", "permission_missing", "repository_unreadable",
	"wrong_environment", "wrong_host",
}

func needsCredential(err error) bool {
	return problem.IsRefusal(err) && slices.Contains(credentialCodes, problem.Code(err))
}

// explain returns what people may read of an error.
func explain(err error) string {
	if p, isProblem := problem.As(err); isProblem && p.Kind != problem.Internal {
		return wording.Truncate(p.Detail, maxMessageSize)
	}
	return "Plangate's log has the cause."
}

func (s *Service) usersOf(ctx context.Context, tenant, repositoryURL string) ([]deployment.WithContent, error) {
	return store.LoadEvery(func(paging store.Paging) (store.Page[deployment.WithContent], error) {
		return s.Records.Using(ctx, tenant, deployment.RepositoryNoun, source.Canonical(repositoryURL), paging)
	})
}

func (s *Service) workItems(ctx context.Context, d delivery) ([]workItem, error) {
	users, err := s.usersOf(ctx, d.Tenant, d.Repository)
	var items []workItem
	for _, user := range users {
		if d.CaughtUp && !slices.Contains(d.Only, user.Record.ID) {
			continue
		}
		branch := user.Content.Source.Branch
		if group := d.MergeGroup; group != nil && group.Base == branch {
			items = append(items, workItem{user.Record.ID, user.Record.Name, func(ctx context.Context) error {
				return s.reportRefusal(ctx, d, user, group.Commit, s.checkMergeGroup(ctx, user, group.Commit))
			}})
		}
		if pull := d.PullRequest; pull != nil && pull.Base == branch {
			items = append(items, workItem{user.Record.ID, user.Record.Name, func(ctx context.Context) error {
				if pull.Merge != nil {
					return s.followMerge(ctx, d, user)
				}
				return s.reportRefusal(ctx, d, user, pull.Commit, s.planPullRequest(ctx, d, user))
			}})
		}
		for _, push := range d.Pushes {
			if push.Ref == "refs/heads/"+branch {
				items = append(items, workItem{user.Record.ID, user.Record.Name, func(ctx context.Context) error {
					return s.reportRefusal(ctx, d, user, push.Commit, s.followPush(ctx, d, user.Record, push))
				}})
			}
		}
	}
	for _, push := range d.Pushes {
		if strings.HasPrefix(push.Ref, "refs/tags/") {
			addVersion := func(ctx context.Context) error {
				// AddTagged resolves the tag itself, so it does not matter that the push of an annotated tag names no commit.
				_, err := s.Modules.AddTagged(ctx, d.Tenant, d.actor(d.Sender), d.Repository, push.Ref)
				return err
			}
			items = append(items, workItem{push.Ref, strings.TrimPrefix(push.Ref, "refs/tags/"), addVersion})
		}
	}
	return items, err
}

func (d delivery) actor(account vcs.Account) evidence.Actor { return actorAt(d.Repository, account) }

// actorAt returns the actor for an account of the git host that an address is on.
func actorAt(address string, account vcs.Account) evidence.Actor {
	host, _, _ := strings.Cut(source.Canonical(address), "/")
	return access.Pusher(host, account.ID, account.Login)
}

// followPush moves a deployment to the head of its branch, and starts its pipeline if any of its files changed.
func (s *Service) followPush(ctx context.Context, d delivery, before deployment.Record, push vcs.Push) error {
	pusher := d.actor(d.Sender)
	after, err := s.sync(ctx, d, before,
		deployment.Push{By: pusher, Commit: push.Commit, Before: push.Before, Watched: true})
	if err != nil {
		return err
	}
	content, err := s.Records.Content(ctx, after, after.Pin())
	if err != nil {
		return err
	}
	// An earlier attempt, or someone's plan, may already have moved the deployment to this commit.
	awaitsApply := strings.EqualFold(content.Checkout.Commit, push.Commit) && after.Status != deployment.StatusApplied
	if after.Revision.Number == before.Revision.Number && !awaitsApply {
		return nil
	}
	return s.startPipeline(ctx, after, pusher)
}

// stallAfter is how long a temporary error may hold up a push before people are told.
const stallAfter = 5 * time.Minute

// sync has a deployment follow a push. If it cannot, the push is kept on the deployment, and people are told.
func (s *Service) sync(
	ctx context.Context, d delivery, before deployment.Record, push deployment.Push,
) (deployment.Record, error) {
	after, cause := s.Deployments.Sync(ctx, before, push)
	if cause == nil || !problem.IsRefusal(cause) && s.Ledger.Now().Sub(d.ReceivedAt) < stallAfter {
		return after, cause
	}
	stalled, err := s.Deployments.NoteStalled(ctx, before, push, explain(cause))
	// A merge comes with a push, so one message is enough.
	if err == nil && push.Commit != "" {
		err = s.Notifier.PushStalled(ctx, before, stalled)
	}
	return after, errors.Join(cause, err)
}

// followMerge adds the authors of a merged pull request to the deployment's authors, because the merge's push names
// only the person who merged. That push starts the pipeline, whether it arrives before or after this delivery.
func (s *Service) followMerge(ctx context.Context, d delivery, user deployment.WithContent) error {
	pull := d.PullRequest
	if !s.Deployments.Differs(ctx, user, pull.Merge.Onto, pull.Merge.Commit, pull.Commit) {
		return nil
	}
	stored, err := s.Records.PullRequestAuthors(ctx, user.Record, pull.Number)
	if err != nil {
		return err
	}
	// The authors who are known count even if the git host fails to list the rest.
	named, listErr := s.authors(ctx, d, user)
	_, err = s.sync(ctx, d, user.Record,
		deployment.Push{By: d.actor(d.Sender), Watched: true, Authors: append(stored, named...)})
	return errors.Join(err, listErr)
}

func (s *Service) planPullRequest(ctx context.Context, d delivery, user deployment.WithContent) error {
	pull := d.PullRequest
	if pull.Fork {
		return s.setStatus(ctx, user, pull.Commit, vcs.Status{
			State: vcs.Failure, PullRequest: pull.Number,
			Description: "Not planned: code from a fork never gets credentials. Push it to a branch of this repository.",
		})
	}
	authors, err := s.authors(ctx, d, user)
	if err != nil {
		return err
	}
	unplanned, err := s.followPullRequest(ctx, user, *pull, authors)
	if err != nil || !unplanned {
		return err
	}
	draft, differs, draftErr := s.Deployments.DraftAt(ctx, user.Record, pull.Commit)
	if draftErr == nil && differs && !s.isAsOnBranch(ctx, user, pull.Commit) {
		return s.startPreview(ctx, user.Record, draft, pull.Number, d.actor(d.Sender))
	}
	if draftErr != nil && !problem.IsRefusal(draftErr) {
		return draftErr
	}
	// No operation will report on this commit, so the comment about an earlier commit must be replaced here.
	text := changesNothing
	if draftErr != nil {
		text = "This commit cannot be planned: " + codeSpan(draftErr.Error())
	}
	text = heading(user.Record, pull.Commit) + text
	// A required check that is never reported would block the merge. The deployment's own commit is left alone, because
	// its status is that of its pipeline.
	if draftErr == nil && !strings.EqualFold(pull.Commit, user.Content.Checkout.Commit) {
		status := vcs.Status{State: vcs.Success, Description: changesNothing, PullRequest: pull.Number}
		if err := ignoreRefusal(ctx, s.setStatus(ctx, user, pull.Commit, status)); err != nil {
			return err
		}
	}
	if err := s.commentOn(user, pull.Number).replaceIfPresent(ctx, pull.Commit, text); err != nil {
		return err
	}
	return draftErr
}

// isAsOnBranch reports whether a deployment has stayed behind its branch, and a commit leaves its files as they are at
// the head. Such a commit differs from the deployment's only by what has been merged already.
func (s *Service) isAsOnBranch(ctx context.Context, user deployment.WithContent, commit string) bool {
	if user.Record.PromoteFrom.ID == "" && !user.Record.RolledBack {
		return false
	}
	head, err := s.Deployments.BranchHead(ctx, user, user.Content.Source.Branch)
	return err == nil && head != user.Content.Checkout.Commit && !s.Deployments.Differs(ctx, user, head, commit)
}

const changesNothing = "This commit changes nothing that the deployment uses."

// checkMergeGroup reports whether the commit of a merge queue could be planned, and runs none of its code. A plan would
// need an approver's release, for which the whole queue would wait, and the push that follows is planned anyway.
func (s *Service) checkMergeGroup(ctx context.Context, user deployment.WithContent, commit string) error {
	// A delivery can be repeated after the merge, when the commit's status is that of its pipeline.
	if strings.EqualFold(commit, user.Content.Checkout.Commit) {
		return nil
	}
	draft, differs, err := s.Deployments.DraftAt(ctx, user.Record, commit)
	if err != nil {
		return err
	}
	status := vcs.Status{State: vcs.Success, Description: changesNothing}
	if differs {
		content, err := s.Records.Content(ctx, user.Record, draft.Pin())
		if err != nil {
			return err
		}
		status.Description = "The merged code can be read. It is planned, and passes its gates, after the merge."
		if faults := content.Checkout.Faults; len(faults) > 0 {
			status = vcs.Status{State: vcs.Failure, Description: "The merged code cannot be planned: " + faults[0].String()}
		}
	}
	return s.setStatus(ctx, user, commit, status)
}

// authors returns the contributors to a pull request, as named by the delivery and by the git host.
func (s *Service) authors(
	ctx context.Context, d delivery, user deployment.WithContent,
) (authors []evidence.Actor, _ error) {
	var pushers []vcs.Account
	host, err := s.hostOf(ctx, user)
	if host != nil {
		pushers, err = host.Pushers(ctx, d.Tenant, user.Content.Source.Repository, d.PullRequest.Number)
	}
	for _, account := range append(pushers, d.Sender, d.PullRequest.Opener) {
		if account.ID != "" {
			authors = append(authors, d.actor(account))
		}
	}
	return authors, err
}

// reportRefusal shows a refusal as the commit's status, because nobody reads the response to a delivery. It returns the
// error, and any temporary error from the git host.
func (s *Service) reportRefusal(
	ctx context.Context, d delivery, user deployment.WithContent, commit string, err error,
) error {
	if !problem.IsRefusal(err) {
		return err
	}
	status := vcs.Status{State: vcs.Failure, Description: err.Error()}
	if d.PullRequest != nil {
		status.PullRequest = d.PullRequest.Number
	}
	return errors.Join(err, ignoreRefusal(ctx, s.setStatus(ctx, user, commit, status)))
}

// ignoreRefusal logs and drops an error that a retry will not fix. It returns a temporary error unchanged.
func ignoreRefusal(ctx context.Context, err error) error {
	if !problem.IsRefusal(err) {
		return err
	}
	slog.WarnContext(ctx, "part of a delivery was refused", "error", err)
	return nil
}
