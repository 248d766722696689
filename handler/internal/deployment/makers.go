package deployment

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/plangate/plangate/handler/internal/access"
	"github.com/plangate/plangate/handler/internal/checkout"
	"github.com/plangate/plangate/handler/internal/evidence"
	"github.com/plangate/plangate/handler/internal/source"
)

// maxMakers keeps the authors within the deployment's record.
const maxMakers = 50

// findMakers asks the git host who made the commits that lead from one commit to that which the edit takes in, where
// no webhook has named their pusher. Without a start, it asks for the latest. An unknown pusher stands for whoever the
// host does not name, as after a forced push to an older commit.
func (e *edit) findMakers(ctx context.Context, since string, head checkout.Fetched, alsoRead []string) error {
	src := e.content.Source
	history, err := e.Sources.History(ctx, e.record.Tenant, src.Repository,
		source.Span{Since: since, Head: head.Commit, Paths: head.Paths(alsoRead)})
	if err != nil {
		return err
	}
	e.makers = nil
	for _, maker := range history.Makers[:min(len(history.Makers), maxMakers)] {
		e.makers = append(e.makers, Editor{Actor: src.account(maker), How: MadeCommit, Commit: head.Commit})
	}
	if history.Cut || len(history.Makers) == 0 || len(history.Makers) > maxMakers {
		e.makers = append(e.makers, Editor{Actor: src.unknownPusher(head.Commit), How: MadeCommit, Commit: head.Commit})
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
