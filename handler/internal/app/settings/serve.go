package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/adapter/store/azure"
	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// DefaultListen is the address to listen on if none is given.
const DefaultListen = "127.0.0.1:8080"

// Serve holds the settings of plangate serve.
type Serve struct {
	Common
	// URL is the service's public address, without a trailing slash.
	URL string
	// Listen is the address to listen on.
	Listen string
	// Hosted is true under the Functions host, which then runs the timers.
	Hosted bool
	// StatelessOnly is true if the stateless routes are on and nothing else is set up. Then no other route is served.
	StatelessOnly bool
	Site
	Auth auth.Config
}

// Site says where the store and the vault are.
type Site struct {
	// DataDir holds the embedded store. If it is empty, Storage is used.
	DataDir     string
	Storage     azure.Settings
	StorageName string
	// KeyVault is the address of the vault. If it is empty, secrets are encrypted into the store with VaultKey.
	KeyVault string
	VaultKey []byte
}

// ReadSite reads only the settings of the store and the vault.
func ReadSite(getenv func(string) string) (s Site, err error) {
	r := &reader{getenv: getenv}
	r.storage(&s)
	r.vault(&s)
	return s, r.err()
}

// ReadServe reads the settings of plangate serve. The listen argument is the value of --listen, and may be empty.
func ReadServe(getenv func(string) string, listen string) (Serve, error) {
	r := &reader{getenv: getenv}
	s := Serve{Common: r.common(10*time.Second, 50), Listen: listen}
	if listen == "" && s.Stateless != nil && s.Stateless.Port != 0 {
		s.Listen = net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Stateless.Port))
	}
	s.Listen = cmp.Or(s.Listen, DefaultListen)
	if port := r.text("FUNCTIONS_CUSTOMHANDLER_PORT"); port != "" {
		if n, err := strconv.Atoi(port); err != nil || n < 1 || n > 65535 {
			r.fail("FUNCTIONS_CUSTOMHANDLER_PORT", "%q is not a port; the Functions host sets this by itself", port)
		}
		s.Listen = net.JoinHostPort("127.0.0.1", port)
		s.Hosted = true
	} else if _, _, err := net.SplitHostPort(s.Listen); err != nil {
		r.fail("--listen", "give a host and a port, such as 127.0.0.1:8080")
	}
	r.storage(&s.Site)
	if s.DataDir != "" && s.Hosted {
		r.fail("PLANGATE_DATA_DIR", "instances on Functions share no disk; remove this to use AzureWebJobsStorage")
	}
	hasSignInOrVault := slices.ContainsFunc([]string{
		"PLANGATE_ENTRA_TENANTS", "PLANGATE_OIDC_ISSUERS", "PLANGATE_KEY_VAULT_URL", "PLANGATE_VAULT_KEY",
	}, func(name string) bool { return r.text(name) != "" })
	s.StatelessOnly = s.Stateless != nil && !hasSignInOrVault
	if !s.StatelessOnly {
		s.URL = r.publicURL()
		s.Auth = r.auth()
		r.vault(&s.Site)
	}
	return s, r.err()
}

func (r *reader) storage(s *Site) {
	s.DataDir, s.StorageName = r.text("PLANGATE_DATA_DIR"), r.text("PLANGATE_STORAGE_NAME")
	if s.DataDir != "" {
		return
	}
	var err error
	s.Storage, err = azure.ParseSettings(r.getenv)
	if errors.Is(err, azure.ErrNotConfigured) {
		r.fail("AzureWebJobsStorage", "give a connection string, or AzureWebJobsStorage__accountName to sign in "+
			"without a key, or PLANGATE_DATA_DIR for the embedded store")
	} else if err != nil {
		r.faults = append(r.faults, err)
	}
}

func (r *reader) publicURL() string {
	text := strings.TrimRight(r.text("PLANGATE_URL"), "/")
	u, err := url.Parse(text)
	if err != nil || !isSecureOrigin(u) {
		r.fail("PLANGATE_URL", "give the address at which runners and people reach this service, with no path, "+
			"such as https://plangate.example.com")
	}
	return text
}

// isSecureOrigin reports whether a URL has only a scheme and a host, and uses HTTPS unless the host is this machine.
func isSecureOrigin(u *url.URL) bool {
	onlyHost := u.Host != "" && u.Path == "" && u.RawQuery == "" && u.Fragment == "" && u.User == nil
	secure := u.Scheme == "https" || (u.Scheme == "http" && IsLoopback(u.Hostname()))
	return onlyHost && secure
}

func (r *reader) auth() auth.Config {
	config := auth.Config{EntraTenants: r.list("PLANGATE_ENTRA_TENANTS"), Audiences: r.list("PLANGATE_AUDIENCES")}
	for _, admin := range r.list("PLANGATE_ADMINS") {
		config.Admins = append(config.Admins, access.Principal(admin))
	}
	if text := r.text("PLANGATE_OIDC_ISSUERS"); text != "" {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&config.Issuers); err != nil {
			r.fail("PLANGATE_OIDC_ISSUERS", `give JSON such as [{"url": "https://id.example.com", "tenant": "main"}] (%s)`, err)
			return config
		}
	}
	if len(config.EntraTenants)+len(config.Issuers) == 0 {
		r.fail("PLANGATE_ENTRA_TENANTS", "list the ids of the Entra tenants that may sign in, or set PLANGATE_OIDC_ISSUERS")
		return config
	}
	if slices.ContainsFunc(config.Issuers, func(i auth.Issuer) bool { return i.Tenant == "stateless" }) {
		r.fail("PLANGATE_OIDC_ISSUERS",
			`the stateless routes keep their records under "stateless"; give the tenant another name`)
	}
	for _, fault := range config.Check() {
		r.fail("PLANGATE_ENTRA_TENANTS, PLANGATE_OIDC_ISSUERS, PLANGATE_AUDIENCES or PLANGATE_ADMINS", "%s", fault)
	}
	return config
}

func (r *reader) vault(s *Site) {
	s.KeyVault = r.text("PLANGATE_KEY_VAULT_URL")
	key := r.text("PLANGATE_VAULT_KEY")
	switch u, err := url.Parse(s.KeyVault); {
	case (s.KeyVault == "") == (key == ""):
		r.fail("PLANGATE_KEY_VAULT_URL", "give either this or PLANGATE_VAULT_KEY, which `openssl rand -base64 32` makes")
	case key != "":
		s.VaultKey, err = local.ParseKey(key)
		if err != nil {
			r.fail("PLANGATE_VAULT_KEY", "%s", err)
		}
	case err != nil || u.Scheme != "https" || u.Host == "":
		r.fail("PLANGATE_KEY_VAULT_URL", "give the vault's address, such as https://NAME.vault.azure.net")
	}
}

// IsLoopback reports whether a host name can only mean this machine.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
