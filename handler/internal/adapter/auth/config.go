package auth

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// Config says whose tokens are accepted.
type Config struct {
	// EntraTenants are the ids of the allowed Entra tenants. Each becomes a Plangate tenant whose name is the id in
	// lower case.
	EntraTenants []string
	// Audiences are the accepted aud claims. For Entra, list the application's client id and its ID URI.
	Audiences []string
	Issuers   []Issuer
	// Admins hold the admin role without a role assignment, so that a new tenant has someone who can assign roles. An
	// entry is "TENANT/user:ID" or "TENANT/group:ID". With only one tenant configured, "TENANT/" may be left out.
	Admins []access.Principal
	// Client fetches the issuers' keys. The default is [http.DefaultClient].
	Client *http.Client
	// Now is [time.Now] by default.
	Now func() time.Time
}

// Check returns every error in the configuration. It makes no network call.
func (c Config) Check() []error {
	var faults []error
	if len(c.EntraTenants)+len(c.Issuers) == 0 {
		faults = append(faults, errors.New("nobody could sign in: allow an Entra tenant or add an OIDC issuer"))
	}
	faults = append(faults, c.checkEntra()...)
	for n, issuer := range c.Issuers {
		for _, fault := range c.checkIssuer(issuer, c.Issuers[:n]) {
			faults = append(faults, fmt.Errorf("issuer %q: %s", issuer.URL, fault))
		}
	}
	for _, entry := range c.Admins {
		if _, _, err := c.parseAdmin(entry); err != nil {
			faults = append(faults, err)
		}
	}
	return faults
}

func (c Config) checkEntra() []error {
	var faults []error
	for _, tenant := range c.EntraTenants {
		if !guidPattern.MatchString(tenant) {
			faults = append(faults, fmt.Errorf("the Entra tenant %q is not a tenant id: give the GUID that "+
				"`az account show --query tenantId` prints", tenant))
		}
	}
	if len(c.EntraTenants) > 0 && !validAudiences(c.Audiences) {
		faults = append(faults, errors.New("the Entra tenants need audiences, none of them blank: "+
			"give the application's client id and its ID URI"))
	}
	return faults
}

func (c Config) checkIssuer(issuer Issuer, earlier []Issuer) []string {
	var faults []string
	if err := CheckIssuerURL(issuer.URL); err != nil {
		faults = append(faults, err.Error())
	}
	if _, ok := entraTenantOf(issuer.URL); ok {
		faults = append(faults, "this is Entra: allow its tenant id as an Entra tenant instead")
	}
	if slices.ContainsFunc(earlier, func(e Issuer) bool { return e.URL == issuer.URL }) {
		faults = append(faults, "it is listed twice: an issuer serves one tenant")
	}
	var naming problem.Fields
	catalog.CheckName("tenant", issuer.Tenant, &naming)
	if err := naming.Err(); err != nil {
		faults = append(faults, err.Error())
	}
	// A subject is unique only within its issuer. If a tenant had two issuers, one could impersonate the other's users.
	sameTenant := func(other Issuer) bool { return other.Tenant == issuer.Tenant }
	if c.isEntra(issuer.Tenant) || slices.ContainsFunc(earlier, sameTenant) {
		faults = append(faults, fmt.Sprintf("the tenant %q already has an issuer: choose another name", issuer.Tenant))
	}
	if !validAudiences(c.audiencesOf(issuer)) {
		faults = append(faults, "it needs audiences, none of them blank: give the aud of its tokens for this service")
	}
	return faults
}

func validAudiences(audiences []string) bool {
	isBlank := func(audience string) bool { return strings.TrimSpace(audience) == "" }
	return len(audiences) > 0 && !slices.ContainsFunc(audiences, isBlank)
}

func (c Config) audiencesOf(issuer Issuer) []string {
	if len(issuer.Audiences) > 0 {
		return issuer.Audiences
	}
	return c.Audiences
}

func (c Config) isEntra(tenant string) bool {
	return slices.ContainsFunc(c.EntraTenants, func(id string) bool { return strings.EqualFold(id, tenant) })
}

func (c Config) entraIssuers() []entraIssuer {
	var issuers []entraIssuer
	for _, id := range c.EntraTenants {
		issuers = append(issuers, entraIssuersOf(strings.ToLower(id))...)
	}
	return issuers
}

func (c Config) tenants() []string {
	var tenants []string
	for _, id := range c.EntraTenants {
		tenants = append(tenants, strings.ToLower(id))
	}
	for _, issuer := range c.Issuers {
		tenants = append(tenants, issuer.Tenant)
	}
	slices.Sort(tenants)
	return slices.Compact(tenants)
}

// parseAdmin reads one entry of Admins.
func (c Config) parseAdmin(entry access.Principal) (tenant string, _ access.Principal, _ error) {
	fault := func(format string, args ...any) (string, access.Principal, error) {
		return "", "", fmt.Errorf("admin %q: %s", entry, fmt.Sprintf(format, args...))
	}
	// The id may contain slashes and colons, so only the text before the first colon can name the tenant.
	head, id, _ := strings.Cut(string(entry), ":")
	tenant, kind, named := strings.Cut(head, "/")
	tenants := c.tenants()
	tenant = strings.ToLower(tenant)
	switch {
	case !named && len(tenants) == 1:
		tenant, kind = tenants[0], head
	case !named:
		return fault(`name its tenant, as in "TENANT/user:ID", choosing from %q`, tenants)
	case !slices.Contains(tenants, tenant):
		return fault("the tenant %q is not configured: choose from %q", tenant, tenants)
	}
	if c.isEntra(tenant) && guidPattern.MatchString(id) {
		id = strings.ToLower(id)
	} else if c.isEntra(tenant) && kind == "user" {
		return fault("give the user's object id in Entra, which is a GUID")
	}
	principal := access.Principal(kind + ":" + id)
	var faults problem.Fields
	principal.Check("", &faults)
	if len(faults) > 0 {
		return fault("%s", faults[0].Message)
	}
	return tenant, principal, nil
}
