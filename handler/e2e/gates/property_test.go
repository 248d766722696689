package gates

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// model is the rules of the gates as the manual states them. It shares no code with the service.
type model struct {
	needed int
	frozen map[string]bool
	level  string

	text     string
	revision int
	authors  map[string]bool
	// reviewed is the plan under review, or nil.
	reviewed *modelPlan
	// approvals has an entry for each approver of that plan, which is true if they acknowledged a finding.
	approvals map[string]bool
}

type modelPlan struct {
	// change is what a reviewer saw: the configuration, and the value that the plan computed from it.
	change   string
	revision int
	level    string
}

func (m *model) planned(change string, revision int) {
	if m.reviewed == nil || m.reviewed.change != change {
		m.approvals = map[string]bool{}
	}
	m.reviewed = &modelPlan{change: change, revision: revision, level: m.level}
}

func (m *model) open() bool { return m.reviewed != nil && m.reviewed.revision == m.revision }

func (m *model) allowsApply() bool {
	if !m.open() || m.reviewed.level == "block" || m.frozen["/tenant"] || m.frozen["/environments/live"] {
		return false
	}
	count := 0
	for person, acknowledged := range m.approvals {
		if !m.authors[person] && (acknowledged || m.reviewed.level != "review") {
			count++
		}
	}
	return count >= m.needed
}

// machine applies each random action to both the service and the model.
type machine struct {
	scene
	model
	name string
	// world stands for the real infrastructure. It is the value that the next plan computes.
	world string
	// shown is the latest operation with a plan.
	shown operation.Detail
	// claimed is an apply between its claim and its plan, or nil.
	claimed  *claimedApply
	outcomes map[bool]int
}

type claimedApply struct {
	operation.Detail
	runner       *devtest.Runner
	wanted, text string
	revision     int
}

func (m *machine) edit(t *rapid.T) {
	by := rapid.SampledFrom([]string{"deployer", "admin"}).Draw(t, "editor")
	m.text = map[string]string{"one": "two", "two": "one"}[m.text]
	m.As(by).Must("PUT /deployments/"+m.name+"/resources/first", devtest.Resource("first", "note", object{"text": m.text}))
	m.revision++
	m.authors[by] = true
}

// editAndUndo leaves the change as it was, so that someone who has approved it can become its author.
func (m *machine) editAndUndo(t *rapid.T) {
	m.edit(t)
	m.edit(t)
}

func (m *machine) plan(*rapid.T) {
	if m.claimed == nil {
		m.shown = m.PlayPlan(m.name, devtest.Creating(m.world))
		m.planned(m.text+m.world, m.revision)
	}
}

var voter = rapid.SampledFrom([]string{"admin", "approver", "second-approver"})

func (m *machine) approve(t *rapid.T) {
	by := voter.Draw(t, "voter")
	findings := m.deployer.Read(m.shown).Unwaived(rules.Review)
	ballot := operation.Ballot{Acknowledge: mapSlice(findings, func(f rules.Finding) string { return f.ID })}
	err := m.As(by).Try("POST "+approvalsPath(m.shown), ballot, nil)
	require.Equal(t, m.open() && !m.authors[by] && m.reviewed.level != "block", err == nil, "approving: %v", err)
	if err == nil {
		m.approvals[by] = m.reviewed.level == "review"
	}
}

func (m *machine) withdraw(t *rapid.T) {
	by := voter.Draw(t, "voter")
	_, voted := m.approvals[by]
	err := m.As(by).Try("DELETE "+approvalsPath(m.shown), nil, nil)
	require.Equal(t, m.open() && voted, err == nil, "withdrawing: %v", err)
	if err == nil {
		delete(m.approvals, by)
	}
}

func (m *machine) freeze(t *rapid.T) {
	if m.frozen["/tenant"] || m.frozen["/environments/live"] {
		m.unfreeze()
		return
	}
	where := rapid.SampledFrom([]string{"/tenant", "/environments/live"}).Draw(t, "frozen")
	m.admin.Must("PUT "+where+"/freeze", object{"reason": "audit"})
	m.frozen[where] = true
}

