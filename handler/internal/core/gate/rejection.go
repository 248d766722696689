package gate

import (
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// A rejection is about a plan's changes, and outlives the review in which it was cast. Otherwise an author could get
// rid of it by an edit that changes nothing, by planning something else and then the same again, or by a second
// upgrade.

const maxRejections = 20

// EarlierRejection is a rejection that does not hold the plan, because it was of other changes or has been lifted.
type EarlierRejection struct {
	By        evidence.Actor `json:"by"`
	Comment   string         `json:"comment"`
	At        time.Time      `json:"at"`
	Operation int            `json:"operation,omitempty" doc:"The operation whose plan was rejected."`
	Lifted    *Lifted        `json:"lifted,omitempty"`
}

type rejection struct {
	Fingerprint string     `json:"fingerprint"`
	Changes     string     `json:"changes,omitempty"`
	Vote        VoteRecord `json:"vote"`
	Lifted      *Lifted    `json:"lifted,omitempty"`
}

func (k rejection) isOf(review *ReviewRecord) bool {
	return k.Fingerprint == review.Fingerprint || k.Changes != "" && k.Changes == review.Changes
}

// Rejections are the rejections of one deployment's plans, newest first.
type Rejections []rejection

// Note keeps a person's vote in a review if it is a rejection. Otherwise it forgets their rejection of those changes.
func (all *Rejections) Note(review *ReviewRecord, subject string) {
	kept := slices.DeleteFunc(*all, func(k rejection) bool {
		return k.isOf(review) && k.Vote.By.Subject == subject && k.Lifted == nil
	})
	for _, vote := range review.Votes {
		if vote.By.Subject == subject && vote.Decision == Reject {
			kept = slices.Insert(kept, 0, rejection{Fingerprint: review.Fingerprint, Changes: review.Changes, Vote: vote})
		}
	}
	if len(kept) > maxRejections {
		i := kept.oldestOfBusiestVoter()
		kept = slices.Delete(kept, i, i+1)
	}
	*all = kept
}

// oldestOfBusiestVoter chooses the rejection to forget, so that nobody can push out another person's rejection by
// rejecting their own plans.
func (all Rejections) oldestOfBusiestVoter() (oldest int) {
	counts, most := map[string]int{}, 0
	for i, k := range all {
		voter := k.Vote.By.Subject
		counts[voter]++
		if counts[voter] >= most {
			most, oldest = counts[voter], i
		}
	}
	return oldest
}

// Lift takes a person's rejection out of a review, and keeps it only to be shown. They must have rejected the plan.
func (all *Rejections) Lift(review *ReviewRecord, subject string, lifted Lifted, lastApply int) {
	all.Note(review, subject)
	(*all)[0].Lifted = &lifted
	review.Withdraw(subject)
	all.CarryInto(review, lastApply)
}

// CarryInto casts the rejections that still stand as votes in a review, and lists the others since the last apply.
func (all Rejections) CarryInto(review *ReviewRecord, lastApply int) {
	review.Earlier = nil
	for i, k := range all {
		// A rejection that was stored with only its fingerprint learns its changes from the next plan that has it.
		if k.Changes == "" && k.isOf(review) {
			all[i].Changes = review.Changes
		}
		switch vote := k.Vote; {
		case k.isOf(review) && k.Lifted == nil:
			review.Cast(vote)
		case k.isOf(review) || vote.Operation > lastApply:
			review.Earlier = append(review.Earlier, EarlierRejection{
				By: vote.Actor(), Comment: vote.Comment, At: vote.At, Operation: vote.Operation, Lifted: k.Lifted,
			})
		}
	}
}
