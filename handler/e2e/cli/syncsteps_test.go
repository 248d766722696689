package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
)

const withSteps = `steps:
  scan: {when: after_plan, script: "checkov -f plan.json"}
  fetch: {when: before_init, script: "make fetch"}
environments:
  live: {preset: dev, steps: [scan]}
deployments:
`

func TestSyncTreatsStepsAsControls(t *testing.T) {
	w := newSyncing(t)
	file := withSteps + site("site", "live", "steps: [fetch]")
	w.Unchanged(func() {
		assert.Contains(t, w.sync(t, "admin", 2, "", strings.Replace(file, "[fetch]", "[fetsh]", 1)).err,
			`tenant.yaml:7: deployments.site.steps[0]: there is no step "fetsh"`)
	})
	w.sync(t, "admin", 3, "", file)
	w.As("admin").Refused("not_found", "GET /steps/scan", nil)
	w.sync(t, "admin", 0, "--allow-controls", file)
	assert.Equal(t, []string{"fetch"}, w.deployment("site").Definition.Steps)

	exported := shellOf(t, w.World, "admin").run("sync export").out
	without := strings.NewReplacer(", steps: [scan]", "", "steps: [fetch]", "").Replace(file)
	w.Unchanged(func() {
		assert.Equal(t, "Nothing to change.\n", w.sync(t, "admin", 0, "", file).out)
		assert.Equal(t, "Nothing to change.\n", w.sync(t, "admin", 0, "--delete --allow-controls", exported).out)
		w.sync(t, "admin", 3, "", without)
	})
	w.sync(t, "admin", 0, "--allow-controls", without)
	assert.Empty(t, w.deployment("site").Definition.Steps)
	assert.Empty(t, devtest.Answer[environment.Environment](w.As("admin"), "GET /environments/live", nil).Steps)
}
