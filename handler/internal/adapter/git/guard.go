package git

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// guard is the HTTP transport for one exchange with a git server. It allows only the configured hosts, adds the
// credential and limits the download size. Every request passes through it, including redirects.
type guard struct {
	config Config
	// origin is the only host that gets the credential.
	origin   string
	user     string
	password secret.Value
	// refusal is why the guard stopped the exchange. It is kept here because go-git does not return every transport
	// error.
	refusal error
}

func (r *Remote) guard(ctx context.Context, tenant string, repo source.Repository) (*guard, error) {
	var faults problem.Fields
	repo.Check("repository", &faults)
	if len(faults) > 0 {
		return nil, faults.Err()
	}
	u, err := url.Parse(repo.URL)
	if err != nil || u.Scheme != "https" || u.Host == "" {
		return nil, problem.InField("repository.url", "give an https: URL; local paths and file: URLs work in dev mode only")
	}
	g := &guard{config: r.config, origin: hostKey(u.Host)}
	if err := g.checkHost(u); err != nil {
		return nil, err
	}
	if repo.Connection == "" {
		return g, nil
	}
	return g, g.loadCredential(ctx, tenant, repo.Connection, u)
}

// loadCredential loads a connection's user name and password, provided that the repository is under the connection's
// url. Without that check, anyone who may use the connection could have its password sent to another allowed host.
func (g *guard) loadCredential(ctx context.Context, tenant, name string, repo *url.URL) error {
	const field = "repository.connection"
	if g.config.Connections == nil {
		return problem.InField(field, "only public repositories can be read here; remove it")
	}
	credential, err := g.config.Connections.OpenCurrent(ctx, tenant, name)
	if err != nil {
		return catalog.AsFieldError(field, err)
	}
	if credential.Kind != connection.Git {
		return problem.InField(field, "%q is of kind %s; choose a connection of kind git", name, credential.Kind)
	}
	scope, err := url.Parse(credential.Settings["url"])
	covered := err == nil && hostKey(scope.Host) == g.origin && strings.HasPrefix(asDirectory(repo), asDirectory(scope))
	if !covered {
		return problem.InField(field, "%q is for %s; choose a connection whose url covers the repository",
			name, credential.Settings["url"])
	}
	g.user, g.password = credential.Settings["username"], credential.Secrets["password"]
	return nil
}

func asDirectory(u *url.URL) string {
	return strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+u.Path), ".git"), "/") + "/"
}

func (g *guard) checkHost(u *url.URL) error {
	isTarget := func(host string) bool { return hostKey(host) == hostKey(u.Host) }
	if slices.ContainsFunc(g.config.AllowedHosts, isTarget) && u.Scheme == "https" && u.User == nil {
		return nil
	}
	return problem.New(problem.Invalid, "host_not_allowed",
		"The repository is at, or redirects to, %s://%s. Plangate reads only by HTTPS, without credentials in the URL, "+
			"from the git hosts that an admin allows. Check the URL, or ask an admin to allow the host.", u.Scheme, u.Host)
}

func hostKey(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }

// RoundTrip implements [http.RoundTripper].
func (g *guard) RoundTrip(request *http.Request) (*http.Response, error) {
	g.refusal = g.checkHost(request.URL)
	if g.refusal != nil {
		return nil, g.refusal
	}
	if !g.password.IsZero() && hostKey(request.URL.Host) == g.origin {
		request = request.Clone(request.Context())
		request.SetBasicAuth(g.user, g.password.Reveal())
	}
	response, err := g.config.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	g.refusal = g.checkStatus(request, response.StatusCode)
	if g.refusal != nil {
		return nil, errors.Join(g.refusal, response.Body.Close())
	}
	response.Body = &boundedBody{ReadCloser: response.Body, guard: g, left: archive.MaxDownloadSize}
	return response, nil
}

// checkStatus turns an error status into a problem. The problem never quotes the response body, because the server
// could put anything in it.
func (g *guard) checkStatus(request *http.Request, status int) error {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusNotFound,
		// Azure DevOps sends this status with its sign-in page.
		status == http.StatusNonAuthoritativeInfo:
		return problem.New(problem.Invalid, "repository_unreadable",
			"%s has no such repository, or does not let Plangate read it (HTTP %d). Check the URL; a private repository "+
				"needs a Connection that can read it.", request.URL.Host, status)
	case status >= http.StatusBadRequest && request.Method == http.MethodGet:
		return problem.New(problem.Upstream, "git_host_failed",
			"%s answered with HTTP %d. Try again later.", request.URL.Host, status)
	}
	return nil
}

// explain turns an error from an exchange with the server into a problem for the user.
func (g *guard) explain(ctx context.Context, err error) error {
	switch {
	case g.refusal != nil:
		return g.refusal
	case isProblem(err):
		return err
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil:
		return problem.New(problem.Upstream, "git_host_failed", "%s took too long to answer. Try again later.", g.origin)
	}
	if unreached, ok := errors.AsType[*url.Error](err); ok {
		return problem.New(problem.Upstream, "git_host_failed",
			"%s could not be reached (%.200v). Check the URL, or try again later.", g.origin, unreached.Err)
	}
	return problem.New(problem.Upstream, "git_host_failed",
		"%s did not answer as a git server does. Check that the URL is the one to clone, or try again later.", g.origin)
}

func isProblem(err error) bool { return problem.Code(err) != "" }

type boundedBody struct {
	io.ReadCloser
	guard *guard
	left  int
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.left -= n
	if b.left < 0 {
		b.guard.refusal = archive.TooLarge("The repository's download is larger than %d MiB.", archive.MaxDownloadSize>>20)
		return 0, b.guard.refusal
	}
	return n, err
}
