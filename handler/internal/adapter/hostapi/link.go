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

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

const (
	// timeout bounds one request other than a download, well within the 230 seconds that Azure's front end waits.
	timeout = 90 * time.Second
	// maxSends bounds how often one request is sent. It is sent again only after an answer that turned it away unread.
	maxSends = 3
	// tokenMargin is how long before its expiry a token is replaced.
	tokenMargin = 5 * time.Minute
)

// Product is what differs between hosts at the level of HTTP.
type Product struct {
	Name string
	// HasQuota is true if an X-RateLimit-Remaining of 0 means that calls will fail until X-RateLimit-Reset.
	HasQuota bool
	// RedirectsToSignIn is true if a 302 answers a bad credential. Otherwise it is handed to the caller.
	RedirectsToSignIn bool
}

// Link is the way from one version of a connection to its host. It is safe for concurrent use.
type Link struct {
	config     Config
	product    Product
	connection string
	host       string

	mu          sync.Mutex
	pausedUntil time.Time
}

// NewLink returns the link to the API at an address.
func NewLink(config Config, product Product, connection string, api *url.URL) *Link {
	return &Link{config: config, product: product, connection: connection, host: api.Host}
}

// Token is the value of an Authorization header.
type Token struct {
	Header secret.Value
	// Expires is zero for a token that cannot be replaced.
	Expires time.Time
}

// TokenSource gets a token. It is asked again when that one is about to expire, or has been rejected.
type TokenSource func(ctx context.Context) (Token, error)

// Fixed returns the source of a token that is stored in a connection.
func Fixed(header string) TokenSource {
	token := Token{Header: secret.New(header)}
	return func(context.Context) (Token, error) { return token, nil }
}

// Client returns a client that signs its requests, sends them to the link's host alone, and keeps to the link's rate
// limit. It follows no redirect, and makes an error of a refusal; see [Status] and [Link.Explain].
func (l *Link) Client(tokens TokenSource) *http.Client {
	return PlainClient(&signingTransport{link: l, source: tokens})
}

// PlainClient returns a client that adds no credential and follows no redirect.
func PlainClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// ForDownloads returns a copy of a client that waits as long as the largest archive may take.
func ForDownloads(client *http.Client) *http.Client {
	patient := *client
	patient.Timeout = source.DownloadTimeout
	return &patient
}

type signingTransport struct {
	link   *Link
	source TokenSource
	cached atomic.Pointer[Token]
}

func (t *signingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close() // Each sending reads a copy.
	}
	if request.URL.Scheme != "https" || !strings.EqualFold(request.URL.Host, t.link.host) {
		return nil, fmt.Errorf("the credential is for https://%s alone", t.link.host)
	}
	for sends := 1; ; sends++ {
		response, again, err := t.try(request)
		switch {
		case again && sends < maxSends:
		case isRateLimit(err):
			return nil, t.link.busy()
		default:
			return response, err
		}
	}
}

// try sends a request once, and reports whether sending it again is both safe and of use.
func (t *signingTransport) try(request *http.Request) (response *http.Response, again bool, err error) {
	ctx := request.Context()
	if err := t.link.wait(ctx); err != nil {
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
	response, err = t.link.send(signed)
	if t.link.isRejection(Status(err)) && !token.Expires.IsZero() {
		// A token can be revoked before it expires, and that says nothing about the key that bought it.
		t.cached.CompareAndSwap(token, nil)
		return nil, reused, err
	}
	return response, isRateLimit(err), err
}

// token holds no lock while it fetches: two calls at once may both fetch, which is harmless.
func (t *signingTransport) token(ctx context.Context) (token *Token, reused bool, err error) {
	token = t.cached.Load()
	if token != nil && t.link.config.Now().Add(tokenMargin).Before(token.Expires) {
		return token, true, nil
	}
	fresh, err := t.source(ctx)
	if err != nil {
		return nil, false, err
	}
	t.cached.Store(&fresh)
	return &fresh, false, nil
}

func (l *Link) send(request *http.Request) (*http.Response, error) {
	response, err := l.config.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	status := response.StatusCode
	if !l.isRejection(status) && (status < http.StatusMultipleChoices || status == http.StatusFound) {
		l.Pause(response.Header, false)
		response.Body = http.MaxBytesReader(nil, response.Body, archive.MaxDownloadSize)
		return response, nil
	}
	defer response.Body.Close()
	refused := readRefusal(response)
	l.Pause(response.Header, refused.rateLimit)
	return nil, refused
}

// Download fetches an address that carries its own proof, without the connection's credential.
func (l *Link) Download(ctx context.Context, address *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := ForDownloads(PlainClient(l.config.Transport)).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return archive.Download(ctx, response.Body)
	case http.StatusNotFound:
		return nil, readRefusal(response)
	default:
		// This says nothing about the credential, which was not sent.
		return nil, fmt.Errorf("the download answered HTTP %d", response.StatusCode)
	}
}
