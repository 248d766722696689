package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// attemptResult is the outcome of one attempt. Its zero value means success.
type attemptResult struct {
	// problem is shown to admins. It never includes another program's error text, which could quote the secret URL.
	problem    string
	retryAfter time.Duration
	// final is true if the message must not be retried.
	final bool
}

// send makes one attempt, within a time limit.
func (s *Service) send(
	ctx context.Context, tenant string, channel record, queued outboxMessage, limit time.Duration,
) attemptResult {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	endpoint, err := s.open(ctx, tenant, channel.endpointRefs)
	if err != nil {
		slog.ErrorContext(ctx, "a channel's secrets could not be read", "channel", channel.Name, "error", err)
		return attemptResult{problem: "The channel's secrets could not be read from the vault. Plangate's log has the cause."}
	}
	request, err := s.request(ctx, channel.Kind, endpoint, queued)
	if err != nil {
		return attemptResult{problem: fmt.Sprintf("Nothing was sent: %v.", err)}
	}
	// Using the transport directly follows no redirects. It also keeps the URL out of errors, where an http.Client
	// would put it.
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return attemptResult{problem: describeNetworkError(ctx, channel.Host, err)}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // The status decides; the body only explains.
	if response.StatusCode/100 == 2 {
		return attemptResult{}
	}
	status := strconv.Itoa(response.StatusCode)
	if channel.Kind == Slack && slackCode.Match(body) && !strings.Contains(endpoint.URL.Reveal(), string(body)) {
		status += " (" + string(body) + ")"
	}
	return attemptResult{
		problem:    fmt.Sprintf("%s answered %s. %s", channel.Host, status, advice(response.StatusCode)),
		retryAfter: retryAfter(response.Header.Get("Retry-After"), s.ledger.Now()),
		final:      response.StatusCode == http.StatusGone,
	}
}

// slackCode matches Slack's error codes, such as channel_is_archived. No other response body is shown, because it could
// repeat the URL.
var slackCode = regexp.MustCompile(`^[a-z]{1,20}(_[a-z]{1,20}){1,6}$`)

func (s *Service) request(ctx context.Context, kind Kind, to Endpoint, queued outboxMessage) (*http.Request, error) {
	target, err := s.hosts.checkURL(to.URL)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(kind.payload(queued.Message, queued.AnnouncedAt))
	if err != nil {
		return nil, fmt.Errorf("encoding the message: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the channel's URL is not usable; give it again")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Plangate")
	if kind == Webhook {
		key, err := signingKey(to.SigningSecret)
		if err != nil {
			return nil, err
		}
		sign(request.Header, key, queued.id(), s.ledger.Now(), body)
	}
	return request, nil
}

func describeNetworkError(ctx context.Context, host string, err error) string {
	if ctx.Err() != nil {
		return host + " did not answer in time. Check that it is up, and that Plangate's network can reach it."
	}
	if _, is := errors.AsType[*net.DNSError](err); is {
		return "The name " + host + " could not be resolved. Check the URL."
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return "The certificate of " + host + " was not accepted. It must be current, for that name, and trusted."
	}
	return "The connection to " + host + " failed. Check the port, and that Plangate's network can reach it."
}

func advice(status int) string {
	switch {
	case status/100 == 3:
		return "Redirects are not followed; give the channel the final URL."
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "Check that the URL is whole and still valid, and for a webhook that both sides have the same secret."
	case status == http.StatusNotFound, status == http.StatusGone:
		return "The receiver seems to have been removed; give the channel a new URL."
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return "The receiver is busy or faulty."
	}
	return "Check that the channel's kind fits the receiver."
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return date.Sub(now)
	}
	return 0
}
