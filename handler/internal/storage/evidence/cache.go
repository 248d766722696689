package evidence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Every batch of the ledger rewrites the head of its partition's chain. While the head's ETag stays the same, the
// rows that only the ledger writes have therefore not changed, and one read of the head vouches for all of them.

const (
	maxCachedPartitions = 4096
	maxCachedBytes      = 32 << 20
	// rowOverhead stands for the memory that a cached row takes beside its key and its data.
	rowOverhead = 128
)

// Cacheable reports whether the rows of a partition whose keys start with some text are written only by
// [Ledger.Transact], and so can be cached. The text is a whole key, or the prefix of a list.
type Cacheable func(partition, key string) bool

// IsHead reports whether a row is the head of its partition's chain. Whoever copies a partition must write it last.
func IsHead(key string) bool { return key == headRow }

// cachingTable is a table that answers reads of cacheable rows from memory.
type cachingTable struct {
	store.Table
	now       func() time.Time
	cacheable Cacheable

	// mu also guards the fields of every partitionRows.
	mu         sync.Mutex
	partitions *simplelru.LRU[string, *partitionRows]
	bytes      int
}

func newCachingTable(table store.Table, now func() time.Time, cacheable Cacheable) *cachingTable {
	t := &cachingTable{Table: table, now: now, cacheable: cacheable}
	// NewLRU fails only for a size that is not positive.
	t.partitions, _ = simplelru.NewLRU(maxCachedPartitions, func(_ string, evicted *partitionRows) {
		t.bytes -= evicted.bytes
		evicted.rows, evicted.lists = nil, nil
	})
	return t
}

// isCached leaves out the entries of the chain, which are many and are seldom read twice.
func (t *cachingTable) isCached(partition, key string) bool {
	return key != "" && !strings.HasPrefix(key, store.Prefix(entryRow)) && t.cacheable(partition, key)
}

func (t *cachingTable) Get(ctx context.Context, partition, key string) (store.Row, error) {
	reader, err := t.readerOf(ctx, partition, key)
	if err != nil {
		return store.Row{}, err
	}
	return reader.Get(ctx, partition, key)
}

func (t *cachingTable) List(ctx context.Context, partition string, r store.Range) ([]store.Row, error) {
	reader, err := t.readerOf(ctx, partition, r.Prefix)
	if err != nil {
		return nil, err
	}
	return reader.List(ctx, partition, r)
}

func (t *cachingTable) readerOf(ctx context.Context, partition, key string) (store.Reader, error) {
	checks := checksOf(ctx)
	if checks == nil || !t.isCached(partition, key) {
		return t.Table, nil
	}
	rows, _, err := t.open(ctx, checks, partition)
	return rows, err
}

// Commit refuses to write a cached row, since other instances would go on using their copies of it.
func (t *cachingTable) Commit(ctx context.Context, partition string, writes ...store.Write) ([]string, error) {
	for _, w := range writes {
		if t.isCached(partition, w.Key) {
			return nil, fmt.Errorf("the row %q of %q is cached, so only the ledger may write it", w.Key, partition)
		}
	}
	return t.Table.Commit(ctx, partition, writes...)
}

// open returns a partition's rows, and whether it had to read the head for that.
func (t *cachingTable) open(
	ctx context.Context, checks *headChecks, partition string,
) (rows *partitionRows, justChecked bool, err error) {
	now := t.now()
	if rows := checks.current(partition, now); rows != nil {
		return rows, false, nil
	}
	head, err := t.Table.Get(ctx, partition, headRow)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, false, err
	}
	rows = t.rowsAt(partition, head)
	checks.note(rows, now)
	return rows, true, nil
}

// rowsAt returns what is known of a partition whose head has just been read. A missing head has no ETag.
func (t *cachingTable) rowsAt(partition string, head store.Row) *partitionRows {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known, found := t.partitions.Get(partition); found && known.head.ETag == head.ETag {
		return known
	}
	t.partitions.Remove(partition)
	rows := &partitionRows{table: t, partition: partition, head: head}
	if head.ETag != "" {
		rows.rows, rows.lists = map[string]store.Row{}, map[store.Range][]store.Row{}
		t.partitions.Add(partition, rows)
	}
	return rows
}

