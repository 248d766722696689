package tasks_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func task(subject string, at time.Time) tasks.Task {
	return tasks.Task{At: at, Kind: "expire", Tenant: "acme", Subject: subject}
}

func newQueue(t *testing.T, all ...tasks.Task) *tasks.Queue {
	queue := tasks.NewQueue(storetest.New(t).Table)
	for _, task := range all {
		require.NoError(t, queue.Add(t.Context(), task))
	}
	return queue
}

// finish does the tasks that are due, and returns their subjects.
func finish(t *testing.T, queue *tasks.Queue, now time.Time) (subjects []string) {
	t.Helper()
	var mu sync.Mutex
	count, err := run(t, queue, now, func(_ context.Context, task tasks.Task) (time.Time, error) {
		mu.Lock()
		defer mu.Unlock()
		subjects = append(subjects, task.Subject)
		return time.Time{}, nil
	})
	require.NoError(t, err)
	require.Len(t, subjects, count)
	return subjects
}

func run(t *testing.T, queue *tasks.Queue, now time.Time, handler tasks.Handler) (int, error) {
	return queue.Run(t.Context(), now, map[string]tasks.Handler{"expire": handler})
}

func TestATaskRunsOnceWhenItIsDue(t *testing.T) {
	later := noon.Add(time.Millisecond)
	queue := newQueue(t, task("undated", time.Time{}), task("Now|#1", noon), task("Now|#1", noon), task("later", later))
	assert.ElementsMatch(t, []string{"undated", "Now|#1"}, finish(t, queue, noon))
	assert.Empty(t, finish(t, queue, noon))
	assert.Equal(t, []string{"later"}, finish(t, queue, later))
}

func TestOneRunClearsABacklog(t *testing.T) {
	tasks := make([]tasks.Task, 450)
	for i := range tasks {
		tasks[i] = task(strconv.Itoa(i), noon)
	}
	queue := newQueue(t, tasks...)
	assert.Len(t, finish(t, queue, noon), len(tasks))
	assert.Empty(t, finish(t, queue, noon))
}

func TestAHandlerCanPutItsTaskOffButNotIntoThePast(t *testing.T) {
	for again, want := range map[time.Duration]time.Duration{
		time.Hour: time.Hour, 0: time.Millisecond, time.Microsecond: time.Millisecond, -time.Hour: time.Millisecond,
	} {
		queue := newQueue(t, task("a", noon))
		_, err := run(t, queue, noon, func(context.Context, tasks.Task) (time.Time, error) { return noon.Add(again), nil })
		require.NoError(t, err)
		assert.Empty(t, finish(t, queue, noon.Add(want-time.Millisecond)))
		assert.Equal(t, []string{"a"}, finish(t, queue, noon.Add(want)))
	}
}

func TestAFailedTaskIsTriedAgainAndHoldsUpNoOther(t *testing.T) {
	queue, failure := newQueue(t, task("bad", noon), task("good", noon)), errors.New("failed")
	_, err := run(t, queue, noon, func(_ context.Context, task tasks.Task) (time.Time, error) {
		return time.Time{}, map[string]error{"bad": failure}[task.Subject]
	})
	assert.ErrorIs(t, err, failure)
	assert.Empty(t, finish(t, queue, noon.Add(59*time.Second)))
	assert.Equal(t, []string{"bad"}, finish(t, queue, noon.Add(time.Minute)))
}

func TestATaskOfAnUnknownKindWaitsForAnInstanceThatKnowsIt(t *testing.T) {
	queue := newQueue(t, task("a", noon))
	_, err := queue.Run(t.Context(), noon, nil)
	assert.ErrorContains(t, err, "no handler")
	assert.Equal(t, []string{"a"}, finish(t, queue, noon.Add(time.Minute)))
}

func TestATaskAddedAgainWhileItRunsIsNotLost(t *testing.T) {
	queue := newQueue(t, task("a", noon))
	_, err := run(t, queue, noon, func(ctx context.Context, task tasks.Task) (time.Time, error) {
		return time.Time{}, queue.Add(ctx, task)
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, finish(t, queue, noon))
}
