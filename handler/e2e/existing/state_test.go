package existing

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

const backendBlock = `
terraform {
  backend "azurerm" {
    storage_account_name = "legacy"
    key                  = "net.tfstate"
  }
}
`

func (s *scene) findings(op operation.Detail) string {
	s.T.Helper()
	var messages []string
	for _, finding := range s.admin.Read(op).Unwaived(rules.Review) {
		messages = append(messages, finding.Message)
	}
	return strings.Join(messages, "\n")
}

func TestAnAdoptedStateIsFoundCorrectedAndCountsAsAppliedWithoutAnApproval(t *testing.T) {
	onEitherEngine(t, func(t *testing.T, s *scene) {
		code := backendBlock + `resource "terraform_data" "this" { input = terraform.workspace }` + "\n" +
			output("workspace", "terraform_data.this.input")
		s.repo.Commit(files{"main.tf": code})
		s.createExistingState("net.tfstate", "blue")
		adopting := func(key, workspace string) object {
			return s.definition(object{"workspace": workspace}, object{"state": object{"key": key}})
		}

		s.deployer.Deploy("app", s.definition(object{"workspace": "blue"}, nil))
		assert.Contains(t, s.findings(s.run(aPlan, operation.Planned)), `main.tf:3 names a state of the type azurerm`)

		s.deployer.Refused("forbidden", "PUT /deployments/app", adopting("net.tfstate", "blue"))
		for _, wrong := range []object{adopting("nett.tfstate", "blue"), adopting("net.tfstate", "green")} {
			s.admin.Must("PUT /deployments/app", wrong)
			assert.Contains(t, s.run(aPlan, operation.Failed).Message, "there is no state")
		}
		own := state.Key(devauth.Tenant, s.app().ID)
		assert.Contains(t, s.run(aPlan, operation.Failed).Message, own)
		s.admin.Must("PUT /deployments/app", adopting(own, "blue"))
		assert.False(t, s.app().HasInfrastructure)
		s.admin.Must("PUT /deployments/app", adopting("net.tfstate", "blue"))
		s.admin.Deploy("takes-the-freed-key", adopting("nett.tfstate", "blue"))
		second := adopting("net.tfstate", "blue")
		second["name"] = "second"
		s.admin.Refused("state_key_taken", "POST /deployments", second)

		empty := s.run(aPlan, operation.Planned)
		assert.True(t, empty.Plan.CountsAsApplied)
		assert.Empty(t, empty.Holds)
		app := s.app()
		assert.Equal(t, []any{deployment.StatusApplied, 0, true}, []any{app.Status, app.UnderReview, app.HasInfrastructure})
		assert.Equal(t, map[string]any{"workspace": "blue"}, s.outputs(""))
		assert.NotNil(t, s.run(operation.Request{Kind: operation.Drift}, operation.Planned).Drift)
		s.admin.Refused("invalid_input", "PUT /deployments/app", adopting("other.tfstate", "blue"))
		s.admin.Refused("invalid_input", "PUT /deployments/app", adopting("net.tfstate", "green"))

		s.deployer.Apply(empty, operation.Applied)
		s.repo.Commit(files{"more.tf": `resource "terraform_data" "more" {}`})
		next := s.run(aPlan, operation.Planned)
		assert.ElementsMatch(t, []string{"admin", "deployer"}, authorsOf(next), "no review has cleared them")
		assert.Equal(t, 1, next.Review.Needed)
	})
}

func TestAStateCopyThatAFailedWriteLeftNeedsAReview(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(files{"main.tf": moduleWithWord("a")["main.tf"], "errored.tfstate": "{}"})
	s.deployer.Deploy("app", s.definition(nil, object{"environment": "dev"}))
	planned := s.PlayPlan("app", devtest.Creating("a"))
	assert.Contains(t, s.findings(planned), "in the repository, as errored.tfstate")

	s.approver.Approve(planned)
	s.deployer.Start("app", devtest.ApplyOf(planned))
	r := s.NextRunner().Claimed()
	require.True(t, r.Submit(devtest.Creating("a")))
	r.Finish(protocol.Result{Outcome: protocol.Failed, SavedState: "app.errored-1.tfstate"})

	planned = s.PlayPlan("app", devtest.Creating("a"))
	assert.Contains(t, s.findings(planned), "in the state's container, as app.errored-1.tfstate")
	s.deployer.Refused("approval_required", "POST /deployments/app/operations", devtest.ApplyOf(planned))
	s.approver.Approve(planned)
	s.PlayApply(planned, devtest.Creating("a"))
	assert.Empty(t, s.findings(s.PlayPlan("app", devtest.Creating("b"))))
}

func TestAPlanByHandTakesTheHeadUnlessThatWouldCostItsApprovals(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(files{"infra/main.tf": moduleWithWord("a")["main.tf"]})
	s.deployer.Deploy("app", s.definition(object{"path": "infra"}, nil))
	head := s.repo.Commit(files{"elsewhere.txt": "1"})
	planned := s.PlayPlan("app", devtest.Creating("a"))
	assert.Equal(t, head, planned.Commit)

	s.approver.Approve(planned)
	s.repo.Commit(files{"elsewhere.txt": "2"})
	assert.Equal(t, 1, s.PlayPlan("app", devtest.Creating("a")).Review.Counted)
}

func TestAnUpgradeThatTouchedNothingLeavesTheResolution(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(files{"main.tf": moduleWithWord("a")["main.tf"]})
	s.deployer.Deploy("app", s.definition(nil, object{"environment": "dev"}))
	play := func(request operation.Request, version string) *devtest.Runner {
		s.deployer.Start("app", request)
		r := s.NextRunner().Claimed()
		provider := resolution.Provider{
			Source: "registry.opentofu.org/hashicorp/random", Version: version, Hashes: []string{"h1:" + version},
		}
		answer, err := r.Plan(t.Context(), r.Nonce, protocol.PlanReport{
			Plan: devtest.Creating("a"), SavedPlan: devtest.SavedPlan,
			Resolution: resolution.Resolution{Providers: []resolution.Provider{provider}},
		})
		require.NoError(t, err)
		require.NotEmpty(t, answer.Grant, answer.Message)
		r.Nonce = answer.Nonce
		return r
	}
	play(aFreshApply, "3.8.0").Finish(protocol.Result{Outcome: protocol.Succeeded})
	upgrade := aFreshApply
	upgrade.Upgrade = true
	play(upgrade, "3.9.0").Finish(protocol.Result{Outcome: protocol.Canceled, Untouched: true})
	assert.Equal(t, "3.8.0", s.app().Resolution.Providers[0].Version)
	play(upgrade, "3.9.0").Finish(protocol.Result{Outcome: protocol.Failed})
	assert.Equal(t, "3.9.0", s.app().Resolution.Providers[0].Version, "it may have written the state")
}
