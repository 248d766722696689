package store

import (
	"context"
	"encoding/base64"
	"slices"
	"sort"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	defaultPageSize = 50
	maxPageSize     = 200
	// maxFetches bounds the work for one page when a filter drops most rows.
	maxFetches = 10
	// refetchSize is how many rows each later fetch reads, once the first has not filled the page.
	refetchSize = 1000
)

// Paging asks for one page of a list.
type Paging struct {
	Cursor string `query:"cursor" maxLength:"700" doc:"The next_cursor of the previous page."`
	Limit  int    `query:"limit" minimum:"1" maximum:"200" doc:"The maximum number of items to return; 50 if absent."`
}

// Page is one page of a list.
type Page[T any] struct {
	Items      []T    `json:"items" nullable:"false"`
	NextCursor string `json:"next_cursor,omitempty" doc:"Pass this as cursor to get the next page. Only the last page lacks it, so keep going even if a page is short or empty."`
}

// LoadPage returns a page of the records whose keys start with prefix. If keep is not nil, it selects the records to
// return.
func LoadPage[T any](
	ctx context.Context, table Reader, partition, prefix string, paging Paging, keep func(T) bool,
) (Page[T], error) {
	after, err := paging.after(prefix)
	if err != nil {
		return Page[T]{}, err
	}
	size := paging.Size()
	page := Page[T]{Items: []T{}}
	fetch := size + 1
	for range maxFetches {
		rows, err := table.List(ctx, partition, Range{Prefix: prefix, After: after, Limit: fetch})
		if err != nil {
			return Page[T]{}, err
		}
		for _, row := range rows {
			record, err := Decode[T](row.Data)
			if err != nil {
				return Page[T]{}, err
			}
			if keep == nil || keep(record) {
				if len(page.Items) == size {
					page.NextCursor = cursor(prefix, after)
					return page, nil
				}
				page.Items = append(page.Items, record)
			}
			after = row.Key
		}
		if len(rows) < fetch {
			return page, nil
		}
		fetch = refetchSize
	}
	page.NextCursor = cursor(prefix, after)
	return page, nil
}

// LoadEvery calls list for one page after another, and returns the items of all the pages.
func LoadEvery[T any](list func(Paging) (Page[T], error)) ([]T, error) {
	var items []T
	for paging := (Paging{Limit: maxPageSize}); ; {
		page, err := list(paging)
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		paging.Cursor = page.NextCursor
		if paging.Cursor == "" {
			return items, nil
		}
	}
}

// MapPage returns the page with each item converted.
func MapPage[T, U any](page Page[T], convert func(T) U) Page[U] {
	items := make([]U, len(page.Items))
	for i, item := range page.Items {
		items[i] = convert(item)
	}
	return Page[U]{Items: items, NextCursor: page.NextCursor}
}

func cursor(prefix, key string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strings.TrimPrefix(key, prefix)))
}

// after returns the row key after which the page starts, or "" for the first page.
func (p Paging) after(prefix string) (string, error) {
	if p.Cursor == "" {
		return "", nil
	}
	rest, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if key := prefix + string(rest); err == nil && CheckKey(key) == nil {
		return key, nil
	}
	return "", problem.InField("cursor", "this is not a cursor of this list; pass a page's next_cursor unchanged")
}

// PageOf returns a page of items that are already in memory, in the order of their names.
func PageOf[T any](items []T, name func(T) string, paging Paging) (Page[T], error) {
	after, err := paging.after("")
	if err != nil {
		return Page[T]{}, err
	}
	rest := slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return Key(name(item)) <= after })
	slices.SortFunc(rest, func(a, b T) int { return strings.Compare(Key(name(a)), Key(name(b))) })
	if size := paging.Size(); len(rest) > size {
		return Page[T]{Items: rest[:size], NextCursor: cursor("", Key(name(rest[size-1])))}, nil
	}
	return Page[T]{Items: rest}, nil
}

// PageInOrder returns a page of items that are already in memory, in the order that they have.
func PageInOrder[T any](items []T, paging Paging) (Page[T], error) {
	after, err := paging.after("")
	if err != nil {
		return Page[T]{}, err
	}
	first := sort.Search(len(items), func(i int) bool { return Ascending(int64(i)) > after })
	end := min(len(items), first+paging.Size())
	page := Page[T]{Items: append([]T{}, items[first:end]...)}
	if end < len(items) {
		page.NextCursor = cursor("", Ascending(int64(end-1)))
	}
	return page, nil
}

// Size returns the maximum number of items on the page.
func (p Paging) Size() int {
	if p.Limit <= 0 {
		return defaultPageSize
	}
	return min(p.Limit, maxPageSize)
}
