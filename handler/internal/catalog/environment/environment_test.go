package environment_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

func oslo(day, start, end string) environment.Schedule {
	return environment.Schedule{
		TimeZone: "Europe/Oslo", Windows: []environment.Window{{Days: []string{day}, Start: start, End: end}},
	}
}

// In 2026 Oslo's clocks skip 02:00 to 03:00 on Sunday 29 March, and repeat that hour on Sunday 25 October.
func TestWindowsFollowTheWallClock(t *testing.T) {
	night, small := oslo("sat", "22:00", "04:00"), oslo("sun", "02:15", "02:45")
	for name, c := range map[string]struct {
		schedule environment.Schedule
		// Times are in UTC. An empty opens means that the window is open now.
		now, opens string
	}{
		"just before the start":        {night, "01-10 20:59:59", "01-10 21:00:00"},
		"at the start":                 {night, "01-10 21:00:00", ""},
		"past midnight and the week":   {night, "01-11 02:59:59", ""},
		"at the end":                   {night, "01-11 03:00:00", "01-17 21:00:00"},
		"the small hours of its day":   {night, "01-10 01:00:00", "01-10 21:00:00"},
		"a short night's last minute":  {night, "03-29 01:59:00", ""},
		"a short night's end":          {night, "03-29 02:00:00", "04-04 20:00:00"},
		"a long night's last minute":   {night, "10-25 02:59:00", ""},
		"a long night's end":           {night, "10-25 03:00:00", "10-31 21:00:00"},
		"wholly in the skipped hour":   {small, "03-28 12:00:00", "04-05 00:15:00"},
		"starting in the skipped hour": {oslo("sun", "02:30", "05:00"), "03-28 12:00:00", "03-29 01:00:00"},
		"in the repeated hour, first":  {small, "10-25 00:20:00", ""},
		"in the repeated hour, again":  {small, "10-25 00:45:00", "10-25 01:15:00"},
		"a whole day":                  {oslo("mon", "00:00", "24:00"), "01-12 22:59:59", ""},
		"no windows":                   {environment.Schedule{}, "01-10 12:00:00", ""},
	} {
		now, err := time.Parse(time.DateTime, "2026-"+c.now)
		require.NoError(t, err)
		opens, err := c.schedule.Opens(now)
		require.NoError(t, err)
		assert.Equal(t, "2026-"+cmp.Or(c.opens, c.now), opens.UTC().Format(time.DateTime), name)
	}
}

func TestAnyOneLoosenedGateMakesGatesLaxer(t *testing.T) {
	strict := environment.Gates{
		Approvals: 2, Approvers: []access.Principal{"group:a"}, PlanGate: true, PlanMinutes: 60, LibraryOnly: true,
		Schedule: oslo("sat", "22:00", "04:00"),
	}
	for name, loosen := range map[string]func(*environment.Gates){
		"approvals":     func(g *environment.Gates) { g.Approvals = 1 },
		"authors":       func(g *environment.Gates) { g.AuthorsMayApprove = true },
		"any approver":  func(g *environment.Gates) { g.Approvers = nil },
		"more groups":   func(g *environment.Gates) { g.Approvers = []access.Principal{"group:a", "group:b"} },
		"plan gate":     func(g *environment.Gates) { g.PlanGate = false },
		"pull requests": func(g *environment.Gates) { g.TrustPullRequests = true },
		"freshness":     func(g *environment.Gates) { g.PlanMinutes = 0 },
		"library":       func(g *environment.Gates) { g.LibraryOnly = false },
		"no window":     func(g *environment.Gates) { g.Windows = nil },
		"wider window":  func(g *environment.Gates) { g.Schedule = oslo("sat", "22:00", "04:01") },
	} {
		lax := strict
		loosen(&lax)
		assert.True(t, lax.LessStrictThan(strict), name)
		assert.False(t, strict.LessStrictThan(lax), name)
	}
}

func TestPresetsNeedNoGatesAndFaultyGatesAreNamed(t *testing.T) {
	service := environment.NewService(evidence.NewLedger(storetest.New(t).Table, time.Now), nil, nil)
	admin := access.Caller{Identity: access.Identity{Tenant: "t", Subject: "admin", Roles: []access.Role{access.Admin}}}
	for name, want := range map[string]environment.Gates{
		"dev": {AuthorsMayApprove: true}, "test": {Approvals: 1}, "prod": {Approvals: 2},
	} {
		e, err := service.Create(t.Context(), admin, environment.New{Name: name})
		require.NoError(t, err)
		assert.Equal(t, want, e.Gates)
	}

	gates := environment.Gates{
		Approvals: 2, Approvers: []access.Principal{"user:a", "user:a"}, Schedule: oslo("Saturday", "24:00", "4 am"),
	}
	gates.TimeZone = "Oslo"
	_, err := service.Create(t.Context(), admin,
		environment.New{Name: "x", Definition: environment.Definition{Gates: &gates}})
	refusal, ok := problem.As(err)
	require.True(t, ok)
	var fields []string
	for _, field := range refusal.Fields {
		fields = append(fields, field.Name)
	}
	assert.Equal(t, []string{
		"gates.approvers", "gates.time_zone", "gates.windows[0].days", "gates.windows[0].start", "gates.windows[0].end",
	}, fields)
}
