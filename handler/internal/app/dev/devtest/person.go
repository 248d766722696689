package devtest

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// Object is a JSON object.
type Object = map[string]any

// Person calls the API as one caller. A call is written as "METHOD /path", below /api.
type Person struct {
	T testing.TB
	client.Client
	// world is nil for a person who calls a service in another process.
	world *World
}

// As returns one of dev mode's identities.
func (w *World) As(identity string) Person {
	return Person{T: w.T, Client: w.Client(identity), world: w}
}

// With returns the person with a further header on every request.
func (p Person) With(name, value string) Person {
	p.Client = p.Client.With(name, value)
	return p
}

// Try makes a call, and returns its error. A string is sent as it is.
func (p Person) Try(call string, body, out any) error {
	method, path, _ := strings.Cut(call, " ")
	if text, ok := body.(string); ok {
		body = strings.NewReader(text)
	}
	return p.Do(p.T.Context(), method, path, body, out)
}

// Must makes a call that has to succeed.
func (p Person) Must(call string, body any) {
	p.T.Helper()
	require.NoError(p.T, p.Try(call, body, nil), call)
}

// Answer makes a call that has to succeed, and returns its answer.
func Answer[T any](p Person, call string, body any) (answer T) {
	p.T.Helper()
	require.NoError(p.T, p.Try(call, body, &answer), call)
	return answer
}

// Refused makes a call that has to be refused with a code, and returns the refusal.
func (p Person) Refused(code, call string, body any) *problem.Error {
	p.T.Helper()
	return Refusal(p.T, code, p.Try(call, body, nil))
}

// Refusal fails the test unless an error is a refusal with a code.
func Refusal(t testing.TB, code string, err error) *problem.Error {
	t.Helper()
	refusal, ok := problem.As(err)
	require.True(t, ok, "expected the refusal %s, and got: %v", code, err)
	require.Equal(t, code, refusal.Code, refusal.Detail)
	assert.Less(t, int(refusal.Kind), http.StatusInternalServerError)
	return refusal
}

// Publish registers a module in a new repository, and approves its version 1.0.0.
func (p Person) Publish(name string, files map[string]string) *testenv.Repo {
	p.T.Helper()
	repo := testenv.NewRepo(p.T)
	commit := repo.Commit(files)
	p.Must("POST /modules", Object{"name": name, "repository": Object{"url": repo.Dir}})
	p.Release(name, "1.0.0", commit)
	return repo
}

// Release adds and approves a version of a module.
func (p Person) Release(name, version, commit string) {
	p.T.Helper()
	p.Must("POST /modules/"+name+"/versions", Object{"version": version, "ref": commit})
	p.Must("POST /modules/"+name+"/versions/"+version+"/approve", nil)
}

// Definition returns that of a deployment on the local runner.
func Definition(environment string) Object {
	return Object{"environment": environment, "runner": "local", "owner": "platform", "project": "tests"}
}

// Resource returns the request for a Resource of a module's version 1.0.0.
func Resource(name, module string, inputs Object) Object {
	if inputs == nil {
		inputs = Object{}
	}
	return Object{"name": name, "module": module, "version": "1.0.0", "inputs": inputs}
}

// Deploy creates a deployment from a definition and Resources.
func (p Person) Deploy(name string, definition Object, resources ...Object) deployment.Deployment {
	p.T.Helper()
	request := Object{"name": name, "resources": resources}
	for field, value := range definition {
		request[field] = value
	}
	return Answer[deployment.Deployment](p, "POST /deployments", request)
}

// At returns the path of an operation, or of a part of it.
func At(op operation.Detail, parts ...any) string {
	return client.Path(append([]any{"deployments", op.Deployment, "operations", op.Number}, parts...)...)
}

// ApplyOf returns the request to apply an operation's plan.
func ApplyOf(planned operation.Detail) operation.Request {
	return operation.Request{Kind: protocol.Apply, Plan: planned.Number, Destroy: planned.Destroy}
}

// Start starts an operation.
func (p Person) Start(name string, request operation.Request) operation.Detail {
	p.T.Helper()
	return Answer[operation.Detail](p, "POST /deployments/"+name+"/operations", request)
}

// Reread returns an operation as it is now.
func (p Person) Reread(op operation.Detail) operation.Detail {
	p.T.Helper()
	return Answer[operation.Detail](p, "GET "+At(op), nil)
}

// Await follows an operation until it ends, which it has to do with a status. It also waits for the follow-ups of that.
func (p Person) Await(op operation.Detail, want operation.Status) operation.Detail {
	p.T.Helper()
	ctx, cancel := context.WithTimeout(p.T.Context(), 3*time.Minute)
	defer cancel()
	op, err := p.Follow(ctx, op)
	if err != nil || op.Status != want {
		log, _ := os.ReadFile(strings.TrimPrefix(op.Run.URL, "file://"))
		require.Failf(p.T, "unexpected end", "%s is %s, not %s: %s (%v)\n%s",
			op.Title(), op.Status, want, op.Message, err, log)
	}
	if p.world != nil {
		p.world.awaitCallbacks(ctx)
	}
	return op
}

// Held starts a fresh apply, and waits until its runner holds the plan.
func (p Person) Held(name string, request operation.Request) operation.Detail {
	p.T.Helper()
	op := p.Start(name, request)
	require.Eventually(p.T, func() bool {
		op = p.Reread(op)
		return op.Status == operation.InReview || op.Status.Ended()
	}, 3*time.Minute, 50*time.Millisecond)
	require.Equal(p.T, operation.InReview, op.Status, op.Message)
	return op
}

// Plan plans a deployment with a real runner.
func (p Person) Plan(name string) operation.Detail {
	p.T.Helper()
	return p.Await(p.Start(name, operation.Request{Kind: protocol.Plan}), operation.Planned)
}

// Apply applies a plan with a real runner, which has to end with a status.
func (p Person) Apply(planned operation.Detail, want operation.Status) operation.Detail {
	p.T.Helper()
	return p.Await(p.Start(planned.Deployment, ApplyOf(planned)), want)
}

// Read returns an operation's plan.
func (p Person) Read(op operation.Detail) operation.PlanDetail {
	p.T.Helper()
	return Answer[operation.PlanDetail](p, "GET "+At(op, "plan"), nil)
}

// Approve approves a plan, and acknowledges its findings.
func (p Person) Approve(op operation.Detail) operation.Detail {
	p.T.Helper()
	var ballot operation.Ballot
	for _, finding := range p.Read(op).Unwaived(rules.Review) {
		ballot.Acknowledge = append(ballot.Acknowledge, finding.ID)
	}
	return Answer[operation.Detail](p, "POST "+At(op, "approvals"), ballot)
}

// Ship plans, approves and applies a deployment with real runners, and returns the plan.
func (w *World) Ship(name string) operation.PlanDetail {
	w.T.Helper()
	deployer := w.As("deployer")
	planned := deployer.Plan(name)
	w.As("approver").Approve(planned)
	deployer.Apply(planned, operation.Applied)
	return deployer.Read(planned)
}

// Committer is the account that commits to the tests' repositories.
const Committer = "git:email/test@example.test"

// LinkCommitter says that [Committer] is one of dev mode's identities.
func (w *World) LinkCommitter(identity string) {
	w.T.Helper()
	w.As(identity).Must("GET /me", nil)
	w.As("admin").Must("POST /git-accounts", Object{"account": Committer, "user": "user:" + identity})
}
