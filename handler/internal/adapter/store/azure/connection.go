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

// connectionString holds the parts of a connection string by their lower-case names. The SDKs' own parsers cannot be
// used: they reject UseDevelopmentStorage, and use the public cloud for any endpoint that an Azurite string omits.
type connectionString map[string]string

func (c connectionString) get(name string) string { return c[strings.ToLower(name)] }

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

func splitConnectionString(text string) (connectionString, error) {
	if strings.HasPrefix(text, "@Microsoft.KeyVault(") {
		return nil, errors.New("the Key Vault reference was not resolved; let the app's identity read that secret")
	}
	c := connectionString{}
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
		return fmt.Errorf("add AccountKey or SharedAccessSignature, or unset it and set %s__accountName", storageSetting)
	case (s.Account != "" || !s.Key.IsZero()) && !accountPattern.MatchString(s.Account):
		return badAccount("AccountName")
	case keyErr != nil:
		return errors.New("AccountKey is not base64; copy the whole key again")
	case !s.SAS.IsZero() && (sasErr != nil || query.Get("sig") == ""):
		return errors.New("SharedAccessSignature has no sig parameter; copy the whole signature again")
	}
	return nil
}

func (c connectionString) endpoint(service string) (string, error) {
	name, account := service+"Endpoint", c.get("AccountName")
	if given := c.get(name); given != "" {
		return cleanEndpoint(name, given)
	}
	if account == "" {
		return "", fmt.Errorf("add AccountName or %s", name)
	}
	if knownService, ok := c.emulator(); ok {
		return c.emulatorEndpoint(service, knownService)
	}
	scheme := strings.ToLower(cmp.Or(c.get("DefaultEndpointsProtocol"), "https"))
	endpoint := cloudEndpoint(scheme, account, strings.ToLower(service), cmp.Or(c.get("EndpointSuffix"), publicSuffix))
	return cleanEndpoint("the endpoint built from DefaultEndpointsProtocol, AccountName and EndpointSuffix", endpoint)
}

// emulator reports whether the account is Azurite's, which is the only kind with the account's name in the path of its
// endpoints. It also returns a service whose endpoint the string gives, or "" if there is none.
func (c connectionString) emulator() (knownService string, ok bool) {
	account := c.get("AccountName")
	for _, service := range []string{"Table", "Blob", "Queue"} {
		if given := c.get(service + "Endpoint"); given != "" {
			return service, account == emulatorAccount || strings.HasSuffix(strings.TrimRight(given, "/"), "/"+account)
		}
	}
	return "", account == emulatorAccount
}

// emulatorEndpoint derives the endpoint of one Azurite service from that of another. This works only if Azurite uses
// its default ports.
func (c connectionString) emulatorEndpoint(service, knownService string) (string, error) {
	base := cmp.Or(c.get(knownService+"Endpoint"), c.get("DevelopmentStorageProxyUri"), "http://127.0.0.1")
	u, err := url.Parse(base)
	if err != nil || u.Hostname() == "" || (knownService != "" && u.Port() != emulatorPorts[knownService]) {
		return "", fmt.Errorf(
			"add %sEndpoint: it can be derived from the other endpoints only if Azurite uses its default ports", service)
	}
	host := net.JoinHostPort(u.Hostname(), emulatorPorts[service])
	return u.Scheme + "://" + host + "/" + c.get("AccountName"), nil
}
