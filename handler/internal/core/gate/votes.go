package gate

import (
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// voteHolds returns what the votes on the plan under review hold against applying it.
func (f Facts) voteHolds() Holds {
	if holds := f.missingVoteFacts(); len(holds) > 0 {
		return holds
	}
	var holds Holds
	for _, vote := range f.Review.Votes {
		if vote.Decision == Reject && f.mayStillVote(vote) {
			message := fmt.Sprintf("%s rejected it: %s", vote.By.Name, vote.Comment)
			holds = append(holds, Hold{Code: CodeRejected, Temporary: true, Message: message, startsWithName: true})
		}
	}
	needed, counted := f.ApprovalsNeeded(), len(f.CountedApprovers())
	if needed > 0 {
		holds = append(holds, f.UnlinkedPushers()...)
	}
	if counted >= needed {
		return holds
	}
	message := "needs " + wording.Count(needed, "approval")
	if f.Settings().Approvals == 0 {
		message = "needs an approver to acknowledge its findings"
	} else if counted > 0 {
		message = "needs " + wording.Count(needed-counted, "more approval")
	}
	return append(holds, Hold{Code: CodeApprovalRequired, Temporary: true, Message: message})
}

func (f Facts) missingVoteFacts() Holds {
	if _, err := f.Authors.require("the authors of the change"); err != nil {
		return refusedBy(err)
	}
	for _, vote := range f.Review.Votes {
		if !f.Voters[vote.By.Subject].loaded {
			return Holds{missing("the roles of " + vote.By.Name)}
		}
	}
	return nil
}

// ApprovalsNeeded is how many approvals the plan under review needs. A finding at the review level needs one even
// where nothing else does, or nobody would have acknowledged it.
func (f Facts) ApprovalsNeeded() int {
	switch {
	case f.Review.Findings != "" && !f.expiryAcknowledges():
		return max(1, f.Settings().Approvals)
	case f.Review.Empty:
		return 0
	default:
		return f.Settings().Approvals
	}
}

// CountedApprovers returns those whose approval counts now.
func (f Facts) CountedApprovers() []evidence.Actor {
	counted := []evidence.Actor{}
	for _, vote := range f.Review.Votes {
		if vote.Decision == Approve && f.WhyDiscounted(vote) == "" {
			counted = append(counted, vote.Actor())
		}
	}
	return counted
}

// WhyDiscounted says why a vote does not count now, or returns "" if it counts.
func (f Facts) WhyDiscounted(vote VoteRecord) string {
	env := f.Environment.value
	switch {
	case !f.mayStillVote(vote):
		return "may no longer approve in " + env.Name
	case vote.Decision == Reject:
		return ""
	case !f.Now.Before(vote.At.Add(env.Gates.PlanLifetime())):
		return "is older than a plan may be in " + env.Name
	case len(f.authorshipsOf(vote.By.Subject)) > 0:
		return "is an author of this change"
	case f.Review.Findings != "" && vote.Findings != f.Review.Findings:
		return "has not acknowledged the findings as they are now"
	default:
		return ""
	}
}

func (f Facts) mayStillVote(vote VoteRecord) bool {
	voter, err := f.Voters[vote.By.Subject].require("the voter")
	return err == nil && MayApprove(voter, f.Settings(), f.Deployment.Scopes()...)
}

// MayApprove reports whether someone has the approver role in one of the scopes, and the environment accepts them.
func MayApprove(person access.Caller, settings environment.Gates, scopes ...access.Scope) bool {
	return person.Has(access.Approver, scopes...) && settings.AllowsApprover(person.Identity)
}

// authorshipsOf returns the authors who keep a user from approving: that user, and their git accounts.
func (f Facts) authorshipsOf(subject string) []Author {
	if f.Settings().AuthorsMayApprove {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Authors.value), func(a Author) bool {
		return a.User != access.User(subject) || a.Lifted != nil
	})
}

// UnlinkedPushers holds a change while one of its pushers could be any of the approvers.
func (f Facts) UnlinkedPushers() (holds Holds) {
	for _, author := range f.Authors.value {
		if author.User == "" && !f.Settings().AuthorsMayApprove {
			holds = append(holds, Hold{
				Code: CodeUnlinkedPusher, Temporary: true, Subject: author.ID,
				Message: fmt.Sprintf("needs an admin to link the pusher %s (%s) to a user who has signed in "+
					"or, if it is a bot or has left, to a service identity", author.Name, author.ID),
			})
		}
	}
	return holds
}
