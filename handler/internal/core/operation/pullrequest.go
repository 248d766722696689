package operation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// pullHead is the commit that a pull request was last seen to be at.
type pullHead struct {
	Commit string `json:"commit"`
	// Moves tells apart two times at one commit, which a forced push can bring about.
	Moves   int  `json:"moves"`
	Planned bool `json:"planned,omitempty"`
}

func pullHeadKey(number int) string {
	return store.Key("pull-request-head", store.Ascending(int64(number)))
}

func headOfPullRequest(ctx context.Context, tx *deployment.Tx, number int) (pullHead, error) {
	head, _, err := store.Read[pullHead](ctx, tx.Tx.Tx, pullHeadKey(number))
	return head, err
}

// PullRequest is what a git host has said of one that is not from a fork.
type PullRequest struct {
	Number int
	Branch string
	Commit string
	// Authors may not release its plans.
	Authors []evidence.Actor
}

// FollowPullRequest counts a pull request's authors and, if its commit is still the head of its branch, stops the plans
// that wait for other commits. It reports whether that commit is the head and has yet to be planned. It asks the
// repository, because events can be heard of in any order.
func (s *Service) FollowPullRequest(ctx context.Context, user deployment.User, pull PullRequest) (bool, error) {
	var head pullHead
	d, err := s.Records.Transact(ctx, user.Record.Tenant, user.Record.ID, func(tx *deployment.Tx) (err error) {
		head, err = headOfPullRequest(ctx, tx, pull.Number)
		if err != nil {
			return err
		}
		if err := creditPullRequest(ctx, tx, pull); err != nil {
			return err
		}
		now, err := s.Deployments.BranchHead(ctx, user, pull.Branch)
		switch {
		case problem.Code(err) == "unknown_ref":
			// The branch has been deleted since, as after a merge.
			head = pullHead{}
			return nil
		case err == nil && now == pull.Commit && now != head.Commit:
			head = pullHead{Commit: now, Moves: head.Moves + 1}
			tx.Put(pullHeadKey(pull.Number), head)
		}
		return err
	})
	if err != nil || head.Commit != pull.Commit {
		return false, err
	}
	return !head.Planned, s.supersedePullRequest(ctx, d, pull.Number)
}

// IsPullRequestAt reports whether a commit is the head of a pull request.
func (s *Service) IsPullRequestAt(ctx context.Context, d deployment.Record, number int, commit string) (bool, error) {
	head, err := store.Load[pullHead](ctx, s.Ledger.Table(), d.Partition(), pullHeadKey(number))
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return head.Commit == commit, err
}

// PullRequestAuthors returns those who have been counted as a pull request's authors.
func (s *Service) PullRequestAuthors(ctx context.Context, d deployment.Record, number int) ([]evidence.Actor, error) {
	authors, err := store.Load[[]evidence.Actor](ctx, s.Ledger.Table(), d.Partition(), pullRequestAuthorsKey(number))
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return authors, err
}

// PlanPullRequest plans the draft of a pull request's head, once. The plan can never be applied.
func (s *Service) PlanPullRequest(
	ctx context.Context, d deployment.Record, draft deployment.Draft, number int, by evidence.Actor,
) error {
	content, err := s.Records.Content(ctx, d, draft.Pin())
	if err != nil {
		return err
	}
	kind := protocol.Plan
	if content.Source.Pipeline == deployment.StageValidate {
		kind = protocol.Validate
	}
	seen, err := store.Load[pullHead](ctx, s.Ledger.Table(), d.Partition(), pullHeadKey(number))
	if err != nil || seen.Commit != content.Checkout.Commit {
		return err
	}
	_, err = s.startOnce(ctx, d, []any{"pull request", number, seen.Moves}, func(tx *deployment.Tx) (*record, error) {
		head, err := headOfPullRequest(ctx, tx, number)
		if err != nil || head != seen || head.Planned {
			return nil, cmp.Or(err, errUnchanged)
		}
		head.Planned = true
		tx.Put(pullHeadKey(number), head)
		op := newRecord(tx, kind, by)
		op.preview(draft)
		op.Origin.PullRequest, op.Commit, op.Environment = number, head.Commit, content.Environment
		pushers, err := authorsOfPullRequest(ctx, tx, number)
		op.Initiators = pushersOf(pushers)
		return op, err
	})
	return err
}

// creditPullRequest counts authors whether or not their commit is planned: one that is heard of late, or is refused,
// is still part of the head.
func creditPullRequest(ctx context.Context, tx *deployment.Tx, pull PullRequest) error {
	authors, err := authorsOfPullRequest(ctx, tx, pull.Number)
	known := len(authors)
	for _, author := range pull.Authors {
		if !slices.ContainsFunc(authors, func(a evidence.Actor) bool { return a.ID == author.ID }) {
			authors = append(authors, author)
		}
	}
	if err == nil && len(authors) > known {
		tx.Put(pullRequestAuthorsKey(pull.Number), authors)
	}
	return err
}

func pullRequestAuthorsKey(number int) string {
	return store.Key("pull-request-authors", store.Ascending(int64(number)))
}

func authorsOfPullRequest(ctx context.Context, tx *deployment.Tx, number int) ([]evidence.Actor, error) {
	authors, _, err := store.Read[[]evidence.Actor](ctx, tx.Tx.Tx, pullRequestAuthorsKey(number))
	return authors, err
}

// supersedePullRequest stops the plans that still wait for a pull request's commits other than its head.
func (s *Service) supersedePullRequest(ctx context.Context, d deployment.Record, number int) error {
	// A preview takes no lock, so it waits only at the gate before plan.
	for _, gated := range d.Gated {
		h := handle{tenant: d.Tenant, deployment: d.ID, number: gated}
		sub, err := s.change(ctx, h, func(tx *deployment.Tx, op *record) error {
			head, err := headOfPullRequest(ctx, tx, number)
			if err != nil || op.Status != Waiting || op.Origin.PullRequest != number || op.Commit == head.Commit {
				return cmp.Or(err, errUnchanged)
			}
			tx.Record(op.end(Stopped, "It never started: a newer commit superseded it.", tx.Now))
			return nil
		})
		if err != nil {
			return err
		}
		s.announce(ctx, sub)
	}
	return nil
}
