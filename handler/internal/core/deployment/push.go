package deployment

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	// headsRow lists the latest heads of a deployment's branch whose pushers have been accounted for.
	headsRow        = "heads"
	rememberedHeads = 200
)

// Push says who moved a branch, and to where.
type Push struct {
	By evidence.Actor
	// Asker is By with their rights, if no webhook has spoken and they ask for the head of the branch by hand.
	Asker access.Caller
	// Commit is empty if By only asks for the head of the branch.
	Commit string
	// Before is where the push found the branch, if that is known.
	Before string
	// ToPlan is true if By asks for a plan. That takes the head even where nothing seems to have changed, so that the
	// plan does not depend on what reading the code can tell.
	ToPlan bool
	// Watched is true if a webhook covers the repository, so that every head should have a known pusher.
	Watched bool
	// Authors are those of a pull request that has been merged into the branch.
	Authors []evidence.Actor
}

// unknownPusher stands for whoever pushed a commit. It is an account of its own for each commit, so that linking it to
// a user says nothing of any other.
func (s Source) unknownPusher(commit string) evidence.Actor {
	return access.Pusher(s.host(), "unknown/"+commit, fmt.Sprintf("of commit %.12s", commit))
}

// Sync makes the head of a repository deployment's branch its current revision, if anything that its root module uses
// has changed. It reads the head and not the push's commit, because pushes can be heard of in any order. The service
// that calls it has verified the push.
func (s *Service) Sync(ctx context.Context, record Record, push Push) (Record, error) {
	// The record must be read before the branch is, or an older head could replace a newer one.
	return s.prepareThenCommit(ctx, record, func(before Record) (func(*Tx) error, error) {
		content, err := s.Records.Content(ctx, before, before.Pin())
		if err != nil {
			return nil, err
		}
		if content.Source == nil || before.Deleted {
			return commitNothing, nil
		}
		update := &branchUpdate{edit: s.newEdit(push.Asker, before, content), push: push}
		return func(tx *Tx) error { return update.commit(ctx, tx) }, update.prepare(ctx)
	})
}

// branchUpdate is what the git host has said about a deployment's branch, and what follows from that.
type branchUpdate struct {
	*edit
	push Push
	head string
	// current describes the files that the root module uses at the deployment's commit.
	current usedFiles
	// changed is true if one of those files differs at the head.
	changed bool
	// moves is true if the head becomes a new revision.
	moves bool
	// knownHeads are the stored heads whose pushers had been accounted for when the update was prepared.
	knownHeads []string
	// missedPush is true if nobody has named the pusher of the commit at which the push found the branch.
	missedPush bool
}

// prepare makes all the calls to the git host.
func (u *branchUpdate) prepare(ctx context.Context) (err error) {
	if err := u.requireReadable(ctx); err != nil {
		return err
	}
	u.head, err = u.Sources.Resolve(ctx, u.record.Tenant, u.before.Source.Repository, u.before.Source.ref())
	if err != nil {
		return err
	}
	// A checkout that was stored without its whole commit is read again, even at the head.
	if last := u.before.Checkout; u.head != last.Commit || last.Archive == "" {
		if err := u.readHead(ctx); err != nil {
			return err
		}
	}
	return u.lookForMissedPush(ctx)
}

// readHead compares the head with the deployment's commit, and moves the edit's content to it if that is called for.
func (u *branchUpdate) readHead(ctx context.Context) (err error) {
	d, last := u.record, u.before.Checkout
	u.current, err = u.usedFiles(ctx)
	if err != nil {
		return err
	}
	fetched, err := u.fetch(ctx, u.head)
	if err != nil {
		return err
	}
	u.changed = u.current.differIn(fetched)
	// A commit that changes none of a deployment's files must not cost it its approvals.
	idle := d.UnderReview == 0 && d.Running == 0 && len(d.Gated) == 0
	u.moves = u.changed || u.push.ToPlan && (idle || last.Archive == "")
	if !u.moves {
		return nil
	}
	if u.changed && u.push.Commit != u.head {
		span := source.Span{Since: last.Commit, Head: fetched.Commit, Paths: fetched.Paths(u.current.alsoRead)}
		if err := u.findMakers(ctx, span); err != nil {
			return err
		}
	}
	if u.push.Asker.Subject != "" {
		u.how = TookCommit
	}
	if err := u.keep(ctx, fetched); err != nil {
		return err
	}
	return u.takeValues(ctx)
}

