package operation

import (
	"context"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// A rejection is of a plan's changes, and outlives the review in which it was cast. Otherwise it could be shed by an
// edit that changes nothing, by planning something else and then the same again, or through a second upgrade.

const (
	rejectionsRow = "rejections"
	maxRejections = 20
)

// EarlierRejection is one that does not hold the plan, because it was of other changes or has been lifted.
type EarlierRejection struct {
	By        evidence.Actor `json:"by"`
	Comment   string         `json:"comment"`
	At        time.Time      `json:"at"`
	Operation int            `json:"operation,omitempty" doc:"The operation whose plan was rejected."`
	Lifted    *Lifted        `json:"lifted,omitempty"`
}

type rejection struct {
	Fingerprint string  `json:"fingerprint"`
	Changes     string  `json:"changes,omitempty"`
	Vote        vote    `json:"vote"`
	Lifted      *Lifted `json:"lifted,omitempty"`
}

func (k rejection) isOf(r *review) bool {
	return k.Fingerprint == r.Fingerprint || k.Changes != "" && k.Changes == r.Changes
}

// rejections are a deployment's, newest first.
type rejections []rejection

// note keeps a person's vote in a review if it is a rejection, and forgets their standing one if it is not.
func (kept rejections) note(r *review, subject string) rejections {
	kept = slices.DeleteFunc(kept, func(k rejection) bool {
		return k.isOf(r) && k.Vote.By.Subject == subject && k.Lifted == nil
	})
	for _, v := range r.Votes {
		if v.By.Subject == subject && v.Decision == Reject {
			kept = slices.Insert(kept, 0, rejection{Fingerprint: r.Fingerprint, Changes: r.Changes, Vote: v})
		}
	}
	if len(kept) <= maxRejections {
		return kept
	}
	// The oldest of whoever has the most goes, so that rejecting one's own plans does not push out another person's.
	counts, most, oldest := map[string]int{}, 0, 0
	for i, k := range kept {
		counts[k.Vote.By.Subject]++
		if counts[k.Vote.By.Subject] >= most {
			most, oldest = counts[k.Vote.By.Subject], i
		}
	}
	return slices.Delete(kept, oldest, oldest+1)
}

// showIn casts in a review the rejections that stand, and lists the others since the baseline apply.
func (kept rejections) showIn(r *review, baseline int) {
	r.Earlier = nil
	for _, k := range kept {
		switch v := k.Vote; {
		case k.isOf(r) && k.Lifted == nil:
			r.cast(v)
		case k.isOf(r) || v.Operation > baseline:
			r.Earlier = append(r.Earlier, EarlierRejection{
				By: v.actor(), Comment: v.Comment, At: v.At, Operation: v.Operation, Lifted: k.Lifted,
			})
		}
	}
}

// noteRejection stores what a person's vote in a review, or its absence, means for later reviews.
func noteRejection(ctx context.Context, tx *deployment.Tx, r *review, subject string) error {
	kept, found, err := store.Read[rejections](ctx, tx.Tx.Tx, rejectionsRow)
	kept = kept.note(r, subject)
	if found || len(kept) > 0 {
		tx.Put(rejectionsRow, kept)
	}
	return err
}

// liftRejection takes a person's rejection out of a review, and keeps it only to be shown.
func liftRejection(ctx context.Context, tx *deployment.Tx, r *review, subject string, lifted Lifted) error {
	kept, _, err := store.Read[rejections](ctx, tx.Tx.Tx, rejectionsRow)
	kept = kept.note(r, subject)
	kept[0].Lifted = &lifted
	tx.Put(rejectionsRow, kept)
	r.withdraw(subject)
	kept.showIn(r, tx.Deployment.Baseline())
	return err
}

// recallRejections gives a review the rejections that the deployment has had.
func recallRejections(ctx context.Context, tx *deployment.Tx, r *review) error {
	kept, _, err := store.Read[rejections](ctx, tx.Tx.Tx, rejectionsRow)
	for i, k := range kept {
		// One that was stored with only its fingerprint learns its changes from the next plan that has it.
		if k.Changes == "" && r.Changes != "" && k.isOf(r) {
			kept[i].Changes = r.Changes
			tx.Put(rejectionsRow, kept)
		}
	}
	kept.showIn(r, tx.Deployment.Baseline())
	return err
}

// learnRejectedChanges adds the changes of its plan to the rejections of a review that has only a fingerprint.
func (s *Service) learnRejectedChanges(ctx context.Context, tx *deployment.Tx, r *review) error {
	if r == nil || r.Changes != "" || !slices.ContainsFunc(r.Votes, func(v vote) bool { return v.Decision == Reject }) {
		return nil
	}
	op, err := s.load(ctx, tx.Deployment, r.Latest)
	if err != nil {
		return err
	}
	p, err := s.loadPlan(ctx, subject{deployment: tx.Deployment, op: op})
	if problem.IsRefusal(err) {
		return nil // The plan has passed its retention.
	}
	if err != nil {
		return err
	}
	r.Changes = p.ChangesDigest(op.Commit == "")
	for i, v := range r.Votes {
		r.Votes[i].Operation = r.Latest
		if err := noteRejection(ctx, tx, r, v.By.Subject); err != nil {
			return err
		}
	}
	return nil
}
