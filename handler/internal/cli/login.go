package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/cli/client"
)

// signIn is the content of the file that plangate login writes.
type signIn struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

func signInPath() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("finding your configuration directory: %w", err)
	}
	return filepath.Join(dir, "plangate", "login.json"), nil
}

// savedSignIn returns the zero value if the file is missing or unreadable. In both cases the fix is to log in again.
func savedSignIn() (saved signIn) {
	if path, err := signInPath(); err == nil {
		if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &saved) == nil {
			return saved
		}
	}
	return signIn{}
}

// save writes a new file and renames it into place, so that the token is never in a file that others can read.
func (in signIn) save() (string, error) {
	path, err := signInPath()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "login-*")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(in), file.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(file.Name(), path)
}

// connect returns a client for PLANGATE_URL and PLANGATE_TOKEN, or else for the saved sign-in. The saved token is used
// only with the address that it was saved for.
func connect() (client.Client, error) {
	saved := savedSignIn()
	given := cmp.Or(os.Getenv("PLANGATE_URL"), saved.URL)
	if given == "" {
		return client.Client{}, exit(exitDenied, `Run "plangate login URL", or set PLANGATE_URL and PLANGATE_TOKEN.`)
	}
	address, err := serviceURL(given)
	if err != nil {
		return client.Client{}, err
	}
	token := strings.TrimSpace(os.Getenv("PLANGATE_TOKEN"))
	if token == "" && address == saved.URL {
		token = saved.Token
	}
	if token == "" {
		return client.Client{}, exit(exitDenied,
			`You are not signed in to %s. Run "plangate login", or set PLANGATE_TOKEN.`, address)
	}
	return newClient(address, token)
}

func newClient(address, token string) (client.Client, error) {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return client.Client{}, unusable("The token has a space or a stray character in it. Copy it again.")
	}
	return client.Client{URL: address, Token: secret.New(token), HTTP: &http.Client{
		Timeout: 10 * time.Minute,
		// Following a redirect could hand the token, or a secret in the body, to another address.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// serviceURL normalizes the service's address. It also accepts the address of a page of the console.
func serviceURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	noScheme := !strings.Contains(text, "://")
	if noScheme {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	isHTTP := err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http")
	if !isHTTP || parsed.Hostname() == "" || parsed.User != nil {
		return "", unusable("Give the service's address like https://plangate.example.com, with no user or password.")
	}
	host := strings.ToLower(parsed.Hostname())
	loopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	if loopback && noScheme {
		parsed.Scheme = "http"
	} else if parsed.Scheme == "http" && !loopback {
		return "", unusable("Plain HTTP would show your token to the network. Use https://%s.", parsed.Host)
	}
	prefix, _, _ := strings.Cut(parsed.EscapedPath()+"/", "/ui/")
	prefix = strings.TrimSuffix(strings.TrimRight(prefix, "/"), "/api")
	return parsed.Scheme + "://" + strings.ToLower(parsed.Host) + prefix, nil
}

func login(inv *invocation) error {
	given := cmp.Or(inv.args["URL"], os.Getenv("PLANGATE_URL"), savedSignIn().URL)
	if given == "" {
		return unusable("Give the service's address: plangate login URL")
	}
	address, err := serviceURL(given)
	if err != nil {
		return err
	}
	inv.note("Make a token at %s/ui/settings/tokens and paste it here.", address)
	token, err := inv.secret("Token", "-")
	if err != nil {
		return err
	}
	token = strings.TrimSpace(token)
	inv.api, err = newClient(address, token)
	if err != nil {
		return err
	}
	if err := inv.request(); err != nil {
		return err
	}
	path, err := signIn{URL: address, Token: token}.save()
	if err != nil {
		return fmt.Errorf("saving the token: %w", err)
	}
	inv.note("The token is kept in %s.", path)
	if os.Getenv("PLANGATE_TOKEN") != "" {
		inv.note("PLANGATE_TOKEN is set, and is used instead until you unset it.")
	}
	return nil
}

func logout(inv *invocation) error {
	path, err := signInPath()
	if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	inv.note("The token has been deleted from this machine. It stays valid until it expires or is revoked.")
	return nil
}

func showCaller(inv *invocation, answer []byte) error {
	var me struct {
		access.Caller
		Ask []string `json:"ask"`
	}
	if err := json.Unmarshal(answer, &me); err != nil {
		return fmt.Errorf("reading who you are: %w", err)
	}
	inv.line("%s (%s) in the tenant %s at %s", me.Name, access.User(me.Subject), me.Tenant, inv.api.URL)
	for _, role := range me.Roles {
		inv.line("  %s on the tenant", role)
	}
	for _, grant := range me.Grants {
		inv.line("  %s on %s", grant.Role, grant.Scope)
	}
	if me.RequireMember() != nil {
		inv.line("You have no role yet. Ask %s to grant you one.", cmp.Or(strings.Join(me.Ask, " or "), "an admin"))
	}
	return nil
}
