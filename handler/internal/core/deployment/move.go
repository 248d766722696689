package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// This file moves a deployment to code that someone has chosen, in a promotion or a rollback.

// move is an edit that changes only the code.
type move struct {
	*edit
	// resolution is what the next plan should start from. It may be empty.
	resolution     string
	earlierAuthors []evidence.Actor
	// head is the head of the branch, and known is what had been heard of the branch before that was read.
	head  string
	known knownHeads
	// goesBack is true if the edit leaves the deployment's commit for an older one.
	goesBack bool
	// missedPush is true if the edit takes code from a push that a webhook should have reported, and has not.
	missedPush bool
	// declined is the earlier deployment's version at the time of a rollback, which is not to be promoted by itself.
	declined Version
}

func (s *Service) move(
	ctx context.Context, caller access.Caller, record Record, change func(*move) (string, error),
) (Record, error) {
	return s.prepareThenCommit(ctx, record, func(before Record) (func(*Tx) error, error) {
		if before.Deleted {
			return nil, catalog.NotFound(Noun, before.Name)
		}
		var m move
		_, description, err := s.prepareEdit(ctx, caller, before, func(e *edit) (string, error) {
			m.edit = e
			return change(&m)
		})
		return func(tx *Tx) error { return m.save(ctx, tx, description) }, err
	})
}

func (m *move) save(ctx context.Context, tx *Tx, description string) error {
	if !m.unchanged() {
		author := m.caller.Actor()
		if m.caller.Subject == "" {
			author = evidence.System()
		}
		unapplied := tx.Deployment.Authors()
		if err := m.saveAs(ctx, tx, author, description); err != nil {
			return err
		}
		if err := m.settlePushers(ctx, tx, unapplied); err != nil {
			return err
		}
	}
	if m.declined.Operation != 0 {
		tx.Deployment.Promoted = m.declined
	}
	tx.Deployment.PreferredResolution = m.resolution
	tx.Deployment.AddAuthors(ChangedEarlier, m.earlierAuthors...)
	tx.Save()
	return nil
}

// settlePushers makes authors of the pushers whose commits the edit takes. If it goes back, it remembers those whose
// commits it leaves unapplied, since the next apply will clear the list of authors.
func (m *move) settlePushers(ctx context.Context, tx *Tx, unapplied []Editor) error {
	if m.content.Source == nil {
		return nil
	}
	if err := m.known.requireCurrent(ctx, tx); err != nil {
		return err
	}
	left, taken := m.before.Checkout.Commit, m.content.Checkout.Commit
	tx.Deployment.RolledBack = taken != m.head && m.content.PromoteFrom == ""
	if m.missedPush {
		tx.Deployment.AddAuthors(Edited, m.content.Source.unknownPusher(m.head))
	}
	if !m.goesBack {
		return tx.takePushers(ctx, taken, taken == m.head)
	}
	tx.Put(headsRow, m.known.with(left))
	var pushers []evidence.Actor
	for _, editor := range unapplied {
		if access.IsAccount(editor.Actor) {
			pushers = append(pushers, editor.Actor)
		}
	}
	return tx.rememberPushers(ctx, m.head, pushers, evidence.Actor{})
}

// MoveToCommit makes a commit of a repository deployment's branch its current revision. ref is the commit's id, or a
// tag. resolutionFor says which resolution the next plan should start from. The caller has been authorized.
func (s *Service) MoveToCommit(
	ctx context.Context, caller access.Caller, record Record, ref string, resolutionFor func(commit string) string,
) (Record, error) {
	var faults problem.Fields
	source.CheckRef("commit", ref, &faults)
	if err := faults.Err(); err != nil {
		return Record{}, err
	}
	return s.move(ctx, caller, record, func(m *move) (string, error) {
		if m.content.Source == nil {
			return "", problem.InField("commit", "only a repository deployment has commits; restore a revision instead")
		}
		if err := m.requireReadable(ctx); err != nil {
			return "", err
		}
		commit, err := s.Sources.Resolve(ctx, record.Tenant, m.content.Source.Repository, ref)
		if err != nil {
			return "", catalog.AsFieldError("commit", err)
		}
		m.resolution = resolutionFor(commit)
		if err := m.takeCommit(ctx, commit); err != nil {
			return "", err
		}
		return fmt.Sprintf("moved to commit %.12s, as asked", commit), m.declineEarlierVersion(ctx)
	})
}

// declineEarlierVersion keeps auto_promote from undoing a rollback with the version that the earlier deployment has.
func (m *move) declineEarlierVersion(ctx context.Context) error {
	if !m.goesBack || m.record.PromoteFrom.ID == "" {
		return nil
	}
	earlier, err := m.Records.ByID(ctx, m.record.Tenant, m.record.PromoteFrom.ID)
	m.declined = earlier.Version
	return err
}

func (m *move) branchHead(ctx context.Context) (_ string, err error) {
	if m.head == "" {
		m.head, m.known, err = m.readBranch(ctx)
	}
	return m.head, err
}

// takeCommit moves the content to a commit. It must be on the branch, whose protection is all that vouches for it.
func (m *move) takeCommit(ctx context.Context, commit string) error {
	src, current := m.content.Source, m.before.Checkout
	head, err := m.branchHead(ctx)
	if err != nil || commit == current.Commit {
		return err
	}
	isOnBranch, err := m.Sources.Contains(ctx, m.record.Tenant, src.Repository, head, commit)
	if err != nil {
		return err
	}
	if !isOnBranch {
		return problem.New(problem.Conflict, "not_on_branch", "The commit %.12s is not on the branch %q of %s. "+
			"Merge it into that branch first.", commit, src.Branch, m.record.Name)
	}
	m.goesBack, err = m.Sources.Contains(ctx, m.record.Tenant, src.Repository, current.Commit, commit)
	if err != nil {
		return err
	}
	fetched, err := m.fetch(ctx, commit)
	if err != nil {
		return err
	}
	if fetched.Digest != current.Digest {
		if err := m.findMakers(ctx, source.Span{Since: current.Commit, Head: commit, Paths: fetched.Paths(nil)}); err != nil {
			return err
		}
	}
	return m.saveCheckout(ctx, fetched)
}

// findMakers makes authors of those who wrote the code that a move takes, unless it has been reviewed before or a
// webhook has named its pushers.
func (m *move) findMakers(ctx context.Context, span source.Span) error {
	if !m.goesBack {
		if m.known.has(span.Head) {
			return nil
		}
		watched, err := m.Pushes.Covers(ctx, m.record.Tenant, m.content.Source.Repository.URL)
		if err != nil {
			return err
		}
		m.missedPush = watched && !m.known.has(m.head)
		return m.findCommitters(ctx, span)
	}
	history, err := m.Records.History(ctx, m.record, 0, HistoryLength)
	wasApplied := func(a PastApply) bool { return a.Built() && a.Commit == span.Head }
	if err != nil || slices.ContainsFunc(history, wasApplied) {
		return err
	}
	span.Since = ""
	return m.findCommitters(ctx, span)
}
