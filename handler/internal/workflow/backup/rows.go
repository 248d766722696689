package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

const maxRounds = 10

// sharedPartitions hold rows of all tenants, each of which names its own.
var sharedPartitions = []string{"due", "state-keys"}

// rowCopier copies a tenant's partitions from a table that may be changing.
type rowCopier struct {
	Site
	tenant string
	emit   func(item) error
	// shared holds the rows of the shared partitions that have been copied.
	shared map[[3]string]bool
}

// copy takes a partition only if it has not changed since before the shared ones were read. Otherwise an operation
// could be copied while it runs, without the task that ends it. The shared rows of all rounds are kept: they are hints,
// so one too many does no harm.
func (c rowCopier) copy(ctx context.Context, partitions []string) (err error) {
	for range maxRounds {
		partitions, err = c.round(ctx, partitions)
		if err != nil || len(partitions) == 0 {
			return err
		}
	}
	return fmt.Errorf("the partition %s keeps changing; try again at a quieter time", partitions[0])
}

// round returns the partitions that it has left out, because their chains of evidence grew meanwhile.
func (c rowCopier) round(ctx context.Context, partitions []string) (changed []string, err error) {
	lengths := make([]int64, len(partitions))
	for i, partition := range partitions {
		lengths[i], err = c.Ledger.Length(ctx, partition)
		if err != nil {
			return nil, err
		}
	}
	for _, partition := range sharedPartitions {
		if err := c.copyShared(ctx, partition); err != nil {
			return nil, err
		}
	}
	for i, partition := range partitions {
		rows, errRows := c.Store.Table.List(ctx, partition, store.Range{})
		length, errLength := c.Ledger.Length(ctx, partition)
		if err := errors.Join(errRows, errLength); err != nil {
			return nil, err
		}
		if length != lengths[i] {
			changed = append(changed, partition)
			continue
		}
		for _, row := range rows {
			if err := c.emit(item{Partition: partition, Row: row.Key, Data: row.Data}); err != nil {
				return nil, err
			}
		}
	}
	return changed, nil
}

func (c rowCopier) copyShared(ctx context.Context, partition string) error {
	rows, err := c.Store.Table.List(ctx, partition, store.Range{})
	for _, row := range rows {
		id := [3]string{partition, row.Key, string(row.Data)}
		if owner, _ := store.Decode[struct{ Tenant string }](row.Data); owner.Tenant != c.tenant || c.shared[id] {
			continue
		}
		c.shared[id] = true
		if err := c.emit(item{Partition: partition, Row: row.Key, Data: row.Data}); err != nil {
			return err
		}
	}
	return err
}
