package testenv

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Registry stands in for both engines' public registries. It serves modules on loopback, and providers from a
// filesystem mirror of its own. An engine uses it when run with [Registry.Env].
type Registry struct {
	t        testing.TB
	mirror   string
	config   string
	requests atomic.Int64

	mutex sync.Mutex
	// modules holds a zip archive by module name, then by version.
	modules map[string]map[string][]byte
}

// NewRegistry returns an empty registry that stops with the test.
func NewRegistry(t testing.TB) *Registry {
	t.Helper()
	r := &Registry{
		t: t, mirror: t.TempDir(), config: filepath.Join(t.TempDir(), "terraformrc"),
		modules: map[string]map[string][]byte{},
	}
	const module = "GET /modules/{namespace}/{name}/{system}/"
	routes := http.NewServeMux()
	routes.HandleFunc(module+"versions", r.serveVersions)
	routes.HandleFunc(module+"{version}/download", r.serveLocation)
	routes.HandleFunc(module+"{version}/module.zip", r.serveArchive)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		routes.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)

	config := fmt.Sprintf(`disable_checkpoint = true

provider_installation {
  filesystem_mirror {
    path = %q
  }
  filesystem_mirror {
    path = %q
  }
}
`, installed(t, "providers"), r.mirror)
	for _, engine := range Engines(t) {
		config += fmt.Sprintf("\nhost %q {\n  services = {\n    \"modules.v1\" = %q\n  }\n}\n",
			engine.Registry, server.URL+"/modules/")
	}
	require.NoError(t, os.WriteFile(r.config, []byte(config), 0o600))
	return r
}

// Env is [EngineEnv] for an engine that takes modules from this registry, and providers from it and the shared mirror.
func (r *Registry) Env() []string {
	Slow(r.t, "an engine")
	return engineEnv(r.config)
}

// Requests returns how many HTTP requests have arrived. Installing a provider makes none.
func (r *Registry) Requests() int { return int(r.requests.Load()) }

// Publish serves the files, by slash-separated path, as a version of a module such as "acme/net/any". Publishing a
// version again replaces its content.
func (r *Registry) Publish(name, version string, files map[string]string) {
	r.t.Helper()
	require.Len(r.t, strings.Split(name, "/"), 3, "a module's name is NAMESPACE/NAME/SYSTEM")
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		entry, err := archive.Create(path)
		require.NoError(r.t, err)
		_, err = io.WriteString(entry, files[path])
		require.NoError(r.t, err)
	}
	require.NoError(r.t, archive.Close())

	r.mutex.Lock()
	defer r.mutex.Unlock()
	name = strings.ToLower(name) // The public registries ignore a name's letter case.
	if r.modules[name] == nil {
		r.modules[name] = map[string][]byte{}
	}
	r.modules[name][version] = packed.Bytes()
}

// Withdraw stops listing and serving a published version of a module.
func (r *Registry) Withdraw(name, version string) {
	r.t.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	versions := r.modules[strings.ToLower(name)]
	require.NotNil(r.t, versions[version], "%s %s is not published", name, version)
	delete(versions, version)
}

// PublishProvider adds a placeholder package for a provider such as "acme/thing". `init` can install and hash it, but
// a command that starts the provider fails.
func (r *Registry) PublishProvider(source, version string) {
	r.t.Helper()
	script := fmt.Sprintf("#!/bin/sh\necho '%s %s is a placeholder' >&2\nexit 1\n", source, version)
	r.addProvider(source, version, []byte(script))
}

// CopyProvider offers the program of a pinned provider, such as "random", under one more version number.
func (r *Registry) CopyProvider(name, version string) {
	r.t.Helper()
	pinned := providerPath(Engines(r.t)[0].Registry, "hashicorp/"+name, Version(r.t, name))
	program, err := os.ReadFile(installed(r.t, "providers", pinned))
	require.NoError(r.t, err)
	r.addProvider("hashicorp/"+name, version, program)
}

func (r *Registry) addProvider(source, version string, program []byte) {
	r.t.Helper()
	require.Len(r.t, strings.Split(source, "/"), 2, "a provider's source is NAMESPACE/NAME")
	for _, engine := range Engines(r.t) {
		path := filepath.Join(r.mirror, providerPath(engine.Registry, strings.ToLower(source), version))
		require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o750))
		require.NoError(r.t, os.WriteFile(path, program, 0o700)) //nolint:gosec // A program must run.
	}
}

// providerPath is where an unpacked mirror keeps a provider's program.
func providerPath(host, source, version string) string {
	return filepath.Join(host, source, version, runtime.GOOS+"_"+runtime.GOARCH,
		"terraform-provider-"+filepath.Base(source)+"_v"+version)
}

// versions returns the archives of the module that a request names.
func (r *Registry) versions(request *http.Request) map[string][]byte {
	name := request.PathValue("namespace") + "/" + request.PathValue("name") + "/" + request.PathValue("system")
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return maps.Clone(r.modules[strings.ToLower(name)])
}

func (r *Registry) serveVersions(w http.ResponseWriter, request *http.Request) {
	var versions []map[string]string
	for _, version := range slices.Sorted(maps.Keys(r.versions(request))) {
		versions = append(versions, map[string]string{"version": version})
	}
	if len(versions) == 0 {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"modules": []any{map[string]any{"versions": versions}}})
}

func (r *Registry) serveLocation(w http.ResponseWriter, request *http.Request) {
	if r.versions(request)[request.PathValue("version")] == nil {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("X-Terraform-Get", "./module.zip")
	w.WriteHeader(http.StatusNoContent)
}

func (r *Registry) serveArchive(w http.ResponseWriter, request *http.Request) {
	archive := r.versions(request)[request.PathValue("version")]
	if archive == nil {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Content-Type", "application/zip")
	_, _ = w.Write(archive)
}
