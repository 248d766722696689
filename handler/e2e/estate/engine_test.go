package estate

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// layer is the root module that [estate.play] stands in for. Each variable is also an output.
const layer = `
variable "a" { default = null }
variable "b" { default = null }
variable "id" { default = null }
resource "terraform_data" "this" { input = [var.a, var.b] }
output "a" { value = var.a }
output "b" { value = var.b }
`

// simulated is the one object of a deployment.
type simulated struct {
	Code      string
	Variables map[string]json.RawMessage
}

// play does what the engine would do with [layer].
func (e *estate) play(r *devtest.Runner) string {
	e.T.Helper()
	name, _, _ := strings.Cut(r.Job.Title, " ")
	before, after := e.states[name], simulated{}
	if !r.Job.Destroy {
		after = e.wantedBy(r.Job)
	}
	result := protocol.Result{
		Outcome: protocol.Succeeded, Outputs: map[string]map[string]protocol.Output{"": {}}, Managed: new(0),
		Inventory: &protocol.Inventory{},
	}
	for output, value := range after.Variables {
		result.Outputs[""][output] = protocol.Output{Value: value, Sensitive: e.secret[name]}
	}
	if !r.Job.Destroy {
		result.Managed = new(1)
		result.Inventory.Objects = []protocol.Object{{Address: address, Type: "terraform_data", ID: after.id(), Name: name}}
	}
	report := protocol.PlanReport{Plan: e.planBetween(before, after), SavedPlan: devtest.SavedPlan}
	if reflect.DeepEqual(before, after) {
		report.Unchanged = &result
	}
	if r.SubmitReport(report) {
		result.Changes = []protocol.ChangeResult{{Address: address, Action: "update", Progress: protocol.Finished}}
		if e.failing[name] {
			result = protocol.Result{Outcome: protocol.Failed, Error: "the cloud refused"}
		} else {
			e.states[name] = after
		}
		r.Finish(result)
	}
	return string(r.Job.Kind) + " " + name
}

const address = "terraform_data.this"

func (e *estate) wantedBy(job protocol.Job) simulated {
	if job.Source == nil {
		return simulated{Code: e.marshal(job.Root)}
	}
	wanted := simulated{Code: job.Source.Archive, Variables: map[string]json.RawMessage{}}
	for _, name := range []string{"a", "b", "id"} {
		if value, isSet := job.Source.Variables[name]; isSet {
			wanted.Variables[name] = value
		}
	}
	return wanted
}

func (s simulated) id() (id string) {
	_ = json.Unmarshal(s.Variables["id"], &id) // Most objects have none.
	return id
}

func (e *estate) planBetween(before, after simulated) json.RawMessage {
	change := func(before, after any, existed, exists bool) object {
		switch {
		case existed == exists && e.marshal(before) == e.marshal(after):
			return object{"actions": []string{"no-op"}, "before": before, "after": after}
		case !existed:
			return object{"actions": []string{"create"}, "before": nil, "after": after}
		case !exists:
			return object{"actions": []string{"delete"}, "before": before, "after": nil}
		default:
			return object{"actions": []string{"update"}, "before": before, "after": after}
		}
	}
	values := func(s simulated) object { return object{"id": s.id(), "code": s.Code, "input": e.marshal(s.Variables)} }
	outputs := object{}
	for _, name := range []string{"a", "b"} {
		old, now := before.Variables[name], after.Variables[name]
		outputs[name] = change(old, now, old != nil, now != nil)
	}
	return json.RawMessage(e.marshal(object{
		"format_version": "1.2", "terraform_version": "1.11.5", "planned_values": object{}, "output_changes": outputs,
		"resource_changes": []object{{
			"address": address, "mode": "managed", "type": "terraform_data", "name": "this",
			"provider_name": "terraform.io/builtin/terraform",
			"change":        change(values(before), values(after), before.Code != "", after.Code != ""),
		}},
	}))
}

func (e *estate) marshal(value any) string {
	data, err := json.Marshal(value)
	require.NoError(e.T, err)
	return string(data)
}
