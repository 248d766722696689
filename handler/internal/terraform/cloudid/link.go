package cloudid

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	azureLink = regexp.MustCompile(
		`^https://(([a-z]+\.)*portal\.azure\.(com|us|cn)|entra\.microsoft\.com|management\.azure\.com)[/?#]`)
	resourceInLink  = regexp.MustCompile(`/(subscriptions/` + guid + `|providers/microsoft\.management/)[^?#"]*`)
	vaultItemInLink = regexp.MustCompile(`https://[a-z0-9-]+\.vault\.azure\.net/[a-z]+/[^/?#]+`)
	argumentInLink  = regexp.MustCompile(`/(mgid|groupid|userid|objectid)/([^/?#]+)`)
)

// idsByArgument holds what the id starts with, for the pages that take only its last part as an argument.
var idsByArgument = map[string][]string{
	"mgid":     {"/providers/microsoft.management/managementgroups/"},
	"groupid":  {"/groups/"},
	"userid":   {"/users/"},
	"objectid": {"/serviceprincipals/", "/applications/"},
}

// maxLevels bounds how many levels of a link are tried.
const maxLevels = 5

// Candidates returns the keys that a pasted id or a link to the Azure portal may mean, the likeliest first.
func Candidates(pasted string) (keys []string) {
	ids := []string{strings.ToLower(strings.Trim(pasted, " \t\r\n\"'<>"))}
	if azureLink.MatchString(ids[0]) {
		// A link that has been passed on as an argument of another is escaped twice.
		ids = idsIn(unescape(unescape(ids[0])))
	}
	for _, id := range ids {
		if key := Key(id); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func unescape(link string) string {
	if unescaped, err := url.PathUnescape(link); err == nil {
		return strings.ToLower(unescaped)
	}
	return link
}

func idsIn(link string) (ids []string) {
	if item := vaultItemInLink.FindString(link); item != "" {
		return []string{item}
	}
	if resource, _, _ := strings.Cut(resourceInLink.FindString(link), "/~/"); resource != "" {
		return levelsOf(resource)
	}
	if argument := argumentInLink.FindStringSubmatch(link); argument != nil {
		for _, start := range idsByArgument[argument[1]] {
			ids = append(ids, start+argument[2])
		}
	}
	return ids
}

// levelsOf returns the ids that a path may start with, the longest first. An id of Resource Manager is made of pairs,
// and a link goes on with the name of a page and its arguments, which cannot be told from those.
func levelsOf(path string) (ids []string) {
	segments := strings.Split(strings.Trim(path, "/"), "/")
	shortest := 2 // A subscription.
	if i := slices.Index(segments, "providers"); i >= 0 && i+4 <= len(segments) {
		shortest = i + 4
	} else if len(segments) >= 4 && segments[2] == "resourcegroups" {
		shortest = 4
	}
	for length := shortest; length <= len(segments) && len(ids) < maxLevels; length += 2 {
		ids = append(ids, "/"+strings.Join(segments[:length], "/"))
	}
	slices.Reverse(ids)
	return ids
}
