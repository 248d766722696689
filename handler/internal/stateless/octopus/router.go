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

// routes reports whether requests to a host go through the router.
func (r Router) routes(host string) bool {
	if r.Host == "" || slices.Contains(r.Bypass, host) {
		return false
	}
	direct := strings.HasSuffix(host, ".octopus.app") || strings.HasSuffix(host, ".testoctopus.com") || isLoopback(host)
	return r.Force || !direct
}

// environment returns the variables that make the forked provider reach a server by the same route as the caller check
// did. For a server that is reached directly it returns none, because not every build of the fork supports the bypass
// list.
func (r Router) environment(host string) []string {
	if !r.routes(host) {
		return nil
	}
	return []string{
		"REDIRECTION_SERVICE_ENABLED=true",
		"REDIRECTION_HOST=" + r.Host,
		"REDIRECTION_SERVICE_API_KEY=" + r.Key.Reveal(),
		"REDIRECTION_FORCE=" + strconv.FormatBool(r.Force),
	}
}
