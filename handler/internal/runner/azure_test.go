package runner

import (
	"context"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	deployments "github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/testing/cloudtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// The ways of signing in to Azure. Each is also the name of its alias.
const bySecret, byCertificate, byOIDC = "secret", "certificate", "oidc"

const stateKey = "plangate/t/d1.tfstate"

// identityModule holds a resource that is created quickly. After creating a resource group, by contrast, the provider
// always waits 20 seconds.
const identityModule = `
terraform {
  required_providers { azurerm = { source = "hashicorp/azurerm" } }
}
resource "azurerm_user_assigned_identity" "this" {
  name                = "app"
  resource_group_name = "billing"
  location            = "westeurope"
}`

// azure is a deployment with an alias, a principal and a subscription for each way of signing in.
type azure struct {
	*deployment
	principals map[string]cloudtest.Principal
	container  *cloudtest.Container
	root       rootmodule.Spec
}

// inAzure builds the root module and its credentials as the service does. The first of the ways signs in to the state.
func (d *deployment) inAzure(cloud *cloudtest.Cloud, providers []rootmodule.Provider, ways ...string) *azure {
	d.cloud = cloud
	a := &azure{deployment: d, principals: map[string]cloudtest.Principal{}}
	content := deployments.Content{Providers: providers}
	content.State.Alias, content.Connections = ways[0], map[string]deployments.Alias{}
	credentials := map[string]connection.Credential{}
	for _, way := range ways {
		content.Connections[way], credentials[way] = deployments.Alias{Provider: "hashicorp/azurerm"}, a.connect(way)
	}
	built, err := new(deployments.Service).Build(d.t.Context(), "t", content, credentials, nil)
	require.NoError(d.t, err)
	a.root, d.credentials = built.Root, built.Credentials

	location := state.Location{Account: "billing", Container: uuid.NewString()}
	a.container = cloud.AddContainer(a.principals[ways[0]].SubscriptionID, location.Account, location.Container)
	d.backend = location.Backend(stateKey)
	return a
}

func (a *azure) connect(way string) connection.Credential {
	var principal cloudtest.Principal
	secrets, serviceConnection := map[string]secret.Value{}, ""
	switch way {
	case bySecret:
		principal.Secret = marker + "-client-secret"
		secrets["client_secret"] = secret.New(principal.Secret)
	case byCertificate:
		principal.Certificate = cloudtest.NewCertificate(a.t, marker+"-password")
		secrets["client_certificate"] = secret.New(principal.Certificate.PKCS12)
		secrets["client_certificate_password"] = secret.New(principal.Certificate.Password)
	default:
		if a.azureDevOps {
			serviceConnection = uuid.NewString()
		}
		principal.Trusts = func(assertion string) bool { return assertion == "for-azure"+serviceConnection }
	}
	a.principals[way] = a.cloud.AddPrincipal(principal)
	settings := a.principals[way].Settings()
	if serviceConnection != "" {
		settings["service_connection_id"] = serviceConnection
	}
	return connection.Credential{Secrets: secrets, Connection: connection.Connection{
		Kind: connection.Azure, Settings: settings, SecretNames: slices.Sorted(maps.Keys(secrets)),
	}}
}

func (a *azure) addIdentity(way string) (id string) {
	call := a.call(way, identityModule, "{}")
	call.Providers = []rootmodule.Binding{{Name: "azurerm", Source: a.root.Providers[0].Source, Alias: way}}
	a.root.Calls = append(a.root.Calls, call)
	return "/subscriptions/" + a.principals[way].SubscriptionID +
		"/resourceGroups/billing/providers/Microsoft.ManagedIdentity/userAssignedIdentities/app"
}

func (a *azure) assertNoSecret(text, where string) {
	for _, value := range append([]string{marker, "for-azure"}, a.credentials.Secrets...) {
		assert.False(a.t, strings.Contains(text, value), "%s holds %.20s", where, value) //nolint:testifylint // Too long.
	}
}

// assertNoSecretInFiles skips links, which lead to the providers.
func (a *azure) assertNoSecretInFiles() {
	files := os.DirFS(a.dir)
	assert.NoError(a.t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := fs.ReadFile(files, path)
			a.assertNoSecret(string(data), path)
		}
		return err
	}))
}

