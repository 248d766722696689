package notify_test

import (
	"encoding/json"
	"net/http"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func TestOnlyATenantsAdminsReachItsChannels(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	request := f.request("ops", notify.Slack)
	f.create(request)
	other := admin
	other.Roles = []access.Role{access.PolicyAdmin, access.Deployer}
	for name, err := range map[string]error{
		"create": second(f.Create(ctx, other, request)), "get": second(f.Get(ctx, other, "ops")),
		"list": second(f.List(ctx, other, store.Paging{})), "test": second(f.Test(ctx, other, "ops")),
		"update": second(f.Update(ctx, other, "ops", 0, request.Settings)), "delete": f.Delete(ctx, other, "ops", 0),
	} {
		assert.Equal(t, "forbidden", problem.Code(err), name)
	}
	other = admin
	other.Tenant = "another"
	assert.Equal(t, "not_found", problem.Code(second(f.Get(ctx, other, "ops"))))
	require.NoError(t, f.Announce(ctx, other.Tenant, blocked))
	assert.Empty(t, f.received())
}

func second[T any](_ T, err error) error { return err }

func TestAURLMustBeHTTPSToAnAllowedHost(t *testing.T) {
	f := newFixture(t)
	f.restart("hooks.example", " *.Flows.example", "localhost", "::1", "*.2.1")
	for url, refusal := range map[string]string{
		"https://hooks.example/":               "",
		"\ufeff https://HOOKS.example:8443/":   "",
		"https://a.b.flows.example/?sig=":      "",
		"http://localhost:9/":                  "",
		"http://[::1]:9/":                      "",
		"http://hooks.example/":                "use https://",
		"https://flows.example/":               "PLANGATE_NOTIFY_HOSTS",
		"https://notflows.example/":            "PLANGATE_NOTIFY_HOSTS",
		"https://hooks.example.other.example/": "PLANGATE_NOTIFY_HOSTS",
		"https://192.0.2.1/":                   "PLANGATE_NOTIFY_HOSTS",
		"http://127.0.0.1/":                    "PLANGATE_NOTIFY_HOSTS",
		"https://hooks.example@other.example/": "user name",
		"https://hoo\u212as.example/":          "ASCII",
		"hooks.example/":                       "whole URL",
		"https://hooks.example/%zz":            "whole URL",
	} {
		request := f.request(store.NewID(), notify.Teams)
		request.URL = secret.New(url + canary + "\r\n")
		err := second(f.Create(t.Context(), admin, request))
		if refusal == "" {
			assert.NoError(t, err, url)
		} else if assert.ErrorContains(t, err, refusal, url) {
			assert.True(t, problem.Is(err, problem.Invalid))
			assert.NotContains(t, err.Error(), canary)
		}
	}
}

func TestAllFaultsOfARequestAreNamedAndNothingIsKept(t *testing.T) {
	f := newFixture(t)
	faults := func(request notify.New) (fields []string) {
		p, ok := problem.As(second(f.Create(t.Context(), admin, request)))
		require.True(t, ok)
		for _, field := range p.Fields {
			fields = append(fields, field.Name)
		}
		return fields
	}
	assert.Equal(t, []string{"name", "kind", "events", "url"}, faults(notify.New{}))
	request := f.request("ops", notify.Webhook)
	request.Events, request.Environments = []notify.Event{"test"}, []string{"Prod"}
	request.SigningSecret = secret.New("whsec_c2hvcnQ=")
	assert.Equal(t, []string{"events[0]", "environments[0]", "signing_secret"}, faults(request))
	request = f.request("ops", notify.Webhook)
	request.Kind = notify.Slack
	assert.Equal(t, []string{"signing_secret"}, faults(request))
	assert.Zero(t, f.vault.count())
}

func TestSecretsAreWriteOnlyAndLeaveTheVaultWhenUnused(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	request := f.request("ops", notify.Webhook)
	first := f.create(request)
	assert.Equal(t, "name_taken", problem.Code(second(f.Create(ctx, admin, request))))
	assert.Equal(t, "stale", problem.Code(second(f.Update(ctx, admin, "ops", 7, request.Settings))))

	moved := f.request("moved", notify.Slack).Settings
	require.NoError(t, second(f.Update(ctx, admin, "ops", first.Edition, moved)))
	require.NoError(t, second(f.Update(ctx, admin, "ops", catalog.AnyEdition, notify.Settings{Filter: moved.Filter})))
	assert.Equal(t, 2, f.vault.count())
	f.announce(blocked)
	require.Len(t, f.received(), 1)
	got := f.received()[0]
	assert.Equal(t, "/moved/"+canary, got.path)
	verifier, err := webhooks.NewWebhook(signingSecret)
	require.NoError(t, err)
	assert.NoError(t, verifier.Verify(got.body, got.header), "the secret that no update gave is kept")

	page, err := f.List(ctx, admin, store.Paging{})
	require.NoError(t, err)
	require.Len(t, page.Items, 1)
	assert.Equal(t, "127.0.0.1", page.Items[0].Host)
	assert.Equal(t, catalog.Edition(3), page.Items[0].Edition, "a delivery is no edit")
	assert.Equal(t, notify.Delivered, page.Items[0].LatestDelivery.State)
	shown, err := json.Marshal(page)
	require.NoError(t, err)
	assert.NotContains(t, string(shown)+f.stored(""), canary)
	assert.NotContains(t, string(shown)+f.stored(""), signingSecret)

	require.NoError(t, f.Delete(ctx, admin, "ops", catalog.AnyEdition))
	assert.Zero(t, f.vault.count())
	assert.Empty(t, f.stored("channel-delivery"))
}

func TestATestSaysWhatWentWrongWithoutTheURL(t *testing.T) {
	f := newFixture(t)
	f.create(f.request("ops", notify.Slack))
	failsWith := func(want string) {
		t.Helper()
		delivery, err := f.Test(t.Context(), admin, "ops")
		require.NoError(t, err)
		assert.Equal(t, notify.Failed, delivery.State)
		assert.Contains(t, delivery.Problem, want)
		assert.Equal(t, delivery, f.latest())
	}
	delivery, err := f.Test(t.Context(), admin, "ops")
	require.NoError(t, err)
	assert.Equal(t, notify.Delivered, delivery.State)

	f.answerWith(http.StatusGone, "channel_is_archived")
	failsWith("127.0.0.1 answered 410 (channel_is_archived).")
	f.answerWith(http.StatusNotFound, "Cannot POST /ops/"+canary)
	failsWith("answered 404. The receiver seems to have been removed")
	f.answerWith(http.StatusTemporaryRedirect, "", "Location", "/elsewhere/"+canary)
	failsWith("Redirects are not followed")
	f.restart()
	failsWith("PLANGATE_NOTIFY_HOSTS")
	f.Service = notify.NewService(f.ledger, f.vault, f.queue, []string{"127.0.0.1"}, &http.Transport{})
	failsWith("The certificate of 127.0.0.1 was not accepted")
	f.answerBy(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	f.restart("127.0.0.1")
	failsWith("The connection to 127.0.0.1 failed")

	assert.Len(t, f.received(), 5)
	assert.NotContains(t, f.stored(""), canary)
	assert.Empty(t, f.stored("channel-outbox"), "a test is not retried")
}
