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
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// unknownUntilApply returns code in which the storage's replication is known only after apply.
func unknownUntilApply(replication string) string {
	return `resource "terraform_data" "choice" { input = ` + replication + " }\n" + storage("terraform_data.choice.output")
}

var aDestroy = operation.Request{Kind: protocol.Plan, Destroy: true}

const undecided = "review terraform_data.storage: " +
	"Cannot tell: main.rego:5 reads input.replication, which is known only after apply."

// violations returns what guardrails have found after an apply.
func (s fixture) violations(op operation.Detail) []string {
	s.T.Helper()
	return lines(devtest.Answer[struct{ Violations []rules.Finding }](s.admin, "GET "+devtest.At(op), nil).Violations)
}

// flaggedApplies returns the numbers of the applies whose violations are still open on the deployment.
func (s fixture) flaggedApplies() (numbers []int) {
	s.T.Helper()
	type marked struct{ Violations []struct{ Operation int } }
	for _, v := range devtest.Answer[marked](s.admin, "GET /deployments/app", nil).Violations {
		numbers = append(numbers, v.Operation)
	}
	return numbers
}

func TestAnUnknownValueNeedsReviewAndIsEvaluatedAfterTheApply(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s fixture) {
		repo := s.deployCode(unknownUntilApply(`"LRS"`))
		planned := s.admin.Plan("app")
		require.Equal(t, []string{undecided}, s.findings(planned))
		assert.Contains(t, s.get(devtest.At(planned, "plan")), `"undecided":true`)
		assert.Error(t, s.admin.Try("POST /deployments/app/operations", devtest.ApplyOf(planned), nil),
			"not before someone has acknowledged it")

		applied := s.approveAndApply(planned)
		assert.Equal(t, []string{"block terraform_data.storage: terraform_data.storage keeps only local copies"},
			s.violations(applied))
		assert.Equal(t, []int{applied.Number}, s.flaggedApplies())
		assert.Contains(t, s.get("/deployments?attention=true"), `"name":"app"`)
		assert.Contains(t, s.get("/deployments/app/evidence"), `"operation.violation"`)
		received := s.notifications()
		require.Len(t, received, 1)
		assert.EqualValues(t, "violation", received[0].Event)
		assert.Contains(t, received[0].Text, "keeps only local copies")

		repo.Commit(files{"main.tf": unknownUntilApply(`"GRS"`)})
		assert.Empty(t, s.violations(s.approveAndApply(s.admin.Plan("app"))))
		assert.Empty(t, s.flaggedApplies(), "the object has been changed, and judged again")
	})
}

func TestAnUnknownOutputOfAnotherResourceNeedsReview(t *testing.T) {
	s := newFixture(t, protocol.OpenTofu)
	s.admin.Publish("choice", files{"main.tf": `
resource "terraform_data" "this" { input = "LRS" }
output "kind" { value = terraform_data.this.output }`})
	s.admin.Publish("storage", files{"main.tf": "variable \"kind\" { type = string }\n" + storage("var.kind")})
	s.admin.Deploy("app", devtest.Definition("dev"), devtest.Resource("choice", "choice", nil),
		devtest.Resource("storage", "storage", object{"kind": object{"$output": "choice.kind"}}))
	planned := s.admin.Plan("app")
	require.Equal(t, report.Review, planned.Plan.Verdict)
	assert.Len(t, s.violations(s.approveAndApply(planned)), 1)
}

func TestADeferredDataSourceIsShownAndWhatItReadIsEvaluated(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s fixture) {
		s.deployCode(`
resource "local_file" "choice" {
  filename = "choice.txt"
  content  = "LRS"
}
data "local_sensitive_file" "choice" { filename = local_file.choice.filename }
` + storage("data.local_sensitive_file.choice.content"))
		planned := s.admin.Plan("app")
		require.Equal(t, []string{undecided}, s.findings(planned))
		assert.Contains(t, s.get(devtest.At(planned, "plan")),
			`"reads_at_apply":[{"action":"read","address":"data.local_sensitive_file.choice"`)

		applied := s.approveAndApply(planned)
		require.Len(t, s.violations(applied), 1)
		assert.Contains(t, s.violations(applied)[0], "depends on a secret")
	})
}

