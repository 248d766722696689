// Package form makes a form from a schema, and a value from what was typed into it.
//
// A form is a tree of fields that holds the text as it was typed, so it can always be shown again. Rows are added and
// removed by submitting it. A secret is read but never written back: htmx leaves its control in place instead.
package form

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

// Kind decides which control edits a value.
type Kind int

// The kinds.
const (
	JSON Kind = iota
	String
	Number
	Bool
	Time
	Object
	List
	Map
)

// Schema describes a value and how it is asked for.
type Schema struct {
	Kind Kind
	// Name is the key in the parent object.
	Name, Label, Help, Placeholder string
	Required                       bool
	// Options are the only values of a string.
	Options []string
	// Labels replace the texts of options.
	Labels map[string]string
	// Principal marks a user or a group. Its options are those that are known, and any other can be entered by its id.
	Principal bool
	// Unmarked keeps a field from being called optional, where that depends on the others.
	Unmarked bool
	// Multiline asks for a large control, and Code for a fixed-width one.
	Multiline, Code bool
	Secret          bool
	// Stored is true if a secret already has a value. If its field is left empty, it is decoded as null.
	Stored bool
	// StoredKeys are those rows of a map of secrets that have a value already.
	StoredKeys []string
	// Flat shows an object's properties with nothing around them.
	Flat bool
	// Input marks a module's input. For an input, null, "", false and [] all differ from leaving it out, and any part of
	// it may refer to an output.
	Input bool
	// OfRootModule marks an input that can refer only to another deployment's output.
	OfRootModule bool
	Properties   []*Schema
	// Element describes the rows of a list or map.
	Element *Schema
}

// At returns the schema at a dotted path, in which * is the element of a list or map. It panics if there is none,
// since paths are constants.
func (s *Schema) At(path string) *Schema {
	for name := range strings.SplitSeq(path, ".") {
		if name == "*" {
			s = s.Element
			continue
		}
		s = s.Properties[slices.IndexFunc(s.Properties, func(p *Schema) bool { return p.Name == name })]
	}
	return s
}

// Walk calls visit for the schema, and for every schema in it.
func (s *Schema) Walk(visit func(*Schema)) {
	visit(s)
	for _, property := range s.Properties {
		property.Walk(visit)
	}
	if s.Element != nil {
		s.Element.Walk(visit)
	}
}

// elementFor returns the schema of the row with a key.
func (s *Schema) elementFor(key string) *Schema {
	if !slices.Contains(s.StoredKeys, key) {
		return s.Element
	}
	// Marking the row as required hides the box that removes a secret. Removing the row does that.
	stored := *s.Element
	stored.Stored, stored.Required = true, true
	return &stored
}

// Omit takes properties out of the form.
func (s *Schema) Omit(names ...string) {
	s.Properties = slices.DeleteFunc(s.Properties, func(p *Schema) bool { return slices.Contains(names, p.Name) })
}

// Without takes an option out of a choice.
func (s *Schema) Without(option string) {
	s.Options = slices.DeleteFunc(s.Options, func(other string) bool { return other == option })
}

// Last moves properties to the end of the form.
func (s *Schema) Last(names ...string) {
	slices.SortStableFunc(s.Properties, func(a, b *Schema) int {
		return slices.Index(names, a.Name) - slices.Index(names, b.Name)
	})
}

// Of returns the schema of a request type, from the tags that describe it in the API.
func Of[T any]() *Schema { return ofType(reflect.TypeFor[T]()) }

func ofType(t reflect.Type) *Schema {
	switch t {
	case reflect.TypeFor[secret.Value]():
		return &Schema{Kind: String, Secret: true}
	case reflect.TypeFor[access.Principal]():
		return &Schema{Kind: String, Principal: true}
	case reflect.TypeFor[access.Audience]():
		return &Schema{
			Kind: List, Element: &Schema{Kind: String, Principal: true, Options: []string{string(access.Everyone)}},
		}
	case reflect.TypeFor[time.Time]():
		return &Schema{Kind: Time}
	case reflect.TypeFor[json.RawMessage]():
		return &Schema{Kind: JSON}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return ofType(t.Elem())
	case reflect.String:
		return &Schema{Kind: String}
	case reflect.Bool:
		return &Schema{Kind: Bool}
	case reflect.Int, reflect.Int64:
		return &Schema{Kind: Number}
	case reflect.Slice:
		return &Schema{Kind: List, Element: ofType(t.Elem())}
	case reflect.Map:
		return &Schema{Kind: Map, Element: ofType(t.Elem())}
	case reflect.Struct:
		return &Schema{Kind: Object, Properties: propertiesOf(t)}
	default:
		return &Schema{Kind: JSON}
	}
}

