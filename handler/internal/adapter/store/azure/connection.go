package azure

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/secret"
)

// Azurite's account. Its key is published, and the same everywhere.
const (
	emulatorAccount = "devstoreaccount1"
	emulatorKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// emulatorPorts are Azurite's defaults.
var emulatorPorts = map[string]string{"Blob": "10000", "Queue": "10001", "Table": "10002"}

// connection holds the parts of a connection string by their lower-cased names. The SDKs' own parsers do not serve:
// they refuse UseDevelopmentStorage, and send what Azurite's string leaves out to the public cloud.
type connection map[string]string

func (c connection) get(name string) string { return c[strings.ToLower(name)] }

func parseConnectionString(text string) (Settings, error) {
	c, err := splitConnectionString(text)
	if err != nil {
		return Settings{}, err
	}
	s := Settings{
		Account: c.get("AccountName"),
		Key:     secret.New(c.get("AccountKey")),
		SAS:     secret.New(strings.TrimPrefix(c.get("SharedAccessSignature"), "?")),
	}
	var tableErr, blobErr error
	s.TableURL, tableErr = c.endpoint("Table")
	s.BlobURL, blobErr = c.endpoint("Blob")
	return s, errors.Join(s.checkSignIn(), tableErr, blobErr)
}

func splitConnectionString(text string) (connection, error) {
	if strings.HasPrefix(text, "@Microsoft.KeyVault(") {
		return nil, errors.New("the Key Vault reference was not resolved; let the app's identity read that secret")
	}
	c := connection{}
	for i, part := range strings.Split(text, ";") {
		name, value, ok := strings.Cut(part, "=")
		if !ok && strings.TrimSpace(part) != "" {
			return nil, fmt.Errorf("part %d is not Name=value; copy the whole connection string again", i+1)
		}
		c[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	if strings.EqualFold(c.get("UseDevelopmentStorage"), "true") {
		c["accountname"], c["accountkey"] = emulatorAccount, emulatorKey
	}
	return c, nil
}

func (s Settings) checkSignIn() error {
	_, keyErr := base64.StdEncoding.DecodeString(s.Key.Reveal())
	query, sasErr := url.ParseQuery(s.SAS.Reveal())
	switch {
	case s.Keyless():
		return fmt.Errorf("add AccountKey or SharedAccessSignature, or unset it and set %s__accountName", variable)
	case (s.Account != "" || !s.Key.IsZero()) && !accountPattern.MatchString(s.Account):
		return badAccount("AccountName")
	case keyErr != nil:
		return errors.New("AccountKey is not base64; copy the whole key again")
	case !s.SAS.IsZero() && (sasErr != nil || query.Get("sig") == ""):
		return errors.New("SharedAccessSignature has no sig parameter; copy the whole signature again")
	}
	return nil
}

func (c connection) endpoint(service string) (string, error) {
	name, account := service+"Endpoint", c.get("AccountName")
	if given := c.get(name); given != "" {
		return cleanEndpoint(name, given)
	}
	if account == "" {
		return "", fmt.Errorf("add AccountName or %s", name)
	}
	if sibling, ok := c.emulator(); ok {
		return c.emulatorEndpoint(service, sibling)
	}
	scheme := strings.ToLower(cmp.Or(c.get("DefaultEndpointsProtocol"), "https"))
	endpoint := cloudEndpoint(scheme, account, strings.ToLower(service), cmp.Or(c.get("EndpointSuffix"), publicSuffix))
	return cleanEndpoint("what DefaultEndpointsProtocol, AccountName and EndpointSuffix make", endpoint)
}

// emulator reports whether the account is Azurite's, and names a service whose endpoint is given, if there is one.
// Only Azurite has the account in an endpoint's path.
func (c connection) emulator() (sibling string, ok bool) {
	account := c.get("AccountName")
	for _, service := range []string{"Table", "Blob", "Queue"} {
		if given := c.get(service + "Endpoint"); given != "" {
			return service, account == emulatorAccount || strings.HasSuffix(strings.TrimRight(given, "/"), "/"+account)
		}
	}
	return "", account == emulatorAccount
}

// emulatorEndpoint puts a service beside its sibling. It guesses only while Azurite has its default ports.
func (c connection) emulatorEndpoint(service, sibling string) (string, error) {
	base := cmp.Or(c.get(sibling+"Endpoint"), c.get("DevelopmentStorageProxyUri"), "http://127.0.0.1")
	u, err := url.Parse(base)
	if err != nil || u.Hostname() == "" || (sibling != "" && u.Port() != emulatorPorts[sibling]) {
		return "", fmt.Errorf("add %sEndpoint: it follows from the others only when Azurite has its default ports", service)
	}
	host := net.JoinHostPort(u.Hostname(), emulatorPorts[service])
	return u.Scheme + "://" + host + "/" + c.get("AccountName"), nil
}
