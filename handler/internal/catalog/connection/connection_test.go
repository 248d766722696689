package connection

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/vault/keyvault"
	"github.com/plangate/plangate/handler/internal/adapter/vault/keyvault/keyvaulttest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/staging"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/testing/cloudtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	tenant  = "main"
	someID  = "0a0a0a0a-0000-4000-8000-000000000001"
	somePEM = "-----BEGIN RSA PRIVATE KEY-----\nAAAA\nBBBB\n-----END RSA PRIVATE KEY-----"
	keyFile = "{\n  \"type\": \"service_account\",\n  \"client_email\": \"deploy@example.test\"\n}"
)

type values = map[string]string

var (
	admin    = access.Caller{Identity: access.Identity{Tenant: tenant, Subject: "a", Roles: []access.Role{access.Admin}}}
	azureIDs = values{"tenant_id": someID, "client_id": someID, "subscription_id": someID}
	anOrg    = values{"url": "https://dev.azure.com/example"}
)

type fixture struct {
	*Service
	t     *testing.T
	clock *testenv.Clock
	vault *keyvaulttest.Server
	users []string
	// duringDelete runs once, after a deletion has looked for users and before it is stored.
	duringDelete func()
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, clock: testenv.NewClock(), vault: keyvaulttest.New()}
	vault, err := keyvault.New(keyvaulttest.URL, &fake.TokenCredential{}, f.vault)
	require.NoError(t, err)
	table := storetest.New(t).Table
	f.Service = NewService(evidence.NewLedger(table, f.clock.Now), vault, tasks.NewQueue(table),
		func(context.Context, string, string, string) ([]string, error) {
			users := f.users
			if duringDelete := f.duringDelete; duringDelete != nil {
				f.duringDelete = nil
				duringDelete()
			}
			return users, nil
		})
	return f
}

func material(settings, secrets values) Material {
	m := Material{Settings: settings, Secrets: map[string]secret.Value{}}
	for name, value := range secrets {
		m.Secrets[name] = secret.New(value)
	}
	return m
}

func (f *fixture) create(name string, kind Kind, m Material) Credential {
	f.t.Helper()
	c, err := f.Create(f.t.Context(), admin, New{Name: name, Kind: kind, Material: m})
	require.NoError(f.t, err, name)
	opened, err := f.Open(f.t.Context(), tenant, c.Pin())
	require.NoError(f.t, err)
	return opened
}

// pasted returns values as they come from a file that was saved on Windows.
func pasted(clean values) values {
	messy := values{}
	for name, value := range clean {
		messy[name] = "\ufeff" + strings.ReplaceAll(value+"\n", "\n", "\r\n")
	}
	return messy
}

func TestEveryKindIsStoredAlikeWhetherTypedOrPasted(t *testing.T) {
	f, pfx := newFixture(t), cloudtest.NewCertificate(t, "p w").PKCS12
	wrapped := pfx[:64] + "\n" + pfx[64:]
	for name, c := range map[string]struct {
		kind              Kind
		settings, secrets values
	}{
		"secret":      {Azure, azureIDs, values{"client_secret": "s3~cret"}},
		"certificate": {Azure, azureIDs, values{"client_certificate": wrapped, "client_certificate_password": "p w"}},
		"oidc":        {Azure, azureIDs, nil},
		"aws":         {AWS, values{"account_id": "123456789012"}, values{"access_key_id": "i", "secret_access_key": "k"}},
		"google":      {Google, values{"project": "p"}, values{"credentials": keyFile}},
		"token":       {GitHub, nil, values{"token": "ghp_x"}},
		"app":         {GitHub, values{"app_id": "1", "installation_id": "2"}, values{"private_key": somePEM}},
		"pat":         {AzureDevOps, anOrg, values{"token": "x"}},
		"git":         {Git, values{"url": "https://git.example.test", "username": "u"}, values{"password": "x"}},
	} {
		typed := f.create(name, c.kind, material(c.settings, c.secrets))
		messy := f.create(name+"-pasted", c.kind, material(pasted(c.settings), pasted(c.secrets)))
		assert.Equal(t, typed.Settings, messy.Settings, name)
		assert.Len(t, messy.Secrets, len(c.secrets), name)
		for field, value := range typed.Secrets {
			assert.Equal(t, value.Reveal(), messy.Secrets[field].Reveal(), name)
		}
		assert.Equal(t, name == "oidc", typed.UsesOIDC(), name)
	}
}

