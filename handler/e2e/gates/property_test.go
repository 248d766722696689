package gates

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.SeedProperties(6, 20)
	m.Run()
}

// model is the rules of the gates as the manual states them. It shares no code with the service.
type model struct {
	needed int
	frozen map[string]bool
	level  string

	text     string
	revision int
	authors  map[string]bool
	// version is the module's in the current revision, and applied is that of the last apply.
	version, applied string
	// The deployment uses the output of another, and is promoted from it. tested holds the versions applied there.
	output string
	tested map[string]bool
	// reviewed is the plan under review, or nil.
	reviewed *modelPlan
	// approvals has an entry for each approver of that plan, which is true if they acknowledged a finding.
	approvals map[string]bool
}

type modelPlan struct {
	// text and world are what a reviewer saw: the configuration, and the value that the plan computed from it.
	text, world     string
	version, output string
	revision        int
	level           string
}

func (p modelPlan) sameChange(other modelPlan) bool {
	return p.text == other.text && p.world == other.world && p.version == other.version && p.output == other.output
}

// pinned returns what an operation that starts now will plan.
func (m *model) pinned() modelPlan {
	return modelPlan{text: m.text, version: m.version, output: m.output, revision: m.revision}
}

func (m *model) planned(plan modelPlan, world string) {
	plan.world, plan.level = world, m.level
	if m.reviewed == nil || !m.reviewed.sameChange(plan) {
		m.approvals = map[string]bool{}
	}
	m.reviewed = &plan
}

// isAuthor counts the admin, who has added and approved the first version, in the apply that adopts that.
func (m *model) isAuthor(person string) bool {
	return m.authors[person] || person == "admin" && m.version == versions[0] && m.applied == ""
}

func (m *model) open() bool { return m.reviewed != nil && m.reviewed.revision == m.revision }

