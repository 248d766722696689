package deployment

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// maxCommitters limits how many authors one edit adds, so that the deployment's record stays small.
const maxCommitters = 50

// checkOutWithCommitters moves the content to a commit for which there was no push, as when someone changes the branch
// or the path. The people who wrote that code become authors: those who made the commits since the previous commit, and
// whoever last changed the files that the deployment did not use before.
func (e *edit) checkOutWithCommitters(ctx context.Context, commit string) error {
	if err := e.checkOut(ctx, commit); err != nil {
		return err
	}
	fetched, err := e.fetch(ctx, commit)
	if err != nil {
		return err
	}
	before, now := e.before.Source, e.content.Source
	newlyUsed := fetched.Paths(nil)
	if before != nil && before.Repository.URL == now.Repository.URL {
		if since := e.before.Checkout; since.Commit != commit && since.Digest != e.content.Checkout.Digest {
			if err := e.findCommitters(ctx, source.Span{Since: since.Commit, Head: commit, Paths: newlyUsed}); err != nil {
				return err
			}
		}
		if before.Path == now.Path {
			newlyUsed = fetched.FromRoot(slices.DeleteFunc(slices.Clone(now.VariableFiles),
				func(name string) bool { return slices.Contains(before.VariableFiles, name) }))
		}
	}
	if len(newlyUsed) == 0 {
		return nil
	}
	return e.findCommitters(ctx, source.Span{Head: commit, Paths: newlyUsed})
}

// findCommitters asks the git host who made a range of commits, when no webhook has said who pushed them. If the host
// does not name everyone, as after a force push to an older commit, an unknown pusher is added for the rest.
func (e *edit) findCommitters(ctx context.Context, span source.Span) error {
	src := e.content.Source
	history, err := e.Sources.History(ctx, e.record.Tenant, src.Repository, span)
	if err != nil {
		return err
	}
	for _, committer := range history.Contributors[:min(len(history.Contributors), maxCommitters)] {
		e.committers = append(e.committers, Editor{Actor: src.account(committer), How: MadeCommit, Commit: span.Head})
	}
	isIncomplete := history.Truncated || len(history.Contributors) == 0 && span.Since != "" ||
		len(history.Contributors) > maxCommitters
	if isIncomplete {
		e.committers = append(e.committers, Editor{Actor: src.unknownPusher(span.Head), How: MadeCommit, Commit: span.Head})
	}
	return nil
}

func (s Source) host() string {
	host, _, _ := strings.Cut(source.Canonical(s.Repository.URL), "/")
	return host
}

// account returns the actor for a committer. A committer with an account gets the same id as when they push, so linking
// that account to a user covers both. An email address gets the same id on every git host.
func (s Source) account(committer source.Contributor) evidence.Actor {
	if committer.Account != "" {
		return access.Pusher(s.host(), committer.Account, committer.Name)
	}
	actor := access.Pusher("email", fmt.Sprintf("%.60s", cmp.Or(committer.Email, committer.Name)), "")
	actor.Name = fmt.Sprintf("%.60s", cmp.Or(committer.Name, committer.Email))
	return actor
}

// addCommitters adds committers to the authors of the current revision, and records that as evidence.
func (tx *Tx) addCommitters(committers []Editor) {
	if len(committers) == 0 {
		return
	}
	commit := committers[0].Commit
	actors := make([]evidence.Actor, len(committers))
	for i, committer := range committers {
		if known, counts := tx.Deployment.Editors[committer.key()]; counts && known.Commit != commit {
			committer.Commit = ""
		}
		tx.Deployment.addEditor(committer)
		actors[i] = committer.Actor
	}
	tx.Record(evidence.Event{
		Actor: evidence.System(), Action: "deployment.commit_attributed", Subject: tx.Deployment.Name,
		Detail: map[string]any{"commit": commit, "makers": actors},
	})
}

// removeCommitters removes the authors who counted only because the pusher of a commit was not known.
func (r *Record) removeCommitters(commit string) {
	maps.DeleteFunc(r.Editors, func(_ string, e Editor) bool { return e.Commit == commit })
}
