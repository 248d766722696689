package gate_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// noon is on a Tuesday.
var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

var network = module.Pin{Module: "network", Version: "1.0.0"}

func person(name string, roles ...access.Role) access.Caller {
	return access.Caller{Identity: access.Identity{Tenant: "acme", Subject: name, Name: name, Roles: roles}}
}

// world has the records behind the facts of an apply that nothing holds. A test changes one, and asks the gate.
type world struct {
	deployment  deployment.Record
	review      gate.ReviewRecord
	environment environment.Environment
	tenant      tenant.Settings
	authors     []gate.Author
	voter       access.Caller
	requester   access.Caller
	uses        gate.Uses
	runner      dispatch.Runner
	module      module.Status
	connections map[string]*connection.Connection
	set         variableset.Record
	setIsStale  bool
	steps       []step.Pin
	container   state.Container
	inspection  gate.Inspection
	attempt     gate.Attempt

	changedOutputs gate.Fact[[]deployment.OutputUse]
	promotion      gate.Fact[deployment.Version]
}

var subnet = deployment.OutputUse{Deployment: deployment.Link{Name: "network", ID: "n"}, Output: "subnet_id"}

func newWorld() *world {
	everyone := access.Audience{"everyone"}
	engine := protocol.Engine{Name: protocol.OpenTofu, Version: "1.11.5"}
	w := &world{
		voter: person("ann", access.Approver), requester: person("bob", access.Deployer), module: module.Approved,
		authors:    []gate.Author{{Actor: evidence.Actor{ID: "bob", Name: "bob"}, User: access.User("bob")}},
		inspection: gate.Inspection{Container: "state", At: noon},
		uses: gate.Uses{
			Engine: engine, Runner: "ci", ReadOnlyRunner: "reader", Repository: "git", Modules: []module.Pin{network},
			Connections:  []gate.ConnectionUse{{Alias: "main", Connection: "cloud", ReadOnly: "cloud-reader"}},
			VariableSets: []string{"common"}, StateContainer: "state", StateAlias: "main",
		},
		connections: map[string]*connection.Connection{},
		attempt: gate.Attempt{
			Kind: gate.Apply, Operation: 2, Binding: true, NeedsLock: true, WritesState: true, Plan: 1, Fingerprint: "f",
			Environment: "prod", Revision: 3, RequestedAt: noon,
		},
	}
	w.deployment.Summary = deployment.Summary{
		Name: "app", ID: "id", Environment: "prod", Revision: deployment.Revision{Number: 3},
	}
	w.deployment.Upstream, w.changedOutputs = []deployment.OutputUse{subnet}, gate.Known[[]deployment.OutputUse](nil)
	w.deployment.PromoteFrom, w.promotion = deployment.Link{Name: "test", ID: "t"}, gate.Known(deployment.Version{})
	w.review = gate.ReviewRecord{
		Fingerprint: "f", First: 1, Latest: 1, Revision: 3, Verdict: report.Accepted, MadeAt: noon,
		Votes: []gate.VoteRecord{{By: w.voter.Identity, Decision: gate.Approve, At: noon}},
	}
	w.environment.Name, w.environment.Gates.Approvals = "prod", 1
	w.tenant.Pinned = []protocol.Engine{engine}
	w.runner.Name, w.runner.Connection, w.runner.UsableBy = "ci", "starter", everyone
	w.set.Name, w.set.UsableBy = "common", everyone
	w.container.Name, w.container.UsableBy = "state", everyone
	for _, name := range []string{"cloud", "cloud-reader", "git", "starter", "reader-starter"} {
		w.connections[name] = &connection.Connection{}
		w.connections[name].Name, w.connections[name].UsableBy = name, everyone
	}
	return w
}

