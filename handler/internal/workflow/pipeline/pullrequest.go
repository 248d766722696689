package pipeline

import (
	"context"
	"errors"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// pullHead is the commit at which a pull request was last seen.
type pullHead struct {
	Commit string `json:"commit"`
	// Moves counts how often the head has changed. A force push can bring a pull request to the same commit twice.
	Moves   int  `json:"moves"`
	Planned bool `json:"planned,omitempty"`
}

func pullHeadKey(number int) string {
	return store.Key("pull-request-head", store.Ascending(int64(number)))
}

// loadPullHead returns the zero value for a pull request that has not been seen.
func (s *Service) loadPullHead(ctx context.Context, d deployment.Record, number int) (pullHead, error) {
	head, err := store.Load[pullHead](ctx, s.Ledger.Table(), d.Partition(), pullHeadKey(number))
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return head, err
}

func readPullHead(ctx context.Context, tx *operation.Tx, number int) (pullHead, error) {
	head, _, err := store.Read[pullHead](ctx, tx.Rows(), pullHeadKey(number))
	return head, err
}

// followPullRequest stores a pull request's authors. If the delivery's commit is still the head of its branch, it also
// stops the plans that wait for other commits, and reports whether that commit still has to be planned.
//
// It asks the repository for the head, because deliveries can arrive in any order. Authors count whether or not their
// commit is planned, because a commit that is reported late, or is refused, is still in the head's history.
func (s *Service) followPullRequest(
	ctx context.Context, user deployment.WithContent, pull vcs.PullRequest, authors []evidence.Actor,
) (unplanned bool, err error) {
	record := user.Record
	err = store.RetryOnConflict(ctx, func() error {
		// The stored head must be read before the branch is, or an older commit could replace a newer one.
		seen, err := s.loadPullHead(ctx, record, pull.Number)
		if err != nil {
			return err
		}
		branchHead, err := s.Deployments.BranchHead(ctx, user, pull.Branch)
		// The branch may have been deleted since, as after a merge.
		branchIsGone := problem.Code(err) == "unknown_ref"
		if err != nil && !branchIsGone {
			return err
		}
		overtaken := false
		_, err = s.Operations.Transact(ctx, record.Tenant, record.ID, func(tx *operation.Tx) error {
			head, err := readPullHead(ctx, tx, pull.Number)
			unplanned = false
			overtaken = head.Moves != seen.Moves
			if err != nil || overtaken {
				return err
			}
			if _, err := tx.AddPullRequestAuthors(ctx, pull.Number, authors...); err != nil || branchIsGone {
				return err
			}
			if branchHead == pull.Commit && head.Commit != pull.Commit {
				head = pullHead{Commit: pull.Commit, Moves: head.Moves + 1}
				tx.Put(pullHeadKey(pull.Number), head)
			}
			if head.Commit != pull.Commit {
				return nil
			}
			unplanned = !head.Planned
			return stopOlderPlans(ctx, tx, pull)
		})
		if err == nil && overtaken {
			return store.ErrConflict
		}
		return err
	})
	return unplanned, err
}

// stopOlderPlans stops the plans that still wait for other commits of a pull request.
func stopOlderPlans(ctx context.Context, tx *operation.Tx, pull vcs.PullRequest) error {
	// A preview takes no lock, so it waits only at the plan gate.
	for _, number := range tx.Deployment.Gated {
		op, err := tx.Operation(ctx, number)
		if err != nil {
			return err
		}
		if op.Status == operation.Waiting && op.Origin.PullRequest == pull.Number && op.Commit != pull.Commit {
			if err := tx.On(op).Stop("It never started: a newer commit superseded it."); err != nil {
				return err
			}
		}
	}
	return nil
}

// startPreview plans or validates the draft of a pull request's head, at most once. The plan can never be applied.
func (s *Service) startPreview(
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
	seen, err := s.loadPullHead(ctx, d, number)
	if err != nil || seen.Commit != content.Checkout.Commit {
		return err
	}
	build := func(tx *operation.Tx) (*operation.Record, error) {
		head, err := readPullHead(ctx, tx, number)
		if err != nil {
			return nil, err
		}
		if head != seen || head.Planned {
			return nil, operation.ErrSkip
		}
		head.Planned = true
		tx.Put(pullHeadKey(number), head)
		op := tx.NewOperation(kind, by)
		op.MakePreviewOf(draft)
		op.Origin.PullRequest = number
		op.Commit = head.Commit
		op.Environment = content.Environment
		authors, err := tx.AddPullRequestAuthors(ctx, number)
		op.Initiators = gate.PushersOf(authors)
		return op, err
	}
	_, err = s.Scheduler.StartOnce(ctx, d, []any{"pull request", number, seen.Moves}, build)
	return err
}
