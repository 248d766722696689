package store

import "context"

// Call describes one call to a store.
type Call struct {
	// Name identifies the method, such as "table.get" or "blob.put".
	Name string
	// Place is the partition, or the blob's name.
	Place string
	// Changes is true if the call writes.
	Changes bool
	// Writes holds the batch, if the call is a commit.
	Writes []Write
}

// Interceptor wraps each call to a store. It calls do to make the real call.
type Interceptor func(ctx context.Context, call Call, do func() error) error

// Intercept returns a store whose every call goes through an interceptor.
func Intercept(s Store, around Interceptor) Store {
	return Store{Table: interceptedTable{s.Table, around}, Blobs: interceptedBlobs{s.Blobs, around}}
}

// interceptResult runs a call that has a result through an interceptor. If either of them fails, it returns the zero
// value with the error.
func interceptResult[T any](
	ctx context.Context, around Interceptor, call Call, do func() (T, error),
) (result T, err error) {
	err = around(ctx, call, func() (err error) {
		result, err = do()
		return err
	})
	if err != nil {
		var none T
		return none, err
	}
	return result, nil
}

type interceptedTable struct {
	next   Table
	around Interceptor
}

func (t interceptedTable) Get(ctx context.Context, partition, key string) (Row, error) {
	return interceptResult(ctx, t.around, Call{Name: "table.get", Place: partition},
		func() (Row, error) { return t.next.Get(ctx, partition, key) })
}

func (t interceptedTable) List(ctx context.Context, partition string, r Range) ([]Row, error) {
	return interceptResult(ctx, t.around, Call{Name: "table.list", Place: partition},
		func() ([]Row, error) { return t.next.List(ctx, partition, r) })
}

func (t interceptedTable) Commit(ctx context.Context, partition string, writes ...Write) ([]string, error) {
	return interceptResult(ctx, t.around, Call{Name: "table.commit", Place: partition, Changes: true, Writes: writes},
		func() ([]string, error) { return t.next.Commit(ctx, partition, writes...) })
}

func (t interceptedTable) Partitions(ctx context.Context, prefix string) ([]string, error) {
	return interceptResult(ctx, t.around, Call{Name: "table.scan", Place: prefix},
		func() ([]string, error) { return t.next.Partitions(ctx, prefix) })
}

type interceptedBlobs struct {
	next   Blobs
	around Interceptor
}

func (b interceptedBlobs) Put(ctx context.Context, name string, data []byte) error {
	return b.around(ctx, Call{Name: "blob.put", Place: name, Changes: true}, func() error {
		return b.next.Put(ctx, name, data)
	})
}

func (b interceptedBlobs) Get(ctx context.Context, name string) ([]byte, error) {
	return interceptResult(ctx, b.around, Call{Name: "blob.get", Place: name}, func() ([]byte, error) {
		return b.next.Get(ctx, name)
	})
}

func (b interceptedBlobs) Delete(ctx context.Context, name string) error {
	return b.around(ctx, Call{Name: "blob.delete", Place: name, Changes: true}, func() error {
		return b.next.Delete(ctx, name)
	})
}

func (b interceptedBlobs) List(ctx context.Context, folder string) ([]string, error) {
	return interceptResult(ctx, b.around, Call{Name: "blob.list", Place: folder}, func() ([]string, error) {
		return b.next.List(ctx, folder)
	})
}
