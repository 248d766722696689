package auth_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	tenantA  = "aaaaaaaa-0000-4000-8000-000000000000"
	tenantB  = "bbbbbbbb-0000-4000-8000-000000000000"
	stranger = "cccccccc-0000-4000-8000-000000000000"
	person   = "dddddddd-0000-4000-8000-000000000000"
	audience = "api://plangate"
	acmeURL  = "https://id.example.test/realms/acme"
)

type claims = authtest.Claims

// world allows two Entra tenants and one other issuer.
type world struct {
	*authtest.Server
	t     *testing.T
	clock *testenv.Clock
	auth  *auth.Authenticator
}

func newWorld(t *testing.T, changes ...func(*auth.Config)) *world {
	t.Helper()
	w := &world{t: t, clock: testenv.NewClock()}
	w.Server = authtest.NewServer(t, w.clock.Now)
	config := auth.Config{
		EntraTenants: []string{strings.ToUpper(tenantA), tenantB},
		Audiences:    []string{"another", audience},
		Issuers:      []auth.Issuer{{URL: acmeURL, Tenant: "acme"}},
		Client:       w.Client(),
		Now:          w.clock.Now,
	}
	for _, change := range changes {
		change(&config)
	}
	var err error
	w.auth, err = auth.New(config)
	require.NoError(t, err)
	return w
}

func (w *world) identify(token string) access.Identity {
	w.t.Helper()
	identity, err := w.auth.Authenticate(w.t.Context(), token)
	require.NoError(w.t, err)
	return identity
}

func (w *world) refuses(code, token string) {
	w.t.Helper()
	identity, err := w.auth.Authenticate(w.t.Context(), token)
	assert.Zero(w.t, identity)
	assert.True(w.t, problem.Is(err, problem.Unauthenticated), "got %v", err)
	assert.Equal(w.t, code, problem.Code(err), "got %v", err)
}

