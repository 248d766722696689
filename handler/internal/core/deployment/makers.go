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

// maxMakers keeps the authors within the deployment's record.
const maxMakers = 50

// follow moves the content to code that no push has brought it, and finds who made that: the commits since the one that
// it had, and the latest commit of whatever it has not used before.
func (e *edit) follow(ctx context.Context, commit string) error {
	if err := e.checkOut(ctx, commit); err != nil {
		return err
	}
	fetched, err := e.fetch(ctx, commit)
	if err != nil {
		return err
	}
	before, now, newlyUsed := e.before.Source, e.content.Source, fetched.Paths(nil)
	if before != nil && before.Repository.URL == now.Repository.URL {
		if since := e.before.Checkout; since.Commit != commit && since.Digest != e.content.Checkout.Digest {
			if err := e.findMakers(ctx, source.Span{Since: since.Commit, Head: commit, Paths: newlyUsed}); err != nil {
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
	return e.findMakers(ctx, source.Span{Head: commit, Paths: newlyUsed})
}

// findMakers asks the git host who made the commits of a span, where no webhook has named their pusher. An unknown
// pusher stands for whoever the host does not name, as after a forced push to an older commit.
func (e *edit) findMakers(ctx context.Context, span source.Span) error {
	src := e.content.Source
	history, err := e.Sources.History(ctx, e.record.Tenant, src.Repository, span)
	if err != nil {
		return err
	}
	for _, maker := range history.Makers[:min(len(history.Makers), maxMakers)] {
		e.makers = append(e.makers, Editor{Actor: src.account(maker), How: MadeCommit, Commit: span.Head})
	}
	if history.Cut || len(history.Makers) == 0 && span.Since != "" || len(history.Makers) > maxMakers {
		e.makers = append(e.makers, Editor{Actor: src.unknownPusher(span.Head), How: MadeCommit, Commit: span.Head})
	}
	return nil
}

func (s Source) host() string {
	host, _, _ := strings.Cut(source.Canonical(s.Repository.URL), "/")
	return host
}

// account names a maker as a pusher is named, so that one link serves both. An address is the same on every host.
func (s Source) account(maker source.Maker) evidence.Actor {
	if maker.Account != "" {
		return access.Pusher(s.host(), maker.Account, maker.Name)
	}
	actor := access.Pusher("email", fmt.Sprintf("%.60s", cmp.Or(maker.Email, maker.Name)), "")
	actor.Name = fmt.Sprintf("%.60s", cmp.Or(maker.Name, maker.Email))
	return actor
}

// creditMakers counts the makers of commits among the authors of the current revision.
func (tx *Tx) creditMakers(makers []Editor) {
	if len(makers) == 0 {
		return
	}
	commit, actors := makers[0].Commit, make([]evidence.Actor, len(makers))
	for i, maker := range makers {
		if known, counts := tx.Deployment.Editors[maker.key()]; counts && known.Commit != commit {
			maker.Commit = ""
		}
		tx.Deployment.addEditor(maker)
		actors[i] = maker.Actor
	}
	tx.Record(evidence.Event{
		Actor: evidence.System(), Action: "deployment.commit_attributed", Subject: tx.Deployment.Name,
		Detail: map[string]any{"commit": commit, "makers": actors},
	})
}

// dismissMakers forgets those who counted only because nobody had named the pusher of a commit.
func (r *Record) dismissMakers(commit string) {
	maps.DeleteFunc(r.Editors, func(_ string, e Editor) bool { return e.Commit == commit })
}
