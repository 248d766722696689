// Package octopus decides which Octopus servers the service talks to, and asks them who is calling.
package octopus

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// DefaultHosts allows Octopus Cloud.
const DefaultHosts = "*.octopus.app"

const maxURLLength = 2000

var hostName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]*[a-z0-9])?(\.[a-z0-9_]([a-z0-9_-]*[a-z0-9])?)*$`)

// Hosts lists host names and addresses. "*.example.com" stands for every name below example.com, and "*" for any.
type Hosts []string

// ParseHosts reads a comma-separated list.
func ParseHosts(list string) (Hosts, error) {
	var hosts Hosts
	for entry := range strings.SplitSeq(strings.ToLower(list), ",") {
		entry = strings.TrimSpace(entry)
		if address, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
			entry = address.String()
		}
		if entry == "" {
			continue
		}
		if entry != "*" && !validHost(strings.TrimPrefix(entry, "*.")) {
			return nil, fmt.Errorf("%q is not a host; write octopus.example.com or *.example.com, with no scheme or port", entry)
		}
		hosts = append(hosts, entry)
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("it names no host; write one such as %s", DefaultHosts)
	}
	return hosts, nil
}

func (h Hosts) contain(host string) bool {
	return slices.ContainsFunc(h, func(entry string) bool {
		suffix, wildcard := strings.CutPrefix(entry, "*")
		return entry == host || wildcard && strings.HasSuffix(host, suffix)
	})
}

// check returns a problem for an address that credentials must not be sent to.
func (h Hosts) check(u *url.URL) error {
	host := strings.ToLower(u.Hostname())
	switch {
	case !validHost(host) || u.Scheme != "https" && u.Scheme != "http":
		return badURL()
	case !h.contain(host):
		return problem.New(problem.Forbidden, "host_not_allowed",
			"%s is not an Octopus server that this service works with. Its operator can add it to PLANGATE_OCTOPUS_HOSTS.", host)
	case u.Scheme == "http" && !isLoopback(host):
		return problem.New(problem.Forbidden, "plain_http",
			"Credentials are not sent to %s over plain HTTP. Use https.", host)
	}
	return nil
}

func validHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Zone() == "" || hostName.MatchString(host)
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// badURL does not quote the value, which may hold a password.
func badURL() error {
	return problem.New(problem.Malformed, "invalid_server",
		"Set X-Octopus-Url to the server's address, such as https://example.octopus.app, with no user, query or fragment.")
}

// Server is the address of an Octopus server.
type Server struct {
	given string
	url   url.URL
}

func parseServer(given string) (Server, error) {
	u, err := url.Parse(given)
	if err != nil || len(given) > maxURLLength || u.User != nil || u.Host == "" || strings.ContainsAny(given, "?#") {
		return Server{}, badURL()
	}
	host := strings.ToLower(u.Host)
	host = strings.TrimSuffix(host, map[string]string{"https": ":443", "http": ":80"}[u.Scheme])
	return Server{given: given, url: url.URL{Scheme: u.Scheme, Host: host, Path: strings.TrimRight(u.Path, "/")}}, nil
}

// String returns the address in a normalised form, which is the same however the caller spelled it.
func (s Server) String() string { return s.url.String() }

// Host returns the host, without a port.
func (s Server) Host() string { return s.url.Hostname() }

// Is reports whether address refers to this server, in any spelling.
func (s Server) Is(address string) bool {
	other, err := parseServer(address)
	return err == nil && other.url == s.url
}

// Digest returns the SHA-256 of the address exactly as the caller gave it, in hexadecimal.
func (s Server) Digest() string {
	sum := sha256.Sum256([]byte(s.given))
	return hex.EncodeToString(sum[:])
}
