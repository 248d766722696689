package operation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// This file decides who the authors of a change are. It does no I/O.

// Author is someone who had a hand in a change.
type Author struct {
	evidence.Actor
	User     access.Principal `json:"user,omitempty" doc:"Whom the author stands for; absent for a git account that is not linked."`
	Reasons  []string         `json:"reasons" nullable:"false" example:"[\"changed the settings of the connection \\\"dns\\\"\"]"`
	Indirect bool             `json:"indirect,omitempty" doc:"True if an admin can lift every one of the reasons."`
	Lifted   *Lifted          `json:"lifted,omitempty" doc:"Present if an admin has let them approve all the same."`
}

// Why says in one phrase why they are an author.
func (a Author) Why() string { return strings.Join(a.Reasons, "; ") }

// authorship is one reason why an actor is an author.
type authorship struct {
	evidence.Actor
	// Did completes a sentence that starts with the actor's name.
	Did      string `json:"did,omitempty"`
	Indirect bool   `json:"indirect,omitempty"`
	// IfAlso is a git account. The authorship holds only unless that is known to be someone else's.
	IfAlso evidence.Actor `json:"if_also,omitzero"`
}

// subjects says whom each git account is linked to. One that is not linked has "".
type subjects map[string]string

func (s subjects) of(actor evidence.Actor) string {
	if subject, isAccount := s[actor.ID]; isAccount {
		return subject
	}
	return actor.ID
}

// authorsOf gathers reasons by author. Whoever made a service identity's token shares in all that was done with it.
func authorsOf(reasons []authorship, linked subjects, lifts []lift) []Author {
	var authors []Author
	add := func(actor evidence.Actor, did string, indirect bool) {
		i := slices.IndexFunc(authors, func(a Author) bool { return a.ID == actor.ID })
		if i < 0 {
			i, authors = len(authors), append(authors, Author{Actor: actor, Indirect: true})
			if subject := linked.of(actor); subject != "" {
				authors[i].User = access.User(subject)
			}
		}
		a := &authors[i]
		a.Indirect = a.Indirect && indirect
		if !slices.Contains(a.Reasons, did) {
			a.Reasons = append(a.Reasons, did)
		}
	}
	for _, r := range reasons {
		did := cmp.Or(r.Did, "asked for this plan")
		if r.IfAlso.ID != "" {
			subject := linked.of(r.IfAlso)
			if subject == "" {
				did += fmt.Sprintf(", unless %s (%s) is someone else", r.IfAlso.Name, r.IfAlso.ID)
			} else if !r.MayBe(evidence.Actor{ID: subject}) {
				continue
			}
		}
		add(evidence.Actor{ID: r.ID, Name: r.Name}, did, r.Indirect)
		if maker := r.TokenMaker; maker.ID != "" {
			add(evidence.Actor{ID: maker.ID, Name: maker.Name}, "made the token with which "+r.Name+" "+did, true)
		}
	}
	for i, a := range authors {
		if j := slices.IndexFunc(lifts, func(l lift) bool { return l.User == a.User }); j >= 0 && a.Indirect {
			authors[i].Lifted = &lifts[j].Lifted
		}
	}
	return authors
}

// editorsOf returns the authorship of those who had a hand in a deployment's revisions.
func editorsOf(d deployment.Record) (reasons []authorship) {
	for _, e := range d.Authors() {
		did := map[deployment.Contribution]string{
			deployment.Edited:      "edited the deployment",
			deployment.TookCommit:  "asked for the run that took in a new commit",
			deployment.MadeCommit:  "made a commit whose pusher no webhook has named",
			deployment.WasCopied:   "had a hand in what was cloned or restored, and had never been applied",
			deployment.ChangedASet: "changed a value of a variable set",
		}[e.How]
		if e.How == deployment.Edited && access.IsAccount(e.Actor) {
			did = "pushed to the branch, or had a pull request merged into it"
		}
		reasons = append(reasons, authorship{Actor: e.Actor, Did: did, Indirect: e.How != deployment.Edited})
	}
	return reasons
}

// askedBy returns the authorship of whoever asks for the operation. One who asks for no more than a plan answers for
// it only because nobody else does.
func (o *record) askedBy(actor evidence.Actor) []authorship {
	what := "a plan with no edit behind it"
	switch {
	case o.Destroy:
		what = "a destroy"
	case len(o.Replace) > 0:
		what = "a replacement"
	case o.Upgrade || o.Origin.Upgrade != "":
		what = "an upgrade"
	}
	return []authorship{{Actor: actor, Did: "asked for " + what, Indirect: !o.asksForMore() && o.Origin.Upgrade == ""}}
}

func pushersOf(actors []evidence.Actor) []authorship {
	reasons := make([]authorship, len(actors))
	for i, actor := range actors {
		reasons[i] = authorship{Actor: actor, Did: "opened the pull request, or pushed to it"}
	}
	return reasons
}

// adopterOf returns the authorship of whoever alone stands behind a version, or behind its resolution, unless that is
// among the established ones.
func adopterOf(v module.Version, established []ModulePin) (reasons []authorship) {
	version := func(pin ModulePin) bool { return pin.Module == v.Module && pin.Version == v.Version }
	resolved := func(pin ModulePin) bool { return version(pin) && pin.Resolution == v.Resolution.Number }
	isNew, r := !slices.ContainsFunc(established, version), v.Resolution
	if isNew {
		reasons = alone(v.Submission, v.Approval, fmt.Sprintf("added and approved module %s", v.Release))
	}
	if r.Number == 0 || r.Approval == nil || v.Approval == nil || slices.ContainsFunc(established, resolved) {
		return reasons
	}
	// A version's first resolution is approved with it, and so is as established as the version.
	if first := r.Approval.By == v.Approval.By && r.Approval.At.Equal(v.Approval.At); first && (!isNew || reasons != nil) {
		return reasons
	}
	return append(reasons, alone(r.Request, r.Approval, fmt.Sprintf("resolved and approved module %s", v.Release))...)
}

// alone returns the authorship of whoever may have approved their own request.
func alone(request module.Decision, approval *module.Decision, did string) []authorship {
	if approval == nil {
		return nil
	}
	by := approval.By
	if access.IsAccount(request.By) {
		return []authorship{{Actor: by, Did: did, Indirect: true, IfAlso: request.By}}
	}
	var reasons []authorship
	for _, person := range []evidence.Actor{{ID: by.ID, Name: by.Name}, {ID: by.TokenMaker.ID, Name: by.TokenMaker.Name}} {
		if person.MayBe(request.By) {
			reasons = append(reasons, authorship{Actor: person, Did: did, Indirect: true})
		}
	}
	return reasons
}

// merged returns the reasons of both lists, each once.
func merged(reasons, more []authorship) []authorship {
	return slices.Concat(reasons,
		slices.DeleteFunc(slices.Clone(more), func(a authorship) bool { return slices.Contains(reasons, a) }))
}
