package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Push says who moved a branch, and to which commit.
type Push struct {
	By evidence.Actor
	// Asker is By with their roles. It is set only if a person, and not a webhook, asks for the head of the branch.
	Asker access.Caller
	// Commit is empty if By only asks for the head of the branch.
	Commit string
	// Before is the head of the branch before the push, if that is known.
	Before string
	// ToPlan is true if By asks for a plan. The deployment then moves to the head even if none of its files seems to have
	// changed, because reading the code cannot find every file that a plan reads.
	ToPlan bool
	// Watched is true if a webhook covers the repository, so that every head should have a known pusher.
	Watched bool
	// Authors are the authors of a pull request that has been merged into the branch.
	Authors []evidence.Actor
}

// unknownPusher returns a placeholder for whoever pushed a commit. Each commit has its own placeholder account, so that
// linking one to a user says nothing about other commits.
func (s Source) unknownPusher(commit string) evidence.Actor {
	return access.Pusher(s.host(), "unknown/"+commit, fmt.Sprintf("of commit %.12s", commit))
}

// Sync makes the head of a repository deployment's branch its current revision, if any file that its root module uses
// has changed. It reads the head and not the pushed commit, because webhooks can arrive in any order. It authorizes
// nobody: the calling service has verified the push.
func (s *Service) Sync(ctx context.Context, record Record, push Push) (Record, error) {
	// Earlier pushes come first, so that their pushers are named and are not taken for unknown ones.
	for _, stalled := range record.StalledPushes {
		if push.is(stalled) {
			break
		}
		if _, err := s.follow(ctx, record, stalled.push()); err != nil {
			return Record{}, err
		}
	}
	return s.follow(ctx, record, push)
}

