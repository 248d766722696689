package inputs

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	// maxEvaluated is the most values that an input may contain and still be converted and validated. Both steps take
	// quadratic time, so for a larger input they are left to the plan. Its types are still checked.
	maxEvaluated = 1000
	maxDepth     = 64
	maxFaults    = 100
)

// Check returns the errors in the values for a module's variables. The values must have been decoded with
// [json.Decoder.UseNumber], and may contain [Unknown]. No message quotes a value.
func Check(variables []Variable, values map[string]any) problem.Fields {
	var faults problem.Fields
	final := make(map[string]cty.Value, len(variables))
	for _, v := range variables {
		final[v.Name] = v.finalValue(values, &faults)
	}
	names := slices.Sorted(maps.Keys(final))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, declared := final[name]; !declared && len(faults) < maxFaults {
			faults.Add(shorten(name), "the module has no such input; %s", suggest(name, names))
		}
	}
	scope := newScope(final)
	for _, v := range variables {
		for _, validation := range v.Validations {
			if scope.isFalse(validation.Condition) {
				faults.Add(v.Name, "%s", scope.message(validation))
			}
		}
	}
	return faults
}

// finalValue returns the value of the variable as the module will see it. The value is unknown if the input has an
// error.
func (v Variable) finalValue(values map[string]any, faults *problem.Fields) cty.Value {
	t, err := ParseType(v.Type)
	if err != nil {
		faults.Add(v.Name, "the module declares a type that cannot be read (%v); use another version", err)
		return cty.DynamicVal
	}
	value, given := values[v.Name]
	switch {
	case given && (value != nil || v.Nullable):
		return v.convert(t, value, faults)
	case !v.Required:
		return v.defaultValue(t)
	case given:
		faults.Add(v.Name, "this input may not be null; give %s", describe(t.cty))
	default:
		faults.Add(v.Name, "this input is required; give %s", describe(t.cty))
	}
	return cty.DynamicVal
}

func (v Variable) defaultValue(t Type) cty.Value {
	decoder := json.NewDecoder(bytes.NewReader(v.Default))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		// The default of a sensitive variable is not kept.
		return cty.DynamicVal
	}
	return v.convert(t, value, new(problem.Fields))
}

func (v Variable) convert(t Type, value any, faults *problem.Fields) cty.Value {
	w := walker{faults: faults, hideKeys: v.Sensitive || v.Ephemeral}
	given := w.value(v.Name, t.cty, value, 0)
	if w.failed || w.count > maxEvaluated {
		return cty.DynamicVal
	}
	converted, err := t.Convert(given)
	if err == nil {
		return converted
	}
	// The walker has already reported every other reason why a conversion can fail.
	if given.IsWhollyKnown() {
		faults.Add(v.Name, `the elements of a list, set or map of "any" must all be of one type; make them alike`)
	}
	return cty.DynamicVal
}