// The cases share one cloud, because Azurite takes seconds to start.
func TestAzure(t *testing.T) {
	t.Parallel()
	cloud, engines := cloudtest.New(t), testenv.Engines(t)
	cloud.AddContainer("", "starts", "azurite")
	on := func(name string, engine int, azureDevOps bool, test func(*testing.T, *deployment)) {
		t.Run(name+"/"+engines[engine].Name, func(t *testing.T) {
			t.Parallel()
			d := newDeployment(t, engines[engine])
			d.azureDevOps = azureDevOps
			test(t, d)
		})
	}
	// The azurerm provider is slow, and signs in the same way under both engines, so only one is used here. The tests
	// in e2e/ci run it under both.
	on("each alias acts as itself and no secret is kept", 0, true, func(t *testing.T, d *deployment) {
		testAliases(t, d.inAzure(cloud, []rootmodule.Provider{d.provider("azurerm")}, byCertificate, bySecret, byOIDC))
	})
	for engine, stored := range []string{bySecret, byCertificate} {
		for _, way := range []string{stored, byOIDC} {
			on("a state that cannot be written is saved beside it by "+way, engine, true, func(t *testing.T, d *deployment) {
				testRescue(t, d.inAzure(cloud, nil, way))
			})
		}
		on("a named workspace is made, adopted and unlocked", engine, false, func(t *testing.T, d *deployment) {
			testWorkspace(t, d.inAzure(cloud, nil, bySecret))
		})
		on("an adopted key with nothing behind it fails each time", engine, false, func(t *testing.T, d *deployment) {
			testEmptyAdoption(t, d.inAzure(cloud, nil, bySecret))
		})
		on("a read-only identity plans, and is told of a missing state", engine, false, func(t *testing.T, d *deployment) {
			testReadOnly(t, d.inAzure(cloud, nil, byOIDC))
		})
		on("an interrupt unlocks, and so does a stranded lock's id", engine, false, func(t *testing.T, d *deployment) {
			testUnlock(t, d.inAzure(cloud, []rootmodule.Provider{d.provider("random")}, byOIDC))
		})
	}
	t.Cleanup(func() { assert.Empty(t, cloud.Refused()) })
}

func testAliases(t *testing.T, a *azure) {
	ids := map[string]string{}
	for way := range a.principals {
		ids[way] = a.addIdentity(way)
	}
	op := a.operation(protocol.Apply, a.root)
	op.answerPlan = func(*protocol.PlanAnswer) int {
		saved := unzipped(t, op.savedPlan())
		assert.Contains(t, saved, a.principals[bySecret].ClientID, "the search can find a provider's argument")
		a.assertNoSecret(saved, "the saved plan")
		a.assertNoSecretInFiles()
		return http.StatusOK
	}
	require.NoError(t, op.run(t.Context()))
	for way, id := range ids {
		put := cloudtest.Call{ClientID: a.principals[way].ClientID, Method: http.MethodPut, Path: id}
		assert.Contains(t, a.cloud.Calls(), put)
		assert.Contains(t, a.container.Read(stateKey), id)
	}
	a.assertNoSecret(a.container.Read(stateKey), "the state")
	a.assertNoSecret(op.log+compactJSON(op.report)+compactJSON(op.result), "what the runner said")
	assert.False(t, a.container.Locked(stateKey))
}

func testRescue(t *testing.T, a *azure) {
	op := a.operation(protocol.Apply, a.plain())
	op.answerPlan = func(*protocol.PlanAnswer) int {
		a.container.RefuseWrites(stateKey)
		return http.StatusOK
	}
	require.Error(t, op.run(t.Context()))
	require.Regexp(t, "^"+stateKey+`\.errored-.*\.tfstate$`, op.result.SavedState)
	assert.Contains(t, op.result.Error, op.result.SavedState)
	assert.Contains(t, a.container.Read(op.result.SavedState), `"terraform_data"`)
	assert.NotContains(t, a.container.Read(stateKey), `"terraform_data"`)
}

