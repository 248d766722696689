package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	// leaseDuration is how long one instance has the sole right to write a comment. It outlasts a call to a git host.
	leaseDuration     = time.Minute
	leasePollInterval = 250 * time.Millisecond
)

var errLeaseHeld = errors.New("another instance is writing the pull request's comment")

// pullComment is the single comment that a deployment keeps up to date on a pull request.
type pullComment struct {
	*Service
	user   deployment.WithContent
	number int
}

// commentState is what is stored about a comment.
type commentState struct {
	Comment string `json:"comment,omitempty"`
	// Mark is hidden in the comment, so that the comment can be found again. It is random, so that nobody can put it in
	// an earlier comment of their own.
	Mark string `json:"mark,omitempty"`
	// Unsettled is true from the start of a write until a write has succeeded. In that time the git host may have a
	// comment whose id was never stored.
	Unsettled bool `json:"unsettled,omitempty"`
	// LeaseEnds is set while an instance writes, so that two instances cannot both add a comment, and an older text
	// cannot overwrite a newer one.
	LeaseEnds time.Time `json:"turn_ends,omitzero"`
}

// composer returns the text of a comment in at most limit bytes, or "" if there is nothing to write.
type composer func(exists bool, limit int) (string, error)

func (s *Service) commentOn(user deployment.WithContent, number int) pullComment {
	return pullComment{Service: s, user: user, number: number}
}

// updateState edits the comment's stored state in a transaction.
func (c pullComment) updateState(ctx context.Context, edit func(*commentState) error) error {
	key := store.Key("comment", store.Ascending(int64(c.number)))
	return store.Transact(ctx, c.Ledger.Table(), c.user.Record.Partition(), func(tx *store.Tx) error {
		state, _, err := store.Read[commentState](ctx, tx, key)
		if err == nil {
			err = edit(&state)
		}
		tx.Put(key, state)
		return err
	})
}

// replaceIfPresent replaces the text of the comment. If there is no comment yet, it adds none.
func (c pullComment) replaceIfPresent(ctx context.Context, commit, text string) error {
	return c.write(ctx, commit, func(exists bool, _ int) (string, error) {
		if !exists {
			return "", nil
		}
		return text, nil
	})
}

// write sets the comment to what compose returns. It does nothing if the commit is not the pull request's head.
func (c pullComment) write(ctx context.Context, commit string, compose composer) error {
	host, err := c.hostOf(ctx, c.user)
	if host == nil {
		return err
	}
	found, err := c.acquireLease(ctx)
	if err != nil {
		return err
	}
	id, err := c.post(ctx, host, found, commit, compose)
	releaseErr := c.updateState(context.WithoutCancel(ctx), func(state *commentState) error {
		state.LeaseEnds = time.Time{}
		if err == nil {
			state.Comment = id
			state.Unsettled = false
		}
		return nil
	})
	return errors.Join(err, releaseErr)
}

// post writes the comment while this instance holds the lease. It returns the comment's id, if there is a comment.
func (c pullComment) post(
	ctx context.Context, host vcs.Host, state commentState, commit string, compose composer,
) (id string, err error) {
	tenant, repository := c.user.Record.Tenant, c.user.Content.Source.Repository
	id = state.Comment
	if state.Unsettled {
		id, err = host.FindComment(ctx, tenant, repository, c.number, state.Mark)
		if err != nil {
			return "", err
		}
	}
	// The wait for the lease may have been long, so rows that were read before it may be out of date.
	evidence.ReadAfresh(ctx)
	if head, err := c.loadPullHead(ctx, c.user.Record, c.number); err != nil || head.Commit != commit {
		return id, err
	}
	// Markdown does not render a link definition, so the mark is invisible.
	footer := "\n\n[//]: # (plangate " + state.Mark + ")"
	text, err := compose(id != "", host.CommentLimit()-len(footer))
	if err != nil || text == "" {
		return id, err
	}
	return host.Comment(ctx, tenant, repository, c.number, id, text+footer)
}

// acquireLease waits until no other instance is writing the comment, or until the context ends. It returns the state
// that the previous writer left.
func (c pullComment) acquireLease(ctx context.Context) (commentState, error) {
	found, err := backoff.Retry(ctx, func() (commentState, error) {
		found, err := c.tryLease(ctx)
		if err != nil && !errors.Is(err, errLeaseHeld) {
			return found, backoff.Permanent(err)
		}
		return found, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(leasePollInterval)), backoff.WithMaxElapsedTime(0))
	return found, backoff.LastError(err)
}

func (c pullComment) tryLease(ctx context.Context) (found commentState, err error) {
	err = c.updateState(ctx, func(state *commentState) error {
		now := c.Ledger.Now()
		if now.Before(state.LeaseEnds) {
			return errLeaseHeld
		}
		state.Mark = cmp.Or(state.Mark, rand.Text())
		found = *state
		state.LeaseEnds = now.Add(leaseDuration)
		state.Unsettled = true
		return nil
	})
	return found, err
}
