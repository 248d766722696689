package deployment

import (
	"context"
	"errors"
	"slices"

	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// This file keeps what a deployment has heard of its branch. One that is promoted or rolled back can stay behind the
// branch, so it also remembers who has pushed what it has yet to take.

const (
	// headsRow lists the latest heads of a deployment's branch whose pushers have already been handled.
	headsRow        = "heads"
	rememberedHeads = 200
	// untakenRow lists the pushers whose commits the deployment has yet to take, oldest first.
	untakenRow = "untaken-pushes"
)

// knownHeads is the content of headsRow, with the row's version.
type knownHeads struct {
	commits []string
	etag    string
}

// readBranch returns the head of the deployment's branch, and the heads that were known just before. A later push that
// changes no file, such as a revert, writes only those, so they are how a transaction learns that head is out of date.
func (e *edit) readBranch(ctx context.Context) (head string, known knownHeads, err error) {
	if err := e.requireReadable(ctx); err != nil {
		return "", known, err
	}
	row, err := e.Records.ledger.Table().Get(ctx, e.record.Partition(), headsRow)
	if err == nil {
		known.etag = row.ETag
		known.commits, err = store.Decode[[]string](row.Data)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return "", known, err
	}
	head, err = e.Sources.Resolve(ctx, e.record.Tenant, e.before.Source.Repository, e.before.Source.ref())
	return head, known, err
}

// requireCurrent returns errOvertaken if another push has been handled since the heads were read.
func (k knownHeads) requireCurrent(ctx context.Context, tx *Tx) error {
	_, _, err := store.Read[[]string](ctx, tx.Tx.Tx, headsRow)
	if err == nil && tx.ETag(headsRow) != k.etag {
		return errOvertaken
	}
	return err
}

func (k knownHeads) has(commit string) bool { return slices.Contains(k.commits, commit) }

// with returns the latest heads, among which are those of some commits that are not empty.
func (k knownHeads) with(commits ...string) []string {
	heads := slices.Clone(k.commits)
	for _, commit := range commits {
		if commit != "" && !slices.Contains(heads, commit) {
			heads = append(heads, commit)
		}
	}
	return heads[max(0, len(heads)-rememberedHeads):]
}

// untakenPush says who has pushed a change to the deployment's files.
type untakenPush struct {
	By evidence.Actor `json:"by"`
	// Commit was the head of the branch when the push was heard of. Unlike the pushed commits, whose deliveries can come
	// in any order, each of these contains the ones before it.
	Commit string `json:"commit"`
}

// rememberPushers notes who has pushed what the deployment does not take now, and forgets a placeholder that has stood
// in for them. Each person is listed once, with the latest head, so the row does not grow with the pushes.
func (tx *Tx) rememberPushers(
	ctx context.Context, head string, pushers []evidence.Actor, placeholder evidence.Actor,
) error {
	pushes, _, err := store.Read[[]untakenPush](ctx, tx.Tx.Tx, untakenRow)
	if err != nil {
		return err
	}
	before := slices.Clone(pushes)
	pushes = slices.DeleteFunc(pushes, func(p untakenPush) bool { return p.By.ID == placeholder.ID })
	for _, pusher := range pushers {
		pushes = slices.DeleteFunc(pushes, func(p untakenPush) bool { return p.By.ID == pusher.ID })
		pushes = append(pushes, untakenPush{By: pusher, Commit: head})
	}
	if !slices.Equal(pushes, before) {
		tx.Put(untakenRow, pushes)
	}
	return nil
}

// takePushers makes authors of all the remembered pushers, because any of them may have had a hand in a commit. It
// forgets only those whose pushes the commit is known to contain.
func (tx *Tx) takePushers(ctx context.Context, commit string, isHead bool) error {
	pushes, found, err := store.Read[[]untakenPush](ctx, tx.Tx.Tx, untakenRow)
	if !found {
		return err
	}
	contained := 0
	for i, push := range pushes {
		tx.Deployment.AddAuthors(Edited, push.By)
		if isHead || push.Commit == commit {
			contained = i + 1
		}
	}
	tx.Put(untakenRow, pushes[contained:])
	tx.Save()
	return nil
}
