package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// A waiting operation sleeps until something changes that could end its holds, or end the operation:
//
//   - A change to its deployment, such as a vote, stores a [deployment.WakeTask].
//   - A change to the tenant's catalog, such as a lifted freeze or a new role, stores a [WakeTenantTask].
//   - The operation's own task is due when a hold ends by itself, or when the operation expires.

// WakeTenantTask is the kind of task that [Service.WakeTenant] handles.
const WakeTenantTask = "wake-tenant"

const (
	sleeperRow = "sleeping"
	// catalogCommitTime is far longer than a change to the catalog takes from its look for sleepers to its commit.
	catalogCommitTime = 30 * time.Second
	// idleCheckInterval is for operations that wait only for the lock, and so never expire.
	idleCheckInterval = 24 * time.Hour
	parallelWakes     = 8
)

// sleeper is a row in the tenant's catalog, which says that a deployment may have sleeping operations.
type sleeper struct {
	Tenant     string    `json:"tenant"`
	Deployment string    `json:"deployment"`
	Since      time.Time `json:"since"`
}

// Advance starts a waiting operation if the gate now allows that, and ends it if the gate never will.
func (s *Service) Advance(ctx context.Context, h operation.Handle) (operation.Loaded, error) {
	return s.advance(ctx, h, false)
}

// advance puts an operation that goes on waiting to sleep if fallAsleep is true. The caller is then the operation's own
// task, which runs next at the operation's WakeAt.
func (s *Service) advance(ctx context.Context, h operation.Handle, fallAsleep bool) (operation.Loaded, error) {
	start := &decision{Service: s, onFailure: waitAfterFailure}
	wasWaiting := false
	loaded, err := s.Operations.Change(ctx, h, func(tx *operation.Tx, op *operation.Record) error {
		wasWaiting = op.Status == operation.Waiting
		if !wasWaiting {
			return nil
		}
		return start.queueEndOrSleep(ctx, tx, op, fallAsleep)
	})
	// Several tasks can wake an operation at once. Only the one that has queued it dispatches it.
	if err != nil || !wasWaiting {
		return loaded, err
	}
	return s.dispatchIfQueued(ctx, loaded), nil
}

func (d *decision) queueEndOrSleep(ctx context.Context, tx *operation.Tx, op *operation.Record, fallAsleep bool) error {
	// Once WakeAt has come, the operation's own task is due or running, and needs no second one.
	wasAsleep := op.WakeAt.After(tx.Now)
	holds, deadline, err := d.queueIfAllowed(ctx, tx, op)
	switch {
	case err != nil:
		return err
	case len(holds) == 0:
		if wasAsleep {
			scheduleCheck(tx, op, tx.Now.Add(checkInterval))
		}
		return nil
	case holds.InspectionIsDue(tx.Now) && d.inspection == nil:
		return d.inspectFirst(ctx, tx.Deployment.Tenant, *op.Uses)
	case holds.Cause() != nil:
		return tx.On(op).Fail(holds.Cause().Error())
	case !holds.AllTemporary():
		return tx.On(op).Stop(fmt.Sprintf("It never started: %s.", holds.Without(gate.CodeStateUnchecked)))
	}
	if tx.SetAtPlanGate(op, holds.Has(gate.CodePlanGate)) {
		// The plan gate has been put up or taken down since the operation was requested.
		tx.Publish(op)
	}
	wakeAt := wakeTime(holds, deadline, tx.Now)
	if fallAsleep {
		op.WakeAt = wakeAt
	} else if wasAsleep && wakeAt.Before(op.WakeAt) {
		op.WakeAt = wakeAt
		scheduleCheck(tx, op, wakeAt)
	}
	return nil
}

// wakeTime returns when time alone can next change what the gate says.
func wakeTime(holds gate.Holds, deadline, now time.Time) time.Time {
	if holds.InspectionIsDue(now) {
		return now.Add(checkInterval)
	}
	if !deadline.After(now) {
		deadline = now.Add(idleCheckInterval)
	}
	return holds.NextChange(now, deadline)
}

