package inventory

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/cloudid"
)

const (
	objectRow   = "object"
	progressRow = "indexed"
)

// Partition returns the key of a tenant's index. [Service.Index] can build all of it again.
func Partition(tenant string) string { return store.Key(tenant, "objects") }

// entry is an object's row in the tenant's index.
type entry struct {
	Object
	Deployment deployment.Link `json:"deployment"`
}

// idPrefix starts the keys of the objects with an id, which is in the form of [cloudid.Key].
func idPrefix(id string) string { return store.Prefix(objectRow, shortDigest(id)) }

func shortDigest(text string) string { return archive.Digest([]byte(text))[:32] }

// progress says how far the index has come from one inventory of a deployment to the next. It is written with every
// batch, so two instances never work on different inventories at once, and one can go on where another has died.
type progress struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Done counts the rows that have been written for To.
	Done int `json:"done,omitempty"`
}

// rowChange writes a row, or deletes it if entry is nil.
type rowChange struct {
	key   string
	entry *entry
}

// Index brings the tenant's index up to date with a deployment's inventory. It is the [tasks.Handler] of
// [deployment.InventoryTask].
func (s *Service) Index(ctx context.Context, task tasks.Task) (time.Time, error) {
	key := store.Key(progressRow, task.Subject)
	var (
		step    progress
		changes []rowChange
	)
	for isCurrent := false; !isCurrent; {
		err := store.Transact(ctx, s.Operations.Ledger.Table(), Partition(task.Tenant), func(tx *store.Tx) error {
			at, _, err := store.Read[progress](ctx, tx, key)
			if err != nil {
				return err
			}
			// The rows to write are worked out once for each step from one inventory to the next.
			if at.From == at.To || at.From != step.From || at.To != step.To {
				evidence.ReadAfresh(ctx)
				d, err := s.Operations.Deployments.ByID(ctx, task.Tenant, task.Subject)
				isCurrent = at.From == at.To && at.To == d.Inventory
				if err != nil || isCurrent {
					return err
				}
				if at.From == at.To {
					at.To = d.Inventory
				}
				changes, err = s.changesBetween(ctx, d, at)
				if err != nil {
					return err
				}
				step = at
			}
			return writeBatch(ctx, tx, key, at, changes)
		})
		if err != nil {
			return time.Time{}, err
		}
	}
	return time.Time{}, nil
}

func writeBatch(ctx context.Context, tx *store.Tx, key string, at progress, changes []rowChange) error {
	batch := changes[at.Done:min(len(changes), at.Done+store.MaxBatchWrites-1)]
	for _, change := range batch {
		if change.entry != nil {
			tx.Overwrite(change.key, change.entry)
		} else if err := tx.Delete(ctx, change.key); err != nil {
			return err
		}
	}
	at.Done += len(batch)
	if at.Done == len(changes) {
		at = progress{From: at.To, To: at.To}
	}
	if at == (progress{}) {
		return tx.Delete(ctx, key)
	}
	tx.Put(key, at)
	return nil
}

// changesBetween returns the rows that differ between two inventories, always in the same order.
func (s *Service) changesBetween(ctx context.Context, d deployment.Record, at progress) (changes []rowChange, _ error) {
	before, err := s.rowsOf(ctx, d, at.From)
	if err != nil {
		return nil, err
	}
	after, err := s.rowsOf(ctx, d, at.To)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if row := after[key]; row != before[key] {
			changes = append(changes, rowChange{key: key, entry: &row})
		}
		delete(before, key)
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		changes = append(changes, rowChange{key: key})
	}
	return changes, nil
}

func (s *Service) rowsOf(ctx context.Context, d deployment.Record, digest string) (map[string]entry, error) {
	objects, err := s.load(ctx, d, digest)
	rows := make(map[string]entry, len(objects))
	for _, o := range objects {
		rows[idPrefix(cloudid.Key(o.ID))+store.Key(d.ID, shortDigest(o.Address))] = entry{Object: o, Deployment: d.Link()}
	}
	return rows, err
}

// withID returns the objects that have an id, which is in the form of [cloudid.Key].
func (s *Service) withID(ctx context.Context, tenant, id string) ([]entry, error) {
	return store.LoadAll[entry](ctx, s.Operations.Ledger.Table(), Partition(tenant), store.Range{Prefix: idPrefix(id)})
}
