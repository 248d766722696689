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
	maxRefusalSize   = 64 << 10
	maxMessageLength = 400
)

// refusal is an answer other than success.
type refusal struct {
	status int
	// message is the host's own, if it sent one as JSON. A page of HTML is never quoted.
	message   string
	rateLimit bool
}

func (r *refusal) Error() string {
	if r.message == "" {
		return fmt.Sprintf("HTTP %d", r.status)
	}
	return fmt.Sprintf("HTTP %d: %s", r.status, r.message)
}

func readRefusal(response *http.Response) *refusal {
	var said struct{ Message string }
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalSize)) // The status is enough without it.
	_ = json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &said)
	r := &refusal{status: response.StatusCode, message: Cut(said.Message, maxMessageLength)}
	// GitHub answers 403 both to a missing permission and to too many calls.
	r.rateLimit = r.status == http.StatusTooManyRequests || r.status == http.StatusForbidden &&
		(response.Header.Get("Retry-After") != "" || response.Header.Get("X-RateLimit-Remaining") == "0" ||
			strings.Contains(strings.ToLower(r.message), "rate limit"))
	return r
}

// Status returns the HTTP status with which a host refused a call, or 0 if err is not such a refusal.
func Status(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// Says reports whether err is a host's refusal whose message holds a text.
func Says(err error, text string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && strings.Contains(r.message, text)
}

func isRateLimit(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.rateLimit
}

// isRejection counts 203, which is the status of Azure DevOps' sign-in page.
func (l *Link) isRejection(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusNonAuthoritativeInfo ||
		status == http.StatusFound && l.product.RedirectsToSignIn
}

// Explain makes a problem of the error of a call, and leaves nil as it is. The problem is final only if the host
// refused the call for a reason that lasts. doing completes "Plangate could not", and needs names the permission.
func (l *Link) Explain(err error, doing, needs string) error {
	if err == nil {
		return nil
	}
	if p, ok := problem.As(err); ok {
		return p
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return archive.TooLarge("The download is larger than %d MiB.", archive.MaxDownloadSize>>20)
	}
	if r, ok := errors.AsType[*refusal](err); ok {
		return l.explainRefusal(r, doing, needs)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // The address of a download holds a token.
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	return problem.New(problem.Upstream, "git_host_failed", "Plangate could not %s: %s gave no usable answer (%.200v). "+
		"Try again later; if it lasts, check the url of the connection %q.", doing, l.host, err, l.connection)
}

func (l *Link) explainRefusal(r *refusal, doing, needs string) error {
	final := func(code, format string, args ...any) error {
		return problem.New(problem.Invalid, code, "Plangate could not %s: %s", doing, fmt.Sprintf(format, args...))
	}
	switch name := l.product.Name; {
	case l.isRejection(r.status):
		return final("credential_rejected", "the credential was rejected by %s (%v). It may have expired, been "+
			"revoked or lack %s; give the connection %q a new one.", name, r, needs, l.connection)
	case r.status == http.StatusForbidden:
		return final("permission_missing", "%s forbids it (%v). Give the connection %q %s.", name, r, l.connection, needs)
	case r.status == http.StatusNotFound:
		return final("not_found_on_host", "%s does not have it, or hides it (%v). Check the names, and that the "+
			"connection %q has %s.", name, r, l.connection, needs)
	case r.status < http.StatusBadRequest:
		return final("moved_on_host", "%s says that it has moved (%v). Give Plangate its new name.", name, r)
	case r.status < http.StatusInternalServerError && r.status != http.StatusRequestTimeout:
		return final("refused_by_host", "%s refused (%v).", name, r)
	default:
		return problem.New(problem.Upstream, "git_host_failed",
			"Plangate could not %s: %s failed (%v). Try again later.", doing, name, r)
	}
}

// Cut returns text as one line of at most limit characters.
func Cut(text string, limit int) string {
	letters := []rune(strings.Join(strings.Fields(text), " "))
	if len(letters) > limit {
		letters = append(letters[:limit-1], '…')
	}
	return string(letters)
}
