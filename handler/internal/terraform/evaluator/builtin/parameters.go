package builtin

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// kind describes the values that a parameter may have. Parameters with the same name have the same kind in every
// guardrail.
type kind struct {
	valid    func(value any) bool
	expected string
}

var (
	names    = kind{listOf(isName), `a list of names, such as ["one", "two"]`}
	patterns = kind{listOf(isPattern), `a list of names in which * stands for any text, such as ["azurerm_*"]`}
	limit    = kind{func(v any) bool { return v == nil || isWhole(v, math.MaxInt32) }, "a whole number, 0 or more"}

	kinds = map[string]kind{
		"tags":          names,
		"regions":       names,
		"allowed_roles": names,
		"ignored_tags":  patterns,
		"ignored_types": patterns,
		"providers":     patterns,
		"types":         patterns,
		"denied_types":  patterns,
		"max_changed":   limit,
		"max_destroyed": limit,
		"allowed_ports": {
			listOf(func(v any) bool { return isWhole(v, math.MaxUint16) }), "a list of port numbers, such as [80, 443]",
		},
		"unchanged_resources": {
			func(v any) bool { return v == "advise" || v == "enforce" || v == "ignore" }, `"advise", "enforce" or "ignore"`,
		},
	}
)

// CheckParameters returns what is wrong with the parameters, each error under its parameter's name. The parameters are
// a JSON object, or empty for the defaults.
func (b Builtin) CheckParameters(parameters json.RawMessage) problem.Fields {
	_, faults := b.resolve(parameters)
	return faults
}

// resolve validates the parameters and merges them with the defaults.
func (b Builtin) resolve(parameters json.RawMessage) (values map[string]any, faults problem.Fields) {
	var given map[string]any
	if len(bytes.TrimSpace(parameters)) > 0 && json.Unmarshal(parameters, &given) != nil {
		faults.Add("parameters", "must be a JSON object")
		return nil, faults
	}
	if err := json.Unmarshal(b.Parameters, &values); err != nil {
		faults.Add("parameters", "the defaults are unreadable: %v", err)
		return nil, faults
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, known := values[name]; !known {
			faults.Add(name, "is not a parameter of %s, which takes %s",
				b.Name, strings.Join(slices.Sorted(maps.Keys(values)), ", "))
		} else if kind := kinds[name]; !kind.valid(given[name]) {
			faults.Add(name, "must be %s", kind.expected)
		}
	}
	configured := slices.ContainsFunc(b.requiredOneOf, func(name string) bool { return isSet(given[name]) })
	if len(faults) == 0 && len(b.requiredOneOf) > 0 && !configured {
		faults.Add(b.requiredOneOf[0], "%s has nothing to check until you set %s",
			b.Name, strings.Join(b.requiredOneOf, " or "))
	}
	maps.Copy(values, given)
	return values, faults
}

func isSet(value any) bool {
	list, isList := value.([]any)
	return value != nil && (!isList || len(list) > 0)
}

func listOf(valid func(any) bool) func(any) bool {
	return func(value any) bool {
		list, ok := value.([]any)
		return ok && !slices.ContainsFunc(list, func(element any) bool { return !valid(element) })
	}
}

func isName(value any) bool {
	name, _ := value.(string)
	return strings.TrimSpace(name) != ""
}

// globSyntax matches the characters other than * that are special to Rego's glob.match. They are refused, because a
// malformed pattern would silently match nothing.
var globSyntax = regexp.MustCompile(`[][{}\\?]`)

func isPattern(value any) bool {
	pattern, _ := value.(string)
	return isName(value) && !globSyntax.MatchString(pattern)
}

func isWhole(value any, most float64) bool {
	number, ok := value.(float64)
	return ok && number >= 0 && number <= most && number == math.Trunc(number)
}