func encode(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func TestEntraTokensOfBothVersionsNameTheSameCaller(t *testing.T) {
	w := newWorld(t)
	for _, entra := range []authtest.Entra{w.EntraV1(tenantA), w.EntraV2(tenantA)} {
		assert.Equal(t, access.Identity{
			Tenant: tenantA, Subject: person, Name: "Test User", Groups: []string{"g1", "g2"},
			Roles: []access.Role{access.Approver},
		}, w.identify(entra.UserToken(person, audience, claims{
			"name": "Test User", "groups": []string{"g1", "g2"}, "roles": []string{"Other.Role", "approver", "Admin"},
		})))
		assert.Equal(t, access.Identity{
			Tenant: tenantA, Subject: person, Name: "application " + authtest.ClientID, Service: true,
			Roles: []access.Role{access.Deployer},
		}, w.identify(entra.AppToken(person, audience, claims{"roles": []string{"deployer"}})))
	}
}

func TestEntraTokensThatDoNotFitAreRefusedWithTheCause(t *testing.T) {
	w := newWorld(t)
	now := w.clock.Now()
	for _, entra := range []authtest.Entra{w.EntraV1(tenantA), w.EntraV2(tenantA)} {
		for _, c := range []struct {
			code   string
			change claims
		}{
			{"token_expired", claims{"exp": now.Add(-2 * time.Minute).Unix()}},
			{"token_not_yet_valid", claims{"nbf": now.Add(2 * time.Minute).Unix()}},
			{"token_incomplete", claims{"exp": nil}},
			{"token_incomplete", claims{"oid": nil}},
			{"token_incomplete", claims{"oid": 7}},
			{"token_malformed", claims{"exp": "tomorrow"}},
			{"wrong_audience", claims{"aud": "api://else"}},
			{"wrong_audience", claims{"aud": nil}},
			{"wrong_issuer", claims{"tid": tenantB}},
			{"wrong_issuer", claims{"ver": "3.0"}},
			{"not_access_token", claims{"azp": nil, "appid": nil, "scp": nil}},
		} {
			w.refuses(c.code, entra.UserToken(person, audience, c.change))
		}
		w.identify(entra.UserToken(person, audience, claims{"nbf": now.Add(30 * time.Second).Unix()}))
	}
	w.refuses("wrong_issuer", w.EntraV1(tenantA).UserToken(person, audience, claims{"ver": "2.0", "azp": "app"}))
}

func TestNoCallIsMadeAtStartOrForAnIssuerThatIsNotConfigured(t *testing.T) {
	w := newWorld(t)
	w.refuses("tenant_not_allowed", w.EntraV1(stranger).UserToken(person, audience, claims{"tid": tenantA}))
	w.refuses("tenant_not_allowed", w.EntraV2(stranger).UserToken(person, audience, nil))
	other := w.Issuer("https://other.example.test/" + tenantA)
	for _, issuer := range []any{other.URL, acmeURL + "/", nil} {
		w.refuses("issuer_not_allowed", other.Token(claims{"iss": issuer, "sub": "a", "aud": audience}))
	}
	assert.Empty(t, w.TakeRequests())
}

func TestOnlyTheIssuersOwnSignatureCounts(t *testing.T) {
	w := newWorld(t)
	acme := w.Issuer(acmeURL)
	token := acme.Token(claims{"sub": "a", "aud": audience})
	parts := strings.Split(token, ".")
	altered := strings.Split(acme.Token(claims{"sub": "b", "aud": audience}), ".")[1]

	w.refuses("bad_signature", parts[0]+"."+altered+"."+parts[2])
	w.refuses("bad_signature", w.EntraV2(tenantA).UserToken(person, audience, claims{"iss": acmeURL}))
	w.refuses("token_missing", "")
	for _, malformed := range []string{
		encode(`{"alg":"none"}`) + "." + parts[1] + ".",
		encode(`{"alg":"HS256"}`) + "." + parts[1] + "." + parts[2],
		parts[0] + "." + encode("[]") + "." + parts[2],
		"opaque", `"` + token + `"`,
		acme.Token(claims{"sub": "a", "aud": audience, "padding": strings.Repeat("x", auth.MaxTokenSize)}),
	} {
		w.refuses("token_malformed", malformed)
	}
}

func TestAnotherIssuersClaimsCannotChooseTheTenantOrRoles(t *testing.T) {
	w := newWorld(t)
	acme := w.Issuer(acmeURL)
	assert.Equal(t,
		access.Identity{Tenant: "acme", Subject: "a", Name: "a@example.test", Groups: []string{"ops"}},
		w.identify(acme.Token(claims{
			"sub": "a", "aud": []string{"account", audience}, "email": "a@example.test", "groups": "ops",
			"tid": tenantA, "oid": person, "roles": []string{"admin"}, "azp": "cli",
		})))
	w.refuses("token_incomplete", acme.Token(claims{"aud": audience}))

	for _, program := range []claims{
		{"sub": "ci", "client_id": "ci"},
		{"sub": "ci@clients", "azp": "ci"},
		{"sub": person, "preferred_username": "service-account-ci"},
	} {
		assert.True(t, w.identify(acme.Token(claims{"aud": audience}, program)).Service, program)
	}
}

func TestAnIssuerMayHaveItsOwnAudiencesAndClaims(t *testing.T) {
	w := newWorld(t, func(c *auth.Config) {
		c.Issuers[0].Audiences = []string{"own"}
		c.Issuers[0].GroupsClaim = "https://example.test/teams"
		c.Issuers[0].RolesClaim = "realm_access.roles"
	})
	acme := w.Issuer(acmeURL)
	identity := w.identify(acme.Token(claims{
		"sub": "a", "aud": "own", "groups": []string{"ignored"}, "https://example.test/teams": []any{"ops", 7},
		"realm_access": claims{"roles": []string{"offline_access", "viewer"}},
	}))
	assert.Equal(t, []string{"ops"}, identity.Groups)
	assert.Equal(t, []access.Role{access.Viewer}, identity.Roles)
	w.refuses("wrong_audience", acme.Token(claims{"sub": "a", "aud": audience}))
}

func TestABootstrapAdminIsAdminOfOneTenantOnly(t *testing.T) {
	w := newWorld(t, func(c *auth.Config) {
		c.Admins = []access.Principal{access.Principal(tenantA + "/user:" + strings.ToUpper(person)), "acme/group:/org:ops"}
	})
	acme, admin := w.Issuer(acmeURL), []access.Role{access.Admin}

	assert.Equal(t, admin, w.identify(w.EntraV2(tenantA).UserToken(person, audience, nil)).Roles)
	assert.Equal(t, admin, w.identify(acme.Token(claims{"sub": "a", "aud": audience, "groups": "/org:ops"})).Roles)

	assert.Empty(t, w.identify(w.EntraV2(tenantB).UserToken(person, audience, nil)).Roles)
	assert.Empty(t, w.identify(acme.Token(claims{"sub": person, "aud": audience})).Roles)
	assert.Empty(t, w.identify(w.EntraV2(tenantA).UserToken(stranger, audience, claims{"groups": "/org:ops"})).Roles)
}

func TestAnAdminOfTheOnlyTenantNeedNotNameIt(t *testing.T) {
	w := newWorld(t, func(c *auth.Config) { c.EntraTenants, c.Admins = nil, []access.Principal{"user:a/user:b"} })
	identity := w.identify(w.Issuer(acmeURL).Token(claims{"sub": "a/user:b", "aud": audience}))
	assert.Equal(t, []access.Role{access.Admin}, identity.Roles)
}

func TestGroupsOverageIsNamedAndNeverFollowed(t *testing.T) {
	w := newWorld(t)
	entra := w.EntraV2(tenantA)
	overage := claims{
		"_claim_names":   claims{"groups": "src1"},
		"_claim_sources": claims{"src1": claims{"endpoint": "https://graph.example.test/groups"}},
	}
	w.refuses("groups_overage", entra.UserToken(person, audience, overage))
	w.refuses("groups_overage", entra.UserToken(person, audience, claims{"hasgroups": true}))

	overage["roles"] = []string{"deployer"}
	assert.Equal(t, []access.Role{access.Deployer}, w.identify(entra.UserToken(person, audience, overage)).Roles)
	assert.NotContains(t, w.TakeRequests(), "graph.example.test/groups")
}