func (m *machine) unfreeze() {
	for where := range m.frozen {
		m.admin.Must("DELETE "+where+"/freeze", nil)
	}
	clear(m.frozen)
}

func (m *machine) changeGuardrail(t *rapid.T) {
	m.level = rapid.SampledFrom([]string{"advise", "review", "block"}).Draw(t, "level")
	m.admin.Must("PUT /guardrails/picky", object{"level": m.level})
}

func (m *machine) changeWorld(*rapid.T) { m.world = map[string]string{"a": "b", "b": "a"}[m.world] }

// apply takes an apply one step further, so that anything can happen between its claim and its plan.
func (m *machine) apply(t *rapid.T) {
	if c := m.claimed; c != nil {
		m.claimed = nil
		m.planned(c.text+m.world, c.revision)
		granted := c.runner.Submit(devtest.Creating(m.world))
		m.shown = c.Detail
		require.Equal(t, c.wanted == c.text+m.world && m.allowsApply(), granted, "the grant")
		m.outcomes[granted]++
		if granted {
			c.runner.Finish(success)
			m.reviewed, m.approvals, m.authors = nil, nil, map[string]bool{}
		}
		return
	}
	var op operation.Detail
	err := m.deployer.Try("POST /deployments/"+m.name+"/operations", devtest.ApplyOf(m.shown), &op)
	if err == nil {
		m.claimed = &claimedApply{op, m.NextRunner().Claimed(), m.reviewed.change, m.text, m.revision}
	}
	require.Equal(t, m.allowsApply(), err == nil, "asking for the apply: %v", err)
}

// progress does what a team would do next. Without it, few random sequences of actions would reach a grant.
func (m *machine) progress(t *rapid.T) {
	switch {
	case m.claimed != nil || m.allowsApply():
		m.apply(t)
	case len(m.frozen) > 0:
		m.unfreeze()
	case m.level == "block":
		m.changeGuardrail(t)
	case !m.open() || m.reviewed.level == "block":
		m.plan(t)
	default:
		m.approve(t)
	}
}

func TestNoOrderOfEventsFindsAGrantThatAGateForbids(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "6", "rapid.checks": "20", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, flag.Set(name, value))
		}
	}
	s := newScene(t, object{"approvals": 1})
	s.addGuardrail("advise")
	outcomes, cases := map[bool]int{}, 0
	rapid.Check(t, func(t *rapid.T) {
		cases++
		m := &machine{scene: s, name: fmt.Sprint("app-", cases), world: "a", outcomes: outcomes, model: model{
			needed: rapid.IntRange(1, 2).Draw(t, "approvals"), frozen: map[string]bool{}, text: "one",
			// The admin has added and approved the module, which the first apply adopts.
			authors: map[string]bool{"deployer": true, "admin": true},
		}}
		defer m.unfreeze()
		s.setGates(object{"approvals": m.needed})
		s.deployer.Deploy(m.name, devtest.Definition("live"), devtest.Resource("first", "note", object{"text": m.text}))
		m.changeGuardrail(t)
		m.plan(t)
		events := map[string]func(*rapid.T){
			"edit": m.edit, "plan": m.plan, "approve": m.approve, "withdraw": m.withdraw, "freeze": m.freeze,
			"guardrail": m.changeGuardrail, "world": m.changeWorld, "apply": m.apply, "and undo": m.editAndUndo,
		}
		// A guardrail changes more often than the rest, since only one of its three levels needs acknowledging.
		event := rapid.SampledFrom(append([]string{"guardrail"}, slices.Sorted(maps.Keys(events))...))
		for range 15 {
			for range rapid.IntRange(0, 3).Draw(t, "steps") {
				m.progress(t)
			}
			events[event.Draw(t, "event")](t)
		}
	})
	t.Logf("of the applies that reached their plan, %d were granted and %d refused", outcomes[true], outcomes[false])
	assert.Greater(t, min(outcomes[true], outcomes[false]), 5, "too few orders came near a grant")
}