func (w *world) facts() gate.Facts {
	f := gate.Facts{
		Now: noon, Deployment: w.deployment, Review: &w.review,
		Environment: gate.Known(w.environment), Tenant: gate.Known(w.tenant), Authors: gate.Known(w.authors),
		Voters: map[string]gate.Fact[access.Caller]{"ann": gate.Known(w.voter)},
		Uses:   gate.Known(w.uses), Requester: gate.Known(&w.requester), Runner: gate.Known(w.runner),
		ReadOnlyRunner: gate.Known(dispatch.Runner{Definition: dispatch.Definition{Connection: "reader-starter"}}),
		Modules:        map[module.Pin]gate.Fact[module.Status]{network: gate.Known(w.module)},
		Connections:    map[string]gate.Fact[connection.Connection]{},
		VariableSets:   map[string]gate.Fact[variableset.Record]{"common": gate.Known(w.set)},
		SetsAreCurrent: gate.Known(!w.setIsStale), StateContainer: gate.Known(w.container),
		StateInspection: &w.inspection, JustInspected: true, Steps: gate.Known(w.steps),
		ChangedOutputs: w.changedOutputs, Promotion: w.promotion,
	}
	for name, c := range w.connections {
		f.Connections[name] = gate.Known(*c)
	}
	return f
}

func refused[T any](code string) gate.Fact[T] {
	return gate.Refused[T](problem.New(problem.Conflict, code, "It is refused."))
}

func (w *world) codes() (codes []string) {
	_, holds := gate.Check(w.facts(), w.attempt)
	for _, hold := range holds {
		codes = append(codes, hold.Code)
	}
	return codes
}

func (w *world) closeWindowUntilTonight() {
	w.environment.Gates.TimeZone = "UTC"
	w.environment.Gates.Windows = []environment.Window{{Days: []string{"tue"}, Start: "22:00", End: "23:00"}}
}

func TestAnApplyThatNothingHoldsGetsAPassForItselfAlone(t *testing.T) {
	w := newWorld()
	pass, holds := gate.Check(w.facts(), w.attempt)
	require.Empty(t, holds)
	assert.True(t, pass.IsFor(2))
	assert.False(t, pass.IsFor(3))
	assert.Equal(t, []evidence.Actor{{ID: "ann", Name: "ann"}}, pass.Approvers)

	w.attempt.Binding = false
	pass, holds = gate.Check(w.facts(), w.attempt)
	assert.Empty(t, holds)
	assert.False(t, pass.IsFor(2), "an answer that is only shown grants nothing")
	assert.False(t, gate.Pass{}.IsFor(0))
}