func testUnlock(t *testing.T, a *azure) {
	// The state names a provider that the unlock's root module lacks.
	a.root.Calls = []rootmodule.Call{a.call("a", `
		resource "random_pet" "a" {}
		resource "terraform_data" "a" {
		  input = random_pet.a.id
		  provisioner "local-exec" { command = "cd `+a.dir+`; env > env; touch started; exec sleep 120" }
		}`, "{}")}
	create := a.operation(protocol.Apply, a.root)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	create.answerHeartbeat = func() (int, bool) {
		if _, err := os.Stat(a.path("started")); err == nil {
			interrupt()
		}
		return http.StatusOK, false
	}
	require.ErrorIs(t, create.run(ctx), errCanceled)
	require.False(t, a.container.Locked(stateKey))
	assert.Contains(t, a.container.Read(stateKey), "random_pet")

	seen := content(t, a.path("env"))
	assert.Contains(t, seen, "ACTIONS_ID_TOKEN_REQUEST_URL=")
	for _, proof := range append(create.nonces, marker) {
		assert.NotContains(t, seen, proof, "a module's code could call back")
	}

	id := a.container.LeaveLock(stateKey)
	blocked := a.operation(protocol.Plan, a.root)
	require.Error(t, blocked.run(t.Context()))
	assert.Equal(t, id, blocked.result.StateLock)

	for _, given := range []string{uuid.NewString(), id} {
		unlock := a.operation(protocol.Unlock, rootmodule.Spec{})
		unlock.job.StateLock = given
		assert.Equal(t, given == id, unlock.run(t.Context()) == nil)
		assert.Equal(t, given != id, a.container.Locked(stateKey))
	}
}

func (a *azure) inWorkspace(kind protocol.Kind, workspace string, adopted bool) *operation {
	op := a.fromRepository(kind, map[string]string{
		"infra/main.tf": `resource "terraform_data" "a" { input = "in ${terraform.workspace}" }`,
	})
	op.job.Backend.Workspace, op.job.ExpectState = workspace, adopted
	return op
}

func testWorkspace(t *testing.T, a *azure) {
	const blob = stateKey + "env:prod"
	// The engines handle a missing workspace differently depending on whether other workspaces exist, so test both.
	for _, workspace := range []string{"test", "prod"} {
		missing := a.inWorkspace(protocol.Plan, workspace, true)
		require.Error(t, missing.run(t.Context()))
		assert.Contains(t, missing.result.Error, `in the workspace "`+workspace+`", and there is no state`)

		require.NoError(t, a.inWorkspace(protocol.Apply, workspace, false).run(t.Context()))
		assert.Contains(t, a.container.Read(stateKey+"env:"+workspace), `"in `+workspace+`"`)
	}
	assert.NotContains(t, a.container.Read(stateKey), "terraform_data")

	adopted := a.inWorkspace(protocol.Plan, "prod", true)
	require.NoError(t, adopted.run(t.Context()))
	require.NotNil(t, adopted.report.Unchanged)
	assert.Equal(t, new(1), adopted.report.Unchanged.Managed)

	unlock := a.operation(protocol.Unlock, rootmodule.Spec{})
	unlock.job.Backend.Workspace, unlock.job.StateLock = "prod", a.container.LeaveLock(blob)
	require.NoError(t, unlock.run(t.Context()))
	assert.False(t, a.container.Locked(blob))
}

// testEmptyAdoption runs twice, because the backend leaves an empty state where it has found none.
func testEmptyAdoption(t *testing.T, a *azure) {
	for range 2 {
		op := a.inWorkspace(protocol.Plan, "", true)
		require.Error(t, op.run(t.Context()))
		assert.Contains(t, op.result.Error, `adopts the key "`+stateKey+`", and there is no state`)
		assert.Empty(t, op.report.Plan)
	}
}
