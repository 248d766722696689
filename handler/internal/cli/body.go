package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/cli/client"
)

func (s *session) given(f field) bool { return !f.own && s.cmd.Flags().Changed(f.name) }

func (s *session) query() (url.Values, error) {
	query := url.Values{}
	for _, f := range s.flags {
		if s.given(f) && (f.inQuery || !s.hasBody()) {
			value, err := s.value(f)
			if err != nil {
				return nil, err
			}
			if list, ok := value.([]string); ok {
				value = strings.Join(list, ",")
			}
			if value != nil {
				query.Set(f.path, fmt.Sprint(value))
			}
		}
	}
	return query, nil
}

// body returns the request's body, and the client to send it with. It lays the flags over --file, or else over the
// record that the call edits.
func (s *session) body() (client.Client, any, error) {
	if !s.hasBody() {
		return s.api, nil, nil
	}
	api := s.api
	body, err := s.fileBody()
	if err == nil && s.edits != "" {
		api, body, err = s.edited(body)
	}
	if err != nil {
		return api, nil, err
	}
	if body == nil {
		body = object{}
	}
	if err := s.fill(body); err != nil || len(body) == 0 && s.edits == "" && len(s.flags) == 0 {
		return api, nil, err
	}
	return api, body, nil
}

func (s *session) fill(body object) error {
	for name, value := range s.fixed {
		if argument, ok := value.(argumentValue); ok {
			value = s.args[string(argument)]
		}
		body[name] = value
	}
	for _, f := range s.flags {
		if s.given(f) && !f.inQuery {
			if err := s.set(body, f); err != nil {
				return err
			}
		}
	}
	if s.amend != nil {
		return s.amend(s, body)
	}
	return nil
}

// maxBody is the size of the largest file with a request.
const maxBody = 32 << 20

func (s *session) fileBody() (object, error) {
	if !s.cmd.Flags().Changed(wholeBody.name) {
		return nil, nil
	}
	return s.readObject(s.text(wholeBody.name))
}

func (s *session) readObject(name string) (object, error) {
	text, err := s.readText(name, maxBody)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		}
		return nil, unusable("%s:%d: This is not valid JSON. Look for a comment, or for a missing or extra comma or quote.",
			name, line)
	}
	body, ok := decode(text).(object)
	if !ok {
		return nil, unusable("%s: Give one JSON object.", name)
	}
	return body, nil
}

func (s *session) readText(name string, most int64) ([]byte, error) {
	data, err := s.read(name, most)
	if err != nil {
		return nil, err
	}
	data, err = textfile.Decode(data)
	if err != nil {
		return nil, unusable("%s: %v", name, err)
	}
	return data, nil
}

// edited reads the record that the call edits. It returns what can be written of the file, or without one of the
// record, and a client whose write fails if there has been another since that was read.
func (s *session) edited(file object) (client.Client, object, error) {
	var record object
	if err := s.get(s.edits, &record); err != nil {
		return s.api, nil, err
	}
	writable, err := s.writable()
	if err != nil {
		return s.api, nil, err
	}
	api, body := s.api, file
	if file == nil {
		body = maps.Clone(record)
	}
	if edition := cmp.Or(editionOf(body), editionOf(record)); edition != "" {
		api = api.With("If-Match", `"`+edition+`"`)
	}
	if definition, ok := body["definition"].(object); ok {
		body = definition
	}
	// A field that is neither shown nor writable stays, so that the service refuses the misspelling.
	maps.DeleteFunc(body, func(name string, _ any) bool {
		_, shown := record[name]
		_, canWrite := writable[name]
		return shown && !canWrite
	})
	return api, body, nil
}

func editionOf(record object) string {
	revision, _ := record["revision"].(object)
	for _, value := range []any{record["edition"], record["revision"], revision["number"]} {
		if n, ok := value.(json.Number); ok && n != "0" {
			return n.String()
		}
	}
	return ""
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

// writable returns the fields of the call's body. It asks the service, so that an old program does not reset the
// fields that a newer service has gained.
func (s *session) writable() (object, error) {
	var document object
	if err := s.get("/openapi.json", &document); err != nil {
		return nil, err
	}
	paths := within(document, "paths")
	for pattern := range paths {
		if placeholder.ReplaceAllString(pattern, "*") == placeholder.ReplaceAllString("/api"+s.path(), "*") {
			item, _ := paths[pattern].(object)
			ref, _ := within(item, strings.ToLower(s.method())+".requestBody.content.application/json.schema")["$ref"].(string)
			if fields := within(document, "components.schemas."+path.Base(ref)+".properties"); len(fields) > 0 {
				return fields, nil
			}
		}
	}
	return nil, fmt.Errorf("%s does not describe %s. Use the plangate of the service's version", s.api.URL, s.route)
}
