package hostapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

const (
	maxErrorBodySize = 64 << 10
	maxMessageLength = 400
)

// statusError is a response from the host whose status is not a success.
type statusError struct {
	status int
	// message is the host's error message, if the host sent one as JSON. An HTML error page is never quoted.
	message   string
	rateLimit bool
}

func (r *statusError) Error() string {
	if r.message == "" {
		return fmt.Sprintf("HTTP %d", r.status)
	}
	return fmt.Sprintf("HTTP %d: %s", r.status, r.message)
}

func readStatusError(response *http.Response) *statusError {
	var payload struct{ Message string }
	// Errors are ignored here, because the status is useful even without a message.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodySize))
	_ = json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &payload)
	status, message := response.StatusCode, Truncate(payload.Message, maxMessageLength)

	// GitHub answers 403 both for a missing permission and for a rate limit, so the status alone is not enough.
	mentionsLimit := response.Header.Get("Retry-After") != "" || response.Header.Get("X-RateLimit-Remaining") == "0" ||
		strings.Contains(strings.ToLower(message), "rate limit")
	rateLimit := status == http.StatusTooManyRequests || status == http.StatusForbidden && mentionsLimit
	return &statusError{status: status, message: message, rateLimit: rateLimit}
}

// Status returns the HTTP status of a call that the host answered with an error, or 0 for any other error.
func Status(err error) int {
	if r, ok := errors.AsType[*statusError](err); ok {
		return r.status
	}
	return 0
}

// MessageContains reports whether err is an error response from the host whose message contains text.
func MessageContains(err error, text string) bool {
	r, ok := errors.AsType[*statusError](err)
	return ok && strings.Contains(r.message, text)
}

func isRateLimit(err error) bool {
	r, ok := errors.AsType[*statusError](err)
	return ok && r.rateLimit
}

// isRejection reports whether a status means that the host rejected the credential. That includes 203, which is the
// status of the Azure DevOps sign-in page.
func (e *Endpoint) isRejection(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusNonAuthoritativeInfo ||
		status == http.StatusFound && e.product.RedirectsToSignIn
}

// Explain turns the error of a call into a problem for the user, and returns nil for nil. The problem is a refusal (see
// [problem.IsRefusal]) only if trying again would not help. doing completes the sentence "Plangate could not …", and
// needs names the permission that the call requires.
func (e *Endpoint) Explain(err error, doing, needs string) error {
	if err == nil {
		return nil
	}
	if p, ok := problem.As(err); ok {
		return p
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return archive.TooLarge("The download is larger than %d MiB.", archive.MaxDownloadSize>>20)
	}
	if r, ok := errors.AsType[*statusError](err); ok {
		return e.explainStatus(r, doing, needs)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // Leave out the URL, because a download's URL contains a token.
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	return problem.New(problem.Upstream, "git_host_failed", "Plangate could not %s: %s gave no usable answer (%.200v). "+
		"Try again later; if it keeps failing, check the url of the connection %q.", doing, e.host, err, e.connection)
}

func (e *Endpoint) explainStatus(failed *statusError, doing, needs string) error {
	refuse := func(code, format string, args ...any) error {
		return problem.New(problem.Invalid, code, "Plangate could not %s: %s", doing, fmt.Sprintf(format, args...))
	}
	switch name := e.product.Name; {
	case e.isRejection(failed.status):
		return refuse("credential_rejected", "the credential was rejected by %s (%v). It may have expired, been "+
			"revoked or lack %s; give the connection %q a new one.", name, failed, needs, e.connection)
	case failed.status == http.StatusForbidden:
		return refuse("permission_missing", "%s forbids it (%v). Give the connection %q %s.",
			name, failed, e.connection, needs)
	case failed.status == http.StatusNotFound:
		return refuse("not_found_on_host", "%s does not have it, or hides it (%v). Check the names, and that the "+
			"connection %q has %s.", name, failed, e.connection, needs)
	case failed.status < http.StatusBadRequest:
		return refuse("moved_on_host", "%s says that it has moved (%v). Give Plangate its new name.", name, failed)
	case failed.status < http.StatusInternalServerError && failed.status != http.StatusRequestTimeout:
		return refuse("refused_by_host", "%s refused (%v).", name, failed)
	default:
		return problem.New(problem.Upstream, "git_host_failed",
			"Plangate could not %s: %s failed (%v). Try again later.", doing, name, failed)
	}
}

// Truncate returns text as one line of at most limit characters.
func Truncate(text string, limit int) string {
	letters := []rune(strings.Join(strings.Fields(text), " "))
	if len(letters) > limit {
		letters = append(letters[:limit-1], '…')
	}
	return string(letters)
}
