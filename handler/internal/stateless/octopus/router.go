package octopus

import (
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/secret"
)

// Router is the service through which Octopus servers on private networks are reached. The zero value is no router.
type Router struct {
	Host string
	Key  secret.Value
	// Bypass lists the hosts that are always reached directly.
	Bypass []string
	// Force sends Octopus Cloud and loopback through the router too.
	Force bool
}

func (r Router) carries(host string) bool {
	if r.Host == "" || slices.Contains(r.Bypass, host) {
		return false
	}
	direct := strings.HasSuffix(host, ".octopus.app") || strings.HasSuffix(host, ".testoctopus.com") || isLoopback(host)
	return r.Force || !direct
}

// environment lets the forked provider take the same way to a server as the check did. For a direct server the router
// is left out altogether, since not every build of the fork knows the bypass list.
func (r Router) environment(host string) []string {
	if !r.carries(host) {
		return nil
	}
	return []string{
		"REDIRECTION_SERVICE_ENABLED=true",
		"REDIRECTION_HOST=" + r.Host,
		"REDIRECTION_SERVICE_API_KEY=" + r.Key.Reveal(),
		"REDIRECTION_FORCE=" + strconv.FormatBool(r.Force),
	}
}
