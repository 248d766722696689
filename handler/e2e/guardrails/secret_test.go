package guardrails

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

func TestASensitiveValueIsEvaluatedLikeAnyOther(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s fixture) {
		repo := s.deployCode(storage(`sensitive("LRS")`))
		blocked := s.planBlocked()
		assert.Equal(t, []string{"block terraform_data.storage: " +
			"main.deny (main.rego:3) objects. Its message depends on a secret, so it is not shown."}, s.findings(blocked))
		assert.NotContains(t, s.visibleText(blocked), "LRS")

		repo.Commit(files{"main.tf": storage(`sensitive("GRS")`)})
		planned := s.admin.Plan("app")
		assert.Equal(t, report.Accepted, planned.Plan.Verdict, "a secret that complies needs no review")
		assert.NotContains(t, s.get(devtest.At(s.admin.Apply(planned, operation.Applied))), "violation")
	})
}

func TestAnotherResourcesSensitiveOutputIsEvaluated(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s fixture) {
		s.admin.Publish("choice", files{"main.tf": "output \"kind\" {\n  value = \"LRS\"\n  sensitive = true\n}\n"})
		s.admin.Publish("storage", files{"main.tf": "variable \"kind\" { type = string }\n" + storage("var.kind")})
		s.admin.Deploy("app", devtest.Definition("dev"), devtest.Resource("choice", "choice", nil),
			devtest.Resource("storage", "storage", object{"kind": object{"$output": "choice.kind"}}))
		blocked := s.planBlocked()
		assert.Len(t, s.findings(blocked), 1)
		assert.NotContains(t, s.visibleText(blocked), "LRS")
	})
}

func TestAPolicyCannotPrintASecretInAnyForm(t *testing.T) {
	s := newFixture(t, protocol.OpenTofu)
	s.admin.Must("POST /guardrails", object{"name": "tattle", "level": "advise", "files": files{"main.rego": `package main
warn contains upper(substring(c.change.after.input.replication, 2, 9)) if some c in input.resource_changes
warn contains {"msg": "somewhere", "address": upper(c.change.after.input.replication)} if {
	some c in input.resource_changes
}
`}})
	s.deployCode(storage(`sensitive("a-quiet-horse")`))
	planned := s.admin.Plan("app")
	assert.NotEmpty(t, s.findings(planned))
	assert.NotContains(t, s.visibleText(planned)+s.visibleText(s.admin.Apply(planned, operation.Applied)), "QUIET")
}

func TestARuleThatReadsThePriorStateIsEvaluatedInAnOperation(t *testing.T) {
	s := newFixture(t, protocol.OpenTofu)
	repo := s.deployCode(storage(`"GRS"`))
	s.Ship("app")
	s.admin.Must("POST /guardrails", object{"name": "once", "files": files{"main.rego": `package main
deny contains "there is one already" if input.prior_state.values.root_module.resources[_].name == "storage"
`}})
	repo.Commit(files{"main.tf": storage(`"ZRS"`)})
	assert.Equal(t, []string{"block : there is one already"}, s.findings(s.planBlocked()))
}

func TestAGuardrailThatChangesWhileASecretPlanIsHeldStopsTheApply(t *testing.T) {
	s := newFixture(t, protocol.OpenTofu)
	s.admin.Must("PUT /guardrails/copies", object{"level": "review"})
	s.deployCode(storage(`sensitive("LRS")`))
	held := s.admin.Held("app", operation.Request{Kind: protocol.Apply, Fresh: true})

	s.admin.Must("POST /guardrails", object{"name": "later", "files": files{"main.rego": noLocalCopies}})
	s.approver.Approve(held)
	stopped := s.admin.Await(held, operation.Stopped)
	assert.Contains(t, s.findings(stopped)[0], "changed after the run had started")
}

func TestABacktestSaysWhereItCannotTell(t *testing.T) {
	s := newFixture(t, protocol.OpenTofu)
	s.admin.Must("PUT /guardrails/copies", object{"disabled": true})
	repo := s.deployCode(storage(`sensitive("LRS")`))
	s.admin.Plan("app")
	type effect struct {
		CannotTell []struct{ Address, Message string } `json:"cannot_tell"`
	}
	backtest := func() []effect {
		return devtest.Answer[struct {
			CannotTell []effect `json:"cannot_tell"`
		}](s.admin, "POST /guardrails/copies/backtest", object{"disabled": false}).CannotTell
	}
	unsure := backtest()
	require.Len(t, unsure, 1)
	assert.Equal(t, "terraform_data.storage", unsure[0].CannotTell[0].Address)
	assert.Contains(t, unsure[0].CannotTell[0].Message, "input.replication, which is redacted")

	repo.Commit(files{"main.tf": storage(`"GRS"`) + `resource "random_password" "unrelated" { length = 20 }`})
	s.admin.Plan("app")
	assert.Empty(t, backtest())

	repo.Commit(files{"main.tf": storage(`sensitive("LRS")`)})
	s.Ship("app")
	repo.Commit(files{"main.tf": storage(`"GRS"`)})
	s.admin.Plan("app")
	s.admin.Must("POST /guardrails/copies/versions", object{
		"activate": true, "files": files{"main.rego": strings.Replace(noLocalCopies, "after", "before", 1)},
	})
	assert.Contains(t, backtest()[0].CannotTell[0].Message, "reads before")
}
