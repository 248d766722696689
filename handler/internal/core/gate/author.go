package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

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

// Authorship is one reason why an actor is an author.
type Authorship struct {
	evidence.Actor
	// Did completes a sentence that starts with the actor's name.
	Did      string `json:"did,omitempty"`
	Indirect bool   `json:"indirect,omitempty"`
	// IfAlso is a git account. The actor is an author unless that account is known to belong to someone else.
	IfAlso evidence.Actor `json:"if_also,omitzero"`
}

// LinkedAccounts has the user behind each git account, by the account's id. An account that is not linked has "".
type LinkedAccounts map[string]string

func (l LinkedAccounts) subjectOf(actor evidence.Actor) string {
	if subject, isAccount := l[actor.ID]; isAccount {
		return subject
	}
	return actor.ID
}

// AuthorsOf groups reasons by author. Whoever made a service identity's token is an author of all that it has done.
func AuthorsOf(reasons []Authorship, linked LinkedAccounts, lifts []Lift) []Author {
	var authors []Author
	add := func(actor evidence.Actor, did string, indirect bool) {
		i := slices.IndexFunc(authors, func(a Author) bool { return a.ID == actor.ID })
		if i < 0 {
			i = len(authors)
			authors = append(authors, Author{Actor: actor, Indirect: true})
			if subject := linked.subjectOf(actor); subject != "" {
				authors[i].User = access.User(subject)
			}
		}
		author := &authors[i]
		author.Indirect = author.Indirect && indirect
		if !slices.Contains(author.Reasons, did) {
			author.Reasons = append(author.Reasons, did)
		}
	}
	for _, reason := range reasons {
		did := cmp.Or(reason.Did, "asked for this plan")
		if reason.IfAlso.ID != "" {
			subject := linked.subjectOf(reason.IfAlso)
			if subject == "" {
				did += fmt.Sprintf(", unless %s (%s) is someone else", reason.IfAlso.Name, reason.IfAlso.ID)
			} else if !reason.MayBe(evidence.Actor{ID: subject}) {
				continue
			}
		}
		add(evidence.Actor{ID: reason.ID, Name: reason.Name}, did, reason.Indirect)
		if maker := reason.TokenMaker; maker.ID != "" {
			add(evidence.Actor{ID: maker.ID, Name: maker.Name}, "made the token with which "+reason.Name+" "+did, true)
		}
	}
	for i, author := range authors {
		j := slices.IndexFunc(lifts, func(l Lift) bool { return l.User == author.User })
		if j >= 0 && author.Indirect {
			authors[i].Lifted = &lifts[j].Lifted
		}
	}
	return authors
}

// EditorsOf returns the authorship of those who had a hand in a deployment's revisions.
func EditorsOf(d deployment.Record) (reasons []Authorship) {
	for _, e := range d.Authors() {
		did := map[deployment.Contribution]string{
			deployment.Edited:         "edited the deployment",
			deployment.TookCommit:     "asked for the run that took in a new commit",
			deployment.MadeCommit:     "made a commit whose pusher no webhook has named",
			deployment.WasCopied:      "had a hand in what was cloned or restored, and had never been applied",
			deployment.ChangedTheFile: "committed or pushed the file that the deployment was synced from",
			deployment.ChangedEarlier: "was an author of the change in the deployment that it is promoted from",
			deployment.ChangedASet:    "changed a value of a variable set",
		}[e.How]
		if e.How == deployment.Edited && access.IsAccount(e.Actor) {
			did = "pushed to the branch, or had a pull request merged into it"
		}
		reasons = append(reasons, Authorship{Actor: e.Actor, Did: did, Indirect: e.How != deployment.Edited})
	}
	return reasons
}

// PushersOf returns the authorship of those who opened a pull request or pushed to it.
func PushersOf(actors []evidence.Actor) []Authorship {
	reasons := make([]Authorship, len(actors))
	for i, actor := range actors {
		reasons[i] = Authorship{Actor: actor, Did: "opened the pull request, or pushed to it"}
	}
	return reasons
}

// MergeAuthorships returns the reasons of both lists, each once.
func MergeAuthorships(reasons, more []Authorship) []Authorship {
	isKnown := func(reason Authorship) bool { return slices.Contains(reasons, reason) }
	return slices.Concat(reasons, slices.DeleteFunc(slices.Clone(more), isKnown))
}
