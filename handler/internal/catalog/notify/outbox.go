package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// TaskKind is the kind of the tasks that [Service.Deliver] handles.
const TaskKind = "notification"

const (
	// firstAttemptTimeout is short, because a user's or a runner's request may be waiting for the first attempt.
	firstAttemptTimeout = 3 * time.Second
	attemptTimeout      = 15 * time.Second
)

// outboxKey returns the row key of an outbox message. The outbox is in the catalog's partition, so that a failed
// delivery and its evidence are stored in one batch.
func outboxKey(id string) string { return store.Key("channel-outbox", id) }

func latestKey(channelID string) string { return store.Key("channel-delivery", channelID) }

// Announce stores a message for each channel that wants it, and then tries for up to three seconds to send it. It
// returns an error only if the message could not be stored for some channel, and calling it again is safe. If a
// receiver fails, the message is retried later.
func (s *Service) Announce(ctx context.Context, tenant string, m Message) error {
	if m.ID == "" || !m.Event.valid() {
		return fmt.Errorf("a message needs an ID and a known event, not %q and %q", m.ID, m.Event)
	}
	channels, err := s.repository.All(ctx, tenant)
	if err != nil {
		return err
	}
	m = m.normalize()
	failures := make([]error, len(channels))
	var group sync.WaitGroup
	for i, channel := range channels {
		if channel.wants(m) {
			group.Go(func() { failures[i] = s.enqueue(ctx, tenant, newOutboxMessage(m, channel, s.ledger.Now())) })
		}
	}
	group.Wait()
	return errors.Join(failures...)
}

// enqueue stores a message with its retry task, unless it is already in the outbox, and makes the first attempt.
func (s *Service) enqueue(ctx context.Context, tenant string, queued outboxMessage) error {
	table, partition := s.ledger.Table(), catalog.Partition(tenant)
	key := outboxKey(queued.id())
	if _, err := table.Get(ctx, partition, key); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	task := tasks.Task{At: queued.AnnouncedAt.Add(firstDelay), Kind: TaskKind, Tenant: tenant, Subject: queued.id()}
	if err := s.queue.Add(ctx, task); err != nil {
		return err
	}
	err := store.Transact(ctx, table, partition, func(tx *store.Tx) error {
		_, found, err := store.Read[outboxMessage](ctx, tx, key)
		if !found {
			tx.Put(key, queued)
		}
		return err
	})
	if err != nil {
		return err
	}
	// Keep going if the caller disconnects, so that a message that was sent is also recorded as sent.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()
	if _, err := s.processDue(ctx, tenant, key, firstAttemptTimeout); err != nil {
		slog.WarnContext(ctx, "a notification will be tried again later", "channel", queued.Channel, "error", err)
	}
	return nil
}

// Deliver is the [tasks.Handler] for [TaskKind]. It retries a message for a day, and deletes it after a week.
func (s *Service) Deliver(ctx context.Context, task tasks.Task) (time.Time, error) {
	return s.processDue(ctx, task.Tenant, outboxKey(task.Subject), attemptTimeout)
}

// processDue sends or deletes an outbox message if it is due, and returns when it will next be due. It claims the
// attempt in one transaction, sends outside any transaction, and stores the outcome in a second one.
func (s *Service) processDue(ctx context.Context, tenant, key string, limit time.Duration) (time.Time, error) {
	var (
		queued  outboxMessage
		channel record
		again   time.Time
		claimed bool
	)
	err := store.Transact(ctx, s.ledger.Table(), catalog.Partition(tenant), func(tx *store.Tx) (err error) {
		var found bool
		again, claimed = time.Time{}, false
		queued, found, err = store.Read[outboxMessage](ctx, tx, key)
		if !found {
			return err
		}
		now := s.ledger.Now()
		if now.Before(queued.dueAt()) {
			again = queued.dueAt()
			return nil
		}
		channel, found, err = s.channelOf(ctx, tenant, queued)
		if err != nil {
			return err
		}
		if !found || queued.Delivery.State != Pending {
			return tx.Delete(ctx, key)
		}
		queued = queued.beginAttempt(now)
		claimed = true
		tx.Put(key, queued)
		return nil
	})
	if err != nil || !claimed {
		return again, err
	}
	result := s.send(ctx, tenant, channel, queued, limit)
	queued = queued.finishAttempt(result, s.ledger.Now())
	return queued.dueAt(), s.saveOutcome(ctx, tenant, key, queued)
}

// saveOutcome stores the outcome of an attempt, unless a later attempt has already started.
func (s *Service) saveOutcome(ctx context.Context, tenant, key string, queued outboxMessage) error {
	return s.ledger.Transact(ctx, catalog.Partition(tenant), func(tx *evidence.Tx) error {
		stored, found, err := store.Read[outboxMessage](ctx, tx.Tx, key)
		if !found || stored.Delivery.Attempts != queued.Delivery.Attempts {
			return err
		}
		tx.Put(key, queued)
		if queued.Delivery.State == Failed {
			tx.Record(evidence.Event{
				Actor: evidence.System(), Action: Noun + ".delivery_failed", Subject: queued.Channel,
				Detail: object{
					"message": queued.Message.ID, "deployment": queued.Message.Deployment, "operation": queued.Message.Operation,
					"delivery": queued.Delivery,
				},
			})
		}
		return s.saveLatestDelivery(ctx, tx, tenant, queued)
	})
}

// saveLatestDelivery stores a channel's latest delivery. That has its own row, so that the channel's edition changes
// only when an admin edits the channel.
func (s *Service) saveLatestDelivery(ctx context.Context, tx *evidence.Tx, tenant string, queued outboxMessage) error {
	if _, _, err := store.Read[Delivery](ctx, tx.Tx, latestKey(queued.ChannelID)); err != nil {
		return err
	}
	_, exists, err := s.channelOf(ctx, tenant, queued)
	if exists {
		tx.Put(latestKey(queued.ChannelID), queued.Delivery)
	}
	return err
}

// Test sends a test message once, without retries. If the receiver fails, the returned Delivery says why, and the error
// is nil.
func (s *Service) Test(ctx context.Context, caller access.Caller, name string) (Delivery, error) {
	channel, err := s.get(ctx, caller, name)
	if err != nil {
		return Delivery{}, err
	}
	m := Message{
		ID: store.NewID(), Event: testEvent, Title: "Plangate can reach this channel",
		Text: fmt.Sprintf("%s tested the channel %q.", caller.Name, name),
	}
	now := s.ledger.Now()
	queued := newOutboxMessage(m.normalize(), channel, now).beginAttempt(now)
	result := s.send(ctx, caller.Tenant, channel, queued, attemptTimeout)
	result.final = true
	queued = queued.finishAttempt(result, now)
	return queued.Delivery, s.ledger.Transact(ctx, catalog.Partition(caller.Tenant), func(tx *evidence.Tx) error {
		tx.Record(evidence.Event{Actor: caller.Actor(), Action: Noun + ".tested", Subject: name, Detail: queued.Delivery})
		return s.saveLatestDelivery(ctx, tx, caller.Tenant, queued)
	})
}
