package estate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.SeedProperties(1, 15)
	m.Run()
}

// ending is the rules of expiry as the manual states them, beside a deployment to which random things happen.
type ending struct {
	*estate
	name       string
	approvals  int
	unattended bool
	// date is zero if there is none. warned is when the warning about that date arrived.
	date, warned time.Time
	// setters have set the date, or brought it forward.
	setters map[string]bool
	// approvers have approved the destroy that is under review.
	approvers map[string]bool
	destroyed bool
}

const notice = day

func (m *ending) mayDestroy() bool {
	now := m.Clock.Now()
	if m.date.IsZero() || now.Before(m.date) {
		return false
	}
	for person := range m.approvers {
		if !m.setters[person] {
			return true
		}
	}
	return m.approvals == 0 && m.unattended && !m.warned.IsZero() && !now.Before(m.warned.Add(notice))
}

var people = rapid.SampledFrom([]string{"approver", "second-approver"})

func (m *ending) setDate(t *rapid.T) {
	by := rapid.SampledFrom([]string{"deployer", "approver"}).Draw(t, "setter")
	life := rapid.SampledFrom([]time.Duration{time.Hour, 30 * time.Hour}).Draw(t, "life")
	date := m.Clock.Now().Add(life).Truncate(time.Second)
	if date.Equal(m.date) {
		return
	}
	m.As(by).Must("PUT /deployments/"+m.name+"/expiry", object{"expires_at": date})
	m.setters[by] = m.setters[by] || m.date.IsZero() || date.Before(m.date)
	m.date, m.warned, m.approvers = date, time.Time{}, map[string]bool{}
}

func (m *ending) removeDate(*rapid.T) {
	m.deployer.Must("DELETE /deployments/"+m.name+"/expiry", nil)
	m.date, m.warned, m.setters, m.approvers = time.Time{}, time.Time{}, map[string]bool{}, map[string]bool{}
}

func (m *ending) changeGates(t *rapid.T) {
	m.approvals, m.unattended = rapid.IntRange(0, 1).Draw(t, "approvals"), rapid.Bool().Draw(t, "unattended")
	m.setGates("free", object{"approvals": m.approvals, "unattended_expiry": m.unattended, "expiry_notice_hours": 24})
}

func (m *ending) wait(t *rapid.T) {
	m.Pass(rapid.SampledFrom([]time.Duration{time.Hour, 13 * time.Hour, 25 * time.Hour}).Draw(t, "wait"))
}

func (m *ending) approve(t *rapid.T) {
	by := people.Draw(t, "approver")
	if m.get(m.name).UnderReview == 0 {
		return
	}
	planned := m.underReview(m.name)
	var ballot operation.Ballot
	for _, finding := range m.admin.Read(planned).Unwaived(rules.Review) {
		ballot.Acknowledge = append(ballot.Acknowledge, finding.ID)
	}
	if m.As(by).Try("POST "+devtest.At(planned, "approvals"), ballot, nil) == nil {
		m.approvers[by] = true
	}
}

// check plays the runs that have started, and holds what became of the deployment against the rules.
func (m *ending) check(t *rapid.T) {
	for _, title := range m.notifications() {
		if strings.HasPrefix(title, m.name+" expires on ") {
			m.warned = m.Clock.Now()
		}
	}
	m.settle()
	m.destroyed = m.states[m.name].Code == ""
	require.True(t, !m.destroyed || m.mayDestroy(), "it was destroyed")
	require.Equal(t, m.destroyed, !m.exists(m.name), "whether it is deleted")
}

func TestNoOrderOfEventsLetsAnExpiryPastAGate(t *testing.T) {
	e := newEstate(t)
	e.grant("approver", "deployer", "free")
	outcomes, cases := map[bool]int{}, 0
	rapid.Check(t, func(t *rapid.T) {
		cases++
		m := &ending{estate: e, name: fmt.Sprint("trial-", cases), setters: map[string]bool{}, approvers: map[string]bool{}}
		m.setGates("free", object{"approvals": 0})
		m.create(m.name, "free", nil)
		m.ship(m.name)
		m.changeGates(t)
		m.setDate(t)
		m.check(t)
		events := []func(*rapid.T){m.wait, m.approve, m.wait, m.setDate, m.changeGates, m.removeDate}
		for i := 0; i < 12 && !m.destroyed; i++ {
			events[rapid.IntRange(0, len(events)-1).Draw(t, "event")](t)
			m.check(t)
		}
		outcomes[m.destroyed]++
		if !m.destroyed {
			m.removeDate(t)
		}
	})
	t.Logf("%d deployments were destroyed, and %d were not", outcomes[true], outcomes[false])
	assert.Greater(t, min(outcomes[true], outcomes[false]), 1, "too few orders came near a destroy")
}
