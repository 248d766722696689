package notify_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

const week = 7 * 24 * time.Hour

func TestAMessageGoesOnceToEachChannelThatWantsIt(t *testing.T) {
	f := newFixture(t)
	for name, filter := range map[string]notify.Filter{
		"all":   {Events: []notify.Event{notify.Drifted, notify.Blocked}},
		"prod":  {Events: []notify.Event{notify.Blocked}, Environments: []string{"prod"}},
		"dev":   {Events: []notify.Event{notify.Blocked}, Environments: []string{"dev"}},
		"drift": {Events: []notify.Event{notify.Drifted}},
	} {
		request := f.request(name, notify.Teams)
		request.Filter = filter
		f.create(request)
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { assert.NoError(t, f.Announce(t.Context(), tenant, blocked)) })
	}
	group.Wait()
	f.wait(week - time.Minute)
	f.announce(blocked)
	var paths []string
	for _, r := range f.received() {
		paths = append(paths, r.path)
	}
	assert.ElementsMatch(t, []string{"/all/" + canary, "/prod/" + canary}, paths)

	f.wait(time.Minute)
	assert.Empty(t, f.stored("channel-outbox"))
	assert.Zero(t, f.wait(week), "no task is left")
}

func TestRetriesBackOffAndEndAfterADayWithEvidence(t *testing.T) {
	f := newFixture(t)
	f.create(f.request("ops", notify.Webhook))
	f.answerWith(http.StatusInternalServerError, "")
	start := f.clock.Now()
	f.announce(blocked)
	var minutes []int
	for f.latest().State == notify.Pending {
		require.Less(t, len(minutes), 50)
		delay := f.latest().NextAttemptAt.Sub(f.clock.Now())
		minutes = append(minutes, int(delay.Minutes()))
		require.Zero(t, f.wait(delay-time.Second))
		f.wait(time.Second)
	}
	assert.Equal(t, []int{1, 2, 4, 8, 16, 32, 60, 60}, minutes[:8])
	assert.WithinRange(t, f.clock.Now(), start.Add(23*time.Hour), start.Add(24*time.Hour))
	assert.Contains(t, f.stored("evidence"), `"action":"channel.delivery_failed"`)
	f.wait(week)
	requests := f.received()
	assert.Len(t, requests, len(minutes)+1)
	assert.Equal(t, requests[0].header.Get("Webhook-Id"), requests[1].header.Get("Webhook-Id"))
	assert.NotEqual(t, requests[0].header.Get("Webhook-Timestamp"), requests[1].header.Get("Webhook-Timestamp"))
	assert.Empty(t, f.stored("channel-outbox"))
}

func TestRetryAfterIsHonouredInBothForms(t *testing.T) {
	for _, isDate := range []bool{false, true} {
		f := newFixture(t)
		f.create(f.request("ops", notify.Slack))
		header := "600"
		if isDate {
			header = f.clock.Now().Add(10 * time.Minute).Format(http.TimeFormat)
		}
		f.answerWith(http.StatusTooManyRequests, "", "Retry-After", header)
		f.announce(blocked)
		f.answerWith(http.StatusOK, "ok")
		f.wait(9 * time.Minute)
		assert.Len(t, f.received(), 1)
		f.wait(time.Minute)
		assert.Equal(t, notify.Delivery{
			Event: notify.Blocked, State: notify.Delivered, Attempts: 2, AttemptedAt: f.clock.Now(),
		}, f.latest())
	}
}

func TestAHostIsCheckedAgainAtEachAttempt(t *testing.T) {
	f := newFixture(t)
	f.create(f.request("ops", notify.Slack))
	f.restart()
	f.announce(blocked)
	f.wait(time.Minute)
	assert.Empty(t, f.received())
	f.restart("127.0.0.1")
	f.wait(time.Hour)
	assert.Len(t, f.received(), 1)
}

func TestADeletedChannelsMessagesDoNotGoToItsNamesake(t *testing.T) {
	f := newFixture(t)
	f.create(f.request("ops", notify.Slack))
	f.answerWith(http.StatusBadGateway, "")
	f.announce(blocked)
	require.NoError(t, f.Delete(t.Context(), admin, "ops", 0))
	f.create(f.request("ops", notify.Slack))
	f.wait(time.Minute)
	assert.Len(t, f.received(), 1)
	assert.Empty(t, f.stored("channel-outbox"))
}

func TestASilentReceiverIsLeftToTheTimer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(f.request("ops", notify.Teams))
	f.answerBy(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	f.announce(blocked)
	assert.Equal(t, notify.Pending, f.latest().State)
	assert.Contains(t, f.latest().Problem, "did not answer in time")
}

// crashingTable counts its calls, and stops writing after some commits as if its instance had died.
type crashingTable struct {
	store.Table
	calls, commitsLeft int
}

func (m *crashingTable) Get(ctx context.Context, partition, key string) (store.Row, error) {
	m.calls++
	return m.Table.Get(ctx, partition, key)
}

func (m *crashingTable) List(ctx context.Context, partition string, r store.Range) ([]store.Row, error) {
	m.calls++
	return m.Table.List(ctx, partition, r)
}

func (m *crashingTable) Commit(ctx context.Context, partition string, writes ...store.Write) ([]string, error) {
	m.calls++
	m.commitsLeft--
	if m.commitsLeft < 0 {
		return nil, errors.New("the instance died")
	}
	return m.Table.Commit(ctx, partition, writes...)
}

func (f *fixture) announceOn(table *crashingTable) error {
	table.Table = f.ledger.Table()
	return notify.NewService(evidence.NewLedger(table, f.clock.Now), f.vault, tasks.NewQueue(table),
		[]string{"127.0.0.1"}, f.server.Client().Transport).Announce(f.t.Context(), tenant, blocked)
}

func TestAnAcceptedMessageOutlivesItsInstance(t *testing.T) {
	// Dying between sending and recording it is the one way to a repeat.
	for commits, deliveries := range []int{0, 0, 1, 2, 1} {
		f := newFixture(t)
		f.create(f.request("ops", notify.Webhook))
		err := f.announceOn(&crashingTable{commitsLeft: commits})
		assert.Equal(t, deliveries == 0, err != nil, "after %d commits: %v", commits, err)
		f.wait(time.Minute)
		assert.Len(t, f.received(), deliveries, "after %d commits", commits)
	}
}

func TestATenantWithoutChannelsPaysOneRead(t *testing.T) {
	table := &crashingTable{}
	require.NoError(t, newFixture(t).announceOn(table))
	assert.Equal(t, 1, table.calls)
}