func TestAnEnvironmentVariableIsKeptExactly(t *testing.T) {
	c := newFixture(t).create("vars", Env, material(values{"REGION": " x "}, values{"KEY": "a\r\nb\n"}))
	assert.Equal(t, values{"REGION": " x ", "KEY": "a\r\nb\n"}, c.Variables())
}

func TestFaultyMaterialIsRefusedByFieldWithoutQuotingOrStoringIt(t *testing.T) {
	f := newFixture(t)
	const hidden = "hidden value"
	with := func(name, value string) values {
		settings := maps.Clone(azureIDs)
		settings[name] = value
		return settings
	}
	for field, request := range map[string]New{
		"kind":                       {Kind: "ftp"},
		"settings.tenant_id":         {Kind: Azure, Material: material(with("tenant_id", "example.test"), nil)},
		"settings.client_secret":     {Kind: Azure, Material: material(with("client_secret", hidden), nil)},
		"secrets.client_secret":      {Kind: Azure, Material: material(azureIDs, values{"client_secret": "\r\n"})},
		"secrets.client_certificate": {Kind: Azure, Material: material(azureIDs, values{"client_certificate": somePEM})},
		"secrets":                    {Kind: GitHub, Material: material(values{"app_id": "1"}, values{"token": "x"})},
		"secrets.token":              {Kind: AzureDevOps, Material: material(anOrg, values{"token": hidden})},
		"settings.url":               {Kind: AzureDevOps, Material: material(nil, values{"token": "x"})},
		"secrets.TF_LOG":             {Kind: Env, Material: material(nil, values{"TF_LOG": hidden})},
		"secrets.credentials": {
			Kind: Google, Material: material(values{"project": "p"}, values{"credentials": `{"type": "external_account"}`}),
		},
		"resource_groups[0]": {
			Kind: Azure, Material: material(azureIDs, nil), Policy: Policy{ResourceGroups: []string{"/subscriptions/x"}},
		},
	} {
		request.Name = "faulty"
		_, err := f.Create(t.Context(), admin, request)
		refusal, ok := problem.As(err)
		require.True(t, ok, "%s: %v", field, err)
		require.Len(t, refusal.Fields, 1, refusal.Detail)
		assert.Equal(t, field, refusal.Fields[0].Name)
		assert.NotContains(t, refusal.Detail, hidden)
	}
	assert.Empty(t, f.vault.Names())
}

func TestRotationKeepsThePinnedVersionAndChangesTheIdentityOnlyWithTheSettings(t *testing.T) {
	f := newFixture(t)
	first := f.create("main", Azure, material(azureIDs, values{"client_secret": "first-secret"}))
	rotate := func(m Material) (Connection, error) {
		return f.Rotate(t.Context(), admin, "main", catalog.AnyEdition, m)
	}

	_, err := rotate(Material{})
	require.ErrorContains(t, err, "a secret that is left out stays", "leaving the secrets out must not switch to OIDC")
	second, err := rotate(material(nil, values{"client_secret": "second-secret"}))
	require.NoError(t, err)
	assert.Equal(t, first.Identity(), second.Identity())
	for pin, want := range map[Pin]string{first.Pin(): "first-secret", second.Pin(): "second-secret"} {
		opened, err := f.Open(t.Context(), tenant, pin)
		require.NoError(t, err)
		assert.Equal(t, want, opened.StateVariables()["ARM_CLIENT_SECRET"])
		shown, err := json.Marshal(opened)
		require.NoError(t, err)
		assert.NotContains(t, string(shown), want)
	}

	other := maps.Clone(azureIDs)
	other["client_id"] = strings.Replace(someID, "1", "2", 1)
	third, err := rotate(material(other, values{"client_secret": "second-secret"}))
	require.NoError(t, err)
	assert.NotEqual(t, first.Identity(), third.Identity())
}

func TestDeletingErasesEveryVersionOnceNothingUsesIt(t *testing.T) {
	f := newFixture(t)
	m := material(nil, values{"KEY": "value"})
	old := f.create("vars", Env, m)
	_, err := f.Rotate(t.Context(), admin, "vars", catalog.AnyEdition, m)
	require.NoError(t, err)

	_, err = f.Rotate(t.Context(), admin, "vars", old.Edition, m)
	require.Error(t, err, "the edition is stale, and this must leave no secret behind")

	f.users = []string{`the deployment "billing"`}
	require.ErrorContains(t, f.Delete(t.Context(), admin, "vars", catalog.AnyEdition), "billing")
	assert.Len(t, f.vault.Names(), 2)
	f.users = nil
	require.NoError(t, f.Delete(t.Context(), admin, "vars", catalog.AnyEdition))
	assert.Empty(t, f.vault.Names())

	f.create("vars", Env, m)
	_, err = f.Open(t.Context(), tenant, old.Pin())
	assert.True(t, problem.Is(err, problem.NotFound), "a pin must not open a namesake")
}

