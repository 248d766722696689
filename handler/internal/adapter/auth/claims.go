package auth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// claims is a verified token's payload. A claim of an unexpected type reads as absent.
type claims map[string]any

// get returns the claim of this name or, failing that, at this dotted path. A name comes first because some issuers
// name claims by URL.
func (c claims) get(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	outer, rest, _ := strings.Cut(name, ".")
	if inner, ok := c[outer].(map[string]any); ok {
		return claims(inner).get(rest)
	}
	return nil
}

func (c claims) text(name string) string {
	text, _ := c.get(name).(string)
	return text
}

// list also reads a lone string, which is how some issuers write a list of one.
func (c claims) list(name string) []string {
	values, ok := c.get(name).([]any)
	if !ok {
		values = []any{c.get(name)}
	}
	var list []string
	for _, value := range values {
		if text, ok := value.(string); ok && text != "" {
			list = append(list, text)
		}
	}
	return list
}

// roles ignores values that are not roles, since an issuer may serve other applications from the same claim.
func (c claims) roles(name string) []access.Role {
	var roles []access.Role
	named := c.list(name)
	for _, role := range access.Roles() {
		if slices.Contains(named, string(role)) {
			roles = append(roles, role)
		}
	}
	return roles
}

func (c claims) displayName() string {
	return cmp.Or(c.text("name"), c.text("preferred_username"), c.text("upn"), c.text("email"))
}

// hidesGroups reports whether the token only points to its groups instead of listing them.
func (c claims) hidesGroups() bool {
	return c.get("_claim_names.groups") != nil || c["hasgroups"] == true || c["hasgroups"] == "true"
}
