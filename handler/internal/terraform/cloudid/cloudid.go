// Package cloudid recognizes the ids that clouds give to objects.
package cloudid

import (
	"regexp"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

const maxLength = 2048

const guid = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`

// globallyUnique matches the forms of id that name one object in the world, in lower case. Any other id, such as a name
// or a random number, can stand for two objects, and may be a secret.
var globallyUnique = regexp.MustCompile(`^(` + strings.Join([]string{
	`/subscriptions/` + guid + `([/|].+)?`,
	`/providers/microsoft\.[a-z]+/.+`,
	`https://[a-z0-9.-]+\.(azure\.net|core\.windows\.net|googleapis\.com)/[^?#]+`,
	`https://[a-z0-9-]+\.azconfig\.io/kv/[^?#]+(\?label=[^&#]*)?`,
	`/(applications|groups|users|serviceprincipals)/` + guid + `(/.+)?`,
	`arn:aws[a-z-]*:[a-z0-9-]+:[a-z0-9-]*:[0-9]*:.+`,
	`projects/[a-z0-9.:-]+/.+`,
}, "|") + `)$`)

// vaultItemVersion matches the id of one version of a Key Vault item. The item stays the same when its version changes.
var vaultItemVersion = regexp.MustCompile(`^(https://[^/]+\.azure\.net/[a-z]+/[^/]+)/[0-9a-f]{32}$`)

// Of returns the globally unique id among an object's attributes, or "". The ids of AWS are unique only within an
// account, so its ARNs stand in for them.
func Of(attributes map[string]any) string {
	for _, name := range []string{"arn", "id"} {
		if id, _ := attributes[name].(string); Key(id) != "" {
			return id
		}
	}
	return ""
}

// Key returns the form in which two ids of one object are equal, or "" if the text is no globally unique id. Azure
// ignores letter case, and returns the same id in several.
func Key(id string) string {
	key := strings.TrimRight(strings.ToLower(id), "/")
	if len(key) > maxLength || !globallyUnique.MatchString(key) || plan.IsRedacted(id) {
		return ""
	}
	return vaultItemVersion.ReplaceAllString(key, "$1")
}
