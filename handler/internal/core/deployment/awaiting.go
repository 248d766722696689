package deployment

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// The Approvals page asks the gate about operations of many deployments. So that this does not take several reads for
// each deployment, the rows that it needs are copied to the tenant's catalog, in one batch with the listing.

const (
	awaitingRow = "awaiting"
	// maxCopySize keeps a copy well within a row. The rows that do not fit are read from the deployment's partition.
	maxCopySize = 256 << 10
)

// copiedRows holds the stored form of some rows of a deployment's partition. A row that does not exist is null.
type copiedRows struct {
	ID       string                      `json:"id"`
	Sequence int64                       `json:"sequence"`
	Rows     map[string]*json.RawMessage `json:"rows"`
}

func awaitingKey(name string) string { return store.Key(awaitingRow, name) }

// AwaitingPeople returns the operations that wait for a person: the plan under review, plans at the plan gate,
// and applies that broke the glass or violated a guardrail.
func (s Summary) AwaitingPeople() []int {
	all := slices.Concat([]int{s.UnderReview}, s.Gated, s.BreakGlass)
	for _, violation := range s.Violations {
		all = append(all, violation.Operation)
	}
	var numbers []int
	for _, number := range all {
		if number != 0 && !slices.Contains(numbers, number) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// awaitingKeys returns the keys of the rows that are copied, or none if nothing waits for a person.
func (r Record) awaitingKeys() []string {
	numbers := r.AwaitingPeople()
	if len(numbers) == 0 || r.Deleted {
		return nil
	}
	keys := []string{recordRow, ReviewKey}
	for _, number := range numbers {
		keys = append(keys, OperationKey(number))
	}
	return keys
}

// copyAwaiting adds the copy of a deployment's rows, or its removal, to a batch of the catalog.
func (r *Records) copyAwaiting(ctx context.Context, tx *store.Tx, record Record, sequence int64) error {
	keys := record.awaitingKeys()
	if len(keys) == 0 {
		return tx.Delete(ctx, awaitingKey(record.Name))
	}
	copied := copiedRows{ID: record.ID, Sequence: sequence, Rows: map[string]*json.RawMessage{}}
	size := 0
	for _, key := range keys {
		row, err := r.ledger.Table().Get(ctx, record.Partition(), key)
		if errors.Is(err, store.ErrNotFound) {
			copied.Rows[key] = nil
			continue
		}
		if err != nil {
			return err
		}
		size += len(row.Data)
		if size > maxCopySize {
			break
		}
		copied.Rows[key] = new(json.RawMessage(row.Data))
	}
	// The listing's ETag guards the batch.
	tx.Overwrite(awaitingKey(record.Name), copied)
	return nil
}

// Awaiting is a deployment in which something waits for a person.
type Awaiting struct {
	Record Record
	// Rows reads the deployment's partition. For its review and the operations that wait, that costs no call.
	Rows store.Reader
}

// ListAwaiting returns a page of the deployments in which something waits for a person, by name.
func (r *Records) ListAwaiting(
	ctx context.Context, caller access.Caller, filter Filter, paging store.Paging,
) (store.Page[Awaiting], error) {
	filter.Attention = true
	listed, err := r.listings(ctx, caller, filter, paging)
	page := store.Page[Awaiting]{NextCursor: listed.NextCursor}
	if err != nil || len(listed.Items) == 0 {
		return page, err
	}
	// A range leaves out its bounds, so these lie just before the first key and just after the last.
	first, last := awaitingKey(listed.Items[0].Name), awaitingKey(listed.Items[len(listed.Items)-1].Name)
	copies, err := store.LoadAll[copiedRows](ctx, r.ledger.Table(), catalog.Partition(caller.Tenant),
		store.Range{Prefix: store.Prefix(awaitingRow), After: first[:len(first)-1], Before: last + "-"})
	if err != nil {
		return page, err
	}
	for _, entry := range listed.Items {
		rows := copyReader{Reader: r.ledger.Table()}
		isCurrent := func(c copiedRows) bool { return c.ID == entry.ID && c.Sequence >= entry.Sequence }
		if i := slices.IndexFunc(copies, isCurrent); i >= 0 {
			rows.copied = copies[i].Rows
		}
		record, err := store.Load[Record](ctx, rows, Partition(caller.Tenant, entry.ID), recordRow)
		if err != nil {
			return page, err
		}
		if !record.Deleted && caller.Has(access.Viewer, record.Scopes()...) {
			page.Items = append(page.Items, Awaiting{Record: record, Rows: rows})
		}
	}
	return page, nil
}

// copyReader answers from the copy of a partition's rows where it can.
type copyReader struct {
	store.Reader
	copied map[string]*json.RawMessage
}

func (c copyReader) Get(ctx context.Context, partition, key string) (store.Row, error) {
	data, isCopied := c.copied[key]
	switch {
	case !isCopied:
		return c.Reader.Get(ctx, partition, key)
	case data == nil:
		return store.Row{}, store.ErrNotFound
	default:
		return store.Row{Key: key, Data: *data}, nil
	}
}
