// Package api serves the HTTP API. A handler decodes the request, calls one service method and encodes the result. All
// the rules are in the services.
package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/server"
)

// Version is the version of the API. Within one version, routes and fields are added but never changed or removed.
const Version = "1"

// Mount adds the routes of these services to a mux.
func Mount(
	mux *http.ServeMux, services server.Services, authenticator server.Authenticator, limiter *server.Limiter,
) *Router {
	r := &Router{Services: services, authenticator: authenticator, limiter: limiter, api: humago.New(mux, config())}
	// The OpenAPI document is built on first use, so that a cold start does not pay for it.
	document := sync.OnceValues(func() ([]byte, error) {
		completeDocument(r.api.OpenAPI())
		return json.Marshal(r.api.OpenAPI())
	})
	mux.HandleFunc("GET /api/openapi.json", func(w http.ResponseWriter, request *http.Request) {
		data, err := document()
		if err != nil {
			WriteError(w, request, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data) // A write fails only if the client has disconnected.
	})
	r.mountIdentities()
	r.mountTenant()
	r.mountConnections()
	mountCollection(r, "a variable set", r.VariableSets, maxBody)
	mountCollection(r, "a step", r.Steps, maxBody)
	mountCollection(r, "a runner", r.Runners, maxBody)
	mountCollection(r, "a state container", r.States, maxBody)
	r.mountChannels()
	r.mountEnvironments()
	r.mountModules()
	r.mountGuardrails()
	r.mountDeployments()
	r.mountOperations()
	r.mountEstate()
	r.mountAudit()
	r.mountCallbacks()
	r.mountPipelines()
	r.mountUpgrades()
	return r
}

func config() huma.Config {
	format := huma.Format{
		Marshal: huma.DefaultJSONFormat.Marshal,
		Unmarshal: func(data []byte, into any) error {
			// Bodies often come from files, with whatever encoding the editor or the shell chose.
			text, err := textfile.Decode(data)
			if err != nil {
				return err
			}
			if err := json.Unmarshal(text, into); err != nil {
				if syntax := textfile.CheckJSON(text); syntax != nil {
					return syntax
				}
				return err
			}
			// Go can decode some times that it cannot encode again, and a record with such a time could not be stored.
			if _, err := json.Marshal(into); err != nil {
				return errors.New("a time in it is out of range; write it as 2027-03-31T00:00:00Z")
			}
			return nil
		},
	}
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info: &huma.Info{
				Title: "Plangate", Version: Version,
				Description: "Creates cloud resources from approved Terraform modules. " +
					"What is applied is what was reviewed, and what the guardrails accepted.",
			},
			Components: &huma.Components{
				Schemas: huma.NewMapRegistry("#/components/schemas/", schemaName),
				SecuritySchemes: map[string]*huma.SecurityScheme{
					personScheme: {Type: "http", Scheme: "bearer", Description: "An OIDC access token, or an API token."},
					runnerScheme: {Type: "http", Scheme: "bearer", Description: "The workload token of a CI run."},
				},
			},
		},
		Formats:                      map[string]huma.Format{"application/json": format, "json": format},
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
	}
}

var qualifiedName = regexp.MustCompile(`[\w./-]+\.\w+`)

// schemaName names a type in the OpenAPI document. It puts the package's name before the type's, because many packages
// have a type called Version or New.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, argument, _ := strings.Cut(t.Name(), "[")
	if name == "" {
		return huma.DefaultSchemaNamer(t, hint)
	}
	if inner := qualifiedName.FindString(argument); inner != "" {
		pkg, typ, _ := strings.Cut(path.Base(inner), ".")
		return qualify(pkg, typ) + name
	}
	return qualify(path.Base(t.PkgPath()), name)
}

func qualify(pkg, name string) string {
	capital := func(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
	// Generated clients use these names, so a type keeps its name when it moves to another package.
	pkg = cmp.Or(map[string]string{"gate": "operation", "backtesting": "operation", "shape": "upgrade"}[pkg], pkg)
	if pkg == "api" || strings.HasPrefix(strings.ToLower(name), pkg) {
		return capital(name)
	}
	return capital(pkg) + capital(name)
}