// The cases are for an apply. Break-glass skips exactly those that say so.
var holdCases = map[string]struct {
	change                         func(*world)
	code                           string
	temporary, skippedByBreakGlass bool
}{
	"a deleted deployment": {change: func(w *world) { w.deployment.Deleted = true }, code: gate.CodeSuperseded},
	"an edit":              {change: func(w *world) { w.deployment.Revision.Number++ }, code: gate.CodeSuperseded},
	"another fingerprint":  {change: func(w *world) { w.review.Fingerprint = "g" }, code: gate.CodeSuperseded},
	"an old plan": {
		change: func(w *world) { w.review.MadeAt = noon.AddDate(0, 0, -7) }, code: gate.CodeExpired,
	},
	"a blocking finding": {change: func(w *world) { w.review.Verdict = report.Blocked }, code: gate.CodeBlocked},
	"no verdict":         {change: func(w *world) { w.review.Verdict = "" }, code: gate.CodeBlocked},
	"a frozen tenant": {
		change: func(w *world) { w.tenant.Freeze = &environment.Freeze{} }, code: gate.CodeFrozen, temporary: true,
	},
	"a frozen environment": {
		change: func(w *world) { w.environment.Freeze = &environment.Freeze{} }, code: gate.CodeFrozen, temporary: true,
	},
	"a closed window": {
		change: (*world).closeWindowUntilTonight,
		code:   gate.CodeWindowClosed, temporary: true, skippedByBreakGlass: true,
	},
	"a window that opens after the plan has expired": {
		change: func(w *world) {
			w.closeWindowUntilTonight()
			w.environment.Gates.PlanMinutes = 60
		},
		code: gate.CodeWindowClosed, skippedByBreakGlass: true,
	},
	"no vote": {
		change: func(w *world) { w.review.Votes = nil },
		code:   gate.CodeApprovalRequired, temporary: true, skippedByBreakGlass: true,
	},
	"a voter who has lost the role": {
		change: func(w *world) { w.voter.Roles = nil },
		code:   gate.CodeApprovalRequired, temporary: true, skippedByBreakGlass: true,
	},
	"a voter who is an author": {
		change: func(w *world) { w.authors[0].User = access.User("ann") },
		code:   gate.CodeApprovalRequired, temporary: true, skippedByBreakGlass: true,
	},
	"findings that the voter has not seen": {
		change: func(w *world) { w.review.Findings = "new" },
		code:   gate.CodeApprovalRequired, temporary: true, skippedByBreakGlass: true,
	},
	"a rejection": {
		change: func(w *world) { w.environment.Gates.Approvals, w.review.Votes[0].Decision = 0, gate.Reject },
		code:   gate.CodeRejected, temporary: true, skippedByBreakGlass: true,
	},
	"a pusher who could be anyone": {
		change: func(w *world) { w.authors[0].User = "" },
		code:   gate.CodeUnlinkedPusher, temporary: true, skippedByBreakGlass: true,
	},
	"a requester who has lost the role": {change: func(w *world) { w.requester.Roles = nil }, code: "forbidden"},
	"a withdrawn engine version":        {change: func(w *world) { w.tenant.Pinned = nil }, code: "invalid_input"},
	"a revoked module": {
		change: func(w *world) { w.module = module.Revoked }, code: "version_not_approved",
	},
	"a module from outside the library": {
		change: func(w *world) { w.uses.RemoteModules, w.environment.Gates.LibraryOnly = []string{"a/b/c"}, true },
		code:   "library_only",
	},
	"a runner for others": {change: func(w *world) { w.runner.UsableBy = nil }, code: "not_usable"},
	"a disabled connection of the runner": {
		change: func(w *world) { w.connections["starter"].Disabled = true }, code: "connection_disabled",
	},
	"a disabled connection of the repository": {
		change: func(w *world) { w.connections["git"].Disabled = true }, code: "connection_disabled",
	},
	"a disabled connection of an alias": {
		change: func(w *world) { w.connections["cloud"].Disabled = true }, code: "connection_disabled",
	},
	"a connection for another environment": {
		change: func(w *world) { w.connections["cloud"].Environments = []string{"dev"} }, code: "wrong_environment",
	},
	"a connection for others": {
		change: func(w *world) { w.connections["cloud"].UsableBy = nil }, code: "not_usable",
	},
	"a variable set for others":   {change: func(w *world) { w.set.UsableBy = nil }, code: "not_usable"},
	"a variable set that changed": {change: func(w *world) { w.setIsStale = true }, code: gate.CodeSuperseded},
	"a step that the plan did not run": {
		change: func(w *world) { w.steps = []step.Pin{{Name: "scan"}} }, code: gate.CodeSuperseded,
	},
	"another deployment's output that has changed": {
		change: func(w *world) { w.changedOutputs = gate.Known([]deployment.OutputUse{subnet}) }, code: gate.CodeSuperseded,
	},
	"an output that is no longer shared": {
		change: func(w *world) { w.changedOutputs = refused[[]deployment.OutputUse]("output_not_shared") },
		code:   "output_not_shared",
	},
	"a version that has not been promoted": {
		change: func(w *world) { w.promotion = refused[deployment.Version](gate.CodeNotPromoted) },
		code:   gate.CodeNotPromoted, skippedByBreakGlass: true,
	},
	"an expiry whose date has been put off": {
		change: func(w *world) { w.review.Expiry, w.deployment.ExpiresAt = true, noon.Add(time.Hour) },
		code:   gate.CodeSuperseded,
	},
	"a state container for others": {change: func(w *world) { w.container.UsableBy = nil }, code: "not_usable"},
	"an unprotected state": {
		change: func(w *world) { w.inspection.Gaps = []state.Gap{{Message: "No versions."}} }, code: "state_unprotected",
	},
	"an inspection that failed": {
		change: func(w *world) { w.inspection.Failure = "403" }, code: gate.CodeStateUnchecked, temporary: true,
	},
	"an inspection of another container": {
		change: func(w *world) { w.inspection.Container = "other" }, code: gate.CodeStateUnchecked, temporary: true,
	},
	"another operation's lock": {
		change: func(w *world) { w.deployment.Running = 7 }, code: gate.CodeBusy, temporary: true,
	},
}

