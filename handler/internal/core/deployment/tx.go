package deployment

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/staging"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// WakeTask is the kind of task that looks again at a deployment's waiting operations. Every change to the deployment
// that is recorded as evidence stores one, since any of them may matter to an operation that waits.
const WakeTask = "wake-deployment"

// wakeDelay leaves time to undo an edit and plan again, before the edit stops an apply that is waiting.
const wakeDelay = time.Minute

// Tx is a change to one deployment's partition.
type Tx struct {
	*evidence.Tx
	// Deployment is the record as the transaction found it, and as Save will write it.
	Deployment Record
	// staged is set in the transactions of edits, which can bring new secrets.
	staged  *staging.Change
	wakeNow bool
}

// WakeNow has the waiting operations looked at straight after this request, and not a minute later.
func (tx *Tx) WakeNow() { tx.wakeNow = true }

// InventoryTask is the kind of task that brings the tenant's index of objects up to date with a deployment's inventory.
const InventoryTask = "index-objects"

// SetInventory replaces the deployment's list of objects by the one with a digest.
func (tx *Tx) SetInventory(digest string) {
	if tx.Deployment.Inventory != digest {
		tx.Deployment.Inventory = digest
		tx.FollowUp(InventoryTask, tx.Deployment.Tenant, tx.Deployment.ID)
	}
}

// Save writes the deployment's record with the transaction.
func (tx *Tx) Save() {
	tx.Deployment.Status, tx.Deployment.UpdatedAt = tx.Deployment.status(), tx.Now
	tx.Put(recordRow, tx.Deployment)
}

// Transact changes a deployment's partition, and returns its record afterwards. Change may run more than once, and
// must not call an outside system.
func (r *Records) Transact(ctx context.Context, tenant, id string, change func(*Tx) error) (Record, error) {
	var (
		tx     Tx
		relist *tasks.Task
	)
	err := r.ledger.Transact(ctx, Partition(tenant, id), func(inner *evidence.Tx) error {
		record, found, err := store.Read[Record](ctx, inner.Tx, recordRow)
		if err != nil {
			return err
		}
		if !found {
			return store.ErrNotFound
		}
		tx, relist = Tx{Tx: inner, Deployment: record}, nil
		waitedBefore := slices.Clone(record.Waiting)
		if err := change(&tx); err != nil {
			return err
		}
		if tx.outdatesListing() {
			relist = new(tx.FollowUp(ListingTask, tenant, id))
		}
		stillWaits := func(number int) bool { return slices.Contains(tx.Deployment.Waiting, number) }
		switch {
		case !tx.HasEvents() || !slices.ContainsFunc(waitedBefore, stillWaits):
		case tx.wakeNow:
			tx.FollowUp(WakeTask, tenant, id)
		default:
			tx.Schedule(tasks.Task{At: tx.Now.Add(wakeDelay), Kind: WakeTask, Tenant: tenant, Subject: id})
		}
		return nil
	})
	if err == nil && relist != nil {
		r.updateListingNow(ctx, *relist)
	}
	return tx.Deployment, err
}

// outdatesListing leaves out changes to copied rows that record no event, such as a heartbeat, which no list shows.
func (tx *Tx) outdatesListing() bool {
	copied := slices.Concat(tx.Deployment.awaitingKeys(), tx.Deployment.upgradingKeys())
	return tx.Changes(recordRow) || tx.HasEvents() && slices.ContainsFunc(copied, tx.Changes)
}

// prepareThenCommit keeps calls to git hosts and Azure out of a transaction. Prepare makes them, from the deployment's
// record as it is, and returns the change to commit. If the record is no longer the same by then, both run again.
func (s *Service) prepareThenCommit(
	ctx context.Context, known Record, prepare func(Record) (commit func(*Tx) error, err error),
) (after Record, err error) {
	err = store.RetryOnConflict(ctx, func() error {
		before, err := s.Records.ByID(ctx, known.Tenant, known.ID)
		if err != nil {
			return err
		}
		commit, err := prepare(before)
		if err != nil {
			return err
		}
		overtaken := false
		after, err = s.transact(ctx, before, func(tx *Tx) error {
			overtaken = !reflect.DeepEqual(tx.Deployment, before)
			if overtaken {
				return nil
			}
			err := commit(tx)
			overtaken = errors.Is(err, errOvertaken)
			return err
		})
		if overtaken {
			return store.ErrConflict
		}
		return err
	})
	return after, err
}

func commitNothing(*Tx) error { return nil }

// errOvertaken is how the commit of prepareThenCommit says that something else which prepare has read has changed.
var errOvertaken = errors.New("the deployment has changed since this was prepared")
