package tasks_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

func TestOneTenantsSlowTasksHoldUpNoOtherTenantAndNoLaterRun(t *testing.T) {
	queue := tasks.NewQueue(storetest.New(t).Table)
	add := func(tenant string, count int, at time.Time) {
		for i := range count {
			require.NoError(t, queue.Add(t.Context(), tasks.Task{At: at, Kind: "k", Tenant: tenant, Subject: strconv.Itoa(i)}))
		}
	}
	// The slow tenant's tasks are all due first, and are more than can run at once.
	add("slow", 60, noon.Add(-time.Hour))
	add("quick", 3, noon)
	hostAnswers, quickDone := make(chan struct{}), make(chan struct{}, 4)
	var slowStarted atomic.Int64
	handlers := tasks.Handlers{"k": func(_ context.Context, task tasks.Task) (time.Time, error) {
		if task.Tenant == "quick" {
			quickDone <- struct{}{}
		} else {
			slowStarted.Add(1)
			<-hostAnswers
		}
		return time.Time{}, nil
	}}
	queue.RunTimeout = time.Second
	for want := 3; want <= 4; want++ {
		// A run returns although the slow tenant's tasks have not.
		require.Eventually(t, func() bool {
			_, err := queue.Run(t.Context(), noon, handlers)
			return err == nil && len(quickDone) == want
		}, time.Minute, time.Millisecond)
		add("quick", 4-want, noon.Add(-time.Second))
	}
	assert.LessOrEqual(t, slowStarted.Load(), int64(8))

	close(hostAnswers)
	require.NoError(t, queue.Close())
	queue.RunTimeout = time.Hour
	_, err := queue.Run(t.Context(), noon, handlers)
	require.NoError(t, err)
	assert.EqualValues(t, 60, slowStarted.Load(), "those that had not started stayed due")
}

func TestATaskIsCanceledAtItsTimeLimitAndTriedAgain(t *testing.T) {
	queue := newQueue(t, task("stuck", noon))
	queue.TaskTimeout = time.Millisecond
	_, err := run(t, queue, noon, func(ctx context.Context, _ tasks.Task) (time.Time, error) {
		<-ctx.Done()
		return time.Time{}, ctx.Err()
	})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, []string{"stuck"}, finish(t, queue, noon.Add(time.Minute)))
}

func TestFollowUpsRunAfterTheirRequestAndOnlyUnfinishedOnesAreLeftToTheTimer(t *testing.T) {
	queue := newQueue(t)
	addSoon := func(ctx context.Context, subjects ...string) {
		for _, subject := range subjects {
			stored, err := queue.AddAll(ctx, []tasks.Task{task(subject, noon)})
			require.NoError(t, err)
			tasks.RunSoon(ctx, stored...)
		}
	}
	var ran []string
	handlers := tasks.Handlers{"expire": func(ctx context.Context, task tasks.Task) (time.Time, error) {
		ran = append(ran, task.Subject)
		switch task.Subject {
		case "fails":
			return time.Time{}, errors.New("failed")
		case "not yet":
			return noon.Add(time.Hour), nil
		case "leads on":
			addSoon(ctx, "next")
		}
		return time.Time{}, nil
	}}
	request, followUps := queue.CollectFollowUps(t.Context(), handlers, func(work func()) { work() })
	addSoon(request, "fails", "leads on", "not yet", "done already", "twice", "twice")
	tasks.MarkDone(request, task("done already", noon))
	addSoon(t.Context(), "outside a request")
	assert.Empty(t, ran)

	followUps.Release(request)
	addSoon(request, "after the answer")
	assert.Equal(t, []string{"fails", "leads on", "not yet", "twice", "next", "after the answer"}, ran)
	assert.ElementsMatch(t, []string{"fails", "not yet", "outside a request"}, finish(t, queue, noon))
}

func TestFollowUpsKeepTheDeadlineOfTheWorkThatStoredThem(t *testing.T) {
	queue := newQueue(t)
	turn, cancel := context.WithDeadline(t.Context(), noon.AddDate(-100, 0, 0))
	defer cancel()
	handlers := tasks.Handlers{"expire": func(ctx context.Context, _ tasks.Task) (time.Time, error) {
		return time.Time{}, ctx.Err()
	}}
	stored, err := queue.AddAll(t.Context(), []tasks.Task{task("late", noon)})
	require.NoError(t, err)
	turn, followUps := queue.CollectFollowUps(turn, handlers, func(work func()) { work() })
	tasks.RunSoon(turn, stored...)
	followUps.Release(turn)
	assert.Equal(t, []string{"late"}, finish(t, queue, noon), "it is left to the timer")
}
