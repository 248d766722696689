package gates

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

func (s scene) addScanStep() {
	s.T.Helper()
	s.admin.Must("POST /steps", object{"name": "scan", "when": "after_plan", "script": "true"})
}

// planWithSteps plays a runner that reports some steps as passed.
func (s scene) planWithSteps(names ...string) operation.Detail {
	s.T.Helper()
	op := s.deployer.Start("app", aPlan)
	r := s.NextRunner().Claimed()
	submitted := protocol.PlanReport{Plan: creation, SavedPlan: devtest.SavedPlan}
	for _, name := range names {
		submitted.Steps = append(submitted.Steps, protocol.StepReport{Name: name})
	}
	_, err := r.Plan(s.T.Context(), r.Nonce, submitted)
	require.NoError(s.T, err)
	return s.deployer.Reread(op)
}

func TestAPlanIsBlockedUnlessItsRunnerHasRunEveryStep(t *testing.T) {
	s := newScene(t, object{"approvals": 0})
	s.addScanStep()
	s.admin.Must("PUT /environments/live", object{"gates": object{"approvals": 0}, "steps": []string{"scan"}})

	skipped := s.planWithSteps()
	require.Equal(t, operation.Blocked, skipped.Status)
	assert.Contains(t, s.admin.Read(skipped).Findings[0].Message, "the runner did not run it")

	passed := s.planWithSteps("scan")
	require.Equal(t, operation.Planned, passed.Status)
	assert.Contains(t, s.evidence(devtest.At(passed, "evidence"), "operation.queued")[0], `"script":"true"`)
}

func TestAPlanCannotBeAppliedOnceTheStepsThatItNeedsHaveChanged(t *testing.T) {
	s := newScene(t, object{"approvals": 0})
	s.addScanStep()
	before := s.planWithSteps()
	s.admin.Must("PUT /environments/live", object{"gates": object{"approvals": 0}, "steps": []string{"scan"}})
	s.deployer.Refused("plan_superseded", operations, devtest.ApplyOf(before))

	planned := s.planWithSteps("scan")
	assert.NotEqual(t, before.Plan.Fingerprint, planned.Plan.Fingerprint)
	s.admin.Must("PUT /steps/scan", object{"when": "after_plan", "script": "true", "description": "Only words"})
	apply := s.deployer.Start("app", devtest.ApplyOf(planned))
	r := s.NextRunner().Claimed()
	s.admin.Must("PUT /steps/scan", object{"when": "after_plan", "script": "stricter"})
	answer, err := r.Plan(t.Context(), r.Nonce, protocol.PlanReport{
		Plan: creation, SavedPlan: devtest.SavedPlan, Steps: []protocol.StepReport{{Name: "scan"}},
	})
	require.NoError(t, err)
	assert.Empty(t, answer.Grant)
	assert.Contains(t, s.deployer.Reread(apply).Message, "The steps that app requires have changed")
}

func TestOnlyAnAdminTakesAStepAway(t *testing.T) {
	s := newScene(t, object{"approvals": 0, "authors_may_approve": true})
	s.addScanStep()
	s.deployer.Refused("forbidden", "PUT /steps/scan", object{"when": "after_plan", "script": "exit 0"})
	s.deployer.Must("PUT /deployments/app", with(devtest.Definition("live"), "steps", []string{"scan"}))
	s.admin.Refused("in_use", "DELETE /steps/scan", nil)
	s.deployer.Refused("admin_required", "PUT /deployments/app", devtest.Definition("live"))
	s.admin.Must("PUT /deployments/app", devtest.Definition("live"))
	assert.JSONEq(t, `{"removed_steps": ["scan"]}`, s.evidence("/deployments/app/evidence", "deployment.loosened")[0])

	s.admin.Must("PUT /environments/live", object{"preset": "dev", "steps": []string{"scan"}})
	s.deployer.Refused("laxer_environment", "PUT /deployments/app", devtest.Definition("dev"))
	s.admin.Must("PUT /environments/live", object{"preset": "dev"})
	s.admin.Refused("in_use", "DELETE /steps/scan", nil)
	s.admin.Must("PUT /environments/live", object{"preset": "dev", "steps": []string{}})
	assert.Contains(t, s.evidence("/evidence", "environment.loosened")[0], `"removed_steps":["scan"]`)
	s.admin.Must("DELETE /steps/scan", nil)
}

func TestAStepsSecretIsOnlyForThoseWhoMayUseItsConnection(t *testing.T) {
	s := newScene(t, object{"approvals": 0})
	s.admin.Must("POST /connections", object{"name": "prices", "kind": "env", "secrets": object{"KEY": "a-long-key"}})
	s.admin.Must("POST /steps", object{"name": "cost", "when": "after_plan", "script": "true", "connection": "prices"})
	s.deployer.Refused("not_usable", "PUT /deployments/app", with(devtest.Definition("live"), "steps", []string{"cost"}))
	s.admin.Refused("in_use", "DELETE /connections/prices", nil)

	s.admin.Must("PUT /deployments/app", with(devtest.Definition("live"), "steps", []string{"cost"}))
	s.admin.Must("PUT /connections/prices", object{"disabled": true})
	s.deployer.Refused("connection_disabled", operations, aPlan)
}

func TestADriftChecksStepGetsOnlyTheReadOnlyConnection(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	s.approveAndApply()
	s.addPair()
	s.setPolicy("dns", object{})
	s.admin.Must("POST /steps", object{"name": "fetch", "when": "before_init", "script": "true", "connection": "dns"})
	s.admin.Must("PUT /environments/live", object{"gates": object{"approvals": 1}, "steps": []string{"fetch"}})

	queued := s.deployer.Start("app", aCheck)
	s.setPolicy("dns", object{"read_only_connection": "dns-reader"})
	r := s.NextRunner()
	_, err := r.Claim(t.Context(), r.Nonce, devtest.Key().Public())
	require.Error(t, err)
	assert.Contains(t, s.deployer.Reread(queued).Message, "have changed since it was queued")

	s.deployer.Start("app", aCheck)
	r = s.NextRunner().Claimed()
	given := fmt.Sprint(r.Credentials, r.Job)
	assert.Contains(t, given, "dns-reads")
	assert.NotContains(t, given, "dns-writes")
}

func TestAWaiverOfOneRuleLeavesAScannersOtherFindings(t *testing.T) {
	s := newScene(t, object{"approvals": 0})
	s.addScanStep()
	s.deployer.Must("PUT /deployments/app", with(devtest.Definition("live"), "steps", []string{"scan"}))
	waiver := devtest.Answer[guardrail.Waiver](s.deployer, "POST /waivers", object{
		"guardrail": "step:scan", "rule": "A", "address": "*", "reason": "Known", "expires_at": s.Clock.Now().Add(day),
	})
	s.admin.Must("POST /waivers/"+waiver.Name+"/grant", nil)

	op := s.deployer.Start("app", aPlan)
	r := s.NextRunner().Claimed()
	_, err := r.Plan(t.Context(), r.Nonce, protocol.PlanReport{
		Plan: creation, SavedPlan: devtest.SavedPlan, Steps: []protocol.StepReport{{Name: "scan", Findings: []rules.Finding{
			{Rule: "A", Level: rules.Block}, {Rule: "B", Level: rules.Block, Waiver: &rules.Waiver{ID: "made up"}},
		}}},
	})
	require.NoError(t, err)
	left := s.admin.Read(op).Unwaived(rules.Block)
	require.Len(t, left, 1)
	assert.Equal(t, "B", left[0].Rule)
}
