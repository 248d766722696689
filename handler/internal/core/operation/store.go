package operation

import (
	"context"
	"errors"
	"strconv"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Store reads and changes the operations of deployments. It checks no gate; its callers do.
type Store struct {
	Ledger      *evidence.Ledger
	Blobs       store.Blobs
	Deployments *deployment.Records
	// Subscriptions say which tasks are stored when an operation's status changes.
	Subscriptions []Subscription
}

// Loaded is an operation with its deployment's record, as they were read outside a transaction.
type Loaded struct {
	Deployment deployment.Record
	Op         *Record
}

// Handle returns the operation's handle.
func (l Loaded) Handle() Handle { return HandleOf(l.Deployment, l.Op.Number) }

// ReviewedIn returns the review in which the operation's plan is voted on, given the deployment's current one. It also
// returns the deployment as that review sees it: a pull request has no authors but its own.
func (l Loaded) ReviewedIn(current *gate.ReviewRecord) (deployment.Record, *gate.ReviewRecord) {
	if l.Op.Origin.PullRequest != 0 {
		l.Deployment.Editors = nil
	}
	if l.Op.Proposal != nil && l.Op.Origin.Upgrade != "" {
		if l.Op.Plan.Closed != "" || l.Deployment.BuiltSince(l.Op.Number) {
			return l.Deployment, nil // Its upgrade has given it up, or will.
		}
		return l.Deployment, l.Op.Proposal
	}
	return l.Deployment, current
}

// Open returns an operation of a named deployment, if the caller holds a role on that deployment.
func (s *Store) Open(
	ctx context.Context, caller access.Caller, name string, number int, role access.Role,
) (Loaded, error) {
	d, err := s.Deployments.Open(ctx, caller, name, role)
	if err != nil {
		return Loaded{}, err
	}
	loaded, err := s.Load(ctx, d, number)
	if errors.Is(err, store.ErrNotFound) {
		err = errNoOperation(name, number)
	}
	return loaded, err
}

// Find returns the operation of a handle, or [store.ErrNotFound].
func (s *Store) Find(ctx context.Context, h Handle) (Loaded, error) {
	d, err := s.Deployments.ByID(ctx, h.Tenant, h.Deployment)
	if err != nil {
		return Loaded{}, err
	}
	return s.Load(ctx, d, h.Number)
}

// FindAlone is [Store.Find] without the deployment's record, which saves a read.
func (s *Store) FindAlone(ctx context.Context, h Handle) (*Record, error) {
	return store.Load[*Record](ctx, s.Ledger.Table(), h.partition(), deployment.OperationKey(h.Number))
}

func (h Handle) partition() string { return deployment.Partition(h.Tenant, h.Deployment) }

// Load returns one of a deployment's operations, or [store.ErrNotFound].
func (s *Store) Load(ctx context.Context, d deployment.Record, number int) (Loaded, error) {
	return LoadFrom(ctx, s.Ledger.Table(), d, number)
}

// LoadFrom is [Store.Load] from any reader of the deployment's rows.
func LoadFrom(ctx context.Context, rows store.Reader, d deployment.Record, number int) (Loaded, error) {
	op, err := store.Load[*Record](ctx, rows, d.Partition(), deployment.OperationKey(number))
	return Loaded{Deployment: d, Op: op}, err
}

// LastVersion returns the version of a deployment's last successful apply, which is zero if there is none or it was a
// destroy. A record of format 1 does not have it.
func (s *Store) LastVersion(ctx context.Context, d deployment.Record) (deployment.Version, error) {
	if d.Outputs == 0 || d.Version.Operation != 0 {
		return d.Version, nil
	}
	last, err := s.Load(ctx, d, d.Outputs)
	if err != nil || last.Op.Destroy {
		return deployment.Version{}, err
	}
	return last.Op.Version(), nil
}

// Planned returns the operation whose plan one is about: itself, or for an apply that has yet to plan, the one that it
// applies. It returns nil if there is no such plan yet.
func (s *Store) Planned(ctx context.Context, l Loaded) (*Record, error) {
	switch {
	case l.Op.Plan != nil:
		return l.Op, nil
	case l.Op.AppliesEarlierPlan():
		planned, err := s.Load(ctx, l.Deployment, l.Op.Applies)
		return planned.Op, err
	default:
		return nil, nil
	}
}

// Latest returns a deployment's latest operations, newest first.
func (s *Store) Latest(ctx context.Context, d deployment.Record, count int) ([]*Record, error) {
	return store.LoadAll[*Record](ctx, s.Ledger.Table(), d.Partition(),
		store.Range{Prefix: deployment.OperationPrefix, Limit: count})
}

// ReviewFrom returns a deployment's plan under review, or nil if there is none.
func ReviewFrom(ctx context.Context, rows store.Reader, d deployment.Record) (*gate.ReviewRecord, error) {
	review, err := store.Load[*gate.ReviewRecord](ctx, rows, d.Partition(), deployment.ReviewKey)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return review, err
}

// ErrSkip ends a transaction that has found nothing to do. Whatever it has changed until then is dropped.
var ErrSkip = errors.New("nothing to change")

// Transact changes a deployment's operations, and returns the deployment's record afterwards. Change may run more than
// once, and must not call an outside system.
func (s *Store) Transact(ctx context.Context, tenant, id string, change func(*Tx) error) (deployment.Record, error) {
	return s.Deployments.Transact(ctx, tenant, id, func(inner *deployment.Tx) error {
		tx, err := newTx(inner, s.Subscriptions)
		if err != nil {
			return err
		}
		if err := change(tx); err != nil {
			return err
		}
		return tx.flush(ctx)
	})
}

// Change is [Store.Transact] for one operation, which it returns as it is afterwards.
func (s *Store) Change(ctx context.Context, h Handle, change func(*Tx, *Record) error) (Loaded, error) {
	var op *Record
	d, err := s.Transact(ctx, h.Tenant, h.Deployment, func(tx *Tx) (err error) {
		op, err = tx.Operation(ctx, h.Number)
		if err != nil {
			return err
		}
		return change(tx, op)
	})
	return Loaded{Deployment: d, Op: op}, err
}

// NoteHeartbeat stores that an operation's runner is alive, and returns the operation and whether the runner should
// stop. It reads only the operation, because heartbeats are the most frequent calls of all.
func (s *Store) NoteHeartbeat(ctx context.Context, h Handle) (op *Record, stop bool, err error) {
	key := deployment.OperationKey(h.Number)
	err = s.Ledger.Transact(ctx, h.partition(), func(tx *evidence.Tx) (err error) {
		var found bool
		op, found, err = store.Read[*Record](ctx, tx.Tx, key)
		if err != nil {
			return err
		}
		if !found {
			return store.ErrNotFound
		}
		stop, err = op.NoteHeartbeat(tx.Now)
		tx.Put(key, op)
		return err
	})
	return op, stop, err
}

func errNoOperation(name string, number int) error {
	return catalog.NotFound("operation", name+" #"+strconv.Itoa(number))
}
