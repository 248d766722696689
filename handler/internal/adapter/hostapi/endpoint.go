package hostapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

const (
	// timeout limits every request except a download. It is well within the 230 seconds that Azure's front end waits
	// for the service's own response.
	timeout = 90 * time.Second
	// maxAttempts limits how often one request is sent. A request is sent again only if the host turned it away without
	// acting on it.
	maxAttempts = 3
	// tokenMargin is how long before its expiry a token is replaced.
	tokenMargin = 5 * time.Minute
)

// Product describes how one git host differs from the others at the level of HTTP.
type Product struct {
	Name string
	// HasQuota is true if an X-RateLimit-Remaining of 0 means that calls will fail until X-RateLimit-Reset.
	HasQuota bool
	// RedirectsToSignIn is true if the host answers a bad credential with a 302. Otherwise a 302 is returned to the
	// caller as a normal response.
	RedirectsToSignIn bool
}

// Endpoint is a host's API as one version of one connection uses it. It remembers the connection's rate limit, and is
// safe for concurrent use.
type Endpoint struct {
	config     Config
	product    Product
	connection string
	host       string

	mu          sync.Mutex
	pausedUntil time.Time
}

// NewEndpoint returns the endpoint of the API at an address. The connection's name is used in error messages.
func NewEndpoint(config Config, product Product, connection string, api *url.URL) *Endpoint {
	return &Endpoint{config: config, product: product, connection: connection, host: api.Host}
}

// Token is the value of an Authorization header.
type Token struct {
	Header secret.Value
	// Expires is zero for a token that cannot be replaced.
	Expires time.Time
}

// TokenSource gets a token. It is called again when the last token is about to expire or has been rejected.
type TokenSource func(ctx context.Context) (Token, error)

// StaticToken returns a source that always gives the same header, for a token that is stored in a connection.
func StaticToken(header string) TokenSource {
	token := Token{Header: secret.New(header)}
	return func(context.Context) (Token, error) { return token, nil }
}

// Client returns an HTTP client that adds the credential to its requests, sends them only to the endpoint's host, and
// obeys the endpoint's rate limit. The client follows no redirects, and returns an error for an unsuccessful status;
// see [Status] and [Endpoint.Explain].
func (e *Endpoint) Client(tokens TokenSource) *http.Client {
	return PlainClient(&signingTransport{endpoint: e, source: tokens})
}

// PlainClient returns a client that adds no credential and follows no redirect.
func PlainClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// ForDownloads returns a copy of a client with a timeout that is long enough for the largest archive.
func ForDownloads(client *http.Client) *http.Client {
	copied := *client
	copied.Timeout = source.DownloadTimeout
	return &copied
}

type signingTransport struct {
	endpoint *Endpoint
	source   TokenSource
	cached   atomic.Pointer[Token]
}

func (t *signingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close() // Each attempt reads its own copy, from GetBody.
	}
	if request.URL.Scheme != "https" || !strings.EqualFold(request.URL.Host, t.endpoint.host) {
		return nil, fmt.Errorf("the credential is for https://%s alone", t.endpoint.host)
	}
	// There is no delay between attempts here, because each attempt first waits for the host's own rate limit.
	response, err := backoff.Retry(request.Context(), func() (*http.Response, error) {
		response, retryable, err := t.attempt(request)
		if !retryable {
			err = backoff.Permanent(err)
		}
		return response, err
	}, backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(maxAttempts))
	err = backoff.LastError(err)
	if isRateLimit(err) {
		return nil, t.endpoint.rateLimited()
	}
	return response, err
}

// attempt sends a request once, and reports whether sending it again would be both safe and useful. That is so after a
// rate limit, and after a cached token was rejected. Other temporary errors are left to the caller, because the host
// may already have acted on the request, for example by starting a run.
func (t *signingTransport) attempt(request *http.Request) (response *http.Response, retryable bool, err error) {
	ctx := request.Context()
	if err := t.endpoint.wait(ctx); err != nil {
		return nil, false, err
	}
	token, reused, err := t.token(ctx)
	if err != nil {
		return nil, false, err
	}
	signed := request.Clone(ctx)
	signed.Header.Set("Authorization", token.Header.Reveal())
	if request.GetBody != nil {
		signed.Body, err = request.GetBody()
		if err != nil {
			return nil, false, err
		}
	}
	response, err = t.endpoint.send(signed)
	if t.endpoint.isRejection(Status(err)) && !token.Expires.IsZero() {
		// A token can be revoked before it expires while the key that obtained it is still good. Forget the token, so
		// that the next attempt gets a new one.
		t.cached.CompareAndSwap(token, nil)
		return nil, reused, err
	}
	return response, isRateLimit(err), err
}

// token returns the cached token or fetches a new one. It holds no lock while it fetches, so two concurrent calls may
// both fetch a token, which is harmless.
func (t *signingTransport) token(ctx context.Context) (token *Token, reused bool, err error) {
	token = t.cached.Load()
	if token != nil && t.endpoint.config.Now().Add(tokenMargin).Before(token.Expires) {
		return token, true, nil
	}
	fresh, err := t.source(ctx)
	if err != nil {
		return nil, false, err
	}
	t.cached.Store(&fresh)
	return &fresh, false, nil
}

func (e *Endpoint) send(request *http.Request) (*http.Response, error) {
	response, err := e.config.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	status := response.StatusCode
	succeeded := status < http.StatusMultipleChoices || status == http.StatusFound
	if succeeded && !e.isRejection(status) {
		e.Pause(response.Header, false)
		response.Body = http.MaxBytesReader(nil, response.Body, archive.MaxDownloadSize)
		return response, nil
	}
	defer response.Body.Close()
	refused := readStatusError(response)
	e.Pause(response.Header, refused.rateLimit)
	return nil, refused
}

// Download fetches a pre-signed URL. It does not send the connection's credential.
func (e *Endpoint) Download(ctx context.Context, address *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := ForDownloads(PlainClient(e.config.Transport)).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return archive.Download(ctx, response.Body)
	case http.StatusNotFound:
		return nil, readStatusError(response)
	default:
		// This is not a statusError, because a 401 or 403 would be blamed on the credential, which was not sent.
		return nil, fmt.Errorf("the download answered HTTP %d", response.StatusCode)
	}
}
