package form

import (
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// value returns a field's value, and whether the user gave one. It records any errors in the fields.
func (f *Field) value(path string) (value any, given bool) {
	f.path = path
	switch {
	case f.reference != "" && f.hasTypedValue():
		f.fault = "This has both a value and an output. Empty the one that you do not want."
		return nil, false
	case f.clear && f.text != "":
		f.fault = "This has a new value, and is also to be removed. Empty it, or clear the tick."
		return nil, false
	case f.reference != "" && !f.mayReferTo(f.reference):
		f.fault = "Write the other deployment, a slash and its output, such as network/subnet_id."
		return nil, false
	case f.reference != "":
		return deployment.ParseReference(f.reference), true
	case f.Stored && f.text == "":
		return nil, !f.clear
	case f.blank() && !f.Required && !f.Flat:
		f.nameProperties()
		return nil, false
	case f.raw:
		return f.scalar(JSON)
	case f.Kind == Object:
		return f.object(), true
	case f.Kind == List:
		return f.list(), true
	case f.Kind == Map:
		return f.mapping(), true
	}
	return f.scalar(f.Kind)
}

// nameProperties gives paths to the fields of an object that has no value, so that a fault can be shown beside them.
func (f *Field) nameProperties() {
	for _, child := range f.children {
		if f.Kind == Object {
			child.path = f.path + "." + child.Name
			child.nameProperties()
		}
	}
}

func (f *Field) object() map[string]any {
	object := map[string]any{}
	for _, child := range f.children {
		if value, given := child.value(strings.TrimPrefix(f.path+"."+child.Name, ".")); given {
			object[child.Name] = value
		}
	}
	return object
}

func (f *Field) list() []any {
	list := []any{}
	for _, child := range f.children {
		if value, given := child.value(f.path + "." + strconv.Itoa(len(list))); given {
			list = append(list, value)
		} else {
			child.path = ""
		}
	}
	return list
}

func (f *Field) mapping() map[string]any {
	mapping := map[string]any{}
	for _, child := range f.children {
		value, given := child.value(f.path + "." + child.key)
		switch _, twice := mapping[child.key]; {
		case !given:
		case child.key == "":
			child.fault = "Give this row a key, or remove it."
		case twice:
			child.fault = "Another row has this key; keep one of them."
		default:
			mapping[child.key] = value
		}
	}
	return mapping
}

func (f *Field) scalar(kind Kind) (any, bool) {
	text := strings.TrimSpace(f.text)
	if kind == String && (f.Input || f.Secret || f.Code) {
		text = f.text
	}
	switch {
	case text == "" && kind == String && (f.key != "" || f.empty) && !f.Secret:
		return "", true
	case text == "":
		// A required input may be empty here, because Plangate supplies some inputs. The service checks that later.
		if f.Required && !f.Input || f.key != "" {
			f.fault = "Fill this in."
		}
		return nil, false
	case kind == String:
		return text, true
	case kind == Bool:
		return text == "true", true
	case kind == Time:
		for _, layout := range []string{timeLayout, "2006-01-02T15:04"} {
			if t, err := time.Parse(layout, text); err == nil {
				return t.Format(time.RFC3339), true
			}
		}
		f.fault = "Give a date and a time, such as 2030-01-31T17:00."
		return nil, false
	}
	value, err := decode(text)
	if _, isNumber := value.(json.Number); kind == Number && !isNumber {
		f.fault = "Give a number, such as 3."
	} else if err != nil {
		// The decoder's own message quotes the text, which may be a secret.
		f.fault = `Give JSON, such as "text", 3, ["a"] or {"key": true}.`
	}
	return value, f.fault == ""
}

// decode reads one JSON value, and keeps every digit of its numbers.
func decode(text string) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the first value")
	}
	return value, nil
}