func (m *model) allowsApply() bool {
	if !m.open() || m.reviewed.level == "block" || m.frozen["/tenant"] || m.frozen["/environments/live"] {
		return false
	}
	if m.reviewed.output != m.output || !m.tested[m.version] {
		return false
	}
	count := 0
	for person, acknowledged := range m.approvals {
		if !m.isAuthor(person) && (acknowledged || m.reviewed.level != "review") {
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
	runner         *devtest.Runner
	wanted, pinned modelPlan
}

func (m *machine) edit(t *rapid.T) {
	by := rapid.SampledFrom([]string{"deployer", "admin"}).Draw(t, "editor")
	m.text = map[string]string{"one": "two", "two": "one"}[m.text]
	m.save(by)
}

func (m *machine) save(by string) {
	m.As(by).Must("PUT /deployments/"+m.name+"/resources/first", m.resource())
	m.revision++
	m.authors[by] = true
}

func (m *machine) resource() object {
	tags := object{"subnet": object{"$output": "net.id", "deployment": m.earlier()}}
	return with(devtest.Resource("first", "note", object{"text": m.text, "tags": tags}), "version", m.version)
}

func (m *machine) earlier() string { return m.name + "-earlier" }

var versions = []string{"1.0.0", "1.1.0", "1.2.0"}

func (m *machine) takeNextVersion(*rapid.T) {
	if next := slices.Index(versions, m.version) + 1; next < len(versions) {
		m.version = versions[next]
		m.save("deployer")
	}
}

// applyEarlier leaves its follow-ups undone, so that only the gate stands between an old value and an apply.
func (m *machine) applyEarlier() {
	m.DropFollowUps.Store(true)
	defer m.DropFollowUps.Store(false)
	m.deployer.Start(m.earlier(), aPlan)
	r := m.NextRunner().Claimed()
	outputs := map[string]map[string]protocol.Output{}
	for _, call := range r.Job.Root.Calls {
		outputs[call.Key] = map[string]protocol.Output{"id": {Value: json.RawMessage(strconv.Quote(m.output))}}
	}
	r.SubmitReport(protocol.PlanReport{
		Plan: planOf(m.T, nil), SavedPlan: devtest.SavedPlan,
		Unchanged: &protocol.Result{Outcome: protocol.Succeeded, Outputs: outputs},
	})
}

func (m *machine) testVersion(*rapid.T) {
	m.deployer.Must("PUT /deployments/"+m.earlier()+"/resources/first",
		with(devtest.Resource("first", "note", nil), "version", m.version))
	m.applyEarlier()
	m.tested[m.version] = true
}

func (m *machine) changeOutput(*rapid.T) {
	m.output = map[string]string{"x": "y", "y": "x"}[m.output]
	m.applyEarlier()
}

// create makes both deployments, and applies the earlier one.
func (m *machine) create(t *rapid.T) {
	m.deployer.Deploy(m.earlier(), devtest.Definition("dev"),
		devtest.Resource("first", "note", nil), devtest.Resource("net", "network", nil))
	m.deployer.Deploy(m.name, with(devtest.Definition("live"), "promote_from", m.earlier()), m.resource())
	m.deployer.Must("PUT /deployments/"+m.earlier(),
		with(devtest.Definition("dev"), "share_outputs_with", []string{m.name}))
	m.testVersion(t)
}

// editAndUndo leaves the change as it was, so that someone who has approved it can become its author.
func (m *machine) editAndUndo(t *rapid.T) {
	m.edit(t)
	m.edit(t)
}

func (m *machine) plan(*rapid.T) {
	if m.claimed == nil {
		m.shown = m.PlayPlan(m.name, devtest.Creating(m.world))
		m.planned(m.pinned(), m.world)
	}
}

var voter = rapid.SampledFrom([]string{"admin", "approver", "second-approver"})

func (m *machine) approve(t *rapid.T) {
	by := voter.Draw(t, "voter")
	findings := m.deployer.Read(m.shown).Unwaived(rules.Review)
	ballot := operation.Ballot{Acknowledge: mapSlice(findings, func(f rules.Finding) string { return f.ID })}
	err := m.As(by).Try("POST "+approvalsPath(m.shown), ballot, nil)
	require.Equal(t, m.open() && !m.isAuthor(by) && m.reviewed.level != "block", err == nil, "approving: %v", err)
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
		m.planned(c.pinned, m.world)
		granted := c.runner.Submit(devtest.Creating(m.world))
		m.shown = c.Detail
		require.Equal(t, c.wanted.sameChange(*m.reviewed) && m.allowsApply(), granted, "the grant")
		m.outcomes[granted]++
		if granted {
			c.runner.Finish(success)
			m.reviewed, m.approvals, m.authors, m.applied = nil, nil, map[string]bool{}, m.version
		}
		return
	}
	var op operation.Detail
	err := m.deployer.Try("POST /deployments/"+m.name+"/operations", devtest.ApplyOf(m.shown), &op)
	if err == nil {
		m.claimed = &claimedApply{op, m.NextRunner().Claimed(), *m.reviewed, m.pinned()}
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
	case !m.open() || m.reviewed.level == "block" || m.reviewed.output != m.output:
		m.plan(t)
	case !m.tested[m.version] && len(m.approvals) >= m.needed:
		m.apply(t)
		m.testVersion(t)
	default:
		m.approve(t)
	}
}

func TestNoOrderOfEventsFindsAGrantThatAGateForbids(t *testing.T) {
	t.Parallel()
	s := setUpScene(t, devtest.Options{}, object{"approvals": 1})
	library := s.admin.Publish("note", map[string]string{"main.tf": noteModule})
	for _, version := range versions[1:] {
		s.As("module-owner").Release("note", version, library.Commit(map[string]string{"README.md": version}))
	}
	s.admin.Publish("network", map[string]string{"main.tf": `output "id" { value = "x" }`})
	s.addGuardrail("advise")
	outcomes, cases := map[bool]int{}, 0
	rapid.Check(t, func(t *rapid.T) {
		cases++
		m := &machine{scene: s, name: fmt.Sprint("app-", cases), world: "a", outcomes: outcomes, model: model{
			needed: rapid.IntRange(1, 2).Draw(t, "approvals"), frozen: map[string]bool{}, text: "one",
			authors: map[string]bool{"deployer": true}, version: versions[0], output: "x", tested: map[string]bool{},
		}}
		defer m.unfreeze()
		s.setGates(object{"approvals": m.needed})
		m.create(t)
		m.changeGuardrail(t)
		m.plan(t)
		events := map[string]func(*rapid.T){
			"edit": m.edit, "plan": m.plan, "approve": m.approve, "withdraw": m.withdraw, "freeze": m.freeze,
			"guardrail": m.changeGuardrail, "world": m.changeWorld, "apply": m.apply, "and undo": m.editAndUndo,
			"version": m.takeNextVersion, "test": m.testVersion, "output": m.changeOutput,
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
