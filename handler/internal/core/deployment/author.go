package deployment

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Contribution is the way in which someone became an author of a revision.
type Contribution string

// The kinds of contribution. Edited by a git account means that the account pushed.
const (
	Edited      Contribution = ""
	TookCommit  Contribution = "took_commit"
	MadeCommit  Contribution = "made_commit"
	ChangedASet Contribution = "changed_set"
	// ChangedTheFile marks someone who committed or pushed the file that the deployment was synced from.
	ChangedTheFile Contribution = "changed_file"
	// ChangedEarlier marks an author of a change that was promoted from another deployment.
	ChangedEarlier Contribution = "changed_earlier"
	// WasCopied marks an author of a revision that was cloned or restored without ever having been applied.
	WasCopied Contribution = "was_copied"
)

// Editor is an author of a deployment's changes, with the latest revision to which they contributed.
type Editor struct {
	evidence.Actor
	How      Contribution `json:"how,omitempty"`
	Revision int          `json:"revision"`
	// Commit is set if the person counts as an author only because no webhook has said who pushed that commit.
	Commit string `json:"commit,omitempty"`
}

// key identifies an entry of [Record.Editors]. It includes the kind of contribution and the creator of a token, so that
// entries which differ in either do not overwrite each other.
func (e Editor) key() string {
	return strings.TrimSpace(e.ID + " " + string(e.How) + " " + e.TokenMaker.ID)
}

// Authors returns everyone who has contributed to the deployment since its last successful apply.
func (r Record) Authors() []Editor {
	return slices.SortedFunc(maps.Values(r.Editors), func(a, b Editor) int { return strings.Compare(a.key(), b.key()) })
}

// AddAuthors adds people to the authors of the current revision. The service's own actor is never an author.
func (r *Record) AddAuthors(contribution Contribution, authors ...evidence.Actor) {
	for _, author := range authors {
		if author != evidence.System() {
			r.addEditor(Editor{Actor: author, How: contribution})
		}
	}
}

func (r *Record) addEditor(editor Editor) {
	if r.Editors == nil {
		r.Editors = map[string]Editor{}
	}
	editor.Revision = r.Revision.Number
	r.Editors[editor.key()] = editor
}

// HasEditsToApply reports whether the next plan includes changes that have an author. After a destroy, the next plan
// builds everything again, so all remaining authors count.
func (r Record) HasEditsToApply() bool {
	for _, editor := range r.Editors {
		if editor.Revision > r.Settled || r.LastApply.Destroy {
			return true
		}
	}
	return false
}

// HasEditsByHand reports whether a revision that has yet to be applied was made in Plangate, and not by a push or a
// promotion that nobody asked for. Only a person asks for the apply of such a revision.
func (r Record) HasEditsByHand() bool {
	return slices.ContainsFunc(r.Authors(), func(e Editor) bool {
		return e.Revision > r.Settled && e.How != ChangedEarlier && !access.IsAccount(e.Actor)
	})
}

// LastReviewedApply returns the number of the last apply that cleared the list of authors, or 0. Anyone who has since
// changed something that this apply used, such as a connection, is an author of the next plan.
func (r Record) LastReviewedApply() int {
	if r.AuthorsSettledBy == nil {
		return r.Outputs
	}
	return *r.AuthorsSettledBy
}

// maxReviewed limits [Record.Reviewed], to keep the record small. An older revision is treated as never applied.
const maxReviewed = 200

// clearAppliedAuthors removes the authors whose changes a successful apply has carried out. After a destroy or an empty
// plan the authors remain, because nobody has reviewed what their edits would build.
func (r *Record) clearAppliedAuthors(apply Apply) {
	if apply.Destroy || apply.NoChanges {
		r.AuthorsSettledBy = new(r.LastReviewedApply())
		return
	}
	r.AuthorsSettledBy = &apply.Operation
	recent := r.Reviewed[max(0, len(r.Reviewed)-maxReviewed):]
	r.Reviewed = slices.Compact(slices.Concat(recent, []int{apply.Revision}))
	r.Editors = maps.Clone(r.Editors)
	maps.DeleteFunc(r.Editors, func(_ string, e Editor) bool { return e.Revision <= apply.Revision })
	if apply.Revision == r.Revision.Number {
		r.Linked = nil
	}
}

// recordLinks stores the version that each connection had when it was first linked. The first version is kept, so that
// unlinking and linking a connection again cannot hide a change to it.
func (r *Record) recordLinks(pins []connection.Pin) {
	for _, pin := range pins {
		if !slices.ContainsFunc(r.Linked, func(known connection.Pin) bool { return known.ID == pin.ID }) {
			r.Linked = append(slices.Clip(r.Linked), pin)
		}
	}
}

// Edit is a deployment before and after an edit that is not stored yet. Before is empty for a new deployment.
type Edit struct{ Before, After WithContent }

// warnCaller passes the edit to [Service.Warn], which may warn the caller about it before anything is written.
func (e *edit) warnCaller(ctx context.Context) error {
	before := WithContent{Record: e.record, Content: e.before}
	if e.record.Revision.Number == 0 {
		before = WithContent{}
	}
	after := e.record
	after.Environment = e.content.Environment
	after.Editors = maps.Clone(after.Editors)
	e.addAuthorsTo(&after, e.caller.Actor())
	after.recordLinks(e.linked)
	after.AddAuthors(ChangedTheFile, e.fileAuthors...)
	for _, committer := range e.committers {
		after.addEditor(committer)
	}
	return e.Warn.Check(ctx, e.caller, Edit{Before: before, After: WithContent{Record: after, Content: e.content}})
}

// addAuthorsTo adds to a record's authors the revision's own author, and everyone whose changes the edit includes.
func (e *edit) addAuthorsTo(r *Record, author evidence.Actor) {
	switch {
	case e.revertsToApplied:
		r.Editors = nil
		return
	case e.contribution != Edited || len(e.secrets) > 0 || !e.content.plansSameAs(e.before):
		r.AddAuthors(e.contribution, author)
	}
	r.AddAuthors(ChangedASet, e.coauthors...)
	r.AddAuthors(WasCopied, e.copiedAuthors...)
}

// plansSameAs reports whether two contents differ only in ways that no plan could show.
func (c Content) plansSameAs(other Content) bool {
	c.Description, c.FormerSecrets = other.Description, other.FormerSecrets
	return c.equal(other)
}

// ModuleVersions returns the library's module versions that the content refers to directly.
func (c Content) ModuleVersions() map[module.Pin]bool {
	pins := c.resourcePins()
	for _, pin := range c.calls() {
		pins[pin] = true
	}
	return pins
}
