package octopus

import (
	"net/url"
	"strings"
)

// The provider follows redirects and sends the caller's API key along, and has no setting to prevent that. However,
// like any Go program, it uses its proxy for every host outside NO_PROXY. So it is given a proxy with an impossible
// port, which makes such a call fail before any name is looked up or any data is sent.
const (
	deadProxy      = "http://127.0.0.1:99999"
	deadProxyError = "proxyconnect tcp: dial tcp: address 99999: invalid port"
)

// EgressEnv returns the KEY=value entries that restrict a provider to the listed hosts, the router and loopback.
func (c Checker) EgressEnv() []string {
	allowed := strings.Join(c.Hosts, ",")
	if c.Router.Host != "" {
		allowed += "," + (&url.URL{Host: c.Router.Host}).Hostname()
	}
	return []string{"HTTP_PROXY=" + deadProxy, "HTTPS_PROXY=" + deadProxy, "NO_PROXY=" + allowed, "no_proxy=" + allowed}
}

// ExplainBlockedCall rewords the provider's error for a call that [Checker.EgressEnv] blocked.
func ExplainBlockedCall(diagnostics string) string {
	return strings.ReplaceAll(diagnostics, deadProxyError,
		"the server redirects to this address, which is not in PLANGATE_OCTOPUS_HOSTS")
}
