// Package estate tests what lies between deployments, and their end: dependencies, promotion, inventory and expiry.
package estate

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

type object = devtest.Object

const day = 24 * time.Hour

var (
	aPlan      = operation.Request{Kind: protocol.Plan}
	aDestroy   = operation.Request{Kind: protocol.Plan, Destroy: true}
	aPromotion = operation.Request{Kind: protocol.Plan, Promote: true}
)

// estate is a service whose runners the test plays. The environment "free" needs no approval, and "live" needs one.
type estate struct {
	*devtest.World
	t                                 *testing.T
	options                           devtest.Options
	admin, deployer, approver, second devtest.Person
	repo                              *testenv.Repo
	inbox                             *inbox

	// states holds what each deployment has last applied.
	states map[string]simulated
	// failing holds the deployments whose applies fail, and secret those whose outputs are sensitive.
	failing, secret map[string]bool
}

func newEstate(t *testing.T, options ...func(*devtest.Options)) *estate {
	t.Helper()
	t.Parallel()
	e := &estate{
		t: t, repo: testenv.NewRepo(t), inbox: &inbox{},
		states: map[string]simulated{}, failing: map[string]bool{}, secret: map[string]bool{},
	}
	o := devtest.Options{Transport: e.inbox, Settings: map[string]string{"PLANGATE_NOTIFY_HOSTS": "hooks.example"}}
	for _, option := range options {
		option(&o)
	}
	e.start(o)
	e.admin.Must("POST /environments", object{"name": "free", "gates": object{"approvals": 0}})
	e.admin.Must("POST /environments", object{"name": "live", "gates": object{"approvals": 1}})
	e.admin.Must("POST /channels", object{
		"name": "ops", "kind": "webhook", "url": "https://hooks.example/in", "events": []string{"expiry", "failed"},
		"signing_secret": "whsec_" + strings.Repeat("c2VjcmV0", 5),
	})
	e.repo.Commit(map[string]string{"layer/main.tf": layer, "layer/test.tfvars": "", "layer/prod.tfvars": ""})
	e.LinkCommitter("deployer")
	return e
}

func (e *estate) start(options devtest.Options) {
	e.World, e.options = devtest.New(e.t, options), options
	e.admin, e.deployer, e.approver, e.second = e.As("admin"), e.As("deployer"), e.As("approver"), e.As("second-approver")
}

// source returns the source of a deployment that goes on from a plan to an apply by itself.
func (e *estate) source(variableFiles ...string) object {
	return object{
		"repository": object{"url": e.repo.Dir}, "branch": "main", "path": "layer", "pipeline": "apply",
		"variable_files": variableFiles,
	}
}

func (e *estate) create(name, environment string, fields object) deployment.Deployment {
	e.T.Helper()
	definition := devtest.Definition(environment)
	definition["source"] = e.source()
	maps.Copy(definition, fields)
	return e.deployer.Deploy(name, definition)
}

func (e *estate) get(name string) deployment.Deployment {
	e.T.Helper()
	return devtest.Answer[deployment.Deployment](e.admin, "GET /deployments/"+name, nil)
}

// tryUpdate changes some fields of a definition.
func (e *estate) tryUpdate(by devtest.Person, name string, fields object) error {
	e.T.Helper()
	definition := devtest.Answer[struct{ Definition object }](e.admin, "GET /deployments/"+name, nil).Definition
	maps.Copy(definition, fields)
	return by.Try("PUT /deployments/"+name, definition, nil)
}

func (e *estate) update(name string, fields object) {
	e.T.Helper()
	require.NoError(e.T, e.tryUpdate(e.deployer, name, fields))
}

func variables(values object) object { return object{"variables": values} }

func outputOf(deployment, name string) object {
	return object{"$output": name, "deployment": deployment}
}

func sharedWith(names ...string) object { return object{"share_outputs_with": names} }

func (e *estate) latest(name string) operation.Detail {
	e.T.Helper()
	return e.operation(name, e.get(name).Operations)
}

