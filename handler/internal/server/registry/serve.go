package registry

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/module"
)

// downloadLifetime is how long a download link works. It only has to cover the time between an engine's two requests,
// and any difference between the clocks of two instances.
const downloadLifetime = 5 * time.Minute

func (r *Registry) serveDiscovery(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, map[string]string{"modules.v1": r.config.URL + modulesPath})
}

func (r *Registry) serveVersions(w http.ResponseWriter, request *http.Request) error {
	tenant, name, err := r.authenticate(request)
	if err != nil {
		return err
	}
	releases, err := r.config.Modules.Releases(request.Context(), tenant, name)
	if err != nil {
		return err
	}
	type object = map[string]any
	versions := []object{}
	for _, release := range releases {
		if isServed(release) {
			versions = append(versions, object{"version": release.Version})
		}
	}
	return writeJSON(w, object{"modules": []object{{"versions": versions}}})
}

func (r *Registry) serveDownload(w http.ResponseWriter, request *http.Request) error {
	tenant, name, err := r.authenticate(request)
	if err != nil {
		return err
	}
	release, err := r.config.Modules.Release(request.Context(), tenant, name, request.PathValue("version"))
	if err != nil {
		return err
	}
	if !isServed(release) {
		return notServed(release)
	}
	if strings.ContainsAny(release.Path, "?*[") {
		return problem.New(problem.Invalid, "module_not_served", `The engines take "?", "*" and "[" in the directory of `+
			"module %s for a pattern. Rename the directory, and register the module again.", release)
	}
	ticket, err := r.sign(request.Context(), ticket{Tenant: tenant, Module: name, Version: release.Version},
		r.config.Now().Add(downloadLifetime))
	if err != nil {
		return err
	}
	location := r.config.URL + archivesPath + archiveName(release)
	if release.Path != "" {
		// The engines unpack the whole archive and enter this directory, so "../common" is still beside it.
		location += "//" + release.Path
	}
	w.Header().Set("X-Terraform-Get", location+"?ticket="+ticket)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// serveArchive authenticates the request by the signed ticket in its URL, because the engines send no credentials when
// they download an archive.
func (r *Registry) serveArchive(w http.ResponseWriter, request *http.Request) error {
	ctx := request.Context()
	ticket, err := r.verify(ctx, request.URL.Query().Get("ticket"))
	if err != nil {
		return err
	}
	release, err := r.config.Modules.Release(ctx, ticket.Tenant, ticket.Module, ticket.Version)
	if err != nil {
		return err
	}
	if request.PathValue("file") != archiveName(release) {
		return invalidTicket()
	}
	if !isServed(release) {
		return notServed(release)
	}
	memory.SetOwner(ctx, memory.Owner{Tenant: ticket.Tenant, Runner: true})
	data, err := r.config.Modules.Archive(ctx, ticket.Tenant, release.Digest)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	write(w, "application/gzip", data)
	return nil
}

func archiveName(release module.Release) string {
	return release.Module + "-" + release.Version + ".tar.gz"
}

func notServed(release module.Release) error {
	return problem.New(problem.Forbidden, "module_not_served",
		"Module %s, which is %s, is not open to this request. Choose an approved version.", release, release.Status)
}

func writeJSON(w http.ResponseWriter, body any) error {
	data, err := json.Marshal(body)
	if err == nil {
		write(w, "application/json", data)
	}
	return err
}

func write(w http.ResponseWriter, contentType string, data []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// A write fails only if the client has disconnected, and then there is nobody to report the error to.
	_, _ = w.Write(data)
}
