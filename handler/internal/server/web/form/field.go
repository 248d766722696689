package form

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

const timeLayout = "2006-01-02T15:04:05"

// Field is one part of a form, with its current content.
type Field struct {
	*Schema
	// id names its control. It stays the same while rows come and go.
	id string
	// row identifies a row of a list or map. key is the key of a map's row.
	row      int
	key      string
	isRow    bool
	text     string
	children []*Field
	// raw is set while the value is edited as JSON, whatever its kind.
	raw bool
	// reference names the output of another Resource or deployment that is used in place of a value.
	reference string
	// clear asks for a stored secret to be removed.
	clear bool
	// empty says that an input's empty box stands for the empty text, and not for the input's default.
	empty bool
	// path is where the value is in the request, as problems name it.
	path  string
	fault string
	focus bool
}

// all yields a field and everything in it.
func (f *Field) all() iter.Seq[*Field] {
	return func(yield func(*Field) bool) { f.walk(yield) }
}

func (f *Field) walk(yield func(*Field) bool) bool {
	return yield(f) && !slices.ContainsFunc(f.children, func(child *Field) bool { return !child.walk(yield) })
}

// fill returns the field that shows a decoded JSON value.
func fill(s *Schema, id string, value any, given bool) *Field {
	f := &Field{Schema: s, id: id}
	object, _ := value.(map[string]any)
	if output := deployment.FormatReference(value); output != "" && s.mayReferTo(output) {
		f.reference, given, object = output, false, nil
	}
	if !given || s.Secret || value == nil && !s.Input {
		value, given = nil, false
	}
	if given && !s.fits(value) {
		f.raw, f.text = true, ui.JSON(value)
		return f
	}
	switch s.Kind {
	case Object:
		for _, p := range s.Properties {
			inner, has := object[p.Name]
			f.children = append(f.children, fill(p, id+"."+p.Name, inner, has))
		}
	case List:
		items, _ := value.([]any)
		for _, item := range items {
			f.addRow("", item, true)
		}
	case Map:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			f.addRow(key, object[key], true)
		}
	default:
		if given {
			f.text = s.format(value)
			f.empty = s.Input && s.Kind == String && f.text == ""
		}
	}
	return f
}

// mayReferTo reports whether an output can stand in for the value.
func (s *Schema) mayReferTo(output string) bool {
	return s.Input && (!s.OfRootModule || deployment.IsOfOtherDeployment(output))
}

// fits reports whether a value would come back unchanged from the control of its kind.
func (s *Schema) fits(value any) bool {
	if !s.Input || s.Kind == JSON {
		return true
	}
	switch v := value.(type) {
	case string:
		return s.Kind == String && !strings.ContainsAny(v, "\r\x00")
	case json.Number:
		return s.Kind == Number
	case bool:
		return s.Kind == Bool
	case []any:
		return s.Kind == List && len(v) > 0
	case map[string]any:
		for key := range v {
			declared := slices.ContainsFunc(s.Properties, func(p *Schema) bool { return p.Name == key })
			if s.Kind == Object && !declared || key == "" || strings.ContainsAny(key, "\r\n\x00") {
				return false
			}
		}
		return (s.Kind == Object || s.Kind == Map) && len(v) > 0
	}
	return false
}

func (s *Schema) format(value any) string {
	text := fmt.Sprint(value)
	switch s.Kind {
	case JSON:
		return ui.JSON(value)
	case Time:
		if t, err := time.Parse(time.RFC3339, text); err == nil && !t.IsZero() {
			return t.UTC().Format(timeLayout)
		}
		return ""
	default:
		return text
	}
}

func (f *Field) addRow(key string, value any, given bool) *Field {
	row := 0
	if n := len(f.children); n > 0 {
		row = f.children[n-1].row + 1
	}
	child := fill(f.elementFor(key), f.id+"."+strconv.Itoa(row), value, given)
	child.row, child.key, child.isRow = row, key, true
	f.children = append(f.children, child)
	return child
}

// read returns the field that was posted.
func read(s *Schema, id string, posted url.Values) *Field {
	f := &Field{
		Schema: s, id: id, text: strings.ReplaceAll(posted.Get(id), "\r\n", "\n"),
		raw: s.Input && posted.Has(id+":json"), clear: posted.Has(id + ":clear"),
	}
	f.empty = s.Input && posted.Has(id+":empty")
	if other := strings.TrimSpace(posted.Get(id + ":other")); s.Principal && other != "" {
		f.text = other
	}
	if s.Input {
		f.reference = strings.TrimSpace(posted.Get(id + ":output"))
	}
	if f.raw {
		return f
	}
	for _, p := range s.Properties {
		f.children = append(f.children, read(p, id+"."+p.Name, posted))
	}
	last := -1
	for _, text := range posted[id+":row"] {
		// Row numbers must increase, so that a request cannot make the server read one row many times.
		if row, err := strconv.Atoi(text); err == nil && row > last && s.Element != nil {
			rowID := id + "." + strconv.Itoa(row)
			key := posted.Get(rowID + ":key")
			child := read(s.elementFor(key), rowID, posted)
			child.row, child.key, child.isRow, last = row, key, true, row
			f.children = append(f.children, child)
		}
	}
	return f
}

// blank reports whether nothing has been put into a field.
func (f *Field) blank() bool {
	for inner := range f.all() {
		unchecked := inner.Kind == Bool && !inner.Input && inner.text != "true"
		hasText := inner.text != "" && !unchecked || inner.empty
		keepsSecret := inner.Stored && !inner.clear
		if hasText || keepsSecret || inner.reference != "" || inner.key != "" {
			return false
		}
	}
	return true
}

// hasTypedValue reports whether a field has a value of its own, apart from its reference and its key.
func (f *Field) hasTypedValue() bool {
	return f.text != "" || slices.ContainsFunc(f.children, func(child *Field) bool { return !child.blank() })
}

// open reports whether an optional group is shown unfolded.
func (f *Field) open() bool {
	for inner := range f.all() {
		if inner.fault != "" || inner.focus || inner != f && inner.isRow {
			return true
		}
	}
	return !f.blank()
}
