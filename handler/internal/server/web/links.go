package web

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

// path returns the URL of a console page from its path segments.
func path(parts ...any) string {
	return "/ui/" + strings.Join(ui.Each(parts, func(part any) string { return url.PathEscape(fmt.Sprint(part)) }), "/")
}

// withQuery adds query parameters to a URL. They are given as pairs of a name and a value, and empty values are left
// out.
func withQuery(address string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(address+"?"+query.Encode(), "?")
}

// consoleURL returns an address if it is a page of the console, and otherwise the start page. This prevents redirects
// to other sites.
func consoleURL(address string) string {
	if strings.HasPrefix(address, "/ui/") && len(address) < 1000 && !strings.Contains(address, "..") &&
		!strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r == '\\' }) {
		return address
	}
	return "/ui/"
}

func shortDigest(digest string) ui.View { return ui.Code(digest[:min(len(digest), 12)]) }

// external links to an address outside the console, if a browser could open it.
func externalLink(label any, address string) ui.View {
	if !strings.HasPrefix(address, "https://") {
		address = ""
	}
	return ui.A(label, address)
}
