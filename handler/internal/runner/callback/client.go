// Package callback is the client that a runner uses to call the service.
//
// An error answer from the service is returned as a *problem.Error. Each step's answer carries the nonce for the next
// step, and the caller keeps track of it.
package callback

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Client makes the callbacks of one operation. It is safe for concurrent use.
type Client struct {
	// RetryTimeout is how long a call is retried, with the same body and nonce, after a temporary failure such as a
	// network error, a 429 or a 5xx. Zero means that there is only one attempt. Otherwise, a 429 extends the timeout to
	// 20 minutes.
	RetryTimeout time.Duration
	// Run is the CI's id of this run.
	Run string

	base   *url.URL
	tokens TokenSource
}

// New returns a client for the operation with the given handle. serviceURL does not include /api, and must use HTTPS
// unless it is a loopback address.
func New(serviceURL, handle string, tokens TokenSource) (*Client, error) {
	base, err := ParseURL(serviceURL)
	if err != nil {
		return nil, err
	}
	return &Client{base: base.JoinPath("api", "callbacks", url.PathEscape(handle)), tokens: tokens}, nil
}

// Claim asks the service for the operation's job, which the service encrypts with key.
func (c *Client) Claim(ctx context.Context, nonce string, key protocol.PublicKey) (protocol.ClaimAnswer, error) {
	jwk, err := json.Marshal(key)
	if err != nil {
		return protocol.ClaimAnswer{}, err
	}
	claim := protocol.Claim{Protocol: protocol.Version, PublicKey: jwk}
	return decode[protocol.ClaimAnswer](c.post(ctx, protocol.StepClaim, nonce, claim))
}

// Heartbeat tells the service that the run is alive. A failed heartbeat is not retried, because the next one follows
// soon.
func (c *Client) Heartbeat(ctx context.Context) (protocol.HeartbeatAnswer, error) {
	once := *c
	once.RetryTimeout = 0
	return decode[protocol.HeartbeatAnswer](once.post(ctx, protocol.StepHeartbeat, "", struct{}{}))
}

// Plan submits a redacted plan, compressed with gzip.
func (c *Client) Plan(ctx context.Context, nonce string, report protocol.PlanReport) (protocol.PlanAnswer, error) {
	return decode[protocol.PlanAnswer](c.post(ctx, protocol.StepPlan, nonce, report))
}

// Result reports how the run ended.
func (c *Client) Result(ctx context.Context, nonce string, result protocol.Result) error {
	_, err := c.post(ctx, protocol.StepResult, nonce, result)
	return err
}

// Archive fetches a module's archive. The caller verifies its digest.
func (c *Client) Archive(ctx context.Context, digest string) ([]byte, error) {
	address := c.base.JoinPath(protocol.StepArchives, url.PathEscape(digest))
	return c.call(ctx, request{method: http.MethodGet, url: address.String(), header: http.Header{}})
}

// Module asks the service to supply the package of a module call.
func (c *Client) Module(ctx context.Context, ask protocol.ModuleRequest) (protocol.ModuleAnswer, error) {
	return decode[protocol.ModuleAnswer](c.post(ctx, protocol.StepModules, "", ask))
}

// Upload sends the service the archive of a module package that the engine downloaded.
func (c *Client) Upload(ctx context.Context, archive []byte) error {
	_, err := c.call(ctx, request{
		method: http.MethodPost, url: c.base.JoinPath(protocol.StepPackages).String(), body: archive,
		header: http.Header{"Content-Type": {"application/gzip"}},
	})
	return err
}

func (c *Client) post(ctx context.Context, step, nonce string, message any) ([]byte, error) {
	body, err := json.Marshal(message)
	if err != nil {
		return nil, fmt.Errorf("encoding the %s: %w", step, err)
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if nonce != "" {
		header.Set(protocol.NonceHeader, nonce)
	}
	if step == protocol.StepPlan {
		header.Set("Content-Encoding", "gzip")
		body, err = compress(body)
		if err != nil {
			return nil, err
		}
	}
	return c.call(ctx, request{method: http.MethodPost, url: c.base.JoinPath(step).String(), header: header, body: body})
}

func (c *Client) call(ctx context.Context, req request) ([]byte, error) {
	if c.Run != "" {
		req.header.Set(protocol.RunHeader, c.Run)
	}
	return retry(ctx, c.RetryTimeout, func() ([]byte, error) {
		token, err := c.tokens.Token(ctx)
		switch {
		case err == nil:
			return req.send(ctx, token)
		case isPermanent(err):
			// The issuer's error is not wrapped, or the caller would mistake it for a refusal by the service.
			return nil, backoff.Permanent(errors.New("getting a workload token: " + err.Error()))
		default:
			return nil, fmt.Errorf("getting a workload token: %w", err)
		}
	})
}

func compress(data []byte) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(data)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}

func decode[T any](body []byte, err error) (T, error) {
	var answer T
	if err == nil && json.Unmarshal(body, &answer) != nil {
		err = errors.New("the answer is not the JSON that was expected; check the URL")
	}
	return answer, err
}