func (e *estate) underReview(name string) operation.Detail {
	e.T.Helper()
	return e.operation(name, e.get(name).UnderReview)
}

func (e *estate) operation(name string, number int) operation.Detail {
	e.T.Helper()
	return e.admin.Reread(operation.Detail{Operation: operation.Operation{Deployment: name, Number: number}})
}

// grant gives one of dev mode's identities a role in an environment.
func (e *estate) grant(identity, role, environment string) {
	e.T.Helper()
	e.admin.Must("POST /grants", object{
		"principal": "user:" + identity, "role": role, "scope": object{"kind": "environment", "name": environment},
	})
}

// evidence returns the details of a deployment's entries with an action.
func (e *estate) evidence(name, action string) (details []string) {
	e.T.Helper()
	type entry struct {
		Action string
		Detail json.RawMessage
	}
	page := devtest.Answer[store.Page[entry]](e.admin, "GET /deployments/"+name+"/evidence?limit=200", nil)
	for _, found := range page.Items {
		if found.Action == action {
			details = append(details, string(found.Detail))
		}
	}
	return details
}

// run starts an operation as the deployer, and plays its runner.
func (e *estate) run(name string, request operation.Request) operation.Detail {
	e.T.Helper()
	op := e.deployer.Start(name, request)
	e.play(e.NextRunner().Claimed())
	return e.deployer.Reread(op)
}

// apply has a plan approved if it needs that, and applies it.
func (e *estate) apply(planned operation.Detail) operation.Detail {
	e.T.Helper()
	require.Equal(e.T, operation.Planned, planned.Status, planned.Message)
	if len(planned.Review.Votes) < planned.Review.Needed {
		e.approver.Approve(planned)
	}
	return e.run(planned.Deployment, devtest.ApplyOf(planned))
}

// ship plans and applies deployments, one after the other.
func (e *estate) ship(names ...string) {
	e.T.Helper()
	for _, name := range names {
		applied := e.apply(e.run(name, aPlan))
		require.Equal(e.T, operation.Applied, applied.Status, applied.Message)
	}
}

// running returns the deployments that have a run under way.
func (e *estate) running() (names []string) {
	e.T.Helper()
	for _, d := range devtest.Answer[store.Page[deployment.Summary]](e.admin, "GET /deployments?limit=200", nil).Items {
		if d.Running != 0 {
			names = append(names, d.Name)
		}
	}
	return names
}

// settle plays the runs that the service starts by itself, until none is left. It returns them as "KIND DEPLOYMENT".
func (e *estate) settle() (runs []string) {
	e.T.Helper()
	for len(e.running()) > 0 {
		runs = append(runs, e.play(e.NextRunner().Claimed()))
	}
	return runs
}

// findings returns those of one guardrail, as "LEVEL: MESSAGE".
func findings(reader devtest.Person, planned operation.Detail, guardrail string) (found []string) {
	reader.T.Helper()
	for _, finding := range reader.Read(planned).Findings {
		if finding.Guardrail == guardrail {
			found = append(found, fmt.Sprintf("%s: %s", finding.Level, finding.Message))
		}
	}
	return found
}

// authors returns the users who may not approve a plan.
func authors(op operation.Detail) (names []string) {
	for _, author := range op.Authorship {
		names = append(names, strings.TrimPrefix(string(author.User), "user:"))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// inbox receives the messages of a notification channel.
type inbox struct {
	mu     sync.Mutex
	titles []string
}

func (i *inbox) RoundTrip(r *http.Request) (*http.Response, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	var body struct{ Data notify.Message }
	err := json.NewDecoder(r.Body).Decode(&body)
	i.titles = append(i.titles, body.Data.Title)
	return httptest.NewRecorder().Result(), err
}

// notifications returns the titles of the messages that have been sent since the last call.
func (e *estate) notifications() (titles []string) {
	e.T.Helper()
	e.Pass(0)
	e.inbox.mu.Lock()
	defer e.inbox.mu.Unlock()
	titles, e.inbox.titles = e.inbox.titles, nil
	return titles
}
