package library

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const (
	trioModule = `
resource "terraform_data" "imported" {}
resource "terraform_data" "moved" {}
resource "terraform_data" "nested" {}`

	// oldState is the state of a hand-written root module.
	oldState = `{"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "old", "outputs": {}, "resources": [
  {"mode": "managed", "type": "terraform_data", "name": "old",
   "provider": "provider[\"terraform.io/builtin/terraform\"]",
   "instances": [{"schema_version": 0, "attributes": {"id": "at-the-root"}}]},
  {"module": "module.trio", "mode": "managed", "type": "terraform_data", "name": "nested",
   "provider": "provider[\"terraform.io/builtin/terraform\"]",
   "instances": [{"schema_version": 0, "attributes": {"id": "in-a-module"}}]}]}`
)

func TestImportsMovesAndReplacementsPassTheGatesAndHappenOnce(t *testing.T) {
	t.Parallel()
	for _, engine := range devtest.Engines() {
		t.Run(engine, func(t *testing.T) {
			s := newScene(t, devtest.Options{Engine: engine})
			s.admin.Publish("trio", files{"main.tf": trioModule})
			definition := with(devtest.Definition("test"), "state", object{"key": "old.tfstate"})
			d := s.admin.Deploy("app", definition, devtest.Resource("trio", "trio", nil))
			require.NoError(t, os.MkdirAll(filepath.Dir(s.statePath(d)), 0o700))
			require.NoError(t, os.WriteFile(s.statePath(d), []byte(oldState), 0o600))
			const id = `from-the-cloud-${1+1}`
			s.deployer.Must("PUT /deployments/app/adoption", object{
				"imports": []object{{"to": "module.trio.terraform_data.imported", "id": id}},
				"moves": []object{
					{"from": "terraform_data.old", "to": d.Resources[0].Address + ".terraform_data.moved"},
					{"from": "module.trio.terraform_data.nested", "to": "module.trio.terraform_data.nested"},
				},
			})

			planned := s.deployer.Plan("app")
			assert.Equal(t, plan.Summary{Import: 1, Move: 2}, planned.Plan.Summary)
			s.deployer.Refused("approval_required", "POST /deployments/app/operations", devtest.ApplyOf(planned))
			s.deployer.Apply(s.approver.Approve(planned), operation.Applied)
			for _, kept := range []string{id, "at-the-root", "in-a-module"} {
				assert.Contains(t, s.state(d), kept)
			}
			assert.Zero(t, s.deployment("app").Adoption)

			ship := func(request operation.Request, want plan.Summary) {
				planned := s.deployer.Await(s.deployer.Start("app", request), operation.Planned)
				assert.Equal(t, want, planned.Plan.Summary)
				s.deployer.Apply(s.approver.Approve(planned), operation.Applied)
			}
			// The runner treats both engines alike from here on, so each engine tests half of the cases.
			if engine == protocol.Terraform {
				replace := []string{d.Resources[0].Address + ".terraform_data.moved"}
				ship(operation.Request{Kind: protocol.Plan, Replace: replace}, plan.Summary{Replace: 1})
				assert.NotContains(t, s.state(d), "at-the-root")
				return
			}
			ship(operation.Request{Kind: protocol.Plan, Destroy: true}, plan.Summary{Delete: 3})
			assert.Equal(t, plan.Summary{Create: 3}, s.deployer.Plan("app").Plan.Summary, "nothing is imported again")
		})
	}
}

func TestAnImportLastsThroughEditsAndFailuresUntilAnApplySucceeds(t *testing.T) {
	s := newScene(t, devtest.Options{})
	s.deployNotes()
	adoption := object{"imports": []object{{"to": "module.1st.terraform_data.this", "id": "an-id"}}}
	s.deployer.Deploy("app", with(devtest.Definition("dev"), "adoption", adoption), devtest.Resource("1st", "note", nil))
	edit := func(text string) {
		s.deployer.Must("PUT /deployments/app/resources/1st", devtest.Resource("1st", "note", object{"text": text}))
	}
	edit("a")
	s.deployer.Refused("in_use", "DELETE /deployments/app/resources/1st", nil)
	for _, outcome := range []protocol.Outcome{protocol.Failed, protocol.Succeeded} {
		d := s.deployment("app")
		require.Len(t, d.Adoption.Imports, 1)
		assert.Equal(t, d.Resources[0].Address+".terraform_data.this", d.Adoption.Imports[0].To)
		s.deployer.Start("app", devtest.ApplyOf(s.PlayPlan("app", adding)))
		s.finishApply("app", outcome)
	}
	edit("b")
	s.deployer.Start("app", operation.Request{Kind: protocol.Plan})
	assert.Empty(t, s.claimNext("app").Job.Root.Imports)
}

func TestABadImportOrMoveNamesItsField(t *testing.T) {
	s := newScene(t, devtest.Options{})
	s.deployNotes("dev-a")
	const this, that = "module.first.terraform_data.this", "module.first.terraform_data.that"
	for _, c := range []struct{ body, field string }{
		{`{"imports": [{"to": "module.other.a.b", "id": "x"}]}`, "imports[0].to"},
		{`{"imports": [{"to": "a.b", "id": "x"}]}`, "imports[0].to"},
		{`{"imports": [{"to": "module.first", "id": "x"}]}`, "imports[0].to"},
		{`{"imports": [{"to": "module.first.a.b\n}", "id": "x"}]}`, "imports[0].to"},
		{`{"imports": [{"to": "` + this + `", "id": " "}]}`, "imports[0].id"},
		{`{"imports": [{"to": "` + this + `", "id": "x"}, {"to": "` + this + `", "id": "y"}]}`, "imports[1].to"},
		{`{"moves": [{"from": "data.a.b", "to": "` + this + `"}]}`, "moves[0].from"},
		{`{"moves": [{"from": "", "to": "` + this + `"}]}`, "moves[0].from"},
		{`{"moves": [{"from": "module.old", "to": "` + this + `"}]}`, "moves[0]"},
		{`{"moves": [{"from": "a.b", "to": "` + this + `"}, {"from": "a.b", "to": "` + that + `"}]}`, "moves[1].from"},
		{`{"moves": [{"from": "a.b", "to": "` + this + `"}, {"from": "a.c", "to": "` + this + `"}]}`, "moves[1].to"},
	} {
		s.Unchanged(func() {
			refusal := s.deployer.Refused("invalid_input", "PUT /deployments/dev-a/adoption", c.body)
			assert.Equal(t, c.field, refusal.Fields[0].Name, c.body)
		})
	}
}
