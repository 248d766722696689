package githubtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
)

const jsonType = "application/json"

// operation is one method on one path of the OpenAPI description. Its checks are stricter than OpenAPI's: they also
// refuse any parameter or property that is not described.
type operation struct{ *routers.Route }

func (o operation) input(r *http.Request) *openapi3filter.RequestValidationInput {
	values := map[string]string{}
	for _, parameter := range o.Operation.Parameters {
		values[parameter.Value.Name] = r.PathValue(parameter.Value.Name)
	}
	return &openapi3filter.RequestValidationInput{
		Request: r, PathParams: values, Route: o.Route, Options: &openapi3filter.Options{SkipSettingDefaults: true},
	}
}

// checkRequest returns the body of a valid request.
func (o operation) checkRequest(r *http.Request) ([]byte, error) {
	if r.Header.Get("X-GitHub-Api-Version") != "2022-11-28" {
		return nil, errors.New("it does not ask for the described version of the API")
	}
	for name := range r.URL.Query() {
		if o.Operation.Parameters.GetByInAndName("query", name) == nil {
			return nil, fmt.Errorf("there is no parameter %q", name)
		}
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	// go-github sends null where it has no options, which GitHub takes as no body.
	if string(bytes.TrimSpace(body)) == "null" {
		r.Body, body = http.NoBody, nil
	}
	if err := openapi3filter.ValidateRequest(r.Context(), o.input(r)); err != nil || len(body) == 0 {
		return body, err
	}
	if o.Operation.RequestBody == nil {
		return nil, errors.New("it takes no body")
	}
	_, err = conform(o.Operation.RequestBody.Value.Content.Get(jsonType).Schema.Value, body)
	return body, err
}

// checkAnswer validates a response, and returns its body with placeholders for required properties that the double
// leaves out. The description omits many error responses, so only a success must have a described status.
func (o operation) checkAnswer(r *http.Request, a answer) (body any, err error) {
	body = a.Body
	_, isRaw := body.([]byte) // GitHub's own media types have no schema.
	if described := o.Operation.Responses.Status(a.Status); described != nil && body != nil && !isRaw {
		if content := described.Value.Content.Get(jsonType); content != nil {
			body, err = conform(content.Schema.Value, hostapitest.Marshal(body))
			if err != nil {
				return a.Body, err
			}
		}
	}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: o.input(r), Status: a.Status, Header: http.Header{"Content-Type": {jsonType}},
		Options: &openapi3filter.Options{IncludeResponseStatus: a.Status < http.StatusBadRequest, ExcludeResponseBody: isRaw},
	}
	for name, values := range a.Header {
		input.Header[name] = values
	}
	return body, openapi3filter.ValidateResponse(r.Context(), input.SetBodyBytes(hostapitest.Marshal(body)))
}

func conform(schema *openapi3.Schema, data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return value, complete(schema, value)
}

// complete adds the required properties that a value lacks, and refuses one that is not described.
func complete(schema *openapi3.Schema, value any) (err error) {
	if items, ok := value.([]any); ok && schema.Items != nil {
		for _, item := range items {
			err = errors.Join(err, complete(schema.Items.Value, item))
		}
	}
	fields, ok := value.(object)
	if ok && len(schema.OneOf) == 2 && strings.HasSuffix(schema.OneOf[1].Ref, "/empty-object") {
		schema = schema.OneOf[0].Value
	}
	if !ok || len(schema.Properties) == 0 {
		return err
	}
	for _, name := range schema.Required {
		if _, given := fields[name]; !given {
			fields[name] = placeholder(schema.Properties[name].Value)
		}
	}
	for name, field := range fields {
		if schema.Properties[name] == nil {
			return fmt.Errorf("there is no property %q", name)
		}
		err = errors.Join(err, complete(schema.Properties[name].Value, field))
	}
	return err
}

func placeholder(schema *openapi3.Schema) any {
	switch {
	case schema.Nullable:
		return nil
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case strings.HasPrefix(schema.Format, "uri"):
		return "https://example.test/unused"
	case schema.Type.Is("string"):
		return "2000-01-01T00:00:00Z" // Some times are described as plain strings.
	case schema.Type.Is("boolean"):
		return false
	case schema.Type.Is("array"):
		return []any{}
	case schema.Type.Is("object"):
		return object{}
	default:
		return 0
	}
}
