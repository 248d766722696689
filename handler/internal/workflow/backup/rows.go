package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/cenkalti/backoff/v7"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

const maxRounds = 10

// sharedPartitions hold the rows of all tenants. Each of their rows names its tenant.
var sharedPartitions = []string{"due", "state-keys"}

// rowCopier copies a tenant's partitions from a table that may be changing.
type rowCopier struct {
	Site
	tenant string
	emit   func(item) error
	// shared holds the rows of the shared partitions that have been copied.
	shared map[[3]string]bool
}

// copy copies partitions, and tries again for those that changed meanwhile. A partition is copied only if it has not
// changed since before the shared partitions were read. Otherwise a running operation could be copied without the task
// that ends it. The shared rows of every round are kept, because they are only hints and an extra one does no harm.
func (c rowCopier) copy(ctx context.Context, partitions []string) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		changed, err := c.round(ctx, partitions)
		if err != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		if len(changed) > 0 {
			partitions = changed
			return struct{}{}, fmt.Errorf("the partition %s keeps changing; try again at a quieter time", changed[0])
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(maxRounds), backoff.WithMaxElapsedTime(0))
	return backoff.LastError(err)
}

// round copies partitions once. It returns those that it skipped because their chains of evidence grew meanwhile.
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
