package deployment

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Contribution is how someone had a hand in a revision.
type Contribution string

// The contributions. An edit by a git account is a push.
const (
	Edited      Contribution = ""
	TookCommit  Contribution = "took_commit"
	MadeCommit  Contribution = "made_commit"
	ChangedASet Contribution = "changed_set"
	// WasCopied is a hand in a revision that was never applied, and that has been cloned or restored.
	WasCopied Contribution = "was_copied"
)

// Editor is someone who had a hand in a revision, with the latest one.
type Editor struct {
	evidence.Actor
	How      Contribution `json:"how,omitempty"`
	Revision int          `json:"revision"`
	// Commit is set if they count only because no delivery has named the pusher of that head.
	Commit string `json:"commit,omitempty"`
}

// key keeps one contribution from replacing another, and one token's maker from replacing another's.
func (e Editor) key() string {
	return strings.TrimSpace(e.ID + " " + string(e.How) + " " + e.TokenMaker.ID)
}

// Authors returns everyone who had a hand in the deployment since its last successful apply.
func (r Record) Authors() []Editor {
	return slices.SortedFunc(maps.Values(r.Editors), func(a, b Editor) int { return strings.Compare(a.key(), b.key()) })
}

// AddAuthors counts people among the authors of the current revision. The service itself is none.
func (r *Record) AddAuthors(how Contribution, authors ...evidence.Actor) {
	for _, author := range authors {
		if author != evidence.System() {
			r.addEditor(Editor{Actor: author, How: how})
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

// HasEditsToApply reports whether someone answers for what the next plan changes.
func (r Record) HasEditsToApply() bool {
	for _, editor := range r.Editors {
		if editor.Revision > r.Settled || r.LastApply.Destroy {
			return true
		}
	}
	return false
}

// Baseline returns the last apply that settled its authors, or 0. Whoever has changed what it ran with is an author.
func (r Record) Baseline() int {
	if r.AuthorsSettledBy == nil {
		return r.Outputs
	}
	return *r.AuthorsSettledBy
}

// maxReviewed keeps a record small. A revision from before those counts as never applied.
const maxReviewed = 200

// settleAuthors forgets those whose work a successful apply has carried out. A destroy's reviewers did not see what the
// edits would build, and an empty plan has had none, so then the authors remain.
func (r *Record) settleAuthors(apply Apply) {
	if apply.Destroy || apply.NoChanges {
		r.AuthorsSettledBy = new(r.Baseline())
		return
	}
	r.AuthorsSettledBy, r.Editors = &apply.Operation, maps.Clone(r.Editors)
	r.Reviewed = slices.Compact(slices.Concat(r.Reviewed[max(0, len(r.Reviewed)-maxReviewed):], []int{apply.Revision}))
	maps.DeleteFunc(r.Editors, func(_ string, e Editor) bool { return e.Revision <= apply.Revision })
	if apply.Revision == r.Revision.Number {
		r.Linked = nil
	}
}

// noteLinks keeps the version at which each connection was first linked, so that linking it anew hides no change.
func (r *Record) noteLinks(pins []connection.Pin) {
	for _, pin := range pins {
		if !slices.ContainsFunc(r.Linked, func(known connection.Pin) bool { return known.ID == pin.ID }) {
			r.Linked = append(slices.Clip(r.Linked), pin)
		}
	}
}

// Edit is a deployment before and after an edit that has yet to be stored. Before is the zero value for a new one.
type Edit struct{ Before, After User }

// warn gives the caller the warning of the edit, before anything is written.
func (e *edit) warn(ctx context.Context) error {
	before, after := User{Record: e.record, Content: e.before}, e.record
	if e.record.Revision.Number == 0 {
		before = User{}
	}
	after.Environment, after.Editors = e.content.Environment, maps.Clone(after.Editors)
	e.credit(&after, e.caller.Actor())
	after.noteLinks(e.linked)
	for _, maker := range e.makers {
		after.addEditor(maker)
	}
	return e.Warn.Of(ctx, e.caller, Edit{Before: before, After: User{Record: after, Content: e.content}})
}

// credit counts the revision's author, and those whose work it takes in, among a record's authors.
func (e *edit) credit(r *Record, author evidence.Actor) {
	switch {
	case e.undoes:
		r.Editors = nil
		return
	case e.how != Edited || len(e.secrets) > 0 || !e.content.plansAs(e.before):
		r.AddAuthors(e.how, author)
	}
	r.AddAuthors(ChangedASet, e.coauthors...)
	r.AddAuthors(WasCopied, e.copied...)
}

// plansAs reports whether two contents differ in nothing that a plan could show.
func (c Content) plansAs(other Content) bool {
	c.Description, c.FormerSecrets = other.Description, other.FormerSecrets
	return c.equal(other)
}

// ModuleVersions returns the versions of the library that the content names.
func (c Content) ModuleVersions() map[module.Pin]bool {
	pins := c.resourcePins()
	for _, pin := range c.calls() {
		pins[pin] = true
	}
	return pins
}
