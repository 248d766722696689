package inputs

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/zclconf/go-cty/cty"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	maxNameLength = 100
	maxListed     = 12
)

// walker converts decoded JSON into the value that an engine would read from it. It reports every place that does not
// fit the type, whereas the engine's conversion stops at the first.
type walker struct {
	faults *problem.Fields
	// hideKeys keeps the map keys of a secret value out of the field names in errors.
	hideKeys bool
	failed   bool
	count    int
}

func (w *walker) value(field string, ty cty.Type, value any, depth int) cty.Value {
	w.count++
	if depth > maxDepth {
		return w.fail(field, "this is nested more than %d levels deep; flatten it", maxDepth)
	}
	isAny := ty == cty.DynamicPseudoType
	switch value := value.(type) {
	case nil:
		return cty.NullVal(cty.DynamicPseudoType)
	case Unknown:
		return cty.DynamicVal
	case string:
		return w.text(field, ty, value)
	case bool:
		if isAny || ty == cty.Bool || ty == cty.String {
			return cty.BoolVal(value)
		}
	case json.Number:
		if isAny || ty == cty.Number || ty == cty.String {
			return w.number(field, value.String())
		}
	case []any:
		if isAny || ty.IsListType() || ty.IsSetType() || ty.IsTupleType() && ty.Length() == len(value) {
			return w.sequence(field, ty, value, depth)
		}
	case map[string]any:
		if isAny || ty.IsMapType() || ty.IsObjectType() {
			return w.mapping(field, ty, value, depth)
		}
	}
	return w.fail(field, "this must be %s", describe(ty))
}

func (w *walker) text(field string, ty cty.Type, text string) cty.Value {
	switch {
	case ty == cty.Number && numberPattern.MatchString(text):
		w.number(field, text)
	case ty == cty.Bool && slices.Contains(boolTexts(), text), ty == cty.String, ty == cty.DynamicPseudoType:
	default:
		return w.fail(field, "this must be %s", describe(ty))
	}
	return cty.StringVal(text)
}

func (w *walker) number(field, text string) cty.Value {
	if err := CheckNumber(text); err != nil {
		return w.fail(field, "%v", err)
	}
	number, err := cty.ParseNumberVal(text)
	if err != nil {
		return w.fail(field, "this must be a number")
	}
	return number
}

func (w *walker) sequence(field string, ty cty.Type, items []any, depth int) cty.Value {
	values := make([]cty.Value, len(items))
	for i, item := range items {
		itemType := elementType(ty)
		if ty.IsTupleType() {
			itemType = ty.TupleElementType(i)
		}
		values[i] = w.value(fmt.Sprintf("%s[%d]", field, i), itemType, item, depth+1)
	}
	return cty.TupleVal(values)
}

func (w *walker) mapping(field string, ty cty.Type, items map[string]any, depth int) cty.Value {
	values := make(map[string]cty.Value, len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		switch {
		case !ty.IsObjectType():
			values[key] = w.value(w.keyField(field, key), elementType(ty), items[key], depth+1)
		case ty.HasAttribute(key):
			values[key] = w.value(field+"."+key, ty.AttributeType(key), items[key], depth+1)
		case len(*w.faults) < maxFaults:
			w.fail(w.keyField(field, key), "there is no such attribute; %s", suggest(key, attributeNames(ty)))
		default:
			w.failed = true
		}
	}
	if ty.IsObjectType() {
		for _, name := range attributeNames(ty) {
			if _, given := items[name]; !given && !ty.AttributeOptional(name) {
				w.fail(field+"."+name, "this attribute is required; give %s", describe(ty.AttributeType(name)))
			}
		}
	}
	return cty.ObjectVal(values)
}

func (w *walker) keyField(field, key string) string {
	if w.hideKeys {
		return field + ".*"
	}
	return field + "." + shorten(key)
}

func (w *walker) fail(field, format string, args ...any) cty.Value {
	w.failed = true
	if len(*w.faults) < maxFaults {
		w.faults.Add(field, format, args...)
	}
	return cty.DynamicVal
}

// boolTexts returns the strings that the engines convert to a bool.
func boolTexts() []string { return []string{"true", "false", "1", "0"} }

func elementType(ty cty.Type) cty.Type {
	if ty.IsCollectionType() {
		return ty.ElementType()
	}
	return cty.DynamicPseudoType
}

func attributeNames(ty cty.Type) []string { return slices.Sorted(maps.Keys(ty.AttributeTypes())) }

func describe(ty cty.Type) string {
	switch {
	case ty == cty.DynamicPseudoType:
		return "a JSON value"
	case ty == cty.Bool:
		return "true or false"
	case ty.IsObjectType():
		return "an object"
	case ty.IsTupleType():
		return fmt.Sprintf("a list of length %d", ty.Length())
	}
	return "a " + ty.FriendlyNameForConstraint()
}

// suggest returns advice for a name that is not one of the known names.
func suggest(name string, known []string) string {
	name = strings.ToLower(shorten(name))
	var best string
	least := max(2, len(name)/4) + 1
	for _, candidate := range known {
		if distance := levenshtein.Distance(name, strings.ToLower(candidate), nil); distance < least {
			best, least = candidate, distance
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0 || len(known) > maxListed:
		return "remove it"
	}
	return "remove it, or use one of " + strings.Join(known, ", ")
}

func shorten(name string) string {
	if len(name) <= maxNameLength {
		return name
	}
	return strings.ToValidUTF8(name[:maxNameLength], "") + "…"
}
