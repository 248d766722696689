// Package tenantfile makes a tenant's records match YAML files, and writes a tenant out in the same form.
//
// [Read] checks the files by themselves. [Compare] reads the tenant, checks the files against it, and returns a [Plan]
// of changes. Nothing is changed before [Plan.Apply].
package tenantfile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// Config is what the files say. Each entry is the API's request that creates such a record, so a new field of a request
// is a field of the file too. A section that the files leave out is nil.
type Config struct {
	Steps        map[string]step.New        `json:"steps,omitempty"`
	Environments map[string]environment.New `json:"environments,omitempty"`
	VariableSets map[string]variableset.New `json:"variable_sets,omitempty"`
	Modules      map[string]module.New      `json:"modules,omitempty"`
	Guardrails   map[string]guardrail.New   `json:"guardrails,omitempty"`
	Deployments  map[string]deployment.New  `json:"deployments,omitempty"`
	Grants       []access.Grant             `json:"grants,omitempty"`
}

const (
	definitions = "#/$defs/"
	// secretPrefix starts the name of each field of a request that holds secrets.
	secretPrefix = "secret_"
)

// schemas holds the schema of a file, and those that it refers to.
type schemas struct {
	huma.Registry
	root *huma.Schema
}

// newSchemas derives the schemas as the service derives those of its requests, and takes out what a file cannot hold.
func newSchemas() schemas {
	registry := huma.NewMapRegistry(definitions, func(t reflect.Type, _ string) string {
		return strings.TrimLeft(t.String(), "*")
	})
	s := schemas{Registry: registry}
	s.root = s.resolve(registry.Schema(reflect.TypeFor[Config](), true, ""))
	for _, section := range s.root.Properties {
		if entry, ok := section.AdditionalProperties.(*huma.Schema); ok {
			leaveOut(s.resolve(entry), "name")
		}
	}
	// The files decide a guardrail's version, and a built-in guardrail has none.
	guardrails := s.resolve(registry.Schema(reflect.TypeFor[guardrail.New](), true, ""))
	leaveOut(guardrails, "version")
	guardrails.Required = nil
	guardrails.Properties["files"].Description = "Rego and data files by path. A built-in guardrail has none."

	for _, schema := range registry.Map() {
		for name, field := range schema.Properties {
			if field.ReadOnly || field.WriteOnly {
				leaveOut(schema, name)
			} else if strings.HasPrefix(name, secretPrefix) {
				field.Description = "The names of stored secrets, each with null. Secrets that are not named stay too."
				field.AdditionalProperties = &huma.Schema{Type: "null"}
			}
		}
		schema.PrecomputeMessages()
	}
	return s
}

func leaveOut(schema *huma.Schema, field string) {
	delete(schema.Properties, field)
	schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return name == field })
}

// resolve follows a reference. A nil schema allows anything.
func (s schemas) resolve(schema *huma.Schema) *huma.Schema {
	switch {
	case schema == nil:
		return &huma.Schema{}
	case schema.Ref != "":
		return s.SchemaFromRef(schema.Ref)
	default:
		return schema
	}
}

// Schema returns the JSON Schema of a file, for editors.
func Schema() any {
	s := newSchemas()
	return map[string]any{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A file for plangate sync",
		"$ref": definitions + reflect.TypeFor[Config]().String(), "$defs": s.Map(),
	}
}
