// Package registry serves the library over Terraform's module registry protocol.
//
// A module's address is HOST/NAMESPACE/NAME/SYSTEM. The tenant comes from the token and a name is unique within it,
// so the namespace and the system are ignored.
package registry

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/keyring"
	"github.com/plangate/plangate/handler/internal/catalog/module"
)

const (
	modulesPath  = "/api/registry/modules/"
	archivesPath = "/api/registry/archives/"

	// standInHost replaces a host name that the engines do not accept in a module's address. The domain is reserved, and
	// never resolves in public DNS.
	standInHost = "plangate.internal"
)

// Config is what a [Registry] needs. All of it is required.
type Config struct {
	// URL is the service's public address.
	URL     string
	Modules *module.Service
	Keys    *keyring.Keyring
	// Caller verifies a bearer token of the API, which comes without the word "Bearer" and is never empty.
	Caller     func(ctx context.Context, bearer string) (access.Caller, error)
	WriteError func(http.ResponseWriter, *http.Request, error)
	Now        func() time.Time
}

// Registry serves the library's modules to Terraform and OpenTofu.
type Registry struct{ config Config }

// New returns the registry of a library.
func New(config Config) *Registry {
	config.URL = strings.TrimRight(config.URL, "/")
	return &Registry{config: config}
}

// Mount adds the registry's routes, which authenticate their requests themselves.
func (r *Registry) Mount(mux *http.ServeMux) {
	const address = modulesPath + "{namespace}/{name}/{system}/"
	for path, serve := range map[string]func(http.ResponseWriter, *http.Request) error{
		"/.well-known/terraform.json":  r.serveDiscovery,
		address + "versions":           r.serveVersions,
		address + "{version}/download": r.serveDownload,
		archivesPath + "{file}":        r.serveArchive,
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, request *http.Request) {
			// A cache would go on serving a version after it is revoked.
			w.Header().Set("Cache-Control", "no-store")
			if err := serve(w, request); err != nil {
				r.config.WriteError(w, request, err)
			}
		})
	}
}

// Host returns the registry's host as module sources name it, given the service's public address. The engines want a
// dot in it, so for a service on localhost or on an IPv6 address it is "plangate.internal".
func Host(serviceURL string) string {
	u, err := url.Parse(serviceURL)
	if err != nil || !strings.Contains(u.Hostname(), ".") {
		return standInHost
	}
	return strings.TrimSuffix(strings.ToLower(u.Host), ":443")
}

// Address returns the source by which a configuration calls a module, given the service's public address.
func Address(serviceURL, name string) string { return Host(serviceURL) + "/library/" + name + "/any" }
