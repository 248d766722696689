package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	// turnLength outlasts a call to a git host.
	turnLength = time.Minute
	turnPoll   = 250 * time.Millisecond
)

var errNotOurTurn = errors.New("another instance is writing the pull request's comment")

// thread is a deployment's one comment on a pull request.
type thread struct {
	*Service
	user   deployment.User
	number int
}

// threadState is a thread as it is stored.
type threadState struct {
	Comment string `json:"comment,omitempty"`
	// Mark is hidden in the comment. It is random, so that nobody can put it in an earlier one of their own.
	Mark string `json:"mark,omitempty"`
	// Unsettled is set from the start of a write until one has succeeded. Meanwhile there may be a comment whose id
	// was never stored.
	Unsettled bool `json:"unsettled,omitempty"`
	// TurnEnds is set while an instance writes, so that two neither both add a comment nor overtake each other.
	TurnEnds time.Time `json:"turn_ends,omitzero"`
}

// composer returns a comment within a size, or "" if there is nothing to write.
type composer func(exists bool, limit int) (string, error)

func (s *Service) thread(user deployment.User, number int) thread {
	return thread{Service: s, user: user, number: number}
}

// change stores what edit makes of the thread's state.
func (t thread) change(ctx context.Context, edit func(*threadState) error) error {
	key := store.Key("comment", store.Ascending(int64(t.number)))
	return store.Transact(ctx, t.Ledger.Table(), t.user.Record.Partition(), func(tx *store.Tx) error {
		state, _, err := store.Read[threadState](ctx, tx, key)
		if err == nil {
			err = edit(&state)
		}
		tx.Put(key, state)
		return err
	})
}

// amend replaces the comment, if there is one.
func (t thread) amend(ctx context.Context, commit, text string) error {
	return t.write(ctx, commit, func(exists bool, _ int) (string, error) {
		if !exists {
			return "", nil
		}
		return text, nil
	})
}

// write makes the comment say what compose returns, unless the commit is not the pull request's head.
func (t thread) write(ctx context.Context, commit string, compose composer) error {
	host, err := t.hostOf(ctx, t.user)
	if host == nil {
		return err
	}
	found, err := t.takeTurn(ctx)
	if err != nil {
		return err
	}
	id, err := t.post(ctx, host, found, commit, compose)
	return errors.Join(err, t.change(context.WithoutCancel(ctx), func(state *threadState) error {
		state.TurnEnds = (time.Time{})
		if err == nil {
			state.Comment, state.Unsettled = id, false
		}
		return nil
	}))
}

// post does the work of a turn, and returns the comment's id if there is one.
func (t thread) post(
	ctx context.Context, host vcs.Host, state threadState, commit string, compose composer,
) (id string, err error) {
	tenant, repository := t.user.Record.Tenant, t.user.Content.Source.Repository
	id = state.Comment
	if state.Unsettled {
		id, err = host.FindComment(ctx, tenant, repository, t.number, state.Mark)
		if err != nil {
			return "", err
		}
	}
	// Waiting for the turn may have taken long.
	evidence.ReadAfresh(ctx)
	if head, err := t.loadPullHead(ctx, t.user.Record, t.number); err != nil || head.Commit != commit {
		return id, err
	}
	// Markdown shows nothing of a link's definition.
	footer := "\n\n[//]: # (plangate " + state.Mark + ")"
	text, err := compose(id != "", host.CommentLimit()-len(footer))
	if err != nil || text == "" {
		return id, err
	}
	return host.Comment(ctx, tenant, repository, t.number, id, text+footer)
}

// takeTurn waits, for as long as the context lets it, until no other instance writes. It returns the state that the
// last turn left.
func (t thread) takeTurn(ctx context.Context) (found threadState, _ error) {
	for {
		err := t.change(ctx, func(state *threadState) error {
			now := t.Ledger.Now()
			if now.Before(state.TurnEnds) {
				return errNotOurTurn
			}
			state.Mark = cmp.Or(state.Mark, rand.Text())
			found = *state
			state.TurnEnds, state.Unsettled = now.Add(turnLength), true
			return nil
		})
		if !errors.Is(err, errNotOurTurn) {
			return found, err
		}
		select {
		case <-ctx.Done():
			return found, err
		case <-time.After(turnPoll):
		}
	}
}