func TestEachFactCanHoldAnApply(t *testing.T) {
	for name, c := range holdCases {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			c.change(w)
			pass, holds := gate.Check(w.facts(), w.attempt)
			require.Equal(t, []string{c.code}, w.codes())
			assert.Equal(t, c.temporary, holds[0].Temporary)
			assert.Equal(t, c.code, problem.Code(holds.Refusal("It cannot start")))
			assert.False(t, pass.IsFor(2))
		})
	}
}

func TestBreakGlassSkipsOnlyPromotionApprovalsAndWindows(t *testing.T) {
	for name, c := range holdCases {
		w := newWorld()
		w.attempt.BreakGlass = true
		require.Equal(t, []string{"forbidden"}, w.codes(), "it takes a role")
		w.requester.Roles = append(w.requester.Roles, access.BreakGlass)
		c.change(w)
		assert.Equal(t, c.skippedByBreakGlass, len(w.codes()) == 0, name)
	}
}

// A field that is added to the facts is covered without a change here.
func TestAFactThatWasNotLoadedHoldsAnApply(t *testing.T) {
	w := newWorld()
	for field := range reflect.TypeFor[gate.Facts]().Fields() {
		f := w.facts()
		value := reflect.ValueOf(&f).Elem().FieldByIndex(field.Index)
		require.False(t, value.IsZero(), "the test's world must have the fact %s", field.Name)
		value.SetZero()
		pass, holds := gate.Check(f, w.attempt)
		assert.NotEmpty(t, holds, field.Name)
		assert.False(t, pass.IsFor(2), field.Name)
	}
	for name := range w.connections {
		f := w.facts()
		delete(f.Connections, name)
		_, holds := gate.Check(f, w.attempt)
		assert.True(t, holds.Only(gate.CodeFactMissing), name)
	}
	w.attempt.Kind = 0
	assert.Equal(t, []string{gate.CodeFactMissing}, w.codes())
}

func TestAnExpiryAcknowledgesOnlyItsOwnDestructionAndOnlyAfterTheNotice(t *testing.T) {
	unattended := func() *world {
		w := newWorld()
		w.environment.Gates.Approvals, w.environment.Gates.UnattendedExpiry = 0, true
		w.deployment.ExpiresAt, w.deployment.Expiry.WarnedAt = noon, noon.Add(-72*time.Hour)
		w.review.Votes, w.review.Findings, w.review.Expiry, w.review.OnlyDestructive = nil, "some", true, true
		return w
	}
	w := unattended()
	pass, holds := gate.Check(w.facts(), w.attempt)
	require.Empty(t, holds)
	assert.True(t, pass.AcknowledgedByExpiry)

	for name, change := range map[string]func(*world){
		"an attended environment": func(w *world) { w.environment.Gates.UnattendedExpiry = false },
		"one that needs approval": func(w *world) { w.environment.Gates.Approvals = 1 },
		"a person's destroy":      func(w *world) { w.review.Expiry = false },
		"another finding":         func(w *world) { w.review.OnlyDestructive = false },
		"no warning":              func(w *world) { w.deployment.Expiry.WarnedAt = time.Time{} },
		"too late a warning":      func(w *world) { w.deployment.Expiry.WarnedAt = noon.Add(-71 * time.Hour) },
	} {
		w := unattended()
		change(w)
		assert.Equal(t, []string{gate.CodeApprovalRequired}, w.codes(), name)
	}
}

