package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/cli/client"
)

// given reports whether the user has set a flag that stands for a field of the request.
func (inv *invocation) given(f flagSpec) bool { return !f.isOption && inv.cmd.Flags().Changed(f.name) }

func (inv *invocation) query() (url.Values, error) {
	query := url.Values{}
	if !inv.hasBody() {
		for name, value := range inv.fixedFields() {
			query.Set(name, fmt.Sprint(value))
		}
	}
	for _, f := range inv.flags {
		if inv.given(f) && (f.inQuery || !inv.hasBody()) {
			value, err := inv.value(f)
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

// body returns the request's body, and the client to send it with. The flags are applied on top of --file, or else on
// top of the record that the command edits.
func (inv *invocation) body() (client.Client, any, error) {
	if !inv.hasBody() {
		return inv.api, nil, nil
	}
	api := inv.api
	body, err := inv.fileBody()
	if err != nil {
		return api, nil, err
	}
	if inv.editedPath != "" {
		api, body, err = inv.edited(body)
		if err != nil {
			return api, nil, err
		}
	}
	if body == nil {
		body = object{}
	}
	if err := inv.fill(body); err != nil {
		return api, nil, err
	}
	takesNoBody := len(body) == 0 && inv.editedPath == "" && len(inv.flags) == 0
	if takesNoBody {
		return api, nil, nil
	}
	return api, body, nil
}

func (inv *invocation) fixedFields() object {
	fields := maps.Clone(inv.fixed)
	for name, value := range fields {
		if argument, ok := value.(argumentValue); ok {
			fields[name] = inv.args[string(argument)]
		}
	}
	return fields
}

// fill sets the fixed fields and the given flags in a body.
func (inv *invocation) fill(body object) error {
	maps.Copy(body, inv.fixedFields())
	for _, f := range inv.flags {
		if inv.given(f) && !f.inQuery {
			if err := inv.set(body, f); err != nil {
				return err
			}
		}
	}
	if inv.editBody != nil {
		return inv.editBody(inv, body)
	}
	return nil
}

// maxBody is the largest size of the file that --file names.
const maxBody = 32 << 20

func (inv *invocation) fileBody() (object, error) {
	if !inv.cmd.Flags().Changed(bodyFile.name) {
		return nil, nil
	}
	name := inv.flagText(bodyFile.name)
	text, err := inv.readText(name, maxBody)
	if err != nil {
		return nil, err
	}
	inv.bodyText = text
	if err := textfile.CheckJSON(text); err != nil {
		return nil, unusable("%s: %v.", name, err)
	}
	body, ok := decode(text).(object)
	if !ok {
		return nil, unusable("%s: Give one JSON object.", name)
	}
	return body, nil
}

func (inv *invocation) readText(name string, maxBytes int64) ([]byte, error) {
	data, err := inv.read(name, maxBytes)
	if err != nil {
		return nil, err
	}
	data, err = textfile.Decode(data)
	if err != nil {
		return nil, unusable("%s: %v", name, err)
	}
	return data, nil
}

// edited reads the record that the command edits. It returns the writable fields of the file, or of the record if there
// is no file. The client that it returns sends If-Match, so the write fails if someone else changes the record first.
func (inv *invocation) edited(file object) (client.Client, object, error) {
	var record object
	if err := inv.get(inv.editedPath, &record); err != nil {
		return inv.api, nil, err
	}
	writable, err := inv.writable()
	if err != nil {
		return inv.api, nil, err
	}
	api, body := inv.api, file
	if file == nil {
		body = maps.Clone(record)
	}
	if edition := cmp.Or(editionOf(body), editionOf(record)); edition != "" {
		api = api.With("If-Match", `"`+edition+`"`)
	}
	if definition, ok := body["definition"].(object); ok {
		body = definition
	}
	// Only read-only fields are dropped. An unknown field stays, so that the service can refuse the misspelling.
	maps.DeleteFunc(body, func(name string, _ any) bool {
		_, shown := record[name]
		_, canWrite := writable[name]
		return shown && !canWrite
	})
	return api, body, nil
}

// editionOf returns the number that If-Match takes for a record, or "". For a deployment that is its revision.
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

// writable returns the fields that the command's request may have. It reads them from the service's OpenAPI document,
// so that an update does not reset fields which only a newer service has.
func (inv *invocation) writable() (object, error) {
	var document object
	if err := inv.get("/openapi.json", &document); err != nil {
		return nil, err
	}
	paths := objectAt(document, "paths")
	for pattern := range paths {
		if placeholder.ReplaceAllString(pattern, "*") == placeholder.ReplaceAllString("/api"+inv.path(), "*") {
			item, _ := paths[pattern].(object)
			schema := objectAt(item, strings.ToLower(inv.method())+".requestBody.content.application/json.schema")
			ref, _ := schema["$ref"].(string)
			if fields := objectAt(document, "components.schemas."+path.Base(ref)+".properties"); len(fields) > 0 {
				return fields, nil
			}
		}
	}
	return nil, fmt.Errorf("%s does not have the route %s. Use the same version of plangate as the service",
		inv.api.URL, inv.route)
}
