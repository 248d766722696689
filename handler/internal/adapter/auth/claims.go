package auth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// claims is a verified token's payload. A claim of an unexpected type reads as absent.
type claims map[string]any

// get returns the claim with this name. If there is none, it treats the name as a dotted path into nested claims. The
// plain name is tried first because some issuers name claims by URL, and a URL contains dots.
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

// list returns a claim that is a list of strings. It also accepts a single string, which is how some issuers write a
// list with one item.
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

// roles returns the Plangate roles that a claim lists. It ignores other values, because an issuer may use the same
// claim for other applications.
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

// hasGroupsOverage reports whether the issuer left the groups out of the token because there were too many.
func (c claims) hasGroupsOverage() bool {
	return c.get("_claim_names.groups") != nil || c["hasgroups"] == true || c["hasgroups"] == "true"
}
