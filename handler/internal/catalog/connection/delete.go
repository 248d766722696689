package connection

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

const (
	// EraseTask is the kind of task that [Service.Erase] handles.
	EraseTask = "erase-connection"
	// eraseAfter is longer than any request can take, so that the task never runs while the deletion is still in
	// progress.
	eraseAfter = 10 * time.Minute
)

// Delete removes a connection that nothing uses, and then the secrets of all its versions.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	if err := caller.Require(access.Admin); err != nil {
		return err
	}
	c, err := s.repository.Delete(ctx, caller.Change(name, ifMatch), func(tx *evidence.Tx, c Connection) error {
		if err := s.users.RequireUnused(ctx, caller.Tenant, Noun, name); err != nil {
			return err
		}
		return s.queue.Add(ctx,
			tasks.Task{At: tx.Now.Add(eraseAfter), Kind: EraseTask, Tenant: caller.Tenant, Subject: c.ID + " " + name})
	})
	if err != nil {
		return err
	}
	if err := s.eraseVersions(ctx, caller.Tenant, c.ID); err != nil {
		slog.WarnContext(ctx, "a deleted connection's secrets will be erased later", "connection", name, "error", err)
	}
	return nil
}

// Erase erases the secrets of a deleted connection, in case [Service.Delete] was interrupted. It is a [tasks.Handler].
func (s *Service) Erase(ctx context.Context, task tasks.Task) (time.Time, error) {
	id, name, _ := strings.Cut(task.Subject, " ")
	switch c, err := s.repository.Get(ctx, task.Tenant, name); {
	case err != nil && !problem.Is(err, problem.NotFound):
		return time.Time{}, err
	case c.ID == id:
		// The deletion did not happen.
		return time.Time{}, nil
	default:
		return time.Time{}, s.eraseVersions(ctx, task.Tenant, id)
	}
}

func (s *Service) eraseVersions(ctx context.Context, tenant, id string) error {
	table, partition := s.ledger.Table(), catalog.Partition(tenant)
	versions, err := store.LoadAll[version](ctx, table, partition, store.Range{Prefix: versionPrefix(id)})
	if err != nil {
		return err
	}
	for _, v := range versions {
		if err := s.vault.Delete(ctx, tenant, v.Secrets); err != nil {
			return err
		}
		err := s.ledger.Transact(ctx, partition, func(tx *evidence.Tx) error {
			return tx.Delete(ctx, versionKey(id, v.Number))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