// commitWithHead commits a batch that rewrites the head, and brings the cached rows up to date with it.
func (t *cachingTable) commitWithHead(
	ctx context.Context, checks *headChecks, rows *partitionRows, writes []store.Write,
) error {
	etags, err := t.Table.Commit(ctx, rows.partition, writes...)
	if err == nil && rows.apply(writes, etags) {
		checks.note(rows, t.now())
	} else {
		checks.forget(rows.partition)
	}
	return err
}

// partitionRows holds the rows of one partition that have been read since another instance last changed it.
type partitionRows struct {
	table     *cachingTable
	partition string

	head store.Row
	// rows has an entry without an ETag for a row that is known to be absent. Both maps are nil if nothing is kept,
	// because the partition has no head or has been evicted.
	rows  map[string]store.Row
	lists map[store.Range][]store.Row
	bytes int
}

// version returns the ETag of the head, which is empty if there is none.
func (p *partitionRows) version() string {
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	return p.head.ETag
}

func (p *partitionRows) Get(ctx context.Context, partition, key string) (store.Row, error) {
	t := p.table
	t.mu.Lock()
	version := p.head.ETag
	row, known := p.rows[key]
	if key == headRow {
		row, known = p.head, true
	}
	t.mu.Unlock()
	if known && row.ETag == "" {
		return store.Row{}, store.ErrNotFound
	}
	if known {
		return row, nil
	}
	row, err := t.Table.Get(ctx, partition, key)
	if (err == nil || errors.Is(err, store.ErrNotFound)) && t.isCached(partition, key) {
		p.keep(version, rowOverhead+len(key)+len(row.Data), func() { p.rows[key] = row })
	}
	return row, err
}

func (p *partitionRows) List(ctx context.Context, partition string, r store.Range) ([]store.Row, error) {
	t := p.table
	t.mu.Lock()
	version := p.head.ETag
	rows, known := p.lists[r]
	t.mu.Unlock()
	if known {
		return slices.Clone(rows), nil
	}
	rows, err := t.Table.List(ctx, partition, r)
	if err == nil && t.isCached(partition, r.Prefix) {
		size := rowOverhead + len(r.Prefix) + len(r.After)
		for _, row := range rows {
			size += rowOverhead + len(row.Key) + len(row.Data)
		}
		p.keep(version, size, func() { p.lists[r] = slices.Clone(rows) })
	}
	return rows, err
}

// keep adds what has been read, unless this instance has changed the partition since the read began.
func (p *partitionRows) keep(version string, size int, add func()) {
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	if p.rows != nil && p.head.ETag == version {
		add()
		p.grow(size)
	}
}

// apply brings the rows up to date with a batch that has been committed, and reports whether it could.
func (p *partitionRows) apply(writes []store.Write, etags []string) bool {
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	i := slices.IndexFunc(writes, func(w store.Write) bool { return w.Key == headRow })
	if p.rows == nil || p.head.ETag != writes[i].ETag || etags[i] == "" {
		return false
	}
	p.head = store.Row{Key: headRow, Data: writes[i].Data, ETag: etags[i]}
	growth := 0
	for i, w := range writes {
		if w.Key == headRow || !p.table.isCached(p.partition, w.Key) {
			continue
		}
		for r := range p.lists {
			if strings.HasPrefix(w.Key, r.Prefix) {
				delete(p.lists, r)
			}
		}
		growth += len(w.Data) - len(p.rows[w.Key].Data)
		if _, known := p.rows[w.Key]; !known {
			growth += rowOverhead + len(w.Key)
		}
		p.rows[w.Key] = store.Row{Key: w.Key, Data: w.Data, ETag: etags[i]}
		if w.Action != store.Delete && etags[i] == "" {
			delete(p.rows, w.Key)
		}
	}
	p.grow(growth)
	return true
}

// grow counts memory, and evicts the partitions that were used least recently once there is too much. Lists that have
// been dropped stay counted, which only makes their partition leave sooner.
func (p *partitionRows) grow(size int) {
	t := p.table
	p.bytes += size
	t.bytes += size
	for t.bytes > maxCachedBytes {
		t.partitions.RemoveOldest()
	}
}
