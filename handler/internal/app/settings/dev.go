package settings

import (
	"log/slog"
	"net"
	"strings"
	"time"
	"unicode"

	"github.com/plangate/plangate/handler/internal/base/secret"
)

// Dev are the settings of plangate dev.
type Dev struct {
	Common
	// Token is the admin's bearer token. It is empty if one is to be made.
	Token secret.Value
}

// ReadDev reads the settings of plangate dev, which was asked to listen on an address.
func ReadDev(getenv func(string) string, listen string) (Dev, error) {
	r := &reader{getenv: getenv}
	d := Dev{Common: r.common(time.Second, 0), Token: secret.New(r.text("PLANGATE_DEV_TOKEN"))}
	if r.text("PLANGATE_LOG_LEVEL") == "" {
		// A line for each request would bury the tokens that were just printed.
		d.LogLevel = slog.LevelWarn
	}
	if host, _, err := net.SplitHostPort(listen); err != nil || !IsLoopback(host) {
		r.fail("--listen", "dev mode runs any code that its callers give it, so it listens on loopback only; "+
			"give an address such as 127.0.0.1:8080")
	}
	if strings.ContainsFunc(d.Token.Reveal(), func(c rune) bool { return c > unicode.MaxASCII || c <= ' ' }) {
		r.fail("PLANGATE_DEV_TOKEN", "it goes in a header, so use printable ASCII without spaces")
	}
	return d, r.err()
}
