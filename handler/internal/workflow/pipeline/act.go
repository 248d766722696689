package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// part is the work that a delivery means for one deployment or one tag.
type part struct {
	name string
	do   func(context.Context) error
}

func (s *Service) parts(ctx context.Context, d delivery) ([]part, error) {
	users, err := store.LoadEvery(func(paging store.Paging) (store.Page[deployment.User], error) {
		return s.Records.Using(ctx, d.Tenant, deployment.RepositoryNoun, source.Canonical(d.Repository), paging)
	})
	var parts []part
	for _, user := range users {
		branch := user.Content.Source.Branch
		if pull := d.PullRequest; pull != nil && pull.Base == branch {
			parts = append(parts, part{user.Record.ID, func(ctx context.Context) error {
				if pull.Merge != nil {
					return unlessRefused(ctx, s.followMerge(ctx, d, user))
				}
				return s.explain(ctx, user, pull.Commit, s.planPullRequest(ctx, d, user))
			}})
		}
		for _, push := range d.Pushes {
			if push.Ref == "refs/heads/"+branch {
				parts = append(parts, part{user.Record.ID, func(ctx context.Context) error {
					return s.explain(ctx, user, push.Commit, s.follow(ctx, user.Record, d.actor(d.Sender), push))
				}})
			}
		}
	}
	for _, push := range d.Pushes {
		if strings.HasPrefix(push.Ref, "refs/tags/") {
			parts = append(parts, part{push.Ref, func(ctx context.Context) error {
				// It resolves the tag itself, so a commit that is really an annotation does no harm.
				_, err := s.Modules.AddTagged(ctx, d.Tenant, d.actor(d.Sender), d.Repository, push.Ref)
				return unlessRefused(ctx, err)
			}})
		}
	}
	return parts, err
}

func (d delivery) actor(account vcs.Account) evidence.Actor {
	host, _, _ := strings.Cut(source.Canonical(d.Repository), "/")
	return access.Pusher(host, account.ID, account.Login)
}

// follow moves a deployment to the head of its branch, and starts its pipeline if that changed anything that it uses.
func (s *Service) follow(ctx context.Context, before deployment.Record, pusher evidence.Actor, push vcs.Push) error {
	d, err := s.Deployments.Sync(ctx, before,
		deployment.Push{By: pusher, Commit: push.Commit, Before: push.Before, Watched: true})
	if err != nil {
		return err
	}
	content, err := s.Records.Content(ctx, d, d.Pin())
	if err != nil {
		return err
	}
	// An earlier attempt, or someone's plan, may have taken the commit in already.
	takenIn := strings.EqualFold(content.Checkout.Commit, push.Commit) && d.Status != deployment.StatusApplied
	if d.Revision.Number == before.Revision.Number && !takenIn {
		return nil
	}
	return s.startPipeline(ctx, d, pusher)
}

// followMerge makes the authors of a merged pull request authors of the change, since its push names only whoever
// merged it. That push starts the pipeline, whether it is heard of before this or after.
func (s *Service) followMerge(ctx context.Context, d delivery, user deployment.User) error {
	pull := d.PullRequest
	if !s.Deployments.Differs(ctx, user, pull.Merge.Onto, pull.Merge.Commit, pull.Commit) {
		return nil
	}
	heard, err := s.Records.PullRequestAuthors(ctx, user.Record, pull.Number)
	if err != nil {
		return err
	}
	// Those who are known count even if the host will not list the rest.
	named, unlisted := s.authors(ctx, d, user)
	_, err = s.Deployments.Sync(ctx, user.Record,
		deployment.Push{By: d.actor(d.Sender), Watched: true, Authors: append(heard, named...)})
	return errors.Join(err, unlisted)
}

func (s *Service) planPullRequest(ctx context.Context, d delivery, user deployment.User) error {
	pull := d.PullRequest
	if pull.Fork {
		return s.setStatus(ctx, user, pull.Commit, vcs.Status{
			State:       vcs.Failure,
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
	draft, differs, err := s.Deployments.DraftAt(ctx, user.Record, pull.Commit)
	if err == nil && differs {
		return s.startPreview(ctx, user.Record, draft, pull.Number, d.actor(d.Sender))
	}
	if err != nil && !problem.IsRefusal(err) {
		return err
	}
	// No operation will report on this commit, so what was said of an earlier one must not stand.
	text := "This commit changes nothing that the deployment uses."
	if err != nil {
		text = "This commit cannot be planned: " + literal(err.Error())
	}
	return cmp.Or(s.thread(user, pull.Number).amend(ctx, pull.Commit, heading(user.Record, pull.Commit)+text), err)
}

// authors returns those whom a delivery, or the host, names as having had a hand in a pull request.
func (s *Service) authors(ctx context.Context, d delivery, user deployment.User) (authors []evidence.Actor, _ error) {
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

// explain puts a refusal on the commit, since nobody reads the answer to a delivery. Other errors pass.
func (s *Service) explain(ctx context.Context, user deployment.User, commit string, err error) error {
	if !problem.IsRefusal(err) {
		return err
	}
	slog.WarnContext(ctx, "a commit was refused", "deployment", user.Record.Name, "commit", commit, "error", err)
	return unlessRefused(ctx, s.setStatus(ctx, user, commit, vcs.Status{State: vcs.Failure, Description: err.Error()}))
}

// unlessRefused logs and drops an error that trying again will not mend.
func unlessRefused(ctx context.Context, err error) error {
	if !problem.IsRefusal(err) {
		return err
	}
	slog.WarnContext(ctx, "part of a delivery was refused", "error", err)
	return nil
}
