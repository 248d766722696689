// Package cloudtest is an offline Azure for the real engines, providers and SDKs. It imitates Entra ID, Resource
// Manager and Blob storage, and each of them checks who is calling.
//
// It is an HTTPS proxy on loopback that terminates TLS itself. The only requests that it forwards are Blob calls, which
// go to a local Azurite.
package cloudtest

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// TenantID is the one Entra tenant.
const TenantID = "7e4a4700-0000-4000-8000-000000000001"

const (
	loginHost  = "login.microsoftonline.com"
	armHost    = "management.azure.com"
	blobSuffix = ".blob.core.windows.net"
)

// Cloud is one offline Azure. It is safe for concurrent use.
type Cloud struct {
	t       testing.TB
	proxy   *proxy
	storage func() *azurite

	mu         sync.Mutex
	hosts      map[string]http.Handler
	refused    []string
	principals map[string]Principal
	tokens     map[string]token
	resources  map[string]Resource
	mounted    map[string]http.Handler
	calls      []Call
	signIns    int
	containers map[string]*Container
}

// New starts an empty cloud, which stops with the test.
func New(t testing.TB) *Cloud {
	t.Helper()
	c := &Cloud{
		t: t, storage: sync.OnceValue(func() *azurite { return startAzurite(t) }),
		principals: map[string]Principal{}, tokens: map[string]token{}, resources: map[string]Resource{},
		mounted: map[string]http.Handler{}, containers: map[string]*Container{},
	}
	c.hosts = map[string]http.Handler{
		loginHost: c.login(), armHost: http.HandlerFunc(c.serveARM), identityHost: http.HandlerFunc(c.serveManagedToken),
	}
	c.proxy = startProxy(t, c.route)
	return c
}

// Mount serves HTTPS requests for a host, such as "api.github.com". The handler checks credentials itself.
func (c *Cloud) Mount(host string, handler http.Handler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts[strings.ToLower(host)] = handler
}

// Env returns the KEY=value variables that send a child process's requests to this cloud, for every host except
// loopback. Together with testenv.EngineEnv they are all that an engine needs.
func (c *Cloud) Env() []string {
	address, roots := c.proxy.url.String(), c.proxy.authority.file
	return []string{
		"HTTPS_PROXY=" + address, "https_proxy=" + address, "HTTP_PROXY=" + address, "http_proxy=" + address,
		"NO_PROXY=127.0.0.1,localhost", "no_proxy=127.0.0.1,localhost",
		"SSL_CERT_FILE=" + roots, "CURL_CA_BUNDLE=" + roots, "GIT_SSL_CAINFO=" + roots,
		"ARM_USE_CLI=false", "ARM_USE_MSI=false",
	}
}

// Transport returns a transport that sends every request to this cloud. That includes plain HTTP and loopback requests,
// which the cloud refuses.
func (c *Cloud) Transport() http.RoundTripper {
	transport := &http.Transport{
		Proxy:           http.ProxyURL(c.proxy.url),
		TLSClientConfig: &tls.Config{RootCAs: c.proxy.authority.pool, MinVersion: tls.VersionTLS12},
	}
	c.t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// Client returns a client with [Cloud.Transport]. It also serves as the Transport of an Azure SDK's options.
func (c *Cloud) Client() *http.Client { return &http.Client{Transport: c.Transport()} }

// Refused lists the hosts that were requested but do not exist in this cloud.
func (c *Cloud) Refused() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refused)
}

// route returns the handler for a host, or nil if the host is unknown or the request does not use TLS.
func (c *Cloud) route(host string, secure bool) http.Handler {
	c.mu.Lock()
	defer c.mu.Unlock()
	if handler := c.hosts[strings.ToLower(host)]; handler != nil && secure {
		return handler
	}
	c.refused = append(c.refused, host)
	return nil
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client reports an answer that it cannot read.
}
