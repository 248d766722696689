package azure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	tableRole = "Storage Table Data Contributor"
	// maxPage is the maximum number of entities that Table storage returns in one response.
	maxPage = 1000

	noTable = "TableNotFound"
)

type table struct {
	client *aztables.Client
}

func (t *table) Get(ctx context.Context, partition, key string) (store.Row, error) {
	if err := store.CheckRow(partition, key); err != nil {
		return store.Row{}, err
	}
	e, err := t.get(ctx, partition, key)
	return e.Row, err
}

func (t *table) get(ctx context.Context, partition, key string) (entity, error) {
	resp, err := t.client.GetEntity(ctx, partition, key, nil)
	if isMissing(err) {
		return entity{}, store.ErrNotFound
	}
	if err != nil {
		return entity{}, wrapError(err, "reading a row", tableRole)
	}
	e, err := decodeEntity(resp.Value)
	e.ETag = string(resp.ETag)
	return e, err
}

// List follows continuation tokens to the end, because Table storage may return a short or even empty page.
func (t *table) List(ctx context.Context, partition string, r store.Range) ([]store.Row, error) {
	if err := store.CheckRange(partition, r); err != nil {
		return nil, err
	}
	options := &aztables.ListEntitiesOptions{
		Filter: new(filter(partition, r)),
		Format: new(aztables.MetadataFormatMinimal), // With no metadata there are no ETags.
	}
	if 0 < r.Limit && r.Limit < maxPage {
		options.Top = new(int32(r.Limit))
	}
	var rows []store.Row
	for pager := t.client.NewListEntitiesPager(options); pager.More(); {
		page, err := pager.NextPage(ctx)
		if hasCode(err, noTable) {
			return nil, nil
		}
		if err != nil {
			return nil, wrapError(err, "listing rows", tableRole)
		}
		for _, text := range page.Entities {
			e, err := decodeEntity(text)
			if err != nil {
				return nil, err
			}
			if e.ETag == "" {
				return nil, errors.New("listing rows: the service sent no ETag")
			}
			rows = append(rows, e.Row)
			if len(rows) == r.Limit {
				return rows, nil
			}
		}
	}
	return rows, nil
}

func (t *table) Partitions(ctx context.Context, prefix string) ([]string, error) {
	if err := store.CheckKey(prefix); err != nil {
		return nil, err
	}
	within := fmt.Sprintf("PartitionKey ge '%s'", prefix)
	if end := prefixUpperBound(prefix); end != "" {
		within += fmt.Sprintf(" and PartitionKey lt '%s'", end)
	}
	var partitions []string
	options := &aztables.ListEntitiesOptions{Filter: &within, Select: new("PartitionKey")}
	for pager := t.client.NewListEntitiesPager(options); pager.More(); {
		page, err := pager.NextPage(ctx)
		if hasCode(err, noTable) {
			return nil, nil
		}
		if err != nil {
			return nil, wrapError(err, "listing partitions", tableRole)
		}
		for _, text := range page.Entities {
			var row struct{ PartitionKey string }
			if err := json.Unmarshal(text, &row); err != nil {
				return nil, fmt.Errorf("listing partitions: %w", err)
			}
			partitions = append(partitions, row.PartitionKey)
		}
		partitions = slices.Compact(partitions)
	}
	return partitions, nil
}

// filter returns the OData filter for a range. It needs no escaping, because a valid key has no apostrophe.
func filter(partition string, r store.Range) string {
	text := fmt.Sprintf("PartitionKey eq '%s'", partition)
	bound := func(operator, key string) {
		if key != "" {
			text += fmt.Sprintf(" and RowKey %s '%s'", operator, key)
		}
	}
	// One bound at each end lets the service seek instead of scanning the partition.
	if r.After >= r.Prefix {
		bound("gt", r.After)
	} else {
		bound("ge", r.Prefix)
	}
	end := prefixUpperBound(r.Prefix)
	if end == "" || (r.Before != "" && r.Before < end) {
		end = r.Before
	}
	bound("lt", end)
	return text
}

// prefixUpperBound returns a key that sorts after every key with the prefix, and not after any later key. It returns ""
// if there are no later keys. Trailing tildes are dropped, because no character of a key sorts after a tilde.
func prefixUpperBound(prefix string) string {
	past := []byte(strings.TrimRight(prefix, "~"))
	if len(past) > 0 {
		past[len(past)-1]++
	}
	return string(past)
}

func isMissing(err error) bool { return hasCode(err, "ResourceNotFound", "EntityNotFound", noTable) }
