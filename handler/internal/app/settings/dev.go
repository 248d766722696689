package settings

import (
	"log/slog"
	"net"
	"strings"
	"time"
	"unicode"

	"github.com/plangate/plangate/handler/internal/base/secret"
)

// Dev holds the settings of plangate dev.
type Dev struct {
	Common
	// Token is the admin's bearer token. If it is empty, dev mode generates one.
	Token secret.Value
}

// ReadDev reads the settings of plangate dev. The listen argument is the value of --listen.
func ReadDev(getenv func(string) string, listen string) (Dev, error) {
	r := &reader{getenv: getenv}
	d := Dev{Common: r.common(time.Second, 0), Token: secret.New(r.text("PLANGATE_DEV_TOKEN"))}
	if r.text("PLANGATE_LOG_LEVEL") == "" {
		// Logging every request would scroll the printed sign-in tokens off the screen.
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
