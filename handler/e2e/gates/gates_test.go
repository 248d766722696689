// Package gates tests environments, repository pipelines, drift and notifications through the whole service.
package gates

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

type object = devtest.Object

const (
	operations = "POST /deployments/app/operations"
	day        = 24 * time.Hour
)

var (
	aPlan    = operation.Request{Kind: protocol.Plan}
	aCheck   = operation.Request{Kind: operation.Drift}
	success  = protocol.Result{Outcome: protocol.Succeeded}
	creation = devtest.Creating("a")
	everyDay = []string{"mon", "tue", "wed", "thu", "fri", "sat", "sun"}
)

const noteModule = `
variable "text" {
  type    = string
  default = "none"
}
variable "tags" {
  type    = map(string)
  default = { tier = "default", Owner = "nobody" }
}
resource "terraform_data" "this" { input = var.text }
`

// scene is a service with the environment "live" and the usual people. Its deployment is called "app".
type scene struct {
	*devtest.World
	admin, deployer, approver, second devtest.Person
}

func setUpScene(t *testing.T, options devtest.Options, gates object) scene {
	t.Helper()
	w := devtest.New(t, options)
	s := scene{w, w.As("admin"), w.As("deployer"), w.As("approver"), w.As("second-approver")}
	s.admin.Must("POST /environments", object{"name": "live", "gates": gates})
	return s
}

// newScene returns a scene with simulated runners, in which "app" has one Resource.
func newScene(t *testing.T, gates object) scene {
	t.Helper()
	t.Parallel()
	return setUpScene(t, devtest.Options{}, gates).withApp()
}

func (s scene) withApp() scene {
	s.T.Helper()
	s.admin.Publish("note", map[string]string{"main.tf": noteModule})
	s.deployer.Deploy("app", devtest.Definition("live"), devtest.Resource("first", "note", nil))
	return s
}

func (s scene) setGates(gates object) {
	s.T.Helper()
	s.admin.Must("PUT /environments/live", object{"gates": gates})
}

func (s scene) edit(by devtest.Person, text string) {
	s.T.Helper()
	by.Must("PUT /deployments/app/resources/first", devtest.Resource("first", "note", object{"text": text}))
}

func (s scene) app() deployment.Deployment {
	s.T.Helper()
	return devtest.Answer[deployment.Deployment](s.deployer, "GET /deployments/app", nil)
}

// op returns the current state of an operation of "app".
func (s scene) op(number int) operation.Detail {
	s.T.Helper()
	return s.deployer.Reread(operation.Detail{Operation: operation.Operation{Deployment: "app", Number: number}})
}

func (s scene) latest() operation.Detail {
	s.T.Helper()
	return s.op(s.app().Operations)
}

// applyAndWait requests the apply of a plan with wait=true, so that it starts as soon as its gates allow.
func (s scene) applyAndWait(planned operation.Detail) operation.Detail {
	s.T.Helper()
	request := devtest.ApplyOf(planned)
	request.Wait = true
	return s.deployer.Start("app", request)
}

// play simulates the runner of the next dispatched plan or apply, and reports whether it got a grant.
func (s scene) play(plan json.RawMessage) bool {
	s.T.Helper()
	r := s.NextRunner().Claimed()
	granted := r.Submit(plan)
	if granted {
		r.Finish(success)
	}
	return granted
}

// approveAndApply applies "app" with one approval.
func (s scene) approveAndApply() {
	s.T.Helper()
	applied := s.PlayApply(s.approver.Approve(s.PlayPlan("app", creation)), creation)
	require.Equal(s.T, operation.Applied, applied.Status, applied.Message)
}

// assignRole gives an identity a role in "live", and returns the request that removes the role assignment.
func (s scene) assignRole(identity, role string) string {
	s.T.Helper()
	grant := object{"principal": "user:" + identity, "role": role, "scope": object{"kind": "environment", "name": "live"}}
	return "DELETE /grants/" + devtest.Answer[struct{ ID string }](s.admin, "POST /grants", grant).ID
}

// addGuardrail adds a guardrail that has a finding for every change.
func (s scene) addGuardrail(level string) {
	s.T.Helper()
	s.admin.Must("POST /guardrails", object{"name": "picky", "level": level, "files": object{"main.rego": `package main
deny contains {"msg": "not to our taste", "address": c.address} if some c in input.resource_changes`}})
}

// evidence lists the evidence at a path, and returns the details of the entries that have an action.
func (s scene) evidence(path, action string) (details []string) {
	s.T.Helper()
	type entry struct {
		Action string
		Detail json.RawMessage
	}
	for _, e := range devtest.Answer[store.Page[entry]](s.admin, "GET "+path+"?limit=200", nil).Items {
		if e.Action == action {
			details = append(details, string(e.Detail))
		}
	}
	return details
}

// windowFrom returns gates with a daily window of one hour, and the time when the window opens.
func windowFrom(t testing.TB, approvals int, at time.Time) (object, time.Time) {
	t.Helper()
	// This zone has no daylight saving time, so the test passes on any day.
	zone, err := time.LoadLocation("Asia/Kolkata")
	require.NoError(t, err)
	opens := at.Truncate(time.Minute).In(zone)
	return object{"approvals": approvals, "time_zone": zone.String(), "windows": []object{
		{"days": everyDay, "start": opens.Format("15:04"), "end": opens.Add(time.Hour).Format("15:04")},
	}}, opens
}

func with(base object, field string, value any) object {
	base[field] = value
	return base
}

func resource(name string, change object) object {
	return object{
		"address": "terraform_data." + name, "mode": "managed", "type": "terraform_data", "name": name,
		"provider_name": "terraform.io/builtin/terraform", "change": change,
	}
}

func update(name, from, to string) object {
	return resource(name, object{
		"actions": []string{"update"}, "before": object{"input": from}, "after": object{"input": to},
	})
}

func planOf(t testing.TB, changes []object, drift ...object) json.RawMessage {
	t.Helper()
	data, err := json.Marshal(object{
		"format_version": "1.2", "terraform_version": "1.11.5", "planned_values": object{"root_module": object{}},
		"resource_changes": changes, "resource_drift": drift,
	})
	require.NoError(t, err)
	return data
}

// driftedPlan returns a plan that undoes a value which was set outside Terraform.
func driftedPlan(t testing.TB, value string) json.RawMessage {
	t.Helper()
	return planOf(t, []object{update("this", value, "a")}, update("this", "a", value))
}
