package existing

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

var aFreshApply = operation.Request{Kind: protocol.Apply, Fresh: true}

const neverTheSame = `
resource "terraform_data" "this" { input = "${plantimestamp()} ${data.local_file.token.content}" }
data "local_file" "token" { filename = %q }
output "input" { value = terraform_data.this.input }
`

func TestAPlanThatNeverRepeatsIsAppliedAsItWasReviewed(t *testing.T) {
	onEitherEngine(t, func(t *testing.T, s *scene) {
		token := filepath.Join(t.TempDir(), "token")
		renew := func() { require.NoError(t, os.WriteFile(token, []byte(rand.Text()), 0o600)) }
		renew()
		s.repo.Commit(files{"main.tf": fmt.Sprintf(neverTheSame, token)})
		s.deployer.Deploy("app", s.definition(nil, nil))
		planned := s.run(aPlan, operation.Planned)
		s.approver.Approve(planned)
		renew()
		stopped := s.deployer.Apply(planned, operation.Stopped)
		assert.Contains(t, stopped.Message, "list data.local_file.token in volatile_data, or use a fresh apply")

		renew()
		fresh := s.deployer.Held("app", aFreshApply)
		assert.Equal(t, "needs 1 approval", fresh.WaitingFor)
		assert.Equal(t, fresh.Number, s.app().UnderReview)
		renew()
		s.approver.Approve(fresh)
		applied := s.deployer.Await(fresh, operation.Applied)
		assert.Contains(t, marshal(t, s.admin.Read(fresh).Changes), marshal(t, s.outputs("")["input"]))
		s.admin.Must("GET "+devtest.At(applied, "bundle"), nil)
	})
}

func TestAFreshApplyEndsCleanlyAndSkipsNoGate(t *testing.T) {
	s := onTofu(t)
	s.repo.Commit(moduleWithWord("a"))
	s.deployer.Deploy("app", s.definition(nil, nil))
	ends := func(want operation.Status, why string, cause func(operation.Detail)) {
		t.Helper()
		op := s.deployer.Held("app", aFreshApply)
		cause(op)
		assert.Contains(t, s.deployer.Await(op, want).Message, why)
		app := s.app()
		assert.Equal(t, []int{0, 0}, []int{app.Running, app.UnderReview})
		assert.Nil(t, app.LastApply)
		s.admin.Refused("plan_closed", "POST /deployments/app/operations", devtest.ApplyOf(op))
	}

	ends(operation.Canceled, "canceled", func(op operation.Detail) {
		s.deployer.Must("POST "+devtest.At(op, "cancel"), nil)
	})
	ends(operation.Stopped, "has been edited", func(operation.Detail) {
		s.deployer.Must("PUT /deployments/app", s.definition(nil, object{"description": "Edited."}))
	})
	ends(operation.Stopped, "a guardrail blocks", func(op operation.Detail) {
		s.admin.Must("POST /guardrails",
			object{"name": "late", "level": "block", "files": object{"a.rego": "package main\ndeny contains \"no\"\n"}})
		s.approver.Approve(op)
	})
	s.admin.Must("DELETE /guardrails/late", nil)
	ends(operation.Stopped, "rejected it: Not now", func(op operation.Detail) {
		s.approver.Must("POST "+devtest.At(op, "approvals"), object{"decision": "reject", "comment": "Not now."})
	})
}

// startHeldApply starts a fresh apply, and simulates its runner until the service tells it to wait for approval.
func (s *scene) startHeldApply() (operation.Detail, *devtest.Runner) {
	s.T.Helper()
	op := s.deployer.Start("app", aFreshApply)
	r := s.NextRunner().Claimed()
	require.False(s.T, r.Submit(devtest.Creating("a")))
	op = s.deployer.Reread(op)
	require.Equal(s.T, operation.InReview, op.Status)
	return op, r
}

func TestTheWaitOfAFreshApplyIsBounded(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(moduleWithWord("a"))
	s.admin.Must("POST /environments", object{"name": "live", "gates": object{"approvals": 1, "fresh_apply_minutes": 2}})
	s.deployer.Deploy("app", s.definition(nil, object{"environment": "live"}))
	resubmits := func(r *devtest.Runner) bool {
		answer, err := r.Heartbeat(t.Context())
		require.NoError(t, err)
		return answer.Resubmit
	}

	op, r := s.startHeldApply()
	s.Pass(time.Minute)
	assert.False(t, resubmits(r))
	assert.False(t, r.Submit(devtest.Creating("a")), "asking again neither grants nor extends")
	s.Pass(time.Minute)
	s.approver.Approve(op)
	assert.True(t, resubmits(r))
	assert.False(t, r.Submit(devtest.Creating("a")))
	assert.Contains(t, s.deployer.Await(op, operation.Stopped).Message, "ran out")

	op, r = s.startHeldApply()
	s.approver.Approve(op)
	another := protocol.PlanReport{Plan: devtest.Creating("a"), SavedPlan: strings.Repeat("c", 64)}
	_, err := r.Plan(t.Context(), r.Nonce, another)
	devtest.Refusal(t, "wrong_status", err)
	s.Pass(10 * time.Minute)
	assert.Contains(t, s.deployer.Await(op, operation.Failed).Message, "Nothing was applied")
	assert.Zero(t, s.app().Running)
}

func TestAFreshApplyMeetsTheGateBeforePlanAndWaitsForNothingElse(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(moduleWithWord("a"))
	s.admin.Must("POST /environments", object{"name": "live", "gates": object{"approvals": 0, "plan_gate": true}})
	s.deployer.Deploy("app", s.definition(nil, object{"environment": "live"}))
	op := s.deployer.Start("app", aFreshApply)
	require.True(t, op.HeldBy("plan_gate"))
	s.approver.Must("POST "+devtest.At(op, "release"), nil)
	assert.True(t, s.NextRunner().Claimed().Submit(devtest.Creating("a")))
}

func TestACheckBlocksDataSourceNeverStopsAnApply(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		health := filepath.Join(t.TempDir(), "health")
		s.repo.Commit(files{"main.tf": call("site", "./site", ""), "site/main.tf": fmt.Sprintf(`
resource "terraform_data" "this" {}
check "health" {
  data "local_file" "health" { filename = %q }
  assert {
    condition     = data.local_file.health.content != ""
    error_message = "It is down."
  }
}`, health)})
		s.deployer.Deploy("app", s.definition(nil, nil))
		for _, request := range []operation.Request{aPlan, {Kind: protocol.Plan, Destroy: true}} {
			require.NoError(t, os.WriteFile(health, []byte("up"), 0o600))
			planned := s.run(request, operation.Planned)
			require.NoError(t, os.WriteFile(health, []byte("still up"), 0o600))
			s.approveAndApply(planned)
		}
	})
}

func TestVolatileDataFollowsAClonesNewAddresses(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.admin.Publish("note", moduleWithWord("a"))
	definition := devtest.Definition("test")
	address := s.deployer.Deploy("app", definition, devtest.Resource("note", "note", nil)).Resources[0].Address
	definition["volatile_data"] = []string{address + ".data.http.ip", "module.*.data.http.status"}
	s.deployer.Must("PUT /deployments/app", definition)

	clone := devtest.Answer[deployment.Deployment](s.deployer, "POST /deployments/app/clone", object{"name": "copy"})
	assert.NotEqual(t, address, clone.Resources[0].Address)
	assert.Equal(t, []string{clone.Resources[0].Address + ".data.http.ip", "module.*.data.http.status"},
		clone.Definition.VolatileData)
}
