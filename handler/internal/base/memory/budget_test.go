package memory

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const mib = 1 << 20

// work stands for one request.
type work struct {
	ctx context.Context //nolint:containedctx // It stands for the request.
	end func()
}

func begin(t *testing.T, b *Budget, owner Owner) work {
	ctx, end := b.Begin(t.Context())
	SetOwner(ctx, owner)
	return work{ctx, end}
}

// startReserving calls Reserve in the background, and returns as soon as that call has been answered or is waiting.
func (w work) startReserving(bytes int64) chan error {
	answer := make(chan error, 1)
	go func() { answer <- Reserve(w.ctx, bytes) }()
	synctest.Wait()
	return answer
}

func (w work) reservesAtOnce(bytes int64) bool {
	answer := w.startReserving(bytes)
	return len(answer) > 0 && <-answer == nil
}

func inBubble(t *testing.T, test func(t *testing.T, b *Budget)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, new(Budget))
		time.Sleep(2 * maxWait)
	})
}

func TestWorkWaitsForMemoryAndIsRefusedIfItWaitsTooLong(t *testing.T) {
	inBubble(t, func(t *testing.T, b *Budget) {
		first := begin(t, b, Owner{Tenant: "a"})
		require.True(t, first.reservesAtOnce(MaxLease))
		second := begin(t, b, Owner{Tenant: "b"}).startReserving(MaxLease)
		assert.Empty(t, second)
		assert.True(t, BlocksOthers(first.ctx))
		assert.True(t, begin(t, b, Owner{Tenant: "c"}).reservesAtOnce(10*mib), "small work passes")
		first.end()
		require.NoError(t, <-second)

		third := begin(t, b, Owner{Tenant: "a"})
		refusal, _ := problem.As(<-third.startReserving(MaxLease))
		assert.Equal(t, retryAfter, refusal.RetryAfter)
		assert.True(t, problem.Is(Err(third.ctx), problem.Busy), "what it has found meanwhile must not be kept")
	})
}

func TestOneTenantsUploadsLeaveRoomForAnothersLargestPlan(t *testing.T) {
	inBubble(t, func(t *testing.T, b *Budget) {
		for _, size := range []int64{MaxUpload, 20 * mib, 2 * mib} {
			for range 30 {
				begin(t, b, Owner{Tenant: "greedy"}).startReserving(size)
			}
		}
		assert.True(t, begin(t, b, Owner{Tenant: "other"}).reservesAtOnce(MaxLease))
		assert.True(t, begin(t, b, Owner{Tenant: "greedy"}).reservesAtOnce(tinyLease), "its everyday requests go on too")
	})
}

func TestARunnerGoesFirst(t *testing.T) {
	inBubble(t, func(t *testing.T, b *Budget) {
		first := begin(t, b, Owner{Tenant: "a"})
		require.True(t, first.reservesAtOnce(MaxLease))
		posted := begin(t, b, Owner{Tenant: "b"}).startReserving(MaxLease)
		runner := begin(t, b, Owner{Tenant: "a", Runner: true}).startReserving(MaxLease)
		first.end()
		assert.NoError(t, <-runner)
		assert.Empty(t, posted)
	})
}

func TestOfTwoDeadlockedLeasesTheNewerIsRefusedAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, b *Budget) {
		older, younger := begin(t, b, Owner{Tenant: "a"}), begin(t, b, Owner{Tenant: "b"})
		require.True(t, older.reservesAtOnce(550*mib) && younger.reservesAtOnce(550*mib))
		more, refused := older.startReserving(300*mib), younger.startReserving(300*mib)
		require.Len(t, refused, 1)
		assert.True(t, problem.Is(<-refused, problem.Busy))
		younger.end()
		assert.NoError(t, <-more)
	})
}

func TestACacheGivesWayToWork(t *testing.T) {
	inBubble(t, func(t *testing.T, b *Budget) {
		w, dropped := begin(t, b, Owner{}), false
		Cache(w.ctx, 500*mib, func() { dropped = true })
		require.True(t, w.reservesAtOnce(400*mib))
		assert.False(t, dropped)
		require.True(t, w.reservesAtOnce(400*mib))
		assert.True(t, dropped)
	})
}

func TestTheLeastRecentlyUsedValueIsEvictedFirst(t *testing.T) {
	inBubble(t, func(t *testing.T, b *Budget) {
		w := begin(t, b, Owner{})
		var dropped []string
		older := Cache(w.ctx, 400*mib, func() { dropped = append(dropped, "older") })
		Cache(w.ctx, 400*mib, func() { dropped = append(dropped, "newer") })
		older.MarkUsed()
		require.True(t, w.reservesAtOnce(400*mib))
		assert.Equal(t, []string{"newer"}, dropped)
	})
}

func TestAValueThatItsOwnerHasEvictedNoLongerCounts(t *testing.T) {
	inBubble(t, func(t *testing.T, b *Budget) {
		w := begin(t, b, Owner{})
		Cache(w.ctx, 300*mib, func() { t.Error("a value was evicted although there was room for it") })
		drops := 0
		for range 20 {
			entry := Cache(w.ctx, 128*mib, func() { drops++ })
			entry.Evict()
			entry.Evict()
		}
		assert.Equal(t, 20, drops)
	})
}

func TestNoOrderOfWorkHoldsMoreThanTheCapacityOrKeepsAnything(t *testing.T) {
	type request struct {
		Tenant string
		Sizes  []int64
		Pause  time.Duration
	}
	requests := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) request {
		return request{
			Tenant: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "tenant"),
			Sizes:  rapid.SliceOfN(rapid.Int64Range(1, 600), 1, 4).Draw(t, "MiB"),
			Pause:  time.Duration(rapid.IntRange(1, 20).Draw(t, "seconds")) * time.Second,
		}
	}), 2, 12)
	for seed := range 200 {
		inBubble(t, func(t *testing.T, b *Budget) {
			for _, r := range requests.Example(seed) {
				w := begin(t, b, Owner{Tenant: r.Tenant})
				go func() {
					defer w.end()
					for _, size := range r.Sizes {
						if Reserve(w.ctx, size*mib) != nil {
							return
						}
						b.update(func() { assert.LessOrEqual(t, b.held(), int64(Capacity), "seed %d", seed) })
						time.Sleep(r.Pause)
					}
				}()
			}
			time.Sleep(time.Hour)
			b.update(func() { assert.Empty(t, b.leases, "seed %d", seed) })
		})
	}
}

func TestReadAllStopsAtItsLimit(t *testing.T) {
	text := strings.Repeat("x", 3*firstChunk)
	data, err := ReadAll(t.Context(), strings.NewReader(text), int64(len(text)))
	require.NoError(t, err)
	assert.Equal(t, text, string(data))
	_, err = ReadAll(t.Context(), strings.NewReader(text), int64(len(text))-1)
	assert.ErrorIs(t, err, ErrTooLarge)
}
