package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Draft is content that can be planned although it is not a revision. Pull requests and upgrades plan drafts.
type Draft struct {
	// Base is the number of the revision that the draft was made from.
	Base   int    `json:"base"`
	Digest string `json:"digest"`
	Change string `json:"change"`
	// Coauthors are the people who changed a variable set whose new values the draft includes.
	Coauthors []evidence.Actor `json:"coauthors,omitempty"`
}

// Pin returns the draft's content.
func (d Draft) Pin() Pin { return Pin{Digest: d.Digest} }

// DraftAt returns a repository deployment as it would be at a commit, and reports whether any file that its root module
// uses differs there. It authorizes nobody: the calling service has verified the pull request.
func (s *Service) DraftAt(ctx context.Context, record Record, commit string) (Draft, bool, error) {
	nobody := access.Caller{Identity: access.Identity{Tenant: record.Tenant}}
	return s.draft(ctx, nobody, record, func(e *edit) (string, error) {
		current, err := e.usedFiles(ctx)
		if err != nil {
			return "", err
		}
		fetched, err := e.fetch(ctx, commit)
		if err != nil || !current.differIn(fetched) {
			return "", err
		}
		if err := e.checkSubmodules(fetched.Checkout); err != nil {
			return "", err
		}
		return fmt.Sprintf("moved to commit %.12s", commit), e.saveCheckout(ctx, fetched)
	})
}

// checkSubmodules refuses a new private submodule in a pull request that is only validated. A validation passes no
// gate, so the pull request could otherwise read another repository with the deployment's connection.
func (e *edit) checkSubmodules(proposed checkout.Checkout) error {
	for _, repository := range proposed.PrivateSubmodules {
		if e.before.Source.Pipeline == StageValidate && !slices.Contains(e.before.Checkout.PrivateSubmodules, repository) {
			return problem.New(problem.Forbidden, "source_refused", "It adds the submodule %s, and the validation of a "+
				"pull request has passed no gate, so it gets no new private code. It is validated once it is merged.",
				repository)
		}
	}
	return nil
}

// draft checks and stores an edit without making it a revision, and reports whether it changes anything.
func (s *Service) draft(
	ctx context.Context, caller access.Caller, record Record, change func(*edit) (string, error),
) (Draft, bool, error) {
	e, description, err := s.prepareEdit(ctx, caller, record, func(e *edit) (string, error) {
		e.isDraft = true
		return change(e)
	})
	if err != nil || e.unchanged() {
		return Draft{}, false, err
	}
	var sum string
	_, err = s.transact(ctx, record, func(tx *Tx) (err error) {
		if tx.Deployment.Deleted {
			return catalog.NotFound(Noun, record.Name)
		}
		if err := e.storeSecrets(ctx, tx); err != nil {
			return err
		}
		sum, err = e.Records.saveContent(ctx, record, e.content)
		return err
	})
	if err != nil {
		return Draft{}, false, err
	}
	return Draft{Base: record.Revision.Number, Digest: sum, Change: description, Coauthors: e.coauthors}, true, nil
}

// PromoteDraft makes a draft the current revision, in a transaction. It refuses if the deployment was edited after the
// draft was made.
func (s *Service) PromoteDraft(ctx context.Context, tx *Tx, draft Draft, author evidence.Actor) error {
	current := tx.Deployment
	if current.Revision.Number != draft.Base {
		return problem.New(problem.Conflict, "plan_superseded", "%s has been edited since this was planned. Plan it again.",
			current.Name)
	}
	content, err := s.Records.Content(ctx, current, draft.Pin())
	if err != nil {
		return err
	}
	// The index of uses needs no update. A draft changes only the versions of modules, and the index holds their names.
	tx.revise(content, "deployment.revised",
		Revision{Digest: draft.Digest, Change: draft.Change, Author: author})
	tx.Deployment.AddAuthors(Edited, author)
	tx.Deployment.AddAuthors(ChangedASet, draft.Coauthors...)
	tx.Save()
	return nil
}
