package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Every store enforces these limits, so that data that fits in one store fits in all. Each is the lower of the limits
// of Azure Table storage and Azurite, minus the space that encoding takes.
const (
	MaxKeyLength   = 512
	MaxRowSize     = 704 << 10
	MaxBatchWrites = 100
	MaxBatchSize   = 2560 << 10
	MaxBlobName    = 1024
)

// CheckKey returns an error for a key that [Key] could not have produced.
func CheckKey(key string) error {
	unsafe := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && !strings.ContainsRune("-_.~|", r)
	}
	if key == "" || len(key) > MaxKeyLength || strings.ContainsFunc(key, unsafe) {
		return fmt.Errorf("%q is not a valid storage key", key)
	}
	return nil
}

// CheckRow returns an error unless both the partition key and the row key are valid.
func CheckRow(partition, key string) error {
	if err := CheckKey(partition); err != nil {
		return err
	}
	return CheckKey(key)
}

// CheckRange returns an error unless the partition and the bounds of the range are valid keys.
func CheckRange(partition string, r Range) error {
	for _, bound := range []string{r.Prefix, r.After, r.Before} {
		if bound == "" {
			continue
		}
		if err := CheckKey(bound); err != nil {
			return err
		}
	}
	if r.Limit < 0 {
		return fmt.Errorf("%d is not a valid number of rows", r.Limit)
	}
	return CheckKey(partition)
}

// CheckBlobName returns an error for a name that [BlobName] could not have produced.
func CheckBlobName(name string) error {
	unsafe := func(part string) bool { return CheckKey(part) != nil || strings.Trim(part, ".") != part }
	if len(name) > MaxBlobName || slices.ContainsFunc(strings.Split(name, "/"), unsafe) {
		return fmt.Errorf("%q is not a valid blob name", name)
	}
	return nil
}

// CheckBatch returns an error for a batch that Table storage would reject.
func CheckBatch(partition string, writes []Write) error {
	if err := CheckKey(partition); err != nil {
		return err
	}
	if len(writes) > MaxBatchWrites {
		return fmt.Errorf("a batch has %d writes, and the limit is %d", len(writes), MaxBatchWrites)
	}
	size := 0
	seen := make(map[string]bool, len(writes))
	for _, w := range writes {
		if err := CheckKey(w.Key); err != nil {
			return err
		}
		size += len(w.Data)
		switch {
		case w.Action < Insert || w.Action > Delete:
			return fmt.Errorf("the write to %q has no action", w.Key)
		case (w.Action == Replace || w.Action == Delete) && (w.ETag == "" || w.ETag == "*"):
			return fmt.Errorf("the write to %q needs the row's ETag", w.Key)
		case seen[w.Key]:
			return fmt.Errorf("a batch writes %q twice", w.Key)
		case size > MaxBatchSize && len(w.Data) <= MaxRowSize:
			return problem.New(problem.TooLarge, "record_too_large",
				"This change is too large to store: the limit for one change is %d KiB. Split it into smaller ones.",
				MaxBatchSize>>10)
		case len(w.Data) > MaxRowSize:
			return problem.New(problem.TooLarge, "record_too_large",
				"This change is too large to store: the limit for one record is %d KiB. Split it into smaller ones.",
				MaxRowSize>>10)
		}
		seen[w.Key] = true
	}
	return nil
}
