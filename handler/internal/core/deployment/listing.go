package deployment

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// ListingTask is the kind of task that [Records.UpdateListing] handles.
const ListingTask = "update-listing"

// listing is a deployment's row in the tenant's catalog. It reserves the deployment's name, and holds a copy of its
// summary, so that a list of deployments is one query. The change that outdates the copy stores a task that updates it.
type listing struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Environment string `json:"environment"`
	Owner       string `json:"owner"`
	Project     string `json:"project"`
	Status      Status `json:"status"`
	Drifted     bool   `json:"drifted,omitempty"`
	Attention   bool   `json:"attention,omitempty"`

	// Summary is nil while the name is only reserved, once the deployment is deleted, and in rows of format 1 that
	// have not been updated yet. A list then reads the deployment's record.
	Summary *Summary `json:"summary,omitempty"`
	// Sequence is the length of the deployment's chain of evidence when the copy was made.
	Sequence int64 `json:"sequence,omitempty"`
}

func listingKey(name string) string { return store.Key(Noun, name) }

// reservation returns the deployment's listing without the copy of its summary.
func (s Summary) reservation() listing {
	return listing{
		ID: s.ID, Name: s.Name, Environment: s.Environment, Owner: s.Owner, Project: s.Project, Status: s.Status,
		Drifted: s.Drift.Found(), Attention: len(s.AwaitingPeople()) > 0,
	}
}

// reserveName takes a name for a deployment that is about to be written.
func (r *Records) reserveName(ctx context.Context, record Record) error {
	return store.Transact(ctx, r.ledger.Table(), catalog.Partition(record.Tenant), func(tx *store.Tx) error {
		holder, found, err := store.Read[listing](ctx, tx, listingKey(record.Name))
		if err != nil {
			return err
		}
		if found && holder.ID != record.ID {
			gone, err := r.tombstone(ctx, record.Tenant, holder.ID)
			if err != nil {
				return err
			}
			if !gone {
				return catalog.NameTaken(Noun, record.Name)
			}
		}
		tx.Put(listingKey(record.Name), record.reservation())
		return nil
	})
}

// tombstone reports whether a deployment is gone for good. If its record was never written, tombstone writes a
// deleted one, so that a slow request cannot create the deployment after its name has been given to another.
func (r *Records) tombstone(ctx context.Context, tenant, id string) (gone bool, err error) {
	err = r.ledger.Transact(ctx, Partition(tenant, id), func(tx *evidence.Tx) error {
		record, found, err := store.Read[Record](ctx, tx.Tx, recordRow)
		if err != nil {
			return err
		}
		gone = !found || record.Deleted
		if !found {
			tx.Put(recordRow, Record{Summary: Summary{ID: id}, Tenant: tenant, Deleted: true})
		}
		return nil
	})
	return gone, err
}

// updateListingNow does the work of a stored [ListingTask] within the request, so that the caller's next list shows
// the change. If that fails, the task does it.
func (r *Records) updateListingNow(ctx context.Context, task tasks.Task) {
	if _, err := r.UpdateListing(ctx, task); err != nil {
		slog.WarnContext(ctx, "updating the list of deployments failed; a task will try again", "error", err)
		return
	}
	tasks.MarkDone(ctx, task)
}

// UpdateListing brings the listing of the deployment that a task names up to date. It is a [tasks.Handler].
func (r *Records) UpdateListing(ctx context.Context, task tasks.Task) (time.Time, error) {
	record, err := r.ByID(ctx, task.Tenant, task.Subject)
	if errors.Is(err, store.ErrNotFound) {
		return time.Time{}, nil
	}
	if err != nil {
		return time.Time{}, err
	}
	return time.Time{}, r.Relist(ctx, record)
}

// Relist copies a deployment's present state to its listing.
func (r *Records) Relist(ctx context.Context, known Record) error {
	return store.Transact(ctx, r.ledger.Table(), catalog.Partition(known.Tenant), func(tx *store.Tx) error {
		before, found, err := store.Read[listing](ctx, tx, listingKey(known.Name))
		if err != nil || !found || before.ID != known.ID {
			return err
		}
		sequence, err := r.sequenceNotBefore(ctx, known, before.Sequence)
		if err != nil {
			return err
		}
		record, err := r.ByID(ctx, known.Tenant, known.ID)
		if err != nil {
			return err
		}
		entry := record.reservation()
		entry.Sequence = sequence
		if !record.Deleted {
			entry.Summary = &record.Summary
		}
		tx.Put(listingKey(record.Name), entry)
		if entry.Attention || before.Attention {
			return r.copyAwaiting(ctx, tx, record, sequence)
		}
		return nil
	})
}

// sequenceNotBefore returns the length of a deployment's chain. It also makes sure that what the request reads next is
// no older than a listing with the given sequence, which another instance may just have written.
func (r *Records) sequenceNotBefore(ctx context.Context, record Record, listed int64) (int64, error) {
	sequence, err := r.ledger.Length(ctx, record.Partition())
	if err != nil || sequence > listed {
		return sequence, err
	}
	evidence.ReadAfresh(ctx)
	return r.ledger.Length(ctx, record.Partition())
}
