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

// Delete removes a deployment and its secrets, and keeps its evidence. One that may still have infrastructure goes
// only if abandon is true, and the infrastructure and its state then stay where they are.
func (s *Service) Delete(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, abandon bool,
) error {
	record, err := s.Records.Open(ctx, caller, name, access.Deployer)
	if err != nil {
		return err
	}
	task := tasks.Task{Kind: PurgeTask, Tenant: record.Tenant, Subject: record.ID}
	_, err = s.Records.Transact(ctx, record.Tenant, record.ID, func(tx *Tx) error {
		d := &tx.Deployment
		if err := d.Authorize(caller, access.Deployer); err != nil {
			return err
		}
		if err := ifMatch.Match(d.ETag(), Noun, name); err != nil {
			return err
		}
		if err := d.RequireIdle(); err != nil {
			return err
		}
		// The flag would go with the deployment, and nobody could review the apply any more.
		if len(d.BreakGlass) > 0 {
			return problem.New(problem.Conflict, "unreviewed_break_glass",
				"%s #%d broke the glass, and nobody has reviewed that. Ask another approver to review it first.",
				name, d.BreakGlass[0])
		}
		action := "deployment.deleted"
		if d.HasInfrastructure {
			action = "deployment.abandoned"
			if !abandon {
				return problem.New(problem.Conflict, "has_infrastructure",
					"%s still has infrastructure. Plan and apply a destroy first, or delete it with the option "+
						"\"abandon\", which leaves the infrastructure unmanaged.", name)
			}
			if err := s.mayAbandon(ctx, caller, *d, tx.Now); err != nil {
				return err
			}
		}
		d.Deleted = true
		tx.Record(evidence.Event{Actor: caller.Actor(), Action: action, Subject: name})
		tx.Save()
		task.At = tx.Now.Add(reservationGrace)
		tx.Schedule(task)
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := s.Purge(ctx, task); err != nil {
		slog.WarnContext(ctx, "purging a deleted deployment failed; a timer will finish it", "deployment", name, "error", err)
	}
	return nil
}

// mayAbandon refuses a lone deployer where forgetting a single Resource would take more than that.
func (s *Service) mayAbandon(ctx context.Context, caller access.Caller, d Record, now time.Time) error {
	e, err := s.Environments.Lookup(ctx, d.Tenant, d.Environment)
	if err != nil || e.Gates.Approvals == 0 && !e.Freeze.Holds(now) {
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
	if err := s.Records.retire(ctx, record); err != nil {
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

// retire frees a deleted deployment's name, and leaves its id in the tenant's evidence, by which its own is found.
func (r *Records) retire(ctx context.Context, record Record) error {
	return r.ledger.Transact(ctx, catalog.Partition(record.Tenant), func(tx *evidence.Tx) error {
		entry, found, err := store.Read[listing](ctx, tx.Tx, listingKey(record.Name))
		if !found || entry.ID != record.ID {
			return err
		}
		tx.Record(evidence.Event{
			Actor: evidence.System(), Action: "deployment.retired", Subject: record.Name, Detail: record.reservation(),
		})
		if err := tx.Delete(ctx, awaitingKey(record.Name)); err != nil {
			return err
		}
		return tx.Delete(ctx, listingKey(record.Name))
	})
}
