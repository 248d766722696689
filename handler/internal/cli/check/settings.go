package check

import (
	"encoding/json"
	"fmt"
	"strings"
)

// settings holds the text of each --set, by guardrail and parameter.
type settings map[string]map[string]string

func parseSettings(flags []string) (settings, error) {
	all := settings{}
	for _, flag := range flags {
		key, value, hasValue := strings.Cut(flag, "=")
		dot := strings.LastIndexByte(key, '.')
		if !hasValue || dot < 1 {
			return nil, fmt.Errorf("--set %q should look like required-tags.tags=owner,project", flag)
		}
		guardrail, parameter := key[:dot], key[dot+1:]
		if all[guardrail] == nil {
			all[guardrail] = map[string]string{}
		}
		all[guardrail][parameter] = value
	}
	return all, nil
}

// parameters returns a guardrail's settings as a JSON object, or nil if it has none. If a parameter's default is a
// list, its value may be separated by commas instead of being JSON.
func (s settings) parameters(guardrail string, defaults json.RawMessage) (json.RawMessage, error) {
	if len(s[guardrail]) == 0 {
		return nil, nil
	}
	var known map[string]any
	if defaults != nil {
		if err := json.Unmarshal(defaults, &known); err != nil {
			return nil, fmt.Errorf("read the defaults of %s: %w", guardrail, err)
		}
	}
	values := map[string]any{}
	for name, text := range s[guardrail] {
		if _, isList := known[name].([]any); isList && !strings.HasPrefix(strings.TrimSpace(text), "[") {
			values[name] = parseList(text)
		} else {
			values[name] = parseScalar(text)
		}
	}
	return json.Marshal(values)
}

func parseList(text string) []any {
	elements := []any{}
	for element := range strings.SplitSeq(text, ",") {
		element = strings.TrimSpace(element)
		if element != "" {
			elements = append(elements, parseScalar(element))
		}
	}
	return elements
}

// parseScalar reads text as JSON if it is JSON, and otherwise as a string.
func parseScalar(text string) any {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return text
}
