package auth_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

func TestEachFaultOfTheConfigurationIsNamed(t *testing.T) {
	issuer := func(url, tenant string) func(*auth.Config) {
		return func(c *auth.Config) { c.Issuers = append(c.Issuers, auth.Issuer{URL: url, Tenant: tenant}) }
	}
	admin := func(entry access.Principal) func(*auth.Config) {
		return func(c *auth.Config) { c.Admins = []access.Principal{entry} }
	}
	for _, c := range []struct {
		want   string
		change func(*auth.Config)
	}{
		{"nobody could sign in", func(c *auth.Config) { *c = auth.Config{} }},
		{`"common" is not a tenant id`, func(c *auth.Config) { c.EntraTenants = []string{"common"} }},
		{"Entra tenants need audiences", func(c *auth.Config) { c.Issuers, c.Audiences = nil, nil }},
		{"it needs audiences", func(c *auth.Config) { c.Issuers[0].Audiences = []string{" "} }},
		{"must start with https://", issuer("http://id.example.test", "new")},
		{"must start with https://", issuer("id.example.test", "new")},
		{"exactly as it stands", issuer("https://id.example.test/.well-known/openid-configuration", "new")},
		{"this is Entra", issuer("https://login.microsoftonline.com/"+tenantB+"/v2.0", "new")},
		{"listed twice", issuer(acmeURL, "new")},
		{"tenant: use 1 to 63", issuer("https://new.example.test", "")},
		{"already has an issuer", issuer("https://new.example.test", "acme")},
		{"already has an issuer", issuer("https://new.example.test", tenantA)},
		{"name its tenant", admin("user:" + person)},
		{`"nowhere" is not configured`, admin("nowhere/user:a")},
		{"object id", admin(tenantA + "/user:a@example.test")},
		{`write "user:ID"`, admin("acme/everyone")},
		{`write "user:ID"`, admin("acme/group:")},
	} {
		config := auth.Config{
			EntraTenants: []string{tenantA},
			Audiences:    []string{audience},
			Issuers:      []auth.Issuer{{URL: acmeURL, Tenant: "acme"}},
		}
		require.Empty(t, config.Check())
		c.change(&config)
		assert.Len(t, config.Check(), 1, c.want)
		_, err := auth.New(config)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestAllFaultsAreListedAtOnce(t *testing.T) {
	config := auth.Config{EntraTenants: []string{"common"}, Admins: []access.Principal{"someone"}}
	assert.Len(t, config.Check(), 3)
}
