package callback

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	maxAnswer  = 512 << 20
	firstPause = 200 * time.Millisecond
	maxPause   = 15 * time.Second
	// busyPatience is for a service that says it is busy, and so is known to be there.
	busyPatience = 20 * time.Minute
)

var web = &http.Client{
	// Longer than the 230 seconds after which Azure's front end gives up on a request.
	Timeout: 4 * time.Minute,
	// A redirect could carry the token and the nonce to another address.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// ParseURL returns an address to which a token may be sent.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.User != nil {
		return nil, errors.New("it is not a URL such as https://plangate.example.com")
	}
	ip, _ := netip.ParseAddr(address.Hostname())
	loopback := ip.IsLoopback() || address.Hostname() == "localhost"
	if address.Scheme == "https" || address.Scheme == "http" && loopback {
		return address, nil
	}
	return nil, errors.New("it must start with https://; plain HTTP is for loopback only")
}

type request struct {
	method, url string
	header      http.Header
	body        []byte
}

// networkError is a call that got no whole answer.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

// statusError is an answer other than a 2xx.
type statusError struct {
	status     int
	body       []byte
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the answer was %d %s", e.status, http.StatusText(e.status))
}

func (e *statusError) problem() *problem.Error {
	var stated struct{ Code, Detail string }
	// A gateway's error page is no problem document; then the status is all there is to say.
	_ = json.Unmarshal(e.body, &stated)
	return &problem.Error{
		Kind: problem.Kind(e.status), Code: stated.Code, Detail: cmp.Or(stated.Detail, e.Error()),
		RetryAfter: e.retryAfter,
	}
}

func (r request) send(ctx context.Context, bearer string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header = r.header.Clone()
	req.Header.Set("Authorization", "Bearer "+bearer)
	return receive(web, req)
}

// Download fetches a public file, following redirects, and tries again as a callback does. The caller verifies it.
func Download(ctx context.Context, transport http.RoundTripper, url string, patience time.Duration) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: transport, Timeout: web.Timeout}
	return persist(ctx, patience, func() ([]byte, error) { return receive(client, req) })
}

func receive(client *http.Client, req *http.Request) ([]byte, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, networkError{err}
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	switch {
	case err != nil:
		return nil, networkError{err}
	case len(body) > maxAnswer:
		return nil, fmt.Errorf("the answer is larger than %d MiB", maxAnswer>>20)
	case resp.StatusCode >= http.StatusMultipleChoices:
		seconds, _ := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32)
		return nil, &statusError{status: resp.StatusCode, body: body, retryAfter: time.Duration(seconds) * time.Second}
	}
	return body, nil
}

// persist repeats attempt, with growing pauses, for as long as its failures may pass and patience lasts.
func persist(ctx context.Context, patience time.Duration, attempt func() ([]byte, error)) ([]byte, error) {
	started := time.Now()
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		answer, err := attempt()
		asked, again := mayPass(err)
		wait := max(asked, pause/2+rand.N(pause/2)) //nolint:gosec // Jitter need not be unpredictable.
		if patience > 0 && problem.Is(err, problem.Busy) {
			patience = max(patience, busyPatience)
		}
		if !again || time.Since(started)+wait > patience {
			return answer, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// mayPass reports whether the same call could succeed later, and how long the other side asked to wait.
func mayPass(err error) (time.Duration, bool) {
	if p, ok := problem.As(err); ok {
		return p.RetryAfter, transient(int(p.Kind))
	}
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.retryAfter, transient(e.status)
	}
	return 0, errors.As(err, new(networkError))
}

func transient(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError
}

// Refused reports whether err is the service's definite no, as opposed to a failure that may pass.
func Refused(err error) bool {
	p, ok := problem.As(err)
	return ok && int(p.Kind) >= http.StatusBadRequest && !transient(int(p.Kind))
}