func TestARejectionOfAVoterWhoWasNotLoadedIsNotOverlooked(t *testing.T) {
	w := newWorld()
	w.review.Cast(gate.VoteRecord{By: person("eve").Identity, Decision: gate.Reject})
	assert.Equal(t, []string{gate.CodeFactMissing}, w.codes())
}

func TestTheGateBeforePlan(t *testing.T) {
	gated := []string{gate.CodePlanGate}
	for name, c := range map[string]struct {
		change func(*world)
		want   []string
	}{
		"is open by default":    {func(*world) {}, nil},
		"holds where it is set": {func(w *world) { w.environment.Gates.PlanGate = true }, gated},
		"holds a pull request":  {func(w *world) { w.attempt.PullRequest = true }, gated},
		"opens for a trusted one": {
			func(w *world) { w.attempt.PullRequest, w.environment.Gates.TrustPullRequests = true, true }, nil,
		},
		"opens after a release": {
			func(w *world) { w.environment.Gates.PlanGate, w.attempt.Released = true, true }, nil,
		},
		"lets a validation through": {
			func(w *world) { w.environment.Gates.PlanGate, w.attempt.Kind = true, gate.Validate }, nil,
		},
		"closes after an edit": {func(w *world) { w.attempt.Revision = 2 }, []string{gate.CodeSuperseded}},
		"closes after a move": {
			func(w *world) { w.attempt.Environment = "dev" }, []string{gate.CodeSuperseded},
		},
		"closes in time": {
			func(w *world) { w.attempt.RequestedAt = noon.AddDate(0, 0, -7) }, []string{gate.CodeExpired},
		},
		"refuses a revoked module": {func(w *world) { w.module = module.Revoked }, []string{"version_not_approved"}},
		"lets that be destroyed":   {func(w *world) { w.module, w.attempt.Destroy = module.Revoked, true }, nil},
	} {
		w := newWorld()
		w.attempt.Kind, w.attempt.WritesState, w.review.Votes = gate.Plan, false, nil
		c.change(w)
		assert.Equal(t, c.want, w.codes(), name)
		pass, _ := gate.Check(w.facts(), w.attempt)
		assert.False(t, pass.IsFor(2), name)
	}
}

func TestAzureIsAskedOnlyWhenNothingElseHoldsAnApply(t *testing.T) {
	w := newWorld()
	holds := func() gate.Holds {
		f := w.facts()
		f.JustInspected = false
		_, holds := gate.Check(f, w.attempt)
		return holds
	}
	assert.True(t, holds().InspectionIsDue(noon))

	w.inspection.Failure = "403"
	assert.False(t, holds().InspectionIsDue(noon.Add(4*time.Minute)))
	assert.True(t, holds().InspectionIsDue(noon.Add(5*time.Minute)))

	w.inspection.Failure = ""
	w.closeWindowUntilTonight()
	assert.False(t, holds().InspectionIsDue(noon))
	assert.True(t, noon.Add(10*time.Hour).Equal(holds().NextChange(noon, noon.AddDate(0, 0, 7))))
}

func TestOnlyAPersonWithTheRoleWhoIsNoAuthorMayApprove(t *testing.T) {
	f := newWorld().facts()
	robot := person("robot", access.Approver)
	robot.Service = true
	assert.NoError(t, f.AuthorizeApproval(person("ann", access.Approver)))
	assert.Equal(t, "forbidden", problem.Code(f.AuthorizeApproval(person("ann"))))
	assert.Equal(t, "not_an_approver", problem.Code(f.AuthorizeApproval(robot)))
	assert.Equal(t, "own_change", problem.Code(f.AuthorizeApproval(person("bob", access.Approver))))
	assert.NoError(t, f.AuthorizeReviewer(person("bob", access.Approver)), "an author may reject")

	f.Authors = gate.Fact[[]gate.Author]{}
	assert.Equal(t, gate.CodeFactMissing, problem.Code(f.AuthorizeApproval(person("ann", access.Approver))))
}
