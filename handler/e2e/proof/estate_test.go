package proof

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
)

const subnet = "/subscriptions/0b1f6471-1bf0-4dda-aec3-cb9272f09590/resourceGroups/shop/providers/a/subnets/"

// newEstateFleet returns a fleet whose module has an output in its versions 1.1.0 and 1.2.0.
func newEstateFleet(t *testing.T) *fleet {
	f := newFleet(t, storetest.New(t))
	for _, tag := range []string{"v1.1.0", "v1.2.0"} {
		f.repo.Commit(map[string]string{
			"main.tf": `variable "in" { default = "" }` + "\n" + `output "id" { value = "` + tag + `" }`,
		})
		f.repo.Git("tag", tag)
	}
	return f
}

// furnishEstate gives the tenant that module, and the environment "free", in which nobody approves anything.
func (j *journey) furnishEstate() {
	admin := j.as(j.tenant, "author")
	gates := object{"approvals": 0, "unattended_expiry": true, "expiry_notice_hours": 24}
	admin.Must("POST /environments", object{"name": "free", "gates": gates})
	admin.Must("POST /runners", object{"name": "local", "kind": "local"})
	admin.Must("POST /modules", object{"name": "note", "repository": object{"url": repositoryURL}})
	admin.Release("note", "1.1.0", "v1.1.0")
	admin.Release("note", "1.2.0", "v1.2.0")
}

func note(version string, input any) object {
	return object{"name": "first", "module": "note", "version": version, "inputs": object{"in": input}}
}

func inFree(fields object) object {
	definition := devtest.Definition("free")
	maps.Copy(definition, fields)
	return definition
}

// of returns the journey of another deployment of the tenant, with that deployment as it is now.
func (j *journey) of(name string) (*journey, deployment.Deployment, error) {
	var d deployment.Deployment
	err := insist(j.as(j.tenant, "author"), "GET /deployments/"+name, nil, &d)
	return &journey{fleet: j.fleet, tenant: j.tenant, name: name, id: d.ID}, d, err
}

// build plans and applies a deployment, whose one object and one output then have an id.
func (j *journey) build(name, id string) error {
	other, d, err := j.of(name)
	if err != nil {
		return err
	}
	other.result = protocol.Result{
		Outputs: map[string]map[string]protocol.Output{
			strings.TrimPrefix(d.Resources[0].Address, "module."): {"id": {Value: json.RawMessage(strconv.Quote(id))}},
		},
		Inventory: &protocol.Inventory{Objects: []protocol.Object{{Address: "a.b", Type: "a", ID: subnet + id}}},
	}
	planned, err := other.operate(operation.Request{Kind: protocol.Plan}, operation.Planned)
	if err == nil {
		_, err = other.operate(devtest.ApplyOf(planned), operation.Applied)
	}
	return err
}

// eventually runs the timers until a condition holds.
func (j *journey) eventually(holds func() error) error {
	err := holds()
	for minutes := 0; err != nil && minutes < 70; minutes++ {
		j.runTimers()
		err = holds()
	}
	return err
}

// playStarted plays the operation with a number, once the service has started it by itself.
func (j *journey) playStarted(name string, number int, plan json.RawMessage, want operation.Status) error {
	other, _, err := j.of(name)
	if err != nil {
		return err
	}
	other.plan, other.result.Managed = plan, new(0)
	var op operation.Detail
	at := fmt.Sprintf("GET /deployments/%s/operations/%d", name, number)
	if err := j.eventually(func() error { return j.as(j.tenant, "author").Try(at, nil, &op) }); err != nil {
		return fmt.Errorf("%s #%d was not started: %w", name, number, err)
	}
	_, err = other.finish(op, want)
	return err
}

func (j *journey) requireObjects(id string, want int) error {
	var found store.Page[inventory.Found]
	err := insist(j.as(j.tenant, "author"), "GET /objects?id="+subnet+id, nil, &found)
	if err == nil && len(found.Items) != want {
		err = fmt.Errorf("%d objects have the id %s", len(found.Items), id)
	}
	return err
}

