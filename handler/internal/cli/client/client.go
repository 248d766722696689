// Package client calls Plangate's API.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// ErrUnreachable means that no complete answer arrived. The request may still have taken effect.
var ErrUnreachable = errors.New("no answer from Plangate")

// Client calls one service as one caller. A refusal comes back as a [*problem.Error].
type Client struct {
	// URL is the service's address, without /api.
	URL   string
	Token secret.Value
	// HTTP is [http.DefaultClient] if nil.
	HTTP *http.Client
	// Header is added to every request.
	Header http.Header
	// The service warns of some changes, such as one that leaves too few approvers. If Confirm is set, the change is made
	// only after Confirm returns nil. Otherwise the change is made at once, and Warn is called if it is set.
	Confirm func(warning string) error
	Warn    func(warning string)
}

// Path joins segments into a path below /api, escaping each.
func Path(segments ...any) string {
	var b strings.Builder
	for _, segment := range segments {
		b.WriteString("/" + url.PathEscape(fmt.Sprint(segment)))
	}
	return b.String()
}

// With returns a client that adds a header to its requests.
func (c Client) With(name, value string) Client {
	c.Header = c.Header.Clone()
	if c.Header == nil {
		c.Header = http.Header{}
	}
	c.Header.Set(name, value)
	return c
}

// Do sends a request to a path below /api. The body is nil, an [io.Reader], or a value to encode as JSON. Do copies the
// answer to out if that is an [io.Writer], drops the answer if out is nil, and otherwise decodes it into out.
func (c Client) Do(ctx context.Context, method, path string, body, out any) error {
	if _, isStream := body.(io.Reader); isStream || c.Confirm == nil {
		return c.send(ctx, method, path, body, out)
	}
	err := c.With("Plangate-Warnings", "stop").send(ctx, method, path, body, out)
	if problem.Code(err) != access.TooFewApprovers {
		return err
	}
	if err := c.Confirm(err.Error()); err != nil {
		return err
	}
	c.Warn = nil
	return c.send(ctx, method, path, body, out)
}

func (c Client) send(ctx context.Context, method, path string, body, out any) error {
	content, isStream := body.(io.Reader)
	if !isStream && body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return fmt.Errorf("encoding the request: %w", err)
		}
		content = bytes.NewReader(data)
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+"/api"+path, content)
	if err != nil {
		return fmt.Errorf("making the request: %w", err)
	}
	request.Header = c.With("Content-Type", "application/json").Header
	if !c.Token.IsZero() {
		request.Header.Set("Authorization", "Bearer "+c.Token.Reveal())
	}
	httpClient := c.HTTP
	if httpClient == nil {
		httpClient = http.DefaultClient
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return readProblem(response)
	}
	if warning := response.Header.Get("Plangate-Warning"); warning != "" && c.Warn != nil {
		c.Warn(warning)
	}
	if out == nil || response.StatusCode == http.StatusNoContent {
		return nil
	}
	if w, isWriter := out.(io.Writer); isWriter {
		if _, err := io.Copy(w, response.Body); err != nil {
			return fmt.Errorf("copying the answer: %w", err)
		}
		return nil
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(out); err != nil {
		return fmt.Errorf("reading the answer of %s; is it Plangate's address? %w", c.URL, err)
	}
	return nil
}

func readProblem(response *http.Response) error {
	var body struct {
		Code   string          `json:"code"`
		Detail string          `json:"detail"`
		Errors []problem.Field `json:"errors"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 4<<20)).Decode(&body) != nil || body.Detail == "" {
		body.Detail = fmt.Sprintf("%s answered %s. Check that it is Plangate's address.", response.Request.URL.Host,
			response.Status)
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return &problem.Error{
		Kind: problem.Kind(response.StatusCode), Code: body.Code, Detail: body.Detail, Fields: body.Errors,
		RetryAfter: time.Duration(seconds) * time.Second,
	}
}
