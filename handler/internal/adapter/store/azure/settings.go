package azure

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/secret"
)

const (
	storageSetting = "AzureWebJobsStorage"
	publicSuffix   = "core.windows.net"
)

// ErrNotConfigured means that no setting names a storage account.
var ErrNotConfigured = errors.New("no storage account is set: set " + storageSetting + " to a connection string, or " +
	storageSetting + "__accountName to an account that the service's identity may use")

var accountPattern = regexp.MustCompile(`^[a-z0-9]{3,24}$`)

// Settings say where a storage account is and how to sign in to it.
type Settings struct {
	TableURL, BlobURL string
	// Account is the name of the storage account that Key belongs to.
	Account string
	// Key is an account key, and SAS is a shared access signature. If both are empty, the store signs in with an Entra
	// identity.
	Key, SAS secret.Value
	// ManagedIdentity rules out the other identities of azidentity's default chain.
	ManagedIdentity bool
	// ClientID picks a user-assigned managed identity.
	ClientID string
}

// Keyless reports whether an Entra identity signs in.
func (s Settings) Keyless() bool { return s.Key.IsZero() && s.SAS.IsZero() }

// ParseSettings reads AzureWebJobsStorage in the forms that the Functions host accepts. As in the host, a connection
// string takes precedence over the keyless settings. Errors never quote a value, because someone may have pasted a key
// into any of them.
func ParseSettings(getenv func(string) string) (Settings, error) {
	get := func(suffix string) string { return strings.Trim(getenv(storageSetting+suffix), " \t\r\n\ufeff\"'") }
	text := get("")
	if text == "" {
		return parseKeyless(get)
	}
	settings, err := parseConnectionString(text)
	if err != nil {
		return Settings{}, fmt.Errorf("%s: %w", storageSetting, err)
	}
	return settings, nil
}

func parseKeyless(get func(suffix string) string) (Settings, error) {
	account, credential := get("__accountName"), get("__credential")
	s := Settings{ClientID: get("__clientId")}
	s.ManagedIdentity = credential != "" || s.ClientID != ""
	if account+get("__tableServiceUri")+get("__blobServiceUri") == "" {
		return Settings{}, ErrNotConfigured
	}
	var faults []error
	if account != "" && !accountPattern.MatchString(account) {
		faults = append(faults, badAccount(storageSetting+"__accountName"))
	}
	if credential != "" && !strings.EqualFold(credential, "managedidentity") {
		faults = append(faults, fmt.Errorf("%s__credential must be managedidentity, or unset", storageSetting))
	}
	var tableErr, blobErr error
	s.TableURL, tableErr = keylessEndpoint(get, "table")
	s.BlobURL, blobErr = keylessEndpoint(get, "blob")
	if err := errors.Join(append(faults, tableErr, blobErr)...); err != nil {
		return Settings{}, err
	}
	return s, nil
}

func keylessEndpoint(get func(suffix string) string, service string) (string, error) {
	suffix := "__" + service + "ServiceUri"
	given, account := get(suffix), get("__accountName")
	switch {
	case given == "" && account == "":
		return "", fmt.Errorf("the %s service has no address: set %s%s or %[2]s__accountName",
			service, storageSetting, suffix)
	case given == "":
		return cloudEndpoint("https", account, service, publicSuffix), nil
	case !strings.HasPrefix(given, "https://"):
		return "", fmt.Errorf("%s%s must start with https://, because a token is sent to it", storageSetting, suffix)
	}
	return cleanEndpoint(storageSetting+suffix, given)
}

func cloudEndpoint(scheme, account, service, suffix string) string {
	return scheme + "://" + account + "." + service + "." + suffix
}

func cleanEndpoint(name, endpoint string) (string, error) {
	u, err := url.Parse(endpoint)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" || u.User != nil ||
		strings.ContainsAny(endpoint, "?#") {
		return "", fmt.Errorf("%s must be a URL with no query, such as https://ACCOUNT.SERVICE.%s", name, publicSuffix)
	}
	return strings.TrimRight(endpoint, "/"), nil
}

func badAccount(name string) error {
	return fmt.Errorf("%s must be the account's name alone: 3 to 24 lower-case letters and digits", name)
}
