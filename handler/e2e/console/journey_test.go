package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const greeter = `
variable "greeting" {
  type        = string
  description = "What to say."
  validation {
    condition     = length(var.greeting) < 20
    error_message = "Keep it short."
  }
}
variable "password" {
  type      = string
  sensitive = true
}
variable "guests" {
  type    = list(object({ name = string, seats = optional(number, 1) }))
  default = []
}
variable "script" {
  type    = string
  default = ""
}
resource "terraform_data" "this" {
  input            = { greeting = var.greeting, guests = var.guests, script = var.script }
  triggers_replace = var.password
}
output "said" {
  value = "${var.greeting}, ${join(" and ", var.guests[*].name)}"
}
`

func TestTwoPeopleGoFromAnEmptyTenantToAnAppliedResource(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{Engine: protocol.OpenTofu})
	repo := testenv.NewRepo(t)
	repo.Commit(map[string]string{"main.tf": greeter})
	repo.Git("tag", "v1.0.0")
	b := openTab(t, w.URL)
	b.see("Dev mode's identities")
	b.audit(false)

	b.press("Sign in as admin")
	b.see("Get to your first Resource")
	b.audit(false)
	b.press("Register a module")
	b.fill("Name", "greeter")
	b.fill("URL", repo.Dir)
	b.press("Register")
	b.fill("Ref", "v1.0.0\n")
	b.see("What to say.")
	b.press("Approve")
	b.see("Deployments can then use it.")
	b.press("Approve")
	b.see("Deprecate")

	b.press("Deployments", "Create a deployment")
	b.fill("Name", "hello")
	b.fill("Environment", "test")
	b.fill("Owner", "platform")
	b.fill("Project", "tests")
	b.press("Create the deployment")
	b.see("This leaves hello too few approvers")
	b.press("Create the deployment", "Add a Resource", "Use greeter")

	const password = "correct horse battery"
	assert.False(t, b.asksBeforeLeaving(), "nothing has been typed")
	b.fill("password", password)
	b.paste("script", "set -e\r\n  exit\r\n")
	b.press("Paste .tfvars or JSON")
	b.fill("Variables", "greeting = \"Far too long a greeting\"\nguests = [{ name = \"Ada\" }]")
	b.press("Fill the form")
	b.see("Filled 2 inputs.")
	b.press("Save and plan")
	b.see("Keep it short.")
	assert.Equal(t, "greeting", evaluate[string](b, "document.activeElement.labels[0].textContent"), "focus")
	assert.Equal(t, password, b.value("password"), "the secret outlasts two answers of the server")
	assert.True(t, b.asksBeforeLeaving())
	b.audit(true)
	b.fill("greeting", "Hello")
	b.press("Save and plan")

	b.see("Accepted", "1 to create", "known after apply", "0 of 1")
	assert.NotContains(t, evaluate[string](b, "document.documentElement.outerHTML"), password)
	saved := devtest.Answer[deployment.Resource](w.As("viewer"), "GET /deployments/hello/resources/greeter", nil)
	assert.JSONEq(t, `"set -e\n  exit\n"`, string(saved.Inputs["script"]))
	b.see("You cannot approve this plan", "You are an author of this change")
	b.press("Object to this plan", "Reject")
	b.see("That did not go through", "say why you reject the plan", "0 of 1")

	b.become("approver")
	assert.NoError(t, b.Look(390, 800, 1, false))
	b.press("Approvals", "Review")
	b.fill("Comment", "Looks right")
	assert.NoError(t, b.Type("\t\r"), "Approve is next for the keyboard")
	b.see("1 of 1", "Looks right")

	b.become("admin")
	b.press("hello", "Review and apply", "Apply this plan")
	b.see("Applied as reviewed", "Finished", "Approved by\napprover")
	b.audit(false)
	b.press("Back to hello")
	b.see("Revision 2 is applied", `"Hello, Ada"`)

	b.press("Policy guardrails", "Check a plan")
	b.fill("Plan", "{}")
	assert.False(t, b.asksBeforeLeaving(), "this form saves nothing")
}
