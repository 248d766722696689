// Package staging keeps the secrets in the vault consistent with the stored records that refer to them.
//
// The vault and the store cannot share a transaction. So every secret that no record refers to is named in an erase
// list. The list is a row in the record's partition, and has a task that erases the secrets on it.
//
// A new secret is put on a list before it is written to the vault. The batch that changes the record takes the new
// secrets off the list and puts the replaced ones on it. Whether that batch succeeds, fails or is lost, the list then
// names exactly the secrets that must be erased.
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
	// eraseAfter is longer than any request can take, so that the task does not erase a secret that a request is still
	// using.
	eraseAfter = 10 * time.Minute
	// closeTimeout limits how long a response waits for secrets to be erased. The task erases any that remain.
	closeTimeout = 30 * time.Second
	// maxWrites limits how many times one change writes its secrets. It has to write them again only if its erase list
	// is changed before its transaction commits.
	maxWrites = 10
)

// Area connects a ledger with a vault. Services write to the vault only through an Area.
type Area struct {
	ledger *evidence.Ledger
	vault  secret.Vault
}

// New returns the staging area between the records in a ledger and the secrets in a vault.
func New(ledger *evidence.Ledger, vault secret.Vault) Area { return Area{ledger: ledger, vault: vault} }

// eraseList names the secrets that no record refers to.
type eraseList struct {
	Refs []secret.Ref `json:"refs,omitempty"`
	// Erasing is set before the first secret is erased. From then on, no record may start to refer to these secrets.
	Erasing bool `json:"erasing,omitempty"`
}

// Change holds one request's changes to the secrets of one partition. The same Change serves every attempt of the
// request's transaction.
type Change struct {
	area              Area
	tenant, partition string
	// rows are the keys of the erase lists that the change has written. The last list names ids, which are the vault's
	// ids for values.
	rows   []string
	ids    []secret.Ref
	values map[string]secret.Value
	refs   map[string]secret.Ref
}

// Begin starts a change without writing anything. The caller must call [Change.Close].
func (a Area) Begin(tenant, partition string) *Change {
	return &Change{area: a, tenant: tenant, partition: partition}
}

// Stage stores values in the vault, and returns their references under the same names. If tx commits, the new secrets
// stay and the released ones are erased. If it does not, the new secrets are erased and the released ones stay.
//
// Call Stage once in each attempt of the transaction, always with the same values, and return its error unchanged. The
// first attempt gets a [store.Prerequisite], so that the vault is written outside the transaction.
func (c *Change) Stage(
	ctx context.Context, tx *store.Tx, values map[string]secret.Value, released ...secret.Ref,
) (map[string]secret.Ref, error) {
	released = slices.DeleteFunc(slices.Clone(released), func(ref secret.Ref) bool { return ref == "" })
	if len(values)+len(released) == 0 {
		return map[string]secret.Ref{}, nil
	}
	if err := c.ensureWritten(ctx, tx, values); err != nil {
		return nil, err
	}
	row := c.rows[len(c.rows)-1]
	if len(released) == 0 {
		return maps.Clone(c.refs), tx.Delete(ctx, row)
	}
	tx.Put(row, eraseList{Refs: released})
	return maps.Clone(c.refs), nil
}

// ensureWritten checks that an earlier attempt has written the values to the vault, and reads their erase list in tx.
// If the values still have to be written, it returns a [store.Prerequisite] that writes them.
func (c *Change) ensureWritten(ctx context.Context, tx *store.Tx, values map[string]secret.Value) error {
	same := func(a, b secret.Value) bool { return a.Reveal() == b.Reveal() }
	if c.refs != nil && maps.EqualFunc(c.values, values, same) {
		if unchanged, err := c.listIsUnchanged(ctx, tx); unchanged || err != nil {
			return err
		}
	}
	if len(c.rows) >= maxWrites {
		return problem.New(problem.Busy, "vault_busy", "The vault took too long, and nothing was changed. Try again.")
	}
	return store.Prerequisite(func() error { return c.writeSecrets(ctx, values) })
}

// listIsUnchanged reports whether the latest erase list is still as this change wrote it. The list changes when the
// erase task starts on it, or when a batch was stored but its response was lost.
func (c *Change) listIsUnchanged(ctx context.Context, tx *store.Tx) (bool, error) {
	pending, found, err := store.Read[eraseList](ctx, tx, c.rows[len(c.rows)-1])
	return found && !pending.Erasing && slices.Equal(pending.Refs, c.ids), err
}

// writeSecrets stores an erase task, then a new erase list, and then the values. In that order, a crash at any point
// leaves no secret that would never be erased.
func (c *Change) writeSecrets(ctx context.Context, values map[string]secret.Value) error {
	table := c.area.ledger.Table()
	row := store.Key("unheld-secrets", store.NewID())
	c.rows = append(c.rows, row)
	c.values = values
	c.ids, c.refs = nil, nil
	for range values {
		c.ids = append(c.ids, secret.Ref(store.NewID()))
	}
	task := tasks.Task{
		At: c.area.ledger.Now().Add(eraseAfter), Kind: EraseTask, Tenant: c.tenant, Subject: c.partition + " " + row,
	}
	if err := tasks.NewQueue(table).Add(ctx, task); err != nil {
		return err
	}
	if err := store.Save(ctx, table, c.partition, row, eraseList{Refs: c.ids}); err != nil {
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

// Close erases the secrets that the change has left without a record. If that fails, Close only logs the error, because
// the erase task will try again.
func (c *Change) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	for _, row := range c.rows {
		if err := c.area.erase(ctx, c.tenant, c.partition, row); err != nil {
			slog.WarnContext(ctx, "unused secrets will be erased later", "error", err)
		}
	}
}

// Erase finishes a change that was interrupted, or whose secrets could not be erased. It is a [tasks.Handler].
func (a Area) Erase(ctx context.Context, task tasks.Task) (time.Time, error) {
	partition, row, _ := strings.Cut(task.Subject, " ")
	return time.Time{}, a.erase(ctx, task.Tenant, partition, row)
}

func (a Area) erase(ctx context.Context, tenant, partition, row string) error {
	var (
		pending eraseList
		found   bool
	)
	// Marking the list changes its ETag. A batch that is still in flight, and would give these secrets to a record,
	// then fails.
	err := store.Transact(ctx, a.ledger.Table(), partition, func(tx *store.Tx) (err error) {
		pending, found, err = store.Read[eraseList](ctx, tx, row)
		if found && !pending.Erasing {
			tx.Put(row, eraseList{Refs: pending.Refs, Erasing: true})
		}
		return err
	})
	if err != nil || !found {
		return err
	}
	for _, ref := range pending.Refs {
		if err := a.vault.Delete(ctx, tenant, ref); err != nil {
			return err
		}
	}
	return store.Remove(ctx, a.ledger.Table(), partition, row)
}
