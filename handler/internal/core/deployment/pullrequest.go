package deployment

import (
	"context"
	"errors"
	"slices"

	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func pullRequestAuthorsKey(number int) string {
	return store.Key("pull-request-authors", store.Ascending(int64(number)))
}

// PullRequestAuthors returns the stored authors of a pull request.
func (r *Records) PullRequestAuthors(ctx context.Context, record Record, number int) ([]evidence.Actor, error) {
	authors, err := store.Load[[]evidence.Actor](ctx, r.ledger.Table(), record.Partition(), pullRequestAuthorsKey(number))
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return authors, err
}

// AddPullRequestAuthors adds people to the authors of a pull request, and returns all its authors.
func (tx *Tx) AddPullRequestAuthors(ctx context.Context, number int, more ...evidence.Actor) ([]evidence.Actor, error) {
	authors, _, err := store.Read[[]evidence.Actor](ctx, tx.Tx.Tx, pullRequestAuthorsKey(number))
	if err != nil {
		return nil, err
	}
	for _, author := range more {
		if !slices.ContainsFunc(authors, func(known evidence.Actor) bool { return known.ID == author.ID }) {
			authors = append(authors, author)
			tx.Put(pullRequestAuthorsKey(number), authors)
		}
	}
	return authors, nil
}
