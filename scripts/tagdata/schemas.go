package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
)

// block is a resource type's schema, or a part of it.
type block struct {
	Attributes map[string]attribute
	Blocks     map[string]nested `json:"block_types"`
}

type attribute struct {
	Type     json.RawMessage
	Required bool
}

type nested struct {
	Block    block
	MaxItems int `json:"max_items"`
}

// convention describes how a provider names its tag attributes.
type convention struct {
	// usual lists the provider's normal tag attributes. It must match policy/lib/tags.rego.
	usual []string
	// pairs is the name of a repeated block that holds one tag as a key and a value.
	pairs string
	// inner lists the attribute names that also mean tags inside a nested block. Other tag-like attributes in nested
	// blocks select resources, or are passed on to other resources.
	inner []string
}

var conventions = map[string]convention{
	"aws":     {usual: []string{"tags_all", "tags"}, pairs: "tag"},
	"azurerm": {usual: []string{"tags"}, inner: []string{"tags"}},
	"google": {
		usual: []string{"terraform_labels", "user_labels", "resource_labels", "labels"},
		pairs: "labels", inner: []string{"terraform_labels", "user_labels"},
	},
}

// unusualPlaces returns the resource types whose tags are not in the first usual attribute that they have, each with
// the path to its tags. The path is empty for a type that has an attribute with a usual name but does not support tags.
func unusualPlaces(file string) (map[string][]any, error) {
	var document struct {
		Providers map[string]struct {
			Resources map[string]struct{ Block block } `json:"resource_schemas"`
		} `json:"provider_schemas"`
	}
	if err := readJSON(file, &document); err != nil {
		return nil, err
	}
	places, missing := map[string][]any{}, maps.Clone(conventions)
	for source, provider := range document.Providers {
		delete(missing, path.Base(source))
		for typ, resource := range provider.Resources {
			if place, unusual := conventions[path.Base(source)].place(resource.Block); unusual {
				places[typ] = place
			}
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%s lacks the schemas of %v", file, slices.Sorted(maps.Keys(missing)))
	}
	return places, nil
}

func (c convention) place(b block) (place []any, unusual bool) {
	for _, name := range c.usual {
		if b.Attributes[name].holdsTags() {
			return []any{name}, unusual
		}
		_, isAttribute := b.Attributes[name]
		_, isBlock := b.Blocks[name]
		unusual = unusual || isAttribute || isBlock
	}
	if list := b.Blocks[c.pairs]; list.MaxItems != 1 && list.Block.has("key") && list.Block.has("value") {
		return []any{c.pairs}, true
	}
	for _, name := range slices.Sorted(maps.Keys(b.Blocks)) {
		for _, inner := range c.inner {
			if part := b.Blocks[name]; part.Block.Attributes[inner].holdsTags() {
				return []any{name, part.index(), inner}, true
			}
		}
	}
	return []any{}, unusual
}

func (b block) has(name string) bool { return b.Attributes[name].Type != nil }

// holdsTags reports whether an attribute is an optional map of strings. A required map does not hold tags; it defines
// what the resource is or what it selects.
func (a attribute) holdsTags() bool {
	var kind []string
	return !a.Required && json.Unmarshal(a.Type, &kind) == nil && slices.Equal(kind, []string{"map", "string"})
}

func (n nested) index() any {
	if n.MaxItems == 1 {
		return 0
	}
	return "*"
}
