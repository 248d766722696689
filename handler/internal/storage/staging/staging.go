// Package staging ties the secrets in the vault to the transactions that change the records which hold them.
//
// The vault and the store share no transaction. So a secret that no record holds is always named in a list, which is a
// row in the record's partition with a task that erases what it names. A new secret is listed before it is written.
// The batch that changes the record takes the new secrets off the list, and puts the replaced ones on it. Whether that
// batch is stored, refused or lost, the list then names exactly what has to be erased.
package staging

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

const (
	// EraseTask is the kind of task that [Area.Erase] handles.
	EraseTask = "erase-secrets"
	// eraseAfter is longer than any request, so that the task does not undo work that is still going on.
	eraseAfter = 10 * time.Minute
	// closeTimeout bounds how long an answer waits for erasures that the task can also do.
	closeTimeout = 30 * time.Second
	// maxWrites is how often one change writes its secrets. It writes them again only if other changes overtake it.
	maxWrites = 10
)

// Area is the only way by which services write to the vault.
type Area struct {
	ledger *evidence.Ledger
	vault  secret.Vault
}

// New returns the staging area between the records in a ledger and the secrets in a vault.
func New(ledger *evidence.Ledger, vault secret.Vault) Area { return Area{ledger: ledger, vault: vault} }

// list names secrets that no record holds.
type list struct {
	Refs []secret.Ref `json:"refs,omitempty"`
	// Erasing is set before the first of them is erased. From then on no record can take them.
	Erasing bool `json:"erasing,omitempty"`
}

// Change is one request's work on the secrets of one partition. It outlasts the attempts of its transaction.
type Change struct {
	area              Area
	tenant, partition string
	// rows are the keys of its lists. The last one was written with the ids, under which the vault has the values.
	rows   []string
	ids    []secret.Ref
	values map[string]secret.Value
	refs   map[string]secret.Ref
}

// Begin starts a change, which must be closed. It writes nothing.
func (a Area) Begin(tenant, partition string) *Change {
	return &Change{area: a, tenant: tenant, partition: partition}
}

// Stage puts values in the vault, and returns their references under the same names. If tx commits, they stay and the
// released secrets are erased. Otherwise it is the other way round. Call it once in each attempt of the transaction,
// with the same values each time, and return its error.
func (c *Change) Stage(
	ctx context.Context, tx *store.Tx, values map[string]secret.Value, released ...secret.Ref,
) (map[string]secret.Ref, error) {
	released = slices.DeleteFunc(slices.Clone(released), func(ref secret.Ref) bool { return ref == "" })
	if len(values)+len(released) == 0 {
		return map[string]secret.Ref{}, nil
	}
	if err := c.provide(ctx, tx, values); err != nil {
		return nil, err
	}
	row := c.rows[len(c.rows)-1]
	if len(released) == 0 {
		return maps.Clone(c.refs), tx.Delete(ctx, row)
	}
	tx.Put(row, list{Refs: released})
	return maps.Clone(c.refs), nil
}

// provide makes sure that the values are in the vault, on a list that tx has read. If an earlier attempt has not left
// them there, it returns the [store.Prerequisite] that writes them.
func (c *Change) provide(ctx context.Context, tx *store.Tx, values map[string]secret.Value) error {
	same := func(a, b secret.Value) bool { return a.Reveal() == b.Reveal() }
	if c.refs != nil && maps.EqualFunc(c.values, values, same) {
		if intact, err := c.intact(ctx, tx); intact || err != nil {
			return err
		}
	}
	if len(c.rows) >= maxWrites {
		return problem.New(problem.Busy, "vault_busy", "The vault took too long, and nothing was changed. Try again.")
	}
	return store.Prerequisite(func() error { return c.put(ctx, values) })
}

// intact reports whether the latest list is as it was written. It is not once the task has taken it up, or once a batch
// has been stored whose answer was lost.
func (c *Change) intact(ctx context.Context, tx *store.Tx) (bool, error) {
	l, found, err := store.Read[list](ctx, tx, c.rows[len(c.rows)-1])
	return found && !l.Erasing && slices.Equal(l.Refs, c.ids), err
}

func (c *Change) put(ctx context.Context, values map[string]secret.Value) error {
	table, row := c.area.ledger.Table(), store.Key("unheld-secrets", store.NewID())
	c.rows, c.ids, c.values, c.refs = append(c.rows, row), nil, values, nil
	for range values {
		c.ids = append(c.ids, secret.Ref(store.NewID()))
	}
	task := tasks.Task{
		At: c.area.ledger.Now().Add(eraseAfter), Kind: EraseTask, Tenant: c.tenant, Subject: c.partition + " " + row,
	}
	if err := tasks.NewQueue(table).Add(ctx, task); err != nil {
		return err
	}
	if err := store.Save(ctx, table, c.partition, row, list{Refs: c.ids}); err != nil {
		return err
	}
	refs := make(map[string]secret.Ref, len(values))
	for i, name := range slices.Sorted(maps.Keys(values)) {
		ref, err := c.area.vault.Put(ctx, c.tenant, string(c.ids[i]), values[name])
		if err != nil {
			return fmt.Errorf("storing the secret %q: %w", name, err)
		}
		refs[name] = ref
	}
	c.refs = refs
	return nil
}

// Close erases what the change has left without a record. A failure is left to the task, and is not the caller's.
func (c *Change) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	for _, row := range c.rows {
		if err := c.area.erase(ctx, c.tenant, c.partition, row); err != nil {
			slog.WarnContext(ctx, "unused secrets will be erased later", "error", err)
		}
	}
}

// Erase finishes a change that was cut short, or whose erasures failed. It is a [tasks.Handler].
func (a Area) Erase(ctx context.Context, task tasks.Task) (time.Time, error) {
	partition, row, _ := strings.Cut(task.Subject, " ")
	return time.Time{}, a.erase(ctx, task.Tenant, partition, row)
}

func (a Area) erase(ctx context.Context, tenant, partition, row string) error {
	var (
		l     list
		found bool
	)
	// This write makes a batch fail that is still on its way, and that would take the secrets.
	err := store.Transact(ctx, a.ledger.Table(), partition, func(tx *store.Tx) (err error) {
		l, found, err = store.Read[list](ctx, tx, row)
		if found && !l.Erasing {
			tx.Put(row, list{Refs: l.Refs, Erasing: true})
		}
		return err
	})
	if err != nil || !found {
		return err
	}
	for _, ref := range l.Refs {
		if err := a.vault.Delete(ctx, tenant, ref); err != nil {
			return err
		}
	}
	return store.Remove(ctx, a.ledger.Table(), partition, row)
}
