package ci

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func inGitHub(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return newWorld(t, testenv.Engines(t)[0], onGitHub)
}

func asText(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func TestEachMissingProtectionIsRefusedAtLinkingAndBeforeAnApply(t *testing.T) {
	w := inGitHub(t)
	_, account := w.deployBilling()
	apply, another := devtest.ApplyOf(w.approvedPlan()), definition(object{"name": "another"})
	flags := map[arm.Protection]string{
		arm.SharedKeysOff: "--allow-shared-key-access false", arm.MinimumTLS: "--min-tls-version TLS1_2",
		arm.AccountPrivate: "--allow-blob-public-access false", arm.Versioning: "--enable-versioning true",
		arm.BlobSoftDelete: "--delete-retention-days 14", arm.ContainerSoftDelete: "--container-delete-retention-days 14",
		arm.ContainerPrivate: `"publicAccess":"None"`,
	}
	require.Len(t, flags, len(arm.Protections()))
	for protection, flag := range flags {
		account.Set(protection, false)
		for call, body := range map[string]any{"POST /deployments": another, newOperation: apply} {
			refusal := w.deployer().Refused("state_unprotected", call, body)
			assert.Len(t, refusal.Fields, 1, protection)
			assert.Contains(t, refusal.Detail, flag)
		}
		account.Set(protection, true)
	}
	require.Len(t, w.ci.runs(), 1, "only the plan has run")

	op, run := w.start(apply)
	run.claim()
	for protection := range flags {
		account.Set(protection, false)
	}
	assert.Len(t, w.deployer().Refused("state_unprotected", "POST /deployments", another).Fields, len(flags))
	assert.False(t, run.submit(), "the protections went while the apply was planning")
	assert.Contains(t, w.expect(op, operation.Stopped).Message, "--enable-versioning true")
}

func TestAWaitingApplyAsksAzureOnlyWhenItIsRequestedAndWhenItStarts(t *testing.T) {
	w := inGitHub(t)
	_, account := w.deployBilling()
	plan, run := w.start(aPlan)
	run.claim().submit()
	plan = w.expect(plan, operation.Planned)
	apply := devtest.ApplyOf(plan)
	apply.Wait = true

	account.Set(arm.Versioning, false)
	w.deployer().Refused("state_unprotected", newOperation, apply)
	account.Set(arm.Versioning, true)
	waiting := w.deployer().Start(billing, apply)

	account.Set(arm.Versioning, false)
	callsBefore := len(w.cloud.Calls())
	for range 5 {
		w.pass(2 * time.Minute)
	}
	assert.Empty(t, w.cloud.Calls()[callsBefore:])
	w.expect(waiting, operation.Waiting)

	w.as("approver").Approve(plan)
	assert.Contains(t, w.expect(waiting, operation.Failed).Message, "--enable-versioning true")
	assert.Len(t, w.ci.runs(), 1, "only the plan has run")
}

func TestTheContainerChangesOnlyUntilThereIsState(t *testing.T) {
	w := inGitHub(t)
	w.deployBilling()
	w.addContainer("other")
	w.deployer().Must("PUT /deployments/billing", definition(object{"state": object{"container": "other"}}))
	_, run := w.start(devtest.ApplyOf(w.approvedPlan()))
	require.True(t, run.claim().submit())
	assert.Equal(t, protocol.Backend{Type: "azurerm", Settings: map[string]string{
		"storage_account_name": "other", "container_name": containerName, "use_azuread_auth": "true",
		"key": "plangate/main/" + run.input.DeploymentID + ".tfstate",
	}}, run.input.Backend)
	run.finish(protocol.Result{Outcome: protocol.Succeeded, Managed: new(1)})

	refusal := w.deployer().Refused("state_in_use", "PUT /deployments/billing", definition(nil))
	assert.Contains(t, refusal.Detail, "To migrate")
	w.admin().Refused("in_use", "DELETE /state-containers/other", nil)
	readOnly := definition(object{
		"state": object{
			"container": "other",
		},
		"connections": object{"main": object{"connection": "main", "access": "read-only"}},
	})
	assert.Contains(t, w.deployer().Refused("invalid_input", "PUT /deployments/billing", readOnly).Detail, "read-write")
}

func TestARevisionRunsOnItsReviewedEngineUntilThatIsTakenOffTheList(t *testing.T) {
	w := inGitHub(t)
	w.deployBilling()
	newer, checksums := object{"name": w.engine.Name, "version": "1.99.0"}, object{"linux_amd64": strings.Repeat("a", 64)}
	w.deployer().Refused("invalid_input", "PUT /deployments/billing", definition(object{"engine": newer}))
	w.admin().Must("PUT /tenant",
		object{"engines": []object{{"name": newer["name"], "version": newer["version"], "checksums": checksums}}})
	w.deployer().Must("PUT /deployments/billing", definition(object{"engine": newer}))

	op, run := w.start(devtest.ApplyOf(w.approvedPlan()))
	assert.Equal(t, "1.99.0", run.claim().input.Engine.Version)
	assert.Equal(t, checksums["linux_amd64"], run.input.Download.Checksums["linux_amd64"])

	w.admin().Must("PUT /tenant", object{"engines": []object{}})
	assert.False(t, run.submit())
	assert.Contains(t, w.expect(op, operation.Stopped).Message, "1.99.0")
	assert.ErrorContains(t, w.deployer().Try(newOperation, aPlan, nil), "1.99.0")
}

func TestAnOperationKeepsTheVersionOfAConnectionThatItPinned(t *testing.T) {
	w := inGitHub(t)
	principal, _ := w.deployBilling()
	op, run := w.start(aPlan)
	old, expiry := principal.Secret, w.now().Add(40*24*time.Hour).UTC()
	principal.Secret = "the-second-secret"
	w.cloud.AddPrincipal(principal)
	w.admin().Must("POST /connections/main/versions",
		object{"secrets": object{"client_secret": principal.Secret}, "expires_at": expiry})
	assert.Equal(t, old, run.claim().credentials.Env["ARM_CLIENT_SECRET"])
	run.submit()

	op, run = w.start(devtest.ApplyOf(w.as("approver").Approve(w.expect(op, operation.Planned))))
	assert.Equal(t, principal.Secret, run.claim().credentials.Env["ARM_CLIENT_SECRET"])
	assert.True(t, run.submit(), "a new secret of the same identity costs no approval")
	run.finish(protocol.Result{Outcome: protocol.Succeeded})
	assert.Empty(t, op.Warnings)

	w.pass(11 * 24 * time.Hour)
	op, run = w.start(aPlan)
	warning := devtest.Answer[connection.Connection](w.deployer(), "GET /connections/main", nil).Warning
	assert.Contains(t, warning, "expires on "+expiry.Format(time.DateOnly))
	assert.Equal(t, []string{warning}, op.Warnings)

	w.admin().Must("PUT /connections/main", object{"usable_by": everyone, "disabled": true})
	devtest.Refusal(t, "connection_disabled", run.tryClaim())
	w.expect(op, operation.Failed)
	for _, name := range []string{"main", "ci"} {
		w.admin().Refused("in_use", "DELETE /connections/"+name, nil)
	}
	w.admin().Must("PUT /connections/main", object{"usable_by": everyone, "environments": []string{"dev"}})
	w.deployer().Refused("wrong_environment", newOperation, aPlan)
}

func TestARepositorysRunIsSuppliedItsPrivateModulesAndHeldToItsReadOnlyAlias(t *testing.T) {
	w := inGitHub(t)
	host, _ := w.ci.(*gitHub)
	w.deployBilling()
	root, commit := testenv.NewRepo(t), strings.Repeat("a", 40)
	root.Commit(map[string]string{"main.tf": `module "network" {
		source = "git::https://github.com/octo/network.git//vnet?ref=` + commit + `"
	}`})
	host.AddRepository("octo/network", root)
	w.admin().Must("POST /connections",
		object{"name": "reader", "kind": "env", "usable_by": everyone, "secrets": object{"TOKEN": "a-secret"}})
	w.deployer().Deploy("network", definition(object{"source": object{
		"repository": object{"url": host.AddRepository("octo/live", root).CloneURL, "connection": "ci"}, "branch": "main",
	}, "connections": object{
		"main":   object{"connection": "main"},
		"reader": object{"connection": "reader", "provider": "builtin/terraform", "access": "read-only"},
	}}))

	op := w.deployer().Start("network", aPlan)
	run := w.play(w.lastRun()).claim()
	request := protocol.ModuleRequest{Source: "git@github.com:octo/network.git//vnet?ref=main"}
	supplied, err := run.Module(t.Context(), request)
	require.NoError(t, err)
	require.NotNil(t, supplied.Module, supplied.Declined)
	assert.Equal(t, "vnet", supplied.Module.Dir)
	_, err = run.Archive(t.Context(), supplied.Module.Digest)
	require.NoError(t, err)
	configured := strings.Replace(string(devtest.Creating("a")), "{", `{"configuration": {"provider_config": {"p": {}},
		"root_module": {"resources": [{"address": "terraform_data.this", "provider_config_key": "p"}]}},`, 1)
	_, err = run.Plan(t.Context(), run.nonce, protocol.PlanReport{Plan: []byte(configured), SavedPlan: devtest.SavedPlan})
	require.NoError(t, err)
	w.expect(op, operation.Blocked)
}
