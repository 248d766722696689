package notify

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/secret"
)

const maxURL = 4096

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// hosts lists where the operator allows messages to go. Each entry is a host name, or *.suffix for every name under
// that suffix.
type hosts []string

// checkURL parses a channel's URL, and returns an error unless messages may be sent to it. The errors quote only the
// host, because the rest of the URL is secret.
func (h hosts) checkURL(raw secret.Value) (*url.URL, error) {
	text := trimmed(raw)
	target, err := url.Parse(text)
	if err != nil || !isHTTP(target) || len(text) > maxURL || strings.Contains(text, " ") {
		return nil, fmt.Errorf("give the whole URL, from https:// on, in at most %d characters and without spaces", maxURL)
	}
	host := strings.ToLower(target.Hostname())
	ip, _ := netip.ParseAddr(host)
	switch {
	case target.User != nil:
		return nil, errors.New("take the user name and password out of the URL")
	case !ip.IsValid() && !hostName.MatchString(target.Hostname()):
		return nil, errors.New("write the host in ASCII, with no dot at its end")
	case !slices.ContainsFunc(h, func(pattern string) bool { return matches(pattern, host, ip.IsValid()) }):
		return nil, fmt.Errorf("notifications may not go to %s; ask the operator to add it to PLANGATE_NOTIFY_HOSTS", host)
	case target.Scheme != "https" && host != "localhost" && !ip.IsLoopback():
		return nil, errors.New("use https://; plain HTTP is only for a loopback host")
	}
	return target, nil
}

func matches(pattern, host string, isIP bool) bool {
	pattern = strings.ToLower(strings.TrimSpace(pattern))
	if suffix, wild := strings.CutPrefix(pattern, "*."); wild {
		return !isIP && strings.HasSuffix(host, "."+suffix)
	}
	return host == strings.Trim(pattern, "[]")
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != ""
}

// trimmed reveals a value, without the white space or byte order mark that pasting it or reading a file can add.
func trimmed(value secret.Value) string { return strings.Trim(value.Reveal(), " \t\r\n\ufeff") }
