package stateless

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/stateless/screen"
)

const (
	// maxBody leaves room for the largest configuration to be escaped as JSON.
	maxBody = 4 * screen.MaxSize
)

// resource is the primary data of a JSON:API document.
type resource struct {
	Type       string         `json:"type"`
	ID         string         `json:"id"`
	Attributes map[string]any `json:"attributes"`
}

// readAttributes decodes the attributes of a JSON:API request. It requires neither an id nor a content type, because
// SpaceBuilder's clients send neither.
func readAttributes[T any](r *http.Request, kind string) (T, error) {
	var document struct {
		Data struct {
			Type       string `json:"type"`
			Attributes T      `json:"attributes"`
		} `json:"data"`
	}
	body, err := readBody(r)
	if err != nil {
		return document.Data.Attributes, err
	}
	if err := json.Unmarshal(body, &document); err != nil {
		return document.Data.Attributes, malformed(kind, describeJSON(err))
	}
	if document.Data.Type != kind {
		return document.Data.Attributes, malformed(kind, "The body's data.type is missing or wrong.")
	}
	return document.Data.Attributes, nil
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := memory.ReadAll(r.Context(), r.Body, maxBody)
	if errors.Is(err, memory.ErrTooLarge) {
		return nil, problem.New(problem.TooLarge, "body_too_large",
			"A request holds at most %d MiB, and a configuration %d MiB. Split it.", maxBody>>20, screen.MaxSize>>20)
	}
	if problem.Is(err, problem.Busy) || problem.Is(err, http.StatusRequestTimeout) {
		return nil, err
	}
	if err != nil {
		return nil, problem.New(problem.Malformed, "malformed_body", "The body did not arrive in full. Send it again.")
	}
	text, err := textfile.Decode(body)
	if err != nil {
		return nil, problem.New(problem.Malformed, "malformed_body", "The body is unreadable: %v", err)
	}
	return text, nil
}

// describeJSON says where a JSON error is, without quoting the body.
func describeJSON(err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return "The body's " + wrong.Field + " has the wrong JSON type."
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "The body is not valid JSON at byte " + strconv.FormatInt(syntax.Offset, 10) + "."
	}
	return "The body is not a JSON object."
}

func malformed(kind, fault string) error {
	return problem.New(problem.Malformed, "malformed_body",
		`%s Send {"data": {"type": %q, "attributes": {...}}}, with strings as the attributes.`, fault, kind)
}

func writeResource(w http.ResponseWriter, status int, data resource) {
	writeJSON(w, status, "application/vnd.api+json", map[string]resource{"data": data})
}

// writeProblem writes an RFC 9457 problem document. SpaceBuilder's clients read its title and detail.
func writeProblem(w http.ResponseWriter, p *problem.Error) {
	status := int(p.Kind)
	if p.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(p.RetryAfter.Round(time.Second).Seconds())))
	}
	if p.Kind == problem.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, status, "application/problem+json",
		map[string]any{"title": http.StatusText(status), "status": status, "code": p.Code, "detail": p.Detail})
}

func writeJSON(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}
