package deployment

import (
	"context"
	"log/slog"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// PurgeTask is the kind of task that [Service.Purge] handles.
const PurgeTask = "purge-deployment"

// Delete removes a deployment and its secrets, and keeps its evidence. A deployment that may still have infrastructure
// is deleted only if abandon is true. The infrastructure and its state are then left in place.
func (s *Service) Delete(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, abandon bool,
) error {
	record, err := s.Records.Open(ctx, caller, name, access.Deployer)
	if err != nil {
		return err
	}
	return s.delete(ctx, record, caller.Actor(), func(tx *Tx) error {
		current := tx.Deployment
		if err := current.Authorize(caller, access.Deployer); err != nil {
			return err
		}
		if err := ifMatch.Match(current.ETag(), Noun, name); err != nil {
			return err
		}
		if err := s.requireDeletable(ctx, current); err != nil || !current.HasInfrastructure {
			return err
		}
		if !abandon {
			return problem.New(problem.Conflict, "has_infrastructure",
				"%s still has infrastructure. Plan and apply a destroy first, or delete it with the option "+
					"\"abandon\", which leaves the infrastructure unmanaged.", name).About("abandon")
		}
		return s.authorizeAbandon(ctx, caller, current, tx.Now)
	})
}

// DeleteExpired deletes a deployment whose end date has come, provided that nothing is left to destroy.
func (s *Service) DeleteExpired(ctx context.Context, record Record) error {
	return s.delete(ctx, record, evidence.System(), func(tx *Tx) error {
		if current := tx.Deployment; current.Deleted || !current.HasExpired(tx.Now) || current.NeedsDestroy() {
			return problem.New(problem.Stale, "stale", "%s has changed, and is not deleted.", record.Name)
		}
		return s.requireDeletable(ctx, tx.Deployment)
	})
}

// NeedsDestroy reports whether the deployment has objects or outputs that only a destroy takes away.
func (r Record) NeedsDestroy() bool {
	return r.HasInfrastructure || r.LastApply != nil && !r.LastApply.Destroy
}

// requireDeletable refuses to delete a deployment that something else still needs.
func (s *Service) requireDeletable(ctx context.Context, d Record) error {
	if err := d.RequireIdle(); err != nil {
		return err
	}
	// Deleting the deployment would delete the flag, and nobody could review the break-glass apply any more.
	if len(d.BreakGlass) > 0 {
		return problem.New(problem.Conflict, "unreviewed_break_glass",
			"%s #%d was a break-glass apply that nobody has reviewed. Ask another approver to review it first.",
			d.Name, d.BreakGlass[0])
	}
	later, err := s.Records.Later(ctx, d)
	if err != nil {
		return err
	}
	if len(later) > 0 {
		// The deployment is not named, because the caller may not be allowed to see it.
		return problem.New(problem.Conflict, "in_use", "Versions are promoted from %s to a deployment in %q. Ask an admin "+
			"of %[2]q to change its promote_from first. The list of promotions shows it.", d.Name, later[0].Record.Environment)
	}
	dependents, err := s.Records.Dependents(ctx, d)
	if err != nil || len(dependents) == 0 || !d.NeedsDestroy() {
		return err
	}
	return problem.New(problem.Conflict, "in_use", "The outputs of %s are used by %s. Remove those references, or plan "+
		"and apply a destroy, whose review names them.", d.Name, NamesOf(dependents))
}

// delete marks a deployment as deleted, unless allow refuses that, and then purges it.
func (s *Service) delete(ctx context.Context, record Record, by evidence.Actor, allow func(*Tx) error) error {
	task := tasks.Task{Kind: PurgeTask, Tenant: record.Tenant, Subject: record.ID}
	_, err := s.Records.Transact(ctx, record.Tenant, record.ID, func(tx *Tx) error {
		if err := allow(tx); err != nil {
			return err
		}
		action := "deployment.deleted"
		if tx.Deployment.HasInfrastructure {
			action = "deployment.abandoned"
		}
		tx.Deployment.Deleted = true
		tx.SetInventory("")
		tx.Record(evidence.Event{Actor: by, Action: action, Subject: record.Name})
		tx.Save()
		task.At = tx.Now.Add(reservationGrace)
		tx.Schedule(task)
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := s.Purge(ctx, task); err != nil {
		slog.WarnContext(ctx, "purging a deleted deployment failed; a task will finish it",
			"deployment", record.Name, "error", err)
	}
	return nil
}

// authorizeAbandon requires an admin if the environment needs approvals or is frozen. Removing even one Resource
// from the state needs approval there, so a deployer alone must not be able to abandon all of them.
func (s *Service) authorizeAbandon(ctx context.Context, caller access.Caller, d Record, now time.Time) error {
	env, err := s.Environments.Lookup(ctx, d.Tenant, d.Environment)
	if err != nil || env.Gates.Approvals == 0 && !env.Freeze.IsActive(now) {
		return err
	}
	return caller.Require(access.Admin, access.Environment(d.Environment))
}

// Purge frees a deleted deployment's name and erases its secrets. It is a [tasks.Handler].
func (s *Service) Purge(ctx context.Context, task tasks.Task) (time.Time, error) {
	record, err := s.Records.ByID(ctx, task.Tenant, task.Subject)
	if err != nil || !record.Deleted {
		return time.Time{}, err
	}
	// This removes the deployment's other rows from the catalog, which only its listing knows about.
	if err := s.Records.Relist(ctx, record); err != nil {
		return time.Time{}, err
	}
	if err := s.Records.releaseName(ctx, record); err != nil {
		return time.Time{}, err
	}
	table := s.Records.ledger.Table()
	refs, err := store.LoadAll[secret.Ref](ctx, table, record.Partition(), store.Range{Prefix: store.Prefix(secretRow)})
	if err != nil {
		return time.Time{}, err
	}
	for _, ref := range append(refs, record.Key) {
		if err := s.Vault.Delete(ctx, record.Tenant, ref); err != nil {
			return time.Time{}, err
		}
		if err := store.Remove(ctx, table, record.Partition(), store.Key(secretRow, string(ref))); err != nil {
			return time.Time{}, err
		}
	}
	return time.Time{}, nil
}

// releaseName frees a deleted deployment's name. It records the deployment's id in the tenant's evidence, because the
// deployment's own evidence can then be found only by that id.
func (r *Records) releaseName(ctx context.Context, record Record) error {
	return r.ledger.Transact(ctx, catalog.Partition(record.Tenant), func(tx *evidence.Tx) error {
		entry, found, err := store.Read[listing](ctx, tx.Tx, listingKey(record.Name))
		if !found || entry.ID != record.ID {
			return err
		}
		tx.Record(evidence.Event{
			Actor: evidence.System(), Action: "deployment.retired", Subject: record.Name, Detail: record.reservation(),
		})
		return tx.Delete(ctx, listingKey(record.Name))
	})
}