// isNewHead reports whether the push is the latest one, and is being taken in for the first time.
func (u *branchUpdate) isNewHead() bool {
	return u.push.Commit == u.head && u.head != u.before.Checkout.Commit
}

// lookForMissedPush finds out whether someone pushed before this push without a webhook reporting it.
func (u *branchUpdate) lookForMissedPush(ctx context.Context) (err error) {
	u.knownHeads, err = store.Load[[]string](ctx, u.Records.ledger.Table(), u.record.Partition(), headsRow)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	heads, push := remember(slices.Clone(u.knownHeads), u.before.Checkout.Commit), u.push
	_, pusherAwaited := u.record.Editors[u.before.Source.unknownPusher(push.Commit).ID]
	isRepeat := slices.Contains(heads, push.Commit) && !pusherAwaited
	u.missedPush = push.Before != "" && !slices.Contains(heads, push.Before) && !isRepeat
	if !u.missedPush || !u.isNewHead() {
		return nil
	}
	// The missed push then matters only if it changed one of the deployment's files.
	u.missedPush = u.changed
	if u.changed {
		missed, err := u.fetch(ctx, push.Before)
		u.missedPush = err != nil || u.current.differIn(missed)
	}
	return nil
}

// commit stores the new revision, if there is one, and makes authors of everyone who pushed.
func (u *branchUpdate) commit(ctx context.Context, tx *Tx) error {
	heads, _, err := store.Read[[]string](ctx, tx.Tx.Tx, headsRow)
	if err != nil {
		return err
	}
	if !slices.Equal(heads, u.knownHeads) {
		return errOvertaken
	}
	src, push := u.before.Source, u.push
	if u.moves {
		author := push.By
		if !u.changed {
			author = evidence.System()
		}
		if err := u.saveAs(ctx, tx, author, fmt.Sprintf("moved to commit %.12s", u.head)); err != nil {
			return err
		}
	}
	if u.changed && push.Watched && push.Commit != u.head {
		tx.credit(src.unknownPusher(u.head), u.head)
	}
	for _, author := range push.Authors {
		tx.credit(author, u.head)
	}
	if push.Commit == "" && !u.changed {
		return nil
	}
	tx.Put(headsRow, remember(remember(heads, u.before.Checkout.Commit), push.Commit))
	if push.Commit != "" && !u.isNewHead() {
		// An earlier call may have taken in this push's commit without knowing whose it was.
		tx.identify(src.unknownPusher(push.Commit), push)
	}
	if u.missedPush {
		tx.credit(src.unknownPusher(push.Before), push.Before)
	}
	return nil
}

func remember(heads []string, commit string) []string {
	if commit == "" || slices.Contains(heads, commit) {
		return heads
	}
	return append(heads[max(0, len(heads)+1-rememberedHeads):], commit)
}

// identify counts a pusher among the authors, in place of the unknown one if that stood in for them.
func (tx *Tx) identify(unknown evidence.Actor, push Push) {
	tx.credit(push.By, push.Commit)
	d := &tx.Deployment
	if _, stoodIn := d.Editors[unknown.ID]; !stoodIn {
		return
	}
	delete(d.Editors, unknown.ID)
	d.dismissMakers(push.Commit)
	tx.Record(evidence.Event{
		Actor: push.By, Action: "deployment.pusher_identified", Subject: d.Name,
		Detail: map[string]string{"commit": push.Commit, "replaces": unknown.ID},
	})
	tx.Save()
}

// credit counts a pusher among the authors of the current revision, unless that has been applied.
func (tx *Tx) credit(pusher evidence.Actor, commit string) {
	d := &tx.Deployment
	if len(d.Editors) == 0 || d.Editors[pusher.ID].Revision == d.Revision.Number {
		return
	}
	d.AddAuthors(Edited, pusher)
	tx.Record(evidence.Event{
		Actor: pusher, Action: "deployment.pushed", Subject: d.Name, Detail: map[string]string{"commit": commit},
	})
	tx.Save()
}
