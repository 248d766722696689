package inputs

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
)

// schema is the subset of JSON Schema that type constraints need. The first entry of Type is the declared type. The
// others are types that the engines convert to it.
type schema struct {
	Dialect              string             `json:"$schema,omitempty"`
	Description          string             `json:"description,omitempty"`
	Type                 []string           `json:"type,omitempty"`
	Pattern              string             `json:"pattern,omitempty"`
	Items                *schema            `json:"items,omitempty"`
	PrefixItems          []*schema          `json:"prefixItems,omitempty"`
	MinItems             *int               `json:"minItems,omitempty"`
	MaxItems             *int               `json:"maxItems,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	Required             []string           `json:"required,omitempty"`
	AdditionalProperties any                `json:"additionalProperties,omitempty"`
	Default              json.RawMessage    `json:"default,omitempty"`
	WriteOnly            bool               `json:"writeOnly,omitempty"`
}

// Schema returns the JSON Schema (2020-12) of an object that holds values for the variables. A schema cannot express
// validation blocks, or that the elements of a collection of "any" must have the same type. [Check] covers both.
func Schema(variables []Variable) (json.RawMessage, error) {
	root := schema{
		Dialect: "https://json-schema.org/draft/2020-12/schema", Type: []string{"object"},
		Properties: map[string]*schema{}, AdditionalProperties: false,
	}
	for _, v := range variables {
		property, err := v.schema()
		if err != nil {
			return nil, fmt.Errorf("variable %q: %w", v.Name, err)
		}
		root.Properties[v.Name] = property
		if v.Required {
			root.Required = append(root.Required, v.Name)
		}
	}
	return json.Marshal(root)
}

func (v Variable) schema() (*schema, error) {
	t, err := ParseType(v.Type)
	if err != nil {
		return nil, err
	}
	s, err := typeSchema(t.cty, t.defaults)
	if err != nil {
		return nil, err
	}
	s.Description = v.Description
	s.Default = v.Default
	s.WriteOnly = v.Sensitive || v.Ephemeral
	if v.Required && !v.Nullable {
		if s.Type == nil {
			s.Type = []string{"object", "array", "string", "number", "boolean"}
		}
		s.Type = slices.DeleteFunc(s.Type, func(name string) bool { return name == "null" })
	}
	return s, nil
}

func typeSchema(ty cty.Type, defaults *typeexpr.Defaults) (*schema, error) {
	switch {
	case ty == cty.String:
		return &schema{Type: []string{"string", "number", "boolean", "null"}}, nil
	case ty == cty.Number:
		return &schema{Type: []string{"number", "string", "null"}, Pattern: numberSyntax}, nil
	case ty == cty.Bool:
		return &schema{Type: []string{"boolean", "string", "null"}, Pattern: "^(true|false|1|0)$"}, nil
	case ty.IsObjectType():
		return objectSchema(ty, defaults)
	case ty.IsTupleType():
		return tupleSchema(ty, defaults)
	case ty.IsMapType():
		element, err := typeSchema(ty.ElementType(), child(defaults, ""))
		return &schema{Type: []string{"object", "null"}, AdditionalProperties: element}, err
	case ty.IsCollectionType():
		// A set may repeat an element, because the engines drop duplicates.
		element, err := typeSchema(ty.ElementType(), child(defaults, ""))
		return &schema{Type: []string{"array", "null"}, Items: element}, err
	}
	return &schema{}, nil
}

func objectSchema(ty cty.Type, defaults *typeexpr.Defaults) (*schema, error) {
	s := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, AdditionalProperties: false}
	for _, name := range attributeNames(ty) {
		property, err := typeSchema(ty.AttributeType(name), child(defaults, name))
		if err != nil {
			return nil, err
		}
		s.Properties[name] = property
		if !ty.AttributeOptional(name) {
			s.Required = append(s.Required, name)
		}
		if defaults == nil {
			continue
		}
		if value, has := defaults.DefaultValues[name]; has {
			if nested := child(defaults, name); nested != nil {
				value = nested.Apply(value)
			}
			property.Default, err = Marshal(value)
			if err != nil {
				return nil, fmt.Errorf("the default of %q: %w", name, err)
			}
		}
	}
	return s, nil
}

func tupleSchema(ty cty.Type, defaults *typeexpr.Defaults) (*schema, error) {
	s := &schema{Type: []string{"array", "null"}, MinItems: new(ty.Length()), MaxItems: new(ty.Length())}
	for i, itemType := range ty.TupleElementTypes() {
		item, err := typeSchema(itemType, child(defaults, strconv.Itoa(i)))
		if err != nil {
			return nil, err
		}
		s.PrefixItems = append(s.PrefixItems, item)
	}
	return s, nil
}

func child(defaults *typeexpr.Defaults, key string) *typeexpr.Defaults {
	if defaults == nil {
		return nil
	}
	return defaults.Children[key]
}