func TestWhatFollowsAnApplyInOtherDeploymentsSurvivesAFaultAtAnyCall(t *testing.T) {
	t.Parallel()
	before := func(j *journey) error {
		author := j.as(j.tenant, "author")
		j.furnishEstate()
		author.Deploy("network", inFree(nil), note("1.1.0", ""))
		author.Deploy("app", inFree(nil), note("1.1.0", object{"$output": "first.id", "deployment": "network"}))
		author.Must("PUT /deployments/network", inFree(object{"share_outputs_with": []string{"app"}}))
		err := errors.Join(j.build("network", "old"), j.build("app", "own"))
		author.Deploy("later", inFree(object{"promote_from": "network", "auto_promote": true}), note("1.1.0", ""))
		author.Must("PUT /deployments/network/resources/first", note("1.2.0", ""))
		return err
	}
	during := func(j *journey) error {
		return inTurn(
			func() error { return j.build("network", "new") },
			func() error { return j.playStarted("app", 3, nil, operation.Planned) },
			func() error { return j.playStarted("later", 1, nil, operation.Planned) },
			func() error { return j.eventually(func() error { return j.requireObjects("new", 1) }) },
		)
	}
	after := func(j *journey) error {
		for range 5 {
			j.runTimers()
		}
		_, app, _ := j.of("app")
		_, later, _ := j.of("later")
		planned := devtest.Answer[operation.Detail](j.as(j.tenant, "author"), "GET /deployments/app/operations/3", nil)
		got := fmt.Sprint(app.Operations, app.UnderReview, " ", planned.Pins.Outputs[0].Value, " ",
			later.Operations, later.Revision.Number, " ", later.Resources[0].Version)
		if want := `3 3 "new" 1 2 1.2.0`; got != want {
			return fmt.Errorf("each must have one new plan, of the new value or version: got %s, want %s", got, want)
		}
		return j.requireObjects("old", 0)
	}
	newEstateFleet(t).sweep(t, 12, story{before, during, after})
}

func TestAnExpirySurvivesAFaultAtAnyCall(t *testing.T) {
	t.Parallel()
	before := func(j *journey) error {
		j.furnishEstate()
		j.id = j.as(j.tenant, "author").Deploy("trial", inFree(nil), note("1.1.0", "")).ID
		return j.build("trial", "own")
	}
	hasEntry := func(j *journey, action string) error {
		var exported audit.Document
		err := insist(j.as(j.tenant, "author"), "GET /evidence/export?deployment=trial", nil, &exported)
		if err == nil && !slices.ContainsFunc(exported.Entries, func(e evidence.Entry) bool { return e.Action == action }) {
			err = fmt.Errorf("the evidence has no %s", action)
		}
		return err
	}
	during := func(j *journey) error {
		date := object{"expires_at": j.clock.Now().Add(time.Hour)}
		return inTurn(
			func() error { return insist(j.as(j.tenant, "author"), "PUT /deployments/trial/expiry", date, nil) },
			func() error { return j.eventually(func() error { return hasEntry(j, "deployment.expiry_warned") }) },
			func() error {
				j.clock.Advance(24 * time.Hour)
				return j.playStarted("trial", 3, devtest.Deleting("1"), operation.Planned)
			},
			func() error {
				// The deployment may be gone before its apply can be read again.
				_ = j.playStarted("trial", 4, devtest.Deleting("1"), operation.Applied)
				return j.eventually(func() error {
					if _, _, err := j.of("trial"); problem.Code(err) != "not_found" {
						return errors.New("the deployment has not been deleted")
					}
					return nil
				})
			},
		)
	}
	after := func(j *journey) error {
		var actions []string
		page := devtest.Answer[store.Page[evidence.Entry]](j.as(j.tenant, "author"),
			"GET /evidence/deployments/"+j.id+"?limit=200", nil)
		for _, entry := range page.Items {
			if slices.Contains([]string{"deployment.expiry_warned", "operation.granted", "deployment.deleted"}, entry.Action) {
				actions = append(actions, entry.Action)
			}
		}
		got := strings.Join(actions, " ")
		if got != "operation.granted deployment.expiry_warned operation.granted deployment.deleted" {
			return fmt.Errorf("the evidence has: %s", got)
		}
		return j.eventually(func() error { return j.requireObjects("own", 0) })
	}
	newEstateFleet(t).sweep(t, 12, story{before, during, after})
}