func (s *Service) follow(ctx context.Context, record Record, push Push) (Record, error) {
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

// branchUpdate holds what the git host has said about a deployment's branch, and what must be stored as a result.
type branchUpdate struct {
	*edit
	push Push
	head string
	// known is what had been heard of the branch before head was read.
	known knownHeads
	// current describes the files that the root module uses at the deployment's commit.
	current usedFiles
	// changed is true if one of those files differs at the head.
	changed bool
	// moves is true if the head becomes a new revision.
	moves bool
	// staysBehind is true if the head changes the deployment's files, and yet only a promotion or a request takes it.
	// pushMatters then says whether this push is one of those that changed them.
	staysBehind, pushMatters bool
	// missedPush is true if it is not known who pushed the commit that was the head before this push.
	missedPush bool
}

// prepare makes all the calls to the git host.
func (u *branchUpdate) prepare(ctx context.Context) (err error) {
	u.head, u.known, err = u.readBranch(ctx)
	if err != nil {
		return err
	}
	// An older checkout, which has no archive of the whole commit, is read again even if it is at the head.
	if last := u.before.Checkout; u.head != last.Commit || last.Archive == "" {
		if err := u.readHead(ctx); err != nil {
			return err
		}
	}
	u.lookForMissedPush(ctx)
	return nil
}

// readHead compares the head with the deployment's commit, and moves the edit's content to the head if needed.
func (u *branchUpdate) readHead(ctx context.Context) (err error) {
	record, last := u.record, u.before.Checkout
	u.current, err = u.usedFiles(ctx)
	if err != nil {
		return err
	}
	fetched, err := u.fetch(ctx, u.head)
	if err != nil {
		return err
	}
	u.changed = u.current.differIn(fetched)
	if err := u.decideToStay(ctx); err != nil || u.staysBehind {
		return err
	}
	// A new revision drops the approvals, so a commit that changes none of the files waits until the deployment is idle.
	idle := record.UnderReview == 0 && record.Running == 0 && len(record.Gated) == 0
	u.moves = u.changed || u.push.ToPlan && (idle || last.Archive == "")
	if !u.moves {
		return nil
	}
	if u.changed && u.push.Commit != u.head {
		span := source.Span{Since: last.Commit, Head: fetched.Commit, Paths: fetched.Paths(u.current.alsoRead)}
		if err := u.findCommitters(ctx, span); err != nil {
			return err
		}
	}
	if u.push.Asker.Subject != "" {
		u.contribution = TookCommit
	}
	if err := u.saveCheckout(ctx, fetched); err != nil {
		return err
	}
	return u.resolveVariables(ctx)
}

// decideToStay keeps a promoted deployment from taking what has yet to be applied in the earlier one. It keeps one that
// was rolled back where it is, until a new push changes its files or someone asks for a plan.
func (u *branchUpdate) decideToStay(ctx context.Context) error {
	isPromoted, push := u.before.PromoteFrom != "", u.push
	if !isPromoted && !u.record.RolledBack {
		return nil
	}
	own := WithContent{Record: u.record, Content: u.before}
	u.pushMatters = u.changed &&
		(len(push.Authors) > 0 || push.Commit != "" && (push.Before == "" || u.Differs(ctx, own, push.Before, push.Commit)))
	if !isPromoted {
		// If the head is known, this is a late delivery of what the rollback may have left.
		u.staysBehind = !push.ToPlan && (!u.pushMatters || u.known.has(u.head))
		return nil
	}
	earlier, err := u.Records.Earlier(ctx, u.record)
	u.staysBehind = err != nil || u.bringsEarlierChange(ctx, own, earlier)
	return err
}

// bringsEarlierChange reports whether moving to the head would take a change to the earlier deployment's files. One
// that has been applied there, and is none of this deployment's business, does not count.
func (u *branchUpdate) bringsEarlierChange(ctx context.Context, own, earlier WithContent) bool {
	current, applied := u.before.Checkout.Commit, earlier.Record.Version.Commit
	if !u.Differs(ctx, earlier, current, u.head) {
		return false
	}
	return !u.changed || applied == "" || applied == current || u.Differs(ctx, earlier, applied, u.head) ||
		u.Differs(ctx, own, current, applied)
}

// isNewHead reports whether the pushed commit is the head of the branch, and the deployment is not at it yet.
func (u *branchUpdate) isNewHead() bool {
	return u.push.Commit == u.head && u.head != u.before.Checkout.Commit
}

// lookForMissedPush finds out whether someone pushed before this push without a webhook reporting it.
func (u *branchUpdate) lookForMissedPush(ctx context.Context) {
	push := u.push
	heads := u.known.with(u.before.Checkout.Commit)
	_, pusherAwaited := u.record.Editors[u.before.Source.unknownPusher(push.Commit).ID]
	isRepeat := slices.Contains(heads, push.Commit) && !pusherAwaited
	u.missedPush = push.Before != "" && !slices.Contains(heads, push.Before) && !isRepeat
	if !u.missedPush || !u.isNewHead() || u.staysBehind {
		return
	}
	// The missed push then matters only if it changed one of the deployment's files.
	u.missedPush = u.changed
	if u.changed {
		missed, err := u.fetch(ctx, push.Before)
		u.missedPush = err != nil || u.current.differIn(missed)
	}
}

// commit stores the new revision, if there is one, and adds everyone who pushed to the authors.
func (u *branchUpdate) commit(ctx context.Context, tx *Tx) error {
	if err := u.known.requireCurrent(ctx, tx); err != nil {
		return err
	}
	src, push := u.before.Source, u.push
	tx.clearStalled(push)
	if u.staysBehind {
		return u.commitWithoutMoving(ctx, tx)
	}
	// The pushers of a head that was passed over are among those that the deployment has remembered.
	wasPassedOver := (u.record.RolledBack || u.before.PromoteFrom != "") && u.known.has(u.head)
	if u.moves {
		author := push.By
		if !u.changed {
			author = evidence.System()
		}
		if err := u.saveAs(ctx, tx, author, fmt.Sprintf("moved to commit %.12s", u.head)); err != nil {
			return err
		}
		tx.Deployment.RolledBack = false
		if err := tx.takePushers(ctx, u.head, true); err != nil {
			return err
		}
	}
	if u.changed && push.Watched && push.Commit != u.head && !wasPassedOver {
		tx.addPusher(src.unknownPusher(u.head), u.head)
	}
	for _, author := range push.Authors {
		tx.addPusher(author, u.head)
	}
	if push.Commit == "" && !u.changed {
		return nil
	}
	tx.Put(headsRow, u.known.with(u.before.Checkout.Commit, push.Commit))
	if push.Commit != "" && !u.isNewHead() {
		// An earlier call may have moved the deployment to this commit without knowing who pushed it.
		tx.identifyPusher(src.unknownPusher(push.Commit), push)
	}
	if u.missedPush {
		tx.addPusher(src.unknownPusher(push.Before), push.Before)
	}
	return nil
}

// commitWithoutMoving remembers who has pushed, so that they are authors once the deployment takes their commits.
func (u *branchUpdate) commitWithoutMoving(ctx context.Context, tx *Tx) error {
	push, src := u.push, u.before.Source
	var pushers []evidence.Actor
	if u.pushMatters {
		pushers = append(slices.Clone(push.Authors), push.By)
	}
	if u.missedPush && u.changed {
		pushers = append(pushers, src.unknownPusher(push.Before))
	}
	unknown := src.unknownPusher(push.Commit)
	if push.Commit != "" {
		tx.Put(headsRow, u.known.with(u.before.Checkout.Commit, push.Commit))
		// A late delivery can be of a commit that the deployment has taken already.
		if _, isAwaited := tx.Deployment.Editors[unknown.ID]; isAwaited || push.Commit == u.before.Checkout.Commit {
			tx.identifyPusher(unknown, push)
		}
	}
	return tx.rememberPushers(ctx, u.head, pushers, unknown)
}

// identifyPusher adds a pusher to the authors, and removes the placeholder that stood in for them, if there is one.
func (tx *Tx) identifyPusher(unknown evidence.Actor, push Push) {
	tx.addPusher(push.By, push.Commit)
	record := &tx.Deployment
	if _, hadPlaceholder := record.Editors[unknown.ID]; !hadPlaceholder {
		return
	}
	delete(record.Editors, unknown.ID)
	record.removeCommitters(push.Commit)
	tx.Record(evidence.Event{
		Actor: push.By, Action: "deployment.pusher_identified", Subject: record.Name,
		Detail: map[string]string{"commit": push.Commit, "replaces": unknown.ID},
	})
	tx.Save()
}

// addPusher adds a pusher to the authors of the current revision, unless that revision has been applied.
func (tx *Tx) addPusher(pusher evidence.Actor, commit string) {
	record := &tx.Deployment
	if len(record.Editors) == 0 || record.Editors[pusher.ID].Revision == record.Revision.Number {
		return
	}
	record.AddAuthors(Edited, pusher)
	tx.Record(evidence.Event{
		Actor: pusher, Action: "deployment.pushed", Subject: record.Name, Detail: map[string]string{"commit": commit},
	})
	tx.Save()
}
