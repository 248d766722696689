package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// definition is an element of one of Bicep's types.json files.
type definition struct {
	Kind           string `json:"$type"`
	Name           string
	Body           reference
	WritableScopes *int
	Properties     map[string]property
	BaseProperties map[string]property
	// Elements is a map of references in a discriminated object, and a list in a union.
	Elements json.RawMessage
}

type property struct {
	Type  reference
	Flags int
}

const readOnly = 2

type reference struct {
	Target string `json:"$ref"`
}

func (r reference) in(file []definition) (definition, error) {
	i, err := strconv.Atoi(strings.TrimPrefix(r.Target, "#/"))
	if err != nil || i < 0 || i >= len(file) {
		return definition{}, fmt.Errorf("the reference %q leads nowhere", r.Target)
	}
	return file[i], nil
}

// azureTypes returns whether each Azure resource type supports tags, keyed by namespace and then by type, both in lower
// case. If the answer differs between API versions, the value maps each version at which the answer changes to the new
// answer.
func azureTypes(checkout string) (map[string]map[string]any, error) {
	byVersion := map[string]map[string]bool{}
	root := filepath.Join(checkout, "internal", "azure", "generated")
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "types.json" {
			return err
		}
		return addTypes(byVersion, name)
	})
	if err != nil {
		return nil, err
	}
	if len(byVersion) == 0 {
		return nil, fmt.Errorf("%s defines no resource type", root)
	}
	types := map[string]map[string]any{}
	for name, versions := range byVersion {
		namespace, name, _ := strings.Cut(name, "/")
		if types[namespace] == nil {
			types[namespace] = map[string]any{}
		}
		types[namespace][name] = condenseVersions(versions)
	}
	return types, nil
}

func addTypes(byVersion map[string]map[string]bool, name string) error {
	var file []definition
	if err := readJSON(name, &file); err != nil {
		return err
	}
	for _, resource := range file {
		if resource.Kind != "ResourceType" || (resource.WritableScopes != nil && *resource.WritableScopes == 0) {
			continue
		}
		tagged, err := takesTags(file, resource.Body)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", name, resource.Name, err)
		}
		typ, version, _ := strings.Cut(strings.ToLower(resource.Name), "@")
		if byVersion[typ] == nil {
			byVersion[typ] = map[string]bool{}
		}
		byVersion[typ][version] = byVersion[typ][version] || tagged
	}
	return nil
}

// takesTags reports whether a resource body has a writable map named tags. A body with several variants must have one
// in every variant.
func takesTags(file []definition, at reference) (bool, error) {
	body, err := at.in(file)
	if err != nil {
		return false, err
	}
	for _, properties := range []map[string]property{body.Properties, body.BaseProperties} {
		if tags, found := properties["tags"]; found {
			value, err := tags.Type.in(file)
			return tags.Flags&readOnly == 0 && (value.Kind == "ObjectType" || value.Kind == "AnyType"), err
		}
	}
	if body.Kind != "DiscriminatedObjectType" {
		return false, nil
	}
	var variants map[string]reference
	if err := json.Unmarshal(body.Elements, &variants); err != nil {
		return false, err
	}
	for _, variant := range variants {
		if tagged, err := takesTags(file, variant); err != nil || !tagged {
			return false, err
		}
	}
	return len(variants) > 0, nil
}

func condenseVersions(versions map[string]bool) any {
	changes, last := map[string]bool{}, false
	for i, version := range slices.Sorted(maps.Keys(versions)) {
		if i == 0 || versions[version] != last {
			last = versions[version]
			changes[version] = last
		}
	}
	if len(changes) == 1 {
		return last
	}
	return changes
}
