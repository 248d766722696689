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
	// hurried bounds the first attempt, for which a user's or a runner's request waits.
	hurried   = 3 * time.Second
	unhurried = 15 * time.Second
)

// The outbox is in the catalog's partition, so that giving up and its evidence are one batch.
func letterKey(id string) string { return store.Key("channel-outbox", id) }

func latestKey(channelID string) string { return store.Key("channel-delivery", channelID) }

// Announce stores a message for each channel that wants it, and then tries to send it, for at most three seconds.
// An error means that it was not stored for some channel, and calling again is safe. A receiver's failure is no error.
func (s *Service) Announce(ctx context.Context, tenant string, m Message) error {
	if m.ID == "" || !m.Event.valid() {
		return fmt.Errorf("a message needs an ID and a known event, not %q and %q", m.ID, m.Event)
	}
	channels, err := s.shelf.All(ctx, tenant)
	if err != nil {
		return err
	}
	m = m.tidy()
	failures := make([]error, len(channels))
	var group sync.WaitGroup
	for i, channel := range channels {
		if channel.wants(m) {
			group.Go(func() { failures[i] = s.post(ctx, tenant, newLetter(m, channel, s.ledger.Now())) })
		}
	}
	group.Wait()
	return errors.Join(failures...)
}

func (s *Service) post(ctx context.Context, tenant string, l letter) error {
	table, partition, key := s.ledger.Table(), catalog.Partition(tenant), letterKey(l.id())
	if _, err := table.Get(ctx, partition, key); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	task := tasks.Task{At: l.AnnouncedAt.Add(firstDelay), Kind: TaskKind, Tenant: tenant, Subject: l.id()}
	if err := s.index.Add(ctx, task); err != nil {
		return err
	}
	err := store.Transact(ctx, table, partition, func(tx *store.Tx) error {
		_, found, err := store.Read[letter](ctx, tx, key)
		if !found {
			tx.Put(key, l)
		}
		return err
	})
	if err != nil {
		return err
	}
	// A caller that hangs up must not leave a message sent but not recorded as sent.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unhurried)
	defer cancel()
	if _, err := s.advance(ctx, tenant, key, hurried); err != nil {
		slog.WarnContext(ctx, "a notification is left to the timer", "channel", l.Channel, "error", err)
	}
	return nil
}

// Deliver is the [tasks.Handler] of [TaskKind]. It retries a message for a day, and forgets it after a week.
func (s *Service) Deliver(ctx context.Context, task tasks.Task) (time.Time, error) {
	return s.advance(ctx, task.Tenant, letterKey(task.Subject), unhurried)
}

// advance does what is due for a letter, and returns when more will be.
func (s *Service) advance(ctx context.Context, tenant, key string, limit time.Duration) (time.Time, error) {
	var (
		l       letter
		channel record
		again   time.Time
		claimed bool
	)
	err := store.Transact(ctx, s.ledger.Table(), catalog.Partition(tenant), func(tx *store.Tx) (err error) {
		var found bool
		again, claimed = time.Time{}, false
		l, found, err = store.Read[letter](ctx, tx, key)
		if !found {
			return err
		}
		now := s.ledger.Now()
		if now.Before(l.dueAt()) {
			again = l.dueAt()
			return nil
		}
		channel, found, err = s.addressee(ctx, tenant, l)
		if err != nil {
			return err
		}
		if !found || l.Delivery.State != Pending {
			return tx.Delete(ctx, key)
		}
		l, claimed = l.begin(now), true
		tx.Put(key, l)
		return nil
	})
	if err != nil || !claimed {
		return again, err
	}
	l = l.settle(s.send(ctx, tenant, channel, l, limit), s.ledger.Now())
	return l.dueAt(), s.file(ctx, tenant, key, l)
}

// file stores the outcome of an attempt, unless a later attempt has overtaken it.
func (s *Service) file(ctx context.Context, tenant, key string, l letter) error {
	return s.ledger.Transact(ctx, catalog.Partition(tenant), func(tx *evidence.Tx) error {
		stored, found, err := store.Read[letter](ctx, tx.Tx, key)
		if !found || stored.Delivery.Attempts != l.Delivery.Attempts {
			return err
		}
		tx.Put(key, l)
		if l.Delivery.State == Failed {
			tx.Record(evidence.Event{
				Actor: evidence.System(), Action: Noun + ".delivery_failed", Subject: l.Channel,
				Detail: object{
					"message": l.Message.ID, "deployment": l.Message.Deployment, "operation": l.Message.Operation,
					"delivery": l.Delivery,
				},
			})
		}
		return s.noteLatest(ctx, tx, tenant, l)
	})
}

// noteLatest writes a row apart from the channel's, whose edition changes only when an admin changes it.
func (s *Service) noteLatest(ctx context.Context, tx *evidence.Tx, tenant string, l letter) error {
	if _, _, err := store.Read[Delivery](ctx, tx.Tx, latestKey(l.ChannelID)); err != nil {
		return err
	}
	_, exists, err := s.addressee(ctx, tenant, l)
	if exists {
		tx.Put(latestKey(l.ChannelID), l.Delivery)
	}
	return err
}

// Test sends a test message once, and returns what became of it. A receiver's failure is no error.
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
	l := newLetter(m.tidy(), channel, now).begin(now)
	r := s.send(ctx, caller.Tenant, channel, l, unhurried)
	r.final = true
	l = l.settle(r, now)
	return l.Delivery, s.ledger.Transact(ctx, catalog.Partition(caller.Tenant), func(tx *evidence.Tx) error {
		tx.Record(evidence.Event{Actor: caller.Actor(), Action: Noun + ".tested", Subject: name, Detail: l.Delivery})
		return s.noteLatest(ctx, tx, caller.Tenant, l)
	})
}
