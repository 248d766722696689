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
	// Table stores the sessions, and Queue has the tasks that remove them when they expire.
	Table store.Table
	Queue *tasks.Queue
	Now   func() time.Time
	// Dev is nil except in dev mode. No setting can fill it.
	Dev *Dev

	mux     *http.ServeMux
	origins *http.CrossOriginProtection
	routes  []string
}

// handler serves one request. If it returns an error, the console shows an error page.
type handler func(req *pageRequest) error

// Mount adds the console's routes to a mux.
func (c *Console) Mount(mux *http.ServeMux) {
	c.mux = mux
	c.origins = http.NewCrossOriginProtection()
	if u, err := url.Parse(c.URL); err == nil {
		// Behind the Functions host, Host is not the name that the browser used.
		_ = c.origins.AddTrustedOrigin(u.Scheme + "://" + u.Host) // A failure only makes the check stricter.
	}
	mux.Handle("GET /{$}", http.RedirectHandler("/ui/", http.StatusSeeOther))
	mux.HandleFunc("GET /ui/static/{file}", ui.ServeStatic)
	c.public("GET /", func(*pageRequest) error { return errNoPage() })
	c.private("GET /{$}", func(req *pageRequest) error { return req.redirect(path("deployments")) })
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

func underUI(pattern string) string { return strings.Replace(pattern, " /", " /ui/", 1) }

// public adds a route below /ui that needs no session.
func (c *Console) public(pattern string, h handler) {
	c.route(pattern, func(req *pageRequest) error {
		if err := req.readForm(maxPublicForm); err != nil {
			return err
		}
		return h(req)
	})
}

// maxPublicForm is large enough to sign in or out, and too small for an anonymous request to use much memory.
const maxPublicForm = 16 << 10

func (c *Console) route(pattern string, h handler) {
	c.mux.HandleFunc(underUI(pattern), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		req := &pageRequest{Console: c, ctx: r.Context(), w: w, r: r}
		err := req.checkOrigin()
		if err == nil {
			err = h(req)
		}
		if err != nil {
			req.showError(err)
		}
	})
}

// private adds a route for members of a tenant.
func (c *Console) private(pattern string, h handler) {
	c.routes = append(c.routes, underUI(pattern))
	c.route(pattern, func(req *pageRequest) (err error) {
		req.caller, err = req.resumeSession()
		if problem.Is(err, problem.Unauthenticated) {
			return req.askToSignIn()
		}
		if err != nil {
			return err
		}
		memory.SetOwner(req.ctx, memory.Owner{Tenant: req.caller.Tenant})
		if req.caller.RequireMember() != nil {
			return req.showNoRole()
		}
		if err := req.readForm(maxForm); err != nil {
			return err
		}
		if req.posted(ignoreWarningField) == "" {
			req.caller.Listener = access.Stop
		}
		return h(req)
	})
}

// form adds a page that is posted back to itself.
func (c *Console) form(path string, h handler) {
	c.private("GET "+path, h)
	c.private("POST "+path, h)
}

// checkOrigin refuses a request that another site made the browser send.
func (req *pageRequest) checkOrigin() error {
	if req.Dev != nil && !isLoopback(req.r.Host) {
		// With DNS rebinding, another site can point its own host name at this machine, and would then count as the same
		// origin.
		return problem.New(problem.Forbidden, "wrong_host", "Dev mode answers only at %s.", req.URL)
	}
	if req.origins.Check(req.r) != nil {
		return problem.New(problem.Forbidden, "cross_origin", "Another site sent this request, so it was refused.")
	}
	return nil
}

func (req *pageRequest) readForm(limit int64) error {
	body, err := memory.ReadAll(req.ctx, req.r.Body, limit)
	if err == nil {
		// The fields are copies, and are copied again as they are decoded.
		err = memory.Reserve(req.ctx, 4*int64(len(body)))
	}
	if problem.Code(err) != "" {
		return err
	}
	req.r.Body = io.NopCloser(bytes.NewReader(body))
	if err != nil || req.r.ParseForm() != nil {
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
