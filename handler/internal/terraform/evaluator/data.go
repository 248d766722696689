package evaluator

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/plangate/plangate/handler/internal/base/memory"
)

// loadData merges those parts of the bundle's data files that the rules read. Other files are never parsed, so a sample
// plan or a tool's settings in the same directory cannot cause a conflict.
func loadData(bundle Bundle, reads []dataRead) (map[string]any, error) {
	isRead := func(at []string) bool {
		return slices.ContainsFunc(reads, func(read dataRead) bool { return overlap(read.path, at) })
	}
	data := map[string]any{}
	for _, name := range bundle.paths() {
		dir := strings.Split(name, "/")
		dir = dir[:len(dir)-1]
		if !isData(name) || !isRead(dir) {
			continue
		}
		content, err := decodeData(name, bundle[name])
		if err != nil {
			return nil, invalid("%s: %v", name, err)
		}
		if object, ok := content.(map[string]any); ok {
			maps.DeleteFunc(object, func(key string, _ any) bool { return !isRead(append(slices.Clip(dir), key)) })
		} else if len(dir) == 0 || content == nil {
			continue
		}
		for _, key := range slices.Backward(dir) {
			content = map[string]any{key: content}
		}
		if _, clash := merge(data, content, "data"); clash != "" {
			return nil, invalid("%s sets %s, which another data file sets too. Keep one of them.", name, clash)
		}
	}
	return data, nil
}

// overlap reports whether one path is a prefix of the other.
func overlap(a, b []string) bool {
	n := min(len(a), len(b))
	return slices.Equal(a[:n], b[:n])
}

// merge adds the members of addition to base, recursively. If both set the same value, it returns the path of that
// value as clash.
func merge(base, addition any, at string) (merged any, clash string) {
	into, isObject := base.(map[string]any)
	from, isAlsoObject := addition.(map[string]any)
	if !isObject || !isAlsoObject {
		return nil, at
	}
	for _, key := range slices.Sorted(maps.Keys(from)) {
		value := from[key]
		if existing, ok := into[key]; ok {
			value, clash = merge(existing, value, at+"."+key)
			if clash != "" {
				return nil, clash
			}
		}
		into[key] = value
	}
	return into, ""
}

func decodeData(name, text string) (any, error) {
	raw := []byte(strings.TrimPrefix(text, "\ufeff"))
	if extension(name) == ".json" {
		// The syntax is checked first, because util.Unmarshal would read broken JSON as YAML.
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(raw, new(json.RawMessage))); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(raw[:syntax.Offset], []byte("\n")), syntax)
		}
	} else if memory.Tokens(text) > memory.MaxFileTokens {
		return nil, fmt.Errorf("it has more than %d words and signs; write so much data as JSON", memory.MaxFileTokens)
	}
	var content any
	err := util.Unmarshal(raw, &content)
	return content, err
}

// dataRead is a reference under data that no rule defines, so it can only refer to a data file.
type dataRead struct {
	// ref and path both hold the start of the reference, up to its first variable.
	ref      ast.Ref
	path     []string
	location *ast.Location
}
