package server

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

var (
	ada             = access.Identity{Tenant: "example", Subject: "ada"}
	errTokenUnknown = problem.New(problem.Unauthenticated, "token_unknown", "This token is not known.")
)

// fixture is a limiter of one request a second, in front of a store in which every valid credential belongs to ada.
type fixture struct {
	*Limiter
	reads int
}

// send makes a request that the store would answer with storeErr, and returns the code of its refusal, if any.
func (f *fixture) send(credential string, storeErr error) string {
	_, err := f.CountAndVerify(credential, func() (access.Caller, error) {
		f.reads++
		return access.Caller{Identity: ada}, storeErr
	})
	return problem.Code(err)
}

// withStoppedClock runs a test in which allowances refill only when the test sleeps.
func withStoppedClock(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, &fixture{Limiter: NewLimiter(1)}) })
}

func TestAllOfACallersCredentialsShareOneAllowance(t *testing.T) {
	t.Parallel()
	withStoppedClock(t, func(t *testing.T, f *fixture) {
		for range burstSeconds / 2 {
			require.Empty(t, f.send("token", nil))
			require.NoError(t, f.Count(ada))
		}
		assert.Equal(t, "rate_limited", problem.Code(f.Count(ada)))
		require.NoError(t, f.Count(access.Identity{Tenant: "other", Subject: ada.Subject}))

		f.reads = 0
		for _, credential := range []string{"token", "session", "session"} {
			assert.Equal(t, "rate_limited", f.send(credential, nil))
		}
		assert.Equal(t, 1, f.reads, "only the first request with the new session is verified")
		time.Sleep(time.Second)
		assert.Empty(t, f.send("session", nil))
	})
}

func TestMadeUpTokensNeitherUseUpNorResetAnAllowance(t *testing.T) {
	t.Parallel()
	withStoppedClock(t, func(t *testing.T, f *fixture) {
		for range burstSeconds - 1 {
			require.Empty(t, f.send("token", nil))
		}
		for i := range maxTracked + 1 {
			f.send(strconv.Itoa(i), errTokenUnknown)
		}
		assert.Empty(t, f.send("token", nil))
		f.reads = 0
		assert.Equal(t, "rate_limited", f.send("token", nil))
		assert.Zero(t, f.reads)
	})
}

func TestARevokedTokenIsLimitedApartFromItsOwner(t *testing.T) {
	t.Parallel()
	withStoppedClock(t, func(t *testing.T, f *fixture) {
		require.Empty(t, f.send("token", nil))
		f.reads = 0
		for range 10 * burstSeconds {
			f.send("token", errTokenUnknown)
		}
		assert.Equal(t, 1+burstSeconds, f.reads)
		require.NoError(t, f.Count(ada))
	})
}

func TestAFailingStoreDoesNotGiveATokenASecondAllowance(t *testing.T) {
	t.Parallel()
	withStoppedClock(t, func(t *testing.T, f *fixture) {
		require.Empty(t, f.send("token", nil))
		for range 10 * burstSeconds {
			f.send("token", errors.New("the store is down"))
		}
		assert.Equal(t, burstSeconds, f.reads)
	})
}
