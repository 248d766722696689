package deployment

import (
	"context"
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
	return s.transact(ctx, record, func(tx *Tx) error {
		before, err := s.Records.Content(ctx, tx.Deployment, tx.Deployment.Pin())
		if err != nil || before.Source == nil || tx.Deployment.Deleted {
			return err
		}
		e := s.newEdit(push.Asker, tx.Deployment, before)
		if err := e.requireReadable(ctx); err != nil {
			return err
		}
		head, err := s.Sources.Resolve(ctx, record.Tenant, before.Source.Repository, before.Source.ref())
		if err != nil {
			return err
		}
		var current usedFiles
		changed := false
		// A checkout that was stored without its whole commit is read again, even at the head.
		if last := before.Checkout; head != last.Commit || last.Archive == "" {
			current, err = e.usedFiles(ctx)
			if err != nil {
				return err
			}
			changed, err = e.moveTo(ctx, tx, push, head, current)
			if err != nil {
				return err
			}
		}
		if changed && push.Watched && push.Commit != head {
			tx.credit(before.Source.unknownPusher(head), head)
		}
		for _, author := range push.Authors {
			tx.credit(author, head)
		}
		return e.account(ctx, tx, push, head, current, changed)
	})
}

// moveTo makes a revision at the head if that is called for, and reports whether the root module's files have changed.
func (e *edit) moveTo(ctx context.Context, tx *Tx, push Push, head string, current usedFiles) (changed bool, _ error) {
	d, last := tx.Deployment, e.before.Checkout
	fetched, err := e.fetch(ctx, head)
	if err != nil {
		return false, err
	}
	author := push.By
	changed = current.differIn(fetched)
	if !changed {
		// A commit that is none of its business must not cost a deployment its approvals.
		idle := d.UnderReview == 0 && d.Running == 0 && len(d.Gated) == 0
		if !push.ToPlan || !idle && last.Archive != "" {
			return false, nil
		}
		author = evidence.System()
	}
	if changed && push.Commit != head {
		e.makers = nil // Those of an older head, which has been overtaken.
		span := source.Span{Since: last.Commit, Head: fetched.Commit, Paths: fetched.Paths(current.alsoRead)}
		if err := e.findMakers(ctx, span); err != nil {
			return false, err
		}
	}
	if push.Asker.Subject != "" {
		e.how = TookCommit
	}
	if err := e.keep(ctx, fetched); err != nil {
		return false, err
	}
	if err := e.takeValues(ctx); err != nil {
		return false, err
	}
	return changed, e.saveAs(ctx, tx, author, fmt.Sprintf("moved to commit %.12s", head))
}

// account makes authors of a push's pusher, and of whoever pushed before them unheard.
func (e *edit) account(ctx context.Context, tx *Tx, push Push, head string, current usedFiles, changed bool) error {
	if push.Commit == "" && !changed {
		return nil
	}
	src, last := e.before.Source, e.before.Checkout
	heads, _, err := store.Read[[]string](ctx, tx.Tx.Tx, headsRow)
	if err != nil {
		return err
	}
	heads = remember(heads, last.Commit)
	_, awaited := tx.Deployment.Editors[src.unknownPusher(push.Commit).ID]
	gap := push.Before != "" && !slices.Contains(heads, push.Before) && (awaited || !slices.Contains(heads, push.Commit))
	tx.Put(headsRow, remember(heads, push.Commit))
	if push.Commit == head && head != last.Commit {
		// The push is the latest, and the first to be taken in: what was missed matters only if it changed something.
		gap = gap && changed
		if gap {
			missed, err := e.fetch(ctx, push.Before)
			gap = err != nil || current.differIn(missed)
		}
	} else if push.Commit != "" {
		// An earlier call may have taken in this push's commit without knowing whose it was.
		tx.identify(src.unknownPusher(push.Commit), push)
	}
	if gap {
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
