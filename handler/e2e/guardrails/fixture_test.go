// Package guardrails tests, with real engines, that guardrails evaluate the values that are really applied.
package guardrails

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

type (
	object = devtest.Object
	files  = map[string]string
)

var aPlan = operation.Request{Kind: protocol.Plan}

// noLocalCopies is the guardrail that every test here uses.
const noLocalCopies = `package main

deny contains msg if {
	some c in input.resource_changes
	c.change.after.input.replication == "LRS"
	msg := sprintf("%s keeps only local copies", [c.address])
}
`

// storage returns the code of the resource that the guardrail checks.
func storage(replication string) string {
	return "resource \"terraform_data\" \"storage\" {\n  input = { replication = " + replication + " }\n}\n"
}

// fixture is a service with that guardrail and a notification channel. Its deployment is called "app", and needs no
// approval.
type fixture struct {
	*devtest.World
	engine          string
	admin, approver devtest.Person
	inbox           *inbox
}

func newFixture(t *testing.T, engine string) fixture {
	t.Helper()
	t.Parallel()
	box := &inbox{}
	w := devtest.New(t, devtest.Options{
		Engine: engine, Transport: box, Settings: map[string]string{"PLANGATE_NOTIFY_HOSTS": "hooks.example"},
	})
	s := fixture{World: w, engine: engine, admin: w.As("admin"), approver: w.As("approver"), inbox: box}
	s.admin.Must("POST /guardrails",
		object{"name": "copies", "level": "block", "files": files{"main.rego": noLocalCopies}})
	s.admin.Must("POST /channels", object{
		"name": "ops", "kind": "webhook", "url": "https://hooks.example/in", "events": []string{"blocked"},
		"signing_secret": "whsec_" + strings.Repeat("c2VjcmV0", 5),
	})
	return s
}

func onEachEngine(t *testing.T, test func(*testing.T, fixture)) {
	t.Parallel()
	for _, engine := range devtest.Engines() {
		t.Run(engine, func(t *testing.T) { test(t, newFixture(t, engine)) })
	}
}

// deployCode makes the deployment from a repository with one file.
func (s fixture) deployCode(code string) *testenv.Repo {
	s.T.Helper()
	repo := testenv.NewRepo(s.T)
	repo.Commit(files{"main.tf": code})
	definition := devtest.Definition("dev")
	definition["source"] = object{"repository": object{"url": repo.Dir}, "branch": "main"}
	definition["engine"] = object{"name": s.engine}
	s.admin.Deploy("app", definition)
	return repo
}

// planBlocked starts a plan, and waits until the guardrail has blocked it.
func (s fixture) planBlocked() operation.Detail {
	s.T.Helper()
	return s.admin.Await(s.admin.Start("app", aPlan), operation.Blocked)
}

// approveAndApply approves a plan, which acknowledges its findings, and applies it.
func (s fixture) approveAndApply(planned operation.Detail) operation.Detail {
	s.T.Helper()
	s.approver.Approve(planned)
	return s.admin.Apply(planned, operation.Applied)
}

func (s fixture) findings(op operation.Detail) []string {
	s.T.Helper()
	return lines(s.admin.Read(op).Findings)
}

func lines(findings []rules.Finding) (all []string) {
	for _, f := range findings {
		all = append(all, string(f.Level)+" "+f.Address+": "+f.Message)
	}
	return all
}

func (s fixture) get(path string) string {
	s.T.Helper()
	return string(devtest.Answer[json.RawMessage](s.admin, "GET "+path, nil))
}

// visibleText returns everything that the service and the CI's log show about an operation.
func (s fixture) visibleText(op operation.Detail) string {
	s.T.Helper()
	log, err := os.ReadFile(strings.TrimPrefix(op.Run.URL, "file://"))
	require.NoError(s.T, err)
	return string(log) + s.get(devtest.At(op)) + s.get(devtest.At(op, "plan")) + s.get("/deployments/app/evidence")
}

// notifications returns what the channel has been sent.
func (s fixture) notifications() []notify.Message {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	return s.inbox.received
}

// inbox receives the channel's notifications. It takes the place of the service's whole network.
type inbox struct {
	mu       sync.Mutex
	received []notify.Message
}

func (i *inbox) RoundTrip(r *http.Request) (*http.Response, error) {
	var body struct{ Data notify.Message }
	err := json.NewDecoder(r.Body).Decode(&body)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.received = append(i.received, body.Data)
	return httptest.NewRecorder().Result(), err
}
