package rootmodule

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// decodeValue decodes JSON and keeps numbers exactly as they were written. Its errors quote nothing, because the value
// may be a secret.
func decodeValue(raw json.RawMessage) (any, error) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if !json.Valid(raw) || decoder.Decode(&value) != nil {
		return nil, errors.New("is not valid JSON")
	}
	if depth(value) > maxDepth {
		return nil, fmt.Errorf("is nested more than %d levels deep: flatten it", maxDepth)
	}
	return value, nil
}

func depth(value any) int {
	deepest := 0
	for element := range elements(value) {
		deepest = max(deepest, 1+depth(element))
	}
	return deepest
}

func elements(value any) iter.Seq[any] {
	if object, ok := value.(map[string]any); ok {
		return maps.Values(object)
	}
	list, _ := value.([]any)
	return slices.Values(list)
}

// SecretTexts returns every string and number in the secret inputs, for scrubbing.
func (s Spec) SecretTexts() []string {
	var texts []string
	for _, call := range s.Calls {
		for _, input := range call.Secrets {
			texts = AppendJSONTexts(texts, input.Value)
		}
	}
	return texts
}

// AppendJSONTexts is like [AppendTexts] for an encoded JSON value. A value that cannot be decoded is skipped, which is
// safe because it never reaches an engine.
func AppendJSONTexts(texts []string, raw json.RawMessage) []string {
	value, _ := decodeValue(raw)
	return AppendTexts(texts, value)
}

// AppendTexts appends the strings and the [json.Number] values in a decoded JSON value.
func AppendTexts(texts []string, value any) []string {
	switch leaf := value.(type) {
	case string:
		return append(texts, leaf)
	case json.Number:
		return append(texts, leaf.String())
	}
	for element := range elements(value) {
		texts = AppendTexts(texts, element)
	}
	return texts
}
