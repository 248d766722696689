package octopus

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	checkTimeout  = 15 * time.Second
	maxRedirects  = 5
	maxAnswerSize = 1 << 20
)

// Checker identifies the callers of requests.
type Checker struct {
	Hosts  Hosts
	Router Router
	// SkipValidation accepts every credential without asking the server. Hosts still applies.
	SkipValidation bool
	// Transport is nil for [http.DefaultTransport].
	Transport http.RoundTripper
}

// Identify returns the caller that a request's headers name, after the caller's server has confirmed the credential.
func (c Checker) Identify(ctx context.Context, header http.Header) (Caller, error) {
	credential, err := credentialOf(header)
	if err != nil {
		return Caller{}, err
	}
	server, err := parseServer(strings.TrimSpace(header.Get("X-Octopus-Url")))
	if err != nil {
		return Caller{}, err
	}
	if err := c.Hosts.check(&server.url); err != nil {
		return Caller{}, err
	}
	caller := Caller{Server: server, credential: credential, router: c.Router}
	if c.SkipValidation {
		caller.User = credential.claimedUser()
		return caller, nil
	}
	caller.User, err = c.askUser(ctx, server, credential)
	if err != nil {
		return Caller{}, err
	}
	return caller, nil
}

func (c Checker) askUser(ctx context.Context, server Server, credential credential) (string, error) {
	base := server.String()
	header := http.Header{"Accept": {"application/json"}}
	credential.sign(header)
	routed := c.Router.routes(server.Host())
	if routed {
		base = "https://" + c.Router.Host
		header.Set("X_REDIRECTION_UPSTREAM_HOST", server.Host())
		header.Set("X_REDIRECTION_SERVICE_API_KEY", c.Router.Key.Reveal())
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/api/users/me", nil)
	if err != nil {
		return "", badURL()
	}
	request.Header = header
	client := http.Client{Transport: c.Transport, Timeout: checkTimeout}
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		// A request through the router follows no redirect, because the router's key would be sent along.
		if routed || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return c.checkRedirect(server, next.URL)
	}
	response, err := client.Do(request)
	if err != nil {
		return "", unreachable(ctx, server, err)
	}
	defer response.Body.Close()
	return userIn(response, server)
}

func (c Checker) checkRedirect(from Server, to *url.URL) error {
	if c.Hosts.check(to) == nil {
		return nil
	}
	return problem.New(problem.Forbidden, "redirect_not_allowed",
		"%s redirects to %.200q, which is not in PLANGATE_OCTOPUS_HOSTS or not HTTPS. Give the server's own address.",
		from.Host(), to.Scheme+"://"+to.Host)
}

func unreachable(ctx context.Context, server Server, err error) error {
	if refusal, ok := problem.As(err); ok {
		return refusal
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// The error's own text is not used, because it can quote what the other side sent.
	cause := "the connection failed"
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		cause = "the name was not found"
	} else if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		cause = "it did not answer in time"
	} else if strings.Contains(err.Error(), "x509:") {
		cause = "its certificate is not trusted"
	}
	return problem.New(problem.Upstream, "octopus_unreachable",
		"%s could not be asked who is calling: %s. Check X-Octopus-Url, then try again.", server.Host(), cause)
}

func userIn(response *http.Response, server Server) (string, error) {
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return "", problem.New(problem.Unauthenticated, "credential_refused",
			"%s refused the token or API key. Send one that is valid there.", server.Host())
	default:
		return "", problem.New(problem.Upstream, "octopus_failed",
			"%s answered /api/users/me with status %d. Check X-Octopus-Url, then try again.",
			server.Host(), response.StatusCode)
	}
	var user struct {
		ID string `json:"Id"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerSize)).Decode(&user); err != nil || user.ID == "" {
		return "", problem.New(problem.Unauthenticated, "no_user",
			"%s did not answer /api/users/me with an Octopus user. Check X-Octopus-Url.", server.Host())
	}
	return user.ID, nil
}
