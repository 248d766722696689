package deployment

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// referenceKey is the only member of an object that stands for another Resource's output, as in
// {"$output": "network.subnet_id"}. Callers write the Resource's name there, and a revision stores its key.
const referenceKey = "$output"

// deploymentKey stands beside referenceKey if the output is another deployment's. Such a reference is stored as it was
// written, and [Content.Upstream] says what it is bound to.
const deploymentKey = "deployment"

// inOtherDeployment matches DEPLOYMENT/OUTPUT. A slash within a quoted key belongs to the output.
var inOtherDeployment = regexp.MustCompile(`^([^/."\[]+)/(.*)$`)

// IsOfOtherDeployment reports whether the text of a reference starts with a deployment.
func IsOfOtherDeployment(text string) bool { return inOtherDeployment.MatchString(text) }

// ParseReference returns the value that stands for an output, which people write as RESOURCE.OUTPUT, or with
// "DEPLOYMENT/" before it if it is another deployment's.
func ParseReference(text string) map[string]any {
	if parts := inOtherDeployment.FindStringSubmatch(text); parts != nil {
		return map[string]any{referenceKey: parts[2], deploymentKey: parts[1]}
	}
	return map[string]any{referenceKey: text}
}

// FormatReference is the reverse of [ParseReference]. It returns "" for any other value.
func FormatReference(value any) string {
	fields, _ := value.(map[string]any)
	output, _ := fields[referenceKey].(string)
	name, _ := fields[deploymentKey].(string)
	switch {
	case len(fields) == 1:
		return output
	case len(fields) == 2 && name != "" && output != "":
		return name + "/" + output
	default:
		return ""
	}
}

// reference is one use of an output.
type reference struct {
	// path starts with the input's name.
	path []string
	// resource is the other Resource's name or key. It is empty if the reference is malformed.
	resource, output string
	// deployment is set if the output is another deployment's. Then output is the whole text, and resource is empty.
	deployment string
	written    map[string]any
}

// to returns the reference with another name or key for its Resource.
func (r reference) to(resource string) any {
	if r.deployment != "" {
		return map[string]any{referenceKey: r.output, deploymentKey: r.deployment}
	}
	return map[string]any{referenceKey: resource + "." + r.output}
}

// mapReferences decodes inputs and replaces each reference with what replace returns. Numbers keep their precision.
func mapReferences(inputs map[string]json.RawMessage, replace func(reference) any) (map[string]any, error) {
	values := make(map[string]any, len(inputs))
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		value, err := decodeValue(inputs[name])
		if err != nil {
			return nil, fmt.Errorf("decoding the input %q: %w", name, err)
		}
		values[name] = walk(value, []string{name}, replace)
	}
	return values, nil
}

// rewriteReferences is mapReferences with the result encoded again.
func rewriteReferences(
	inputs map[string]json.RawMessage, replace func(reference) any,
) (map[string]json.RawMessage, error) {
	values, err := mapReferences(inputs, replace)
	if err != nil {
		return nil, err
	}
	encoded := make(map[string]json.RawMessage, len(values))
	for name, value := range values {
		encoded[name], err = json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("encoding the input %q: %w", name, err)
		}
	}
	return encoded, nil
}

func referencesIn(inputs map[string]json.RawMessage) ([]reference, error) {
	var found []reference
	_, err := mapReferences(inputs, func(r reference) any {
		found = append(found, r)
		return nil
	})
	return found, err
}

// localReferencesIn returns the references to Resources of the same deployment.
func localReferencesIn(inputs map[string]json.RawMessage) ([]reference, error) {
	all, err := referencesIn(inputs)
	return slices.DeleteFunc(all, func(r reference) bool { return r.deployment != "" }), err
}

func walk(value any, path []string, replace func(reference) any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = walk(v[i], append(path, strconv.Itoa(i)), replace)
		}
	case map[string]any:
		if target, isReference := v[referenceKey]; isReference {
			r := reference{path: slices.Clone(path)}
			text, _ := target.(string)
			if resource, output, ok := strings.Cut(text, "."); ok && len(v) == 1 {
				r.resource, r.output = resource, output
			}
			if name, _ := v[deploymentKey].(string); name != "" && text != "" && len(v) == 2 {
				r.deployment, r.output = name, text
			}
			r.written = v
			return replace(r)
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			v[key] = walk(v[key], append(path, key), replace)
		}
	}
	return value
}

func decodeValue(raw json.RawMessage) (value any, err error) {
	if len(raw) == 0 {
		return nil, nil //nolint:nilnil // An absent value is JSON's null.
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// findCycle returns the keys along a cycle, the first one repeated at the end, or nil if the graph has none.
func findCycle(graph map[string][]string) []string {
	done := map[string]bool{}
	var visit func(trail []string, key string) []string
	visit = func(trail []string, key string) []string {
		if i := slices.Index(trail, key); i >= 0 {
			return append(trail[i:], key)
		}
		if done[key] {
			return nil
		}
		for _, next := range graph[key] {
			if cycle := visit(append(trail, key), next); cycle != nil {
				return cycle
			}
		}
		done[key] = true
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(graph)) {
		if cycle := visit(nil, key); cycle != nil {
			return cycle
		}
	}
	return nil
}