func TestAViolationStaysOpenUntilItsObjectChangesOrAnApproverReviewsIt(t *testing.T) {
	s := newFixture(t, protocol.OpenTofu)
	repo := s.deployCode(unknownUntilApply(`"LRS"`))
	applied := s.approveAndApply(s.admin.Plan("app"))
	s.admin.Must("PUT /guardrails/copies", object{"level": "advise"})
	repo.Commit(files{"main.tf": unknownUntilApply(`"LRS"`) + `resource "terraform_data" "other" {}`})
	s.Ship("app")
	require.Equal(t, []int{applied.Number}, s.flaggedApplies())

	review := "POST " + devtest.At(applied, "violation-review")
	s.As("deployer").Refused("forbidden", review, object{"comment": "Fine."})
	s.approver.Refused("invalid_input", review, object{"comment": " "})
	s.approver.Must(review, object{"comment": "It holds only test data."})
	assert.Empty(t, s.flaggedApplies())
	assert.Len(t, s.violations(applied), 1, "the apply keeps what was found")
	assert.Contains(t, s.get("/deployments/app/evidence"), "It holds only test data.")
	s.approver.Refused("wrong_status", review, object{"comment": "Again."})
}

func TestWhatAFailedApplyHasLeftIsEvaluated(t *testing.T) {
	s := newFixture(t, protocol.OpenTofu)
	s.deployCode(unknownUntilApply(`"LRS"`) + `
resource "terraform_data" "last" {
  input = terraform_data.storage.id
  provisioner "local-exec" { command = "exit 1" }
}`)
	planned := s.admin.Plan("app")
	s.approver.Approve(planned)
	failed := s.admin.Apply(planned, operation.Failed)
	assert.Len(t, s.violations(failed), 1)

	s.approveAndApply(s.admin.Await(s.admin.Start("app", aDestroy), operation.Planned))
	assert.Empty(t, s.flaggedApplies())
}

func TestAReviewShowsFailedChecksAndTheProvisionersThatWillRun(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s fixture) {
		s.deployCode(`
resource "terraform_data" "job" {
  input = "small"
  provisioner "local-exec" { command = "true" }
}
resource "terraform_data" "cleanup" {
  provisioner "local-exec" {
    when    = destroy
    command = "true"
  }
}
check "size" {
  assert {
    condition     = terraform_data.job.input == "large"
    error_message = "It is too small."
  }
}`)
		notes := func(op operation.Detail) string {
			shown := devtest.Answer[struct {
				FailedChecks []report.Note `json:"failed_checks"`
				Provisioners []report.Note
			}](s.admin, "GET "+devtest.At(op, "plan"), nil)
			var all []string
			for _, note := range append(shown.FailedChecks, shown.Provisioners...) {
				all = append(all, note.Message)
			}
			return strings.Join(all, "\n")
		}
		planned := s.admin.Plan("app")
		assert.Regexp(t, `^check.size fails: It is too small.\n[^\n]*local-exec[^\n]*terraform_data.job[^\n]*$`,
			notes(planned))
		s.admin.Apply(planned, operation.Applied)

		destroy := s.admin.Await(s.admin.Start("app", aDestroy), operation.Planned)
		assert.Contains(t, notes(destroy), "terraform_data.cleanup")
		assert.NotContains(t, notes(destroy), "terraform_data.job")
	})
}

func TestAnUnknownOutputAndTheTimeOfTheApplyNeedReview(t *testing.T) {
	s := newFixture(t, protocol.OpenTofu)
	s.admin.Must("POST /guardrails", object{"name": "late", "files": files{"main.rego": `package main
deny contains "long" if input.resource_changes[_].change.after.input.expires > "2100"
deny contains "the output is LRS" if input.output_changes.kind.after == "LRS"
`}})
	s.deployCode(`
variable "expires" { default = null }
resource "terraform_data" "choice" { input = "LRS" }
resource "terraform_data" "key" { input = { expires = coalesce(var.expires, timeadd(timestamp(), "1h")) } }
output "kind" { value = terraform_data.choice.output }
`)
	planned := s.admin.Plan("app")
	assert.Equal(t, []string{
		"review output.kind: Cannot tell: main.rego:3 reads the output kind, which is known only after apply.",
		"review terraform_data.key: Cannot tell: main.rego:2 reads input.expires, which is known only after apply.",
	}, s.findings(planned))
	assert.Equal(t, []string{"block : the output is LRS"}, s.violations(s.approveAndApply(planned)))
}