// formWords adapts the API's field descriptions to a form, in which a field is empty and not absent, a box is ticked,
// and people are picked.
var formWords = strings.NewReplacer(" if absent", " if left empty", "If absent", "If left empty", "absent", "empty",
	"Absent", "Empty", "If true", "If ticked", ": user:ID, group:ID or everyone", "")

func propertiesOf(t reflect.Type) (properties []*Schema) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			properties = append(properties, propertiesOf(field.Type)...)
			continue
		}
		if !field.IsExported() || name == "-" || field.Tag.Get("readOnly") == "true" {
			continue
		}
		s := ofType(field.Type)
		s.Name, s.Label, s.Help = name, Label(name), formWords.Replace(field.Tag.Get("doc"))
		// A field whose description speaks of JSON, or of other fields by their keys, has a second text for forms.
		if help, differs := field.Tag.Lookup("form"); differs {
			s.Help = help
		}
		s.Required = options == "" && field.Tag.Get("required") != "false" && s.Kind != Bool
		s.Multiline = name == "reason" || name == "comment"
		if example := field.Tag.Get("example"); example != "" && !s.Principal {
			s.Placeholder = "For example " + example
		}
		if enum := field.Tag.Get("enum"); enum != "" {
			cmp.Or(s.Element, s).Options = strings.Split(enum, ",")
		}
		properties = append(properties, s)
	}
	return properties
}

// Label returns the label of a property of a request.
func Label(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if word == "id" || word == "url" {
			words[i] = strings.ToUpper(word)
		}
	}
	return ui.Capital(strings.Join(words, " "))
}

// document is the part of JSON Schema that a module's inputs use.
type document struct {
	Description string              `json:"description"`
	Type        []string            `json:"type"`
	Items       *document           `json:"items"`
	Properties  map[string]document `json:"properties"`
	Required    []string            `json:"required"`
	Additional  json.RawMessage     `json:"additionalProperties"`
	Default     json.RawMessage     `json:"default"`
	WriteOnly   bool                `json:"writeOnly"`
}

// OfInputs returns the schema of a module's inputs, from their JSON Schema.
func OfInputs(jsonSchema json.RawMessage) (*Schema, error) {
	var d document
	if err := json.Unmarshal(jsonSchema, &d); err != nil {
		return nil, fmt.Errorf("reading a module's schema: %w", err)
	}
	return d.schema(), nil
}

func (d document) schema() *Schema {
	s := &Schema{Help: d.Description, Secret: d.WriteOnly, Input: true}
	if len(d.Default) > 0 {
		s.Placeholder = "Default: " + wording.Unescaped(d.Default)
	}
	var element document
	switch declared := cmp.Or(d.Type...); {
	case declared == "string":
		s.Kind = String
	case d.WriteOnly, declared == "object" && slices.Contains(d.Type, "array"):
		s.Kind = JSON
	case declared == "number":
		s.Kind = Number
	case declared == "boolean":
		s.Kind, s.Options = Bool, []string{"true", "false"}
	case declared == "array" && d.Items != nil:
		s.Kind, s.Element = List, d.Items.schema()
	case declared == "object" && json.Unmarshal(d.Additional, &element) == nil:
		s.Kind, s.Element = Map, element.schema()
	case declared == "object":
		s.Kind, s.Properties = Object, d.properties()
	}
	return s
}

// properties returns an object's properties, with the required ones first.
func (d document) properties() []*Schema {
	var required, optional []*Schema
	for _, name := range slices.Sorted(maps.Keys(d.Properties)) {
		p := d.Properties[name].schema()
		p.Name, p.Label, p.Required = name, name, slices.Contains(d.Required, name)
		if p.Required {
			required = append(required, p)
		} else {
			optional = append(optional, p)
		}
	}
	return append(required, optional...)
}