// checkWaiting is what a waiting operation's own task does. It returns the operation as it is afterwards.
func (s *Service) checkWaiting(ctx context.Context, loaded operation.Loaded) (operation.Loaded, error) {
	since, err := s.registerSleeper(ctx, loaded.Deployment)
	if err != nil {
		return loaded, err
	}
	// A change to the catalog that began before the registration wakes nobody, so the operation stays awake until any
	// such change has been committed.
	return s.advance(ctx, loaded.Handle(), s.now().Sub(since) >= catalogCommitTime)
}

// registerSleeper subscribes a deployment to changes of the catalog, and returns when it first subscribed.
func (s *Service) registerSleeper(ctx context.Context, d deployment.Record) (since time.Time, err error) {
	key := store.Key(sleeperRow, d.ID)
	err = store.Transact(ctx, s.Operations.Ledger.Table(), catalog.Partition(d.Tenant), func(tx *store.Tx) error {
		row, found, err := store.Read[sleeper](ctx, tx, key)
		if err == nil && !found {
			row = sleeper{Tenant: d.Tenant, Deployment: d.ID, Since: s.now()}
			tx.Put(key, row)
		}
		since = row.Since
		return err
	})
	return since, err
}

// WakeAfterChange returns the task that wakes a tenant's sleeping operations, if the partition that is being changed is
// the tenant's catalog and it has any. It is the ledger's [evidence.Ledger.TasksAfter].
func (s *Service) WakeAfterChange(ctx context.Context, partition string) ([]tasks.Task, error) {
	if !catalog.IsPartition(partition) {
		return nil, nil
	}
	first, err := store.LoadAll[sleeper](ctx, s.Operations.Ledger.Table(), partition,
		store.Range{Prefix: store.Prefix(sleeperRow), Limit: 1})
	if len(first) == 0 {
		return nil, err
	}
	return []tasks.Task{{At: s.now().Add(catalogCommitTime), Kind: WakeTenantTask, Tenant: first[0].Tenant}}, nil
}

// WakeTenant looks again at every sleeping operation of a tenant. It is a [tasks.Handler].
func (s *Service) WakeTenant(ctx context.Context, task tasks.Task) (time.Time, error) {
	table, partition := s.Operations.Ledger.Table(), catalog.Partition(task.Tenant)
	sleepers, err := store.LoadAll[sleeper](ctx, table, partition, store.Range{Prefix: store.Prefix(sleeperRow)})
	if err != nil {
		return time.Time{}, err
	}
	// One deployment's trouble does not hold up the others.
	var group errgroup.Group
	group.SetLimit(parallelWakes)
	for _, row := range sleepers {
		group.Go(func() error {
			waited, err := s.wake(ctx, row.Tenant, row.Deployment)
			if err != nil || waited {
				return err
			}
			return store.Remove(ctx, table, partition, store.Key(sleeperRow, row.Deployment))
		})
	}
	return time.Time{}, group.Wait()
}

// WakeDeployment looks again at a deployment's waiting operations. It is the [tasks.Handler] of [deployment.WakeTask].
func (s *Service) WakeDeployment(ctx context.Context, task tasks.Task) (time.Time, error) {
	_, err := s.wake(ctx, task.Tenant, task.Subject)
	return time.Time{}, err
}

// wake advances a deployment's waiting operations, oldest first, and reports whether it had any.
func (s *Service) wake(ctx context.Context, tenant, id string) (waited bool, err error) {
	d, err := s.Operations.Deployments.ByID(ctx, tenant, id)
	if err != nil {
		return false, err
	}
	for _, number := range d.Waiting {
		_, failure := s.Advance(ctx, operation.HandleOf(d, number))
		err = errors.Join(err, failure)
	}
	return len(d.Waiting) > 0, err
}