func (f *fixture) runTasks() {
	_, err := f.queue.Run(f.t.Context(), f.clock.Now().Add(time.Hour), map[string]tasks.Handler{
		EraseTask: f.Erase, staging.EraseTask: staging.New(f.Service.ledger, f.Service.vault).Erase,
	})
	require.NoError(f.t, err)
}

func TestADeletionThatIsRefusedErasesNothing(t *testing.T) {
	f := newFixture(t)
	c := f.create("vars", Env, material(nil, values{"KEY": "value"}))
	f.duringDelete = func() {
		_, err := f.Update(t.Context(), admin, "vars", catalog.AnyEdition, Policy{})
		require.NoError(t, err)
	}
	require.True(t, problem.Is(f.Delete(t.Context(), admin, "vars", c.Edition), problem.Stale))
	f.runTasks()
	kept, err := f.OpenCurrent(t.Context(), tenant, "vars")
	require.NoError(t, err)
	assert.Equal(t, "value", kept.Secrets["KEY"].Reveal())
}

// undeletable is a vault that is down for deletions.
type undeletable struct{ secret.Vault }

func (undeletable) Delete(context.Context, string, secret.Ref) error { return assert.AnError }

func TestSecretsThatADeletionLeftAreErasedLaterAndANamesakesAreNot(t *testing.T) {
	f := newFixture(t)
	f.create("vars", Env, material(nil, values{"KEY": "old"}))
	working := f.Service.vault
	f.Service.vault = undeletable{working}
	require.NoError(t, f.Delete(t.Context(), admin, "vars", catalog.AnyEdition))
	f.Service.vault = working
	f.create("vars", Env, material(nil, values{"KEY": "new"}))
	require.Len(t, f.vault.Names(), 2)

	f.runTasks()
	assert.Len(t, f.vault.Names(), 1)
	namesake, err := f.OpenCurrent(t.Context(), tenant, "vars")
	require.NoError(t, err)
	assert.Equal(t, "new", namesake.Secrets["KEY"].Reveal())
}

func TestAnExpiryWarnsThirtyDaysAhead(t *testing.T) {
	f := newFixture(t)
	m := material(nil, values{"KEY": "value"})
	m.ExpiresAt = f.clock.Now().Add(30 * 24 * time.Hour)
	assert.Empty(t, f.create("vars", Env, m).Warning)
	for want, at := range map[string]time.Time{"expires on": f.clock.Now().Add(time.Second), "expired on": m.ExpiresAt} {
		f.clock.Set(at)
		c, err := f.Get(t.Context(), admin, "vars")
		require.NoError(t, err)
		assert.Contains(t, c.Warning, want+" "+m.ExpiresAt.Format(time.DateOnly))
	}
}

func TestAWSAndGoogleSignInByArgumentsOrByTheEnvironment(t *testing.T) {
	f := newFixture(t)
	aws := f.create("aws", AWS, material(values{"account_id": "123456789012"},
		values{"access_key_id": "i", "secret_access_key": "k", "session_token": "s"}))
	assert.Equal(t, values{"AWS_ACCESS_KEY_ID": "i", "AWS_SECRET_ACCESS_KEY": "k", "AWS_SESSION_TOKEN": "s"},
		aws.DefaultVariables())
	assert.Equal(t, Arguments{
		Plain:  map[string]any{"allowed_account_ids": []string{"123456789012"}},
		Secret: values{"access_key": "access_key_id", "secret_key": "secret_access_key", "token": "session_token"},
	}, aws.Arguments("hashicorp/aws"))

	google := f.create("google", Google, material(values{"project": "p"}, values{"credentials": keyFile}))
	assert.Equal(t, values{"GOOGLE_PROJECT": "p", "GOOGLE_CREDENTIALS": keyFile}, google.DefaultVariables())
	assert.Equal(t, "deploy@example.test", google.Settings["client_email"])
}
