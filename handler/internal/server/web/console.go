// Package web is the console: pages rendered on the server, over the same services as the API.
//
// A handler reads the request, calls service methods as the signed-in caller, and composes a page from package ui.
// It hides the buttons that a caller could not use, but only the services decide.
package web

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/server"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/workflow/doctor"
)

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// maxForm is the size of the largest form.
	maxForm = 8 << 20
)

// Settings configure the console's sign-in. Without them the console only says how to set it up.
type Settings struct {
	// ClientID is the console's public OIDC client.
	ClientID string
	// Scopes replace those that the console would ask for.
	Scopes []string
}

// Console serves /ui/. Set its fields, then call Mount.
type Console struct {
	server.Services
	Doctor *doctor.Service

	Settings Settings
	// URL is the address at which people reach the service.
	URL           string
	Auth          auth.Config
	Authenticator server.Authenticator
	Limiter       *server.Limiter
	// Client reaches the identity providers.
	Client *http.Client
	// Table keeps sessions, and Due removes them.
	Table store.Table
	Queue *tasks.Queue
	Now   func() time.Time
	// Dev is nil except in dev mode. No setting can fill it.
	Dev *Dev

	mux     *http.ServeMux
	origins *http.CrossOriginProtection
	routes  []string
}

// handler answers one request. An error becomes a page.
type handler func(v *visit) error

// Mount adds the console's routes to a mux.
func (c *Console) Mount(mux *http.ServeMux) {
	c.mux, c.origins = mux, http.NewCrossOriginProtection()
	if u, err := url.Parse(c.URL); err == nil {
		// Behind the Functions host, Host is not the name that the browser used.
		_ = c.origins.AddTrustedOrigin(u.Scheme + "://" + u.Host) // Without it, the check is only stricter.
	}
	mux.Handle("GET /{$}", http.RedirectHandler("/ui/", http.StatusSeeOther))
	mux.HandleFunc("GET /ui/static/{file}", ui.ServeStatic)
	c.public("GET /", func(*visit) error { return errNoPage() })
	c.private("GET /{$}", func(v *visit) error { return v.redirect(path("deployments")) })
	c.mountSignIn()
	c.mountDeployments()
	c.mountOperations()
	c.mountModules()
	c.mountUpgrades()
	c.mountGuardrails()
	c.mountAudit()
	c.mountSettings()
}

// Routes returns the pattern of every route that needs a session.
func (c *Console) Routes() []string { return c.routes }

func below(pattern string) string { return strings.Replace(pattern, " /", " /ui/", 1) }

// public adds a route below /ui that needs no session.
func (c *Console) public(pattern string, h handler) {
	c.route(pattern, func(v *visit) error {
		if err := v.readForm(maxPublicForm); err != nil {
			return err
		}
		return h(v)
	})
}

// maxPublicForm is enough to sign in or out, and too little for a stranger to hold memory with.
const maxPublicForm = 16 << 10

func (c *Console) route(pattern string, h handler) {
	c.mux.HandleFunc(below(pattern), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		v := &visit{Console: c, ctx: r.Context(), w: w, r: r}
		err := v.admit()
		if err == nil {
			err = h(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

// private adds a route for members of a tenant.
func (c *Console) private(pattern string, h handler) {
	c.routes = append(c.routes, below(pattern))
	c.route(pattern, func(v *visit) (err error) {
		v.caller, err = v.resume()
		if problem.Is(err, problem.Unauthenticated) {
			return v.askToSignIn()
		}
		if err != nil {
			return err
		}
		memory.SetOwner(v.ctx, memory.Owner{Tenant: v.caller.Tenant})
		if v.caller.RequireMember() != nil {
			return v.showNoRole()
		}
		if err := v.readForm(maxForm); err != nil {
			return err
		}
		if v.posted(anyway) == "" {
			v.caller.Listener = access.Stop
		}
		return h(v)
	})
}

// form adds a page that is posted back to itself.
func (c *Console) form(path string, h handler) {
	c.private("GET "+path, h)
	c.private("POST "+path, h)
}

// admit refuses what another site had a browser send.
func (v *visit) admit() error {
	if v.Dev != nil && !isLoopback(v.r.Host) {
		// Another site can point its own name at this machine, and would then count as the same origin.
		return problem.New(problem.Forbidden, "wrong_host", "Dev mode answers only at %s.", v.URL)
	}
	if v.origins.Check(v.r) != nil {
		return problem.New(problem.Forbidden, "cross_origin", "Another site sent this request, so it was refused.")
	}
	return nil
}

func (v *visit) readForm(limit int64) error {
	body, err := memory.ReadAll(v.ctx, v.r.Body, limit)
	if err == nil {
		// The fields are copies, and are copied again as they are decoded.
		err = memory.Reserve(v.ctx, 4*int64(len(body)))
	}
	if problem.Code(err) != "" {
		return err
	}
	v.r.Body = io.NopCloser(bytes.NewReader(body))
	if err != nil || v.r.ParseForm() != nil {
		return problem.New(problem.Malformed, "malformed",
			"The form cannot be read. It may hold %d MiB in 10,000 fields; for more, use the command line.", maxForm>>20)
	}
	return nil
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}

func errNoPage() error { return problem.New(problem.NotFound, "no_route", "There is no such page.") }
