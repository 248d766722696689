package library

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/shape"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

const (
	databaseInputs = `
variable "name" { type = string }
variable "legacy" { default = false }
`
	databaseV1 = databaseInputs + `
resource "terraform_data" "database" {
  input            = var.name
  triggers_replace = "same disks"
}`
	databaseV2 = databaseInputs + `
resource "terraform_data" "database" {
  input            = var.name
  triggers_replace = var.legacy ? "new disks" : "same disks"
}
resource "terraform_data" "diagnostics" {
  for_each = toset([var.name])
  input    = each.key
}`
)

// buildFleet creates 20 deployments, of which every fifth is legacy. The engine builds the first. The others adopt a
// copy of its state, with their own key and name, which saves 38 runs.
func (s scene) buildFleet() []deployment.Deployment {
	fleet := make([]deployment.Deployment, 20)
	for i := range fleet {
		name := fmt.Sprintf("shop-%02d", i)
		definition := devtest.Definition([]string{"dev", "prod"}[i%2])
		if i > 0 {
			definition["state"] = object{"key": name + ".tfstate"}
		}
		resource := devtest.Resource(fmt.Sprint("db", i), "database", object{"name": name, "legacy": i%5 == 0})
		fleet[i] = s.admin.Deploy(name, definition, resource)
		if i == 0 {
			s.Ship(name)
			continue
		}
		own := strings.NewReplacer(fleet[0].Resources[0].Address, fleet[i].Resources[0].Address, fleet[0].Name, name)
		require.NoError(s.T, os.WriteFile(s.statePath(fleet[i]), []byte(own.Replace(s.state(fleet[0]))), 0o600))
	}
	return fleet
}

// awaitIdle waits until the upgrade is neither planning nor rolling out, which takes real runners some time.
func (s scene) awaitIdle() upgrade.Upgrade {
	s.T.Helper()
	u, err := backoff.Retry(s.T.Context(), func() (upgrade.Upgrade, error) {
		u := s.upgrade()
		if u.Status == upgrade.Planning || u.Status == upgrade.RollingOut {
			return u, fmt.Errorf("the upgrade is stuck at %v", u.Counts)
		}
		return u, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxElapsedTime(4*time.Minute))
	require.NoError(s.T, err)
	return u
}

func TestAnUpgradeOfTwentyDeploymentsAppliesOneGroupAndLeavesTheOtherUntouched(t *testing.T) {
	s := newScene(t, devtest.Options{Engine: protocol.OpenTofu})
	s.publish("database", databaseV1, databaseV2)
	fleet, states := s.buildFleet(), map[string]string{}
	for _, d := range fleet {
		states[d.Name] = s.state(d)
	}

	s.deployer.Must("POST /upgrades", object{"name": "next", "modules": object{"database": "v2.0.0"}, "at_once": 3})
	u := s.awaitIdle()
	require.Equal(t, counts{upgrade.MemberPlanned: 20}, u.Counts, members(s.admin, "?status=failed"))
	require.Len(t, u.Groups, 2)
	replacing, adding := u.Groups[0], u.Groups[1]
	assert.Equal(t, "replaces 1 terraform_data because of triggers_replace; adds 1 terraform_data", replacing.Sentence)
	assert.Equal(t, "adds 1 terraform_data", adding.Sentence)
	assert.Equal(t, []any{true, 4, false, 16}, []any{replacing.Dangerous, replacing.Size, adding.Dangerous, adding.Size})
	legacy := []string{"shop-00", "shop-05", "shop-10", "shop-15"}
	assert.Equal(t, legacy, slices.Sorted(maps.Keys(members(s.approver, "?group="+replacing.ID))))
	group := devtest.Answer[upgrade.GroupDetail](s.approver, "GET "+theUpgrade+"/groups/"+adding.ID, nil)
	assert.Equal(t, []shape.Change{{
		Action: plan.Create, Address: "module.database.terraform_data.diagnostics[*]", Type: "terraform_data", Count: 1,
	}}, group.Changes)

	assert.Equal(t, upgrade.Tally{Recorded: legacy, Refused: []upgrade.Refusal{}}, s.approveTwice(replacing))
	s.deployer.Must("POST "+theUpgrade+"/rollout", rollout(replacing, "dev", "prod"))
	u = s.awaitIdle()
	require.Nil(t, u.HaltedBy)
	assert.Equal(t, upgrade.Ready, u.Status)
	assert.Equal(t, counts{upgrade.MemberApplied: 4, upgrade.MemberPlanned: 16}, u.Counts)

	outcomes := members(s.admin, "")
	for _, before := range fleet {
		d, m := s.deployment(before.Name), outcomes[before.Name]
		if !slices.Contains(legacy, d.Name) {
			assert.Equal(t, before.Revision, d.Revision, d.Name)
			assert.Equal(t, states[d.Name], s.state(d), d.Name)
			continue
		}
		assert.Equal(t, []any{deployment.StatusApplied, "2.0.0"}, []any{d.Status, d.Resources[0].Version}, d.Name)
		assert.Contains(t, s.state(d), "new disks")
		applied := s.admin.Reread(operation.Detail{Operation: operation.Operation{Deployment: d.Name, Number: m.Apply}})
		assert.Equal(t, m.Fingerprint, applied.Plan.Fingerprint, "what was applied is what was approved")
	}
}
