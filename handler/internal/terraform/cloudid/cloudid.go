// Package cloudid recognizes the ids that clouds give to objects.
package cloudid

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

const maxLength = 2048

const guid = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`

// globallyUnique matches the forms of id that name one object in the world, in lower case. Any other id, such as a name
// or a random number, can stand for two objects, and may be a secret.
var globallyUnique = regexp.MustCompile(`^(` + strings.Join([]string{
	`/subscriptions/` + guid + `(/.+)?`,
	`/providers/microsoft\.[a-z]+/.+`,
	`https://[a-z0-9.-]+\.(azure\.net|core\.windows\.net|azconfig\.io|googleapis\.com)/[^?#]+`,
	`/(applications|groups|users|serviceprincipals)/` + guid + `(/.+)?`,
	`arn:aws[a-z-]*:[a-z0-9-]+:[a-z0-9-]*:[0-9]*:.+`,
	`projects/[a-z0-9.:-]+/.+`,
}, "|") + `)$`)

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
	return key
}

var (
	portalLink   = regexp.MustCompile(`^https://([a-z]+\.)*portal\.azure\.(com|us|cn)/`)
	idWithinLink = regexp.MustCompile(`/(subscriptions/` + guid + `|providers/microsoft\.management/)[^?#]*`)
)

// maxCandidates bounds how many levels of a link are tried.
const maxCandidates = 5

// Candidates returns the keys that a pasted id or a link to the Azure portal may mean, the likeliest first.
func Candidates(pasted string) []string {
	text := strings.ToLower(strings.Trim(pasted, " \t\r\n\"'<>"))
	if !portalLink.MatchString(text) {
		return slices.DeleteFunc([]string{Key(text)}, func(key string) bool { return key == "" })
	}
	if unescaped, err := url.PathUnescape(text); err == nil {
		text = strings.ToLower(unescaped)
	}
	id, _, _ := strings.Cut(idWithinLink.FindString(text), "/~/")
	// An id is made of pairs. A link goes on with the name of a page and its arguments, which cannot be told from those.
	segments := strings.Split(strings.Trim(id, "/"), "/")
	shortest := min(len(segments), 4) // A resource group, or a subscription.
	if i := slices.Index(segments, "providers"); i >= 0 && i+4 <= len(segments) {
		shortest = i + 4
	} else if len(segments) > 2 && segments[2] != "resourcegroups" {
		shortest = 2
	}
	var keys []string
	for length := min(len(segments)&^1, shortest+2*(maxCandidates-1)); length >= shortest&^1 && length > 0; length -= 2 {
		keys = append(keys, Key("/"+strings.Join(segments[:length], "/")))
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}
