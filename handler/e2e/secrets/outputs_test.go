package secrets

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// derivingModule declares no output sensitive. The outputs that use the resource's id are partly or wholly unknown in
// the plan.
const derivingModule = `
variable "password" { type = string }
resource "terraform_data" "this" { input = "northeurope" }
output "header" { value = "Basic ${base64encode("app:${var.password}")}" }
output "mixed" { value = { id = terraform_data.this.id, region = "northeurope", loud = upper(var.password) } }
output "late" { value = [for part in split("-", terraform_data.this.id) : strrev(var.password)] }
output "region" { value = "northeurope" }
output "open" { value = { id = terraform_data.this.id, size = "medium" } }
`

const passingModule = `
variable "text" { type = string }
resource "terraform_data" "this" { input = var.text }
output "shouted" { value = upper(var.text) }
output "copy" { value = "sent ${terraform_data.this.output}" }
`

func TestAnOutputThatTheEngineMarksIsShownNowhere(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s scene) {
		s.admin.Publish("deriving", files{"main.tf": derivingModule})
		s.admin.Publish("passing", files{"main.tf": passingModule})
		s.admin.Deploy("app", devtest.Definition("dev"),
			with(devtest.Resource("db", "deriving", nil), "secret_inputs", object{"password": "quiet-horse"}),
			devtest.Resource("web", "passing", object{"text": object{"$output": "db.header"}}))

		planned := s.admin.Plan("app")
		assert.Contains(t, s.get(devtest.At(planned, "plan")), `"size":"medium"`, "what is known and plain is shown")
		review := s.admin.Read(planned)
		assert.Len(t, review.Outputs, 7)
		assert.Contains(t, review.Changes[0].Attributes[0:2][1].After, "northeurope", "a marked object hides no more")
		applied := s.admin.Apply(planned, operation.Applied)
		check := func() {
			t.Helper()
			outputs := s.outputs()
			assert.Contains(t, outputs["db.open"], "medium")
			delete(outputs, "db.open")
			assert.Equal(t, map[string]string{
				"db.header": "hidden", "db.mixed": "hidden", "db.late": "hidden", "db.region": `"northeurope"`,
				"web.shouted": "hidden", "web.copy": "hidden",
			}, outputs)
		}
		check()
		assert.True(t, s.admin.Plan("app").Plan.CountsAsApplied)
		check()

		// The old values of outputs are in a plan even when their module is gone.
		s.admin.Must("DELETE /deployments/app/resources/web?mode=destroy", nil)
		s.admin.Must("DELETE /deployments/app/resources/db?mode=destroy", nil)
		removal := s.admin.Plan("app")
		assert.Contains(t, s.get(devtest.At(removal, "plan")), `"size":"medium"`)

		all := s.allResponses() + s.log(planned) + s.log(applied) + s.log(removal)
		for _, derived := range []string{
			base64.StdEncoding.EncodeToString([]byte("app:quiet-horse")), "YXBWONF1AWV0", "QUIET-HORSE", "esroh-teiuq",
		} {
			assert.NotContains(t, all, derived)
		}
	})
}
